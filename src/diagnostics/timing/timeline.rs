//! The trace's file, in the JSON format of Chrome's tracing. Each rank is a process in it.
//!
//! The ranks write their own events as text, and the leader copies one piece at a time into the file. Until then the file
//! has a trace with no events, to which each rank adds its own if SIGTERM ends it.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileExt;
use std::path::{self, Path, PathBuf};
use std::process;
use std::sync::{Mutex, OnceLock, PoisonError};

use super::alignment::Alignment;
use super::trace::{self, Channel, Event, EventBuffer, EventKind};
use crate::base::json::{self, Field, Object};
use crate::base::map::Map;
use crate::base::stderr::say;
use crate::base::{crowd, digest, sort};
use crate::diagnostics::clock::ticks;
use crate::diagnostics::settings::TRACE;
use crate::diagnostics::site::place;
use crate::diagnostics::team::{LEADER, team};
use crate::diagnostics::wording::{count_of, ranks};
use crate::error::{Error, MpiErrorClass, Result};
use crate::lifecycle::CallGuard;

const EVENTS_IN_A_PIECE: usize = 4096;

/// What follows the last event.
const END: &str = "\n]}\n";

/// The leader's file, from the start of the job.
static FILE: Mutex<Option<(PathBuf, File)>> = Mutex::new(None);
/// Its absolute path, which all ranks know.
static PATH: OnceLock<PathBuf> = OnceLock::new();

/// A file of this rank's own, beside the trace.
fn own_path(path: &Path) -> PathBuf {
    path.with_extension(format!("rank{}-{}.json", team().rank(), process::id()))
}

fn create_without_events(path: &Path) -> io::Result<File> {
    let file = File::create(path)?;
    // A pipe or a device gets only the whole trace.
    if file.metadata()?.is_file() {
        file.write_all_at(format!(r#"{{"displayTimeUnit":"ns","traceEvents":[{END}"#).as_bytes(), 0)?;
    }
    Ok(file)
}

/// Has the leader make the file, so that a wrong path fails before the job has done its work. Collective over the team.
pub(super) fn create_file(guard: &CallGuard, path: &Path) -> Result<()> {
    let (absolute, problem) = team().broadcast(guard, || {
        let path = if team().is_first { path.to_owned() } else { own_path(path) };
        let absolute = path::absolute(&path).unwrap_or_default().into_os_string().into_vec();
        match create_without_events(&path) {
            Ok(file) => {
                *FILE.lock().unwrap_or_else(PoisonError::into_inner) = Some((path, file));
                (absolute, None)
            }
            Err(error) => (absolute, Some(format!("cannot create {path:?}: {error}"))),
        }
    })?;
    PATH.get_or_init(|| OsString::from_vec(absolute).into());
    problem.map_or(Ok(()), |problem| Err(Error::invalid(MpiErrorClass::Arg, TRACE, problem)))
}

/// Adds this rank's events to the trace, with no help from the other ranks. If this host does not have that file or
/// cannot lock it, the rank makes one of its own.
pub(super) fn write_alone(alignment: &Alignment) {
    let Some(path) = PATH.get().filter(|_| trace::traces()) else { return };
    let buffer = trace::take();
    let pieces = Pieces::new(&buffer, alignment, ticks());
    let events = Vec::from_iter((0..).map_while(|number| pieces.get(number))).join(",\n");
    let rank = team().rank();
    if add_to_file(path, &events).is_ok() {
        if team().is_leader() {
            say(format_args!("the trace so far is in {path:?}"));
        }
        return;
    }
    let path = own_path(path);
    match create_without_events(&path).and_then(|_| add_to_file_unlocked(&open(&path)?, &events)) {
        Ok(()) if !crowd::may_speak(rank, "its own trace") => {}
        Ok(()) => say(format_args!("the trace of rank {rank} so far is in {path:?}")),
        Err(error) => say(format_args!("warning: rank {rank} cannot write its trace to {path:?}: {error}")),
    }
}

fn open(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).open(path)
}

fn add_to_file(path: &Path, events: &str) -> io::Result<()> {
    let file = open(path)?;
    file.lock()?;
    add_to_file_unlocked(&file, events)
}

/// It writes once, so that the file is whole before and after.
fn add_to_file_unlocked(file: &File, events: &str) -> io::Result<()> {
    let end = file.metadata()?.len().saturating_sub(END.len() as u64);
    let mut before = [0];
    file.read_exact_at(&mut before, end.saturating_sub(1))?;
    let separator = if before == *b"[" { "" } else { "," };
    file.write_all_at(format!("{separator}\n{events}{END}").as_bytes(), end)
}

/// Turns one rank's events into the pieces of text that the file has of them.
struct Pieces<'a> {
    buffer: &'a EventBuffer,
    alignment: &'a Alignment,
    /// When the rank began to finalise MPI.
    ended: u64,
    /// The number in the file of each thread that has an event.
    threads: Map<usize, usize>,
    /// The position of each send and receive on its channel, by its serial number.
    positions: Map<u64, usize>,
}

impl<'a> Pieces<'a> {
    fn new(buffer: &'a EventBuffer, alignment: &'a Alignment, ended: u64) -> Self {
        let mut threads = Map::new();
        let mut messages = Vec::new();
        for event in &buffer.events {
            if threads.get(event.thread).is_none() {
                threads.insert(event.thread, threads.len());
            }
            if let EventKind::Message { channel, is_send, serial } = event.kind {
                messages.push(((channel, is_send), serial));
            }
        }
        sort::by_key(&mut messages, |message| *message);
        let mut positions = Map::new();
        for on_one_channel in messages.chunk_by(|(one, _), (other, _)| one == other) {
            for (position, (_, serial)) in on_one_channel.iter().enumerate() {
                positions.insert(*serial, position);
            }
        }
        Self { buffer, alignment, ended, threads, positions }
    }

    /// The piece with this number, as a list of JSON objects without its brackets. `None` after the last.
    fn get(&self, number: usize) -> Option<String> {
        let mut objects = Vec::new();
        if number == 0 {
            self.add_headers(&mut objects);
        } else {
            for event in self.buffer.events.chunks(EVENTS_IN_A_PIECE).nth(number - 1)? {
                self.add_event(&mut objects, event);
            }
        }
        Some(objects.join(",\n"))
    }

    /// Adds an object with the fields that all have, and `more`. `phase` is the format's letter for the kind of event.
    fn add(&self, objects: &mut Vec<String>, phase: &str, name: &str, thread: usize, at: u64, more: &[Field<'_>]) {
        let pid = team().rank() + 1;
        // Viewers take a thread's number for unique in the whole file, and 0 for the idle thread.
        let tid = thread * team().world_size as usize + pid as usize;
        let microseconds = self.alignment.align(at) as f64 / 1000.0;
        let common: &[Field<'_>] =
            &[("name", &name), ("ph", &phase), ("pid", &pid), ("tid", &tid), ("ts", &microseconds)];
        objects.push(json::on_one_line(&Object(&[common, more].concat())));
    }

    /// Adds the objects that name the rank and its threads, and that say if it has dropped events.
    fn add_headers(&self, objects: &mut Vec<String>) {
        let mut add = |phase, name, thread, at, argument: Field<'_>| {
            self.add(objects, phase, name, thread, at, &[("args", &Object(&[argument]))]);
        };
        add("M", "process_name", 0, 0, ("name", &format!("rank {}", team().rank())));
        add("M", "process_sort_index", 0, 0, ("sort_index", &team().rank()));
        for thread in 0..self.threads.len() {
            add("M", "thread_name", thread, 0, ("name", &format!("thread {thread}")));
        }
        if let Some(full_since) = self.buffer.full_since {
            add("i", "later events were dropped", 0, full_since, ("dropped_events", &self.buffer.dropped));
        }
    }

    fn add_event(&self, objects: &mut Vec<String>, event: &Event) {
        let thread = self.threads[event.thread];
        let mut add = |phase, name: &str, more: &[Field<'_>]| self.add(objects, phase, name, thread, event.began, more);
        let microseconds_until =
            |ended| self.alignment.align(ended).saturating_sub(self.alignment.align(event.began)) as f64 / 1000.0;
        match &event.kind {
            EventKind::Call { call, ended, bytes } => {
                let arguments = Object(&[("site", &place(call.site)), ("bytes", bytes)]);
                let lasted = microseconds_until(*ended);
                add("X", &call.full_name(), &[("cat", &"mpi"), ("dur", &lasted), ("args", &arguments)]);
            }
            EventKind::Region { name, ended } => {
                add("X", name, &[("cat", &"region"), ("dur", &microseconds_until(ended.unwrap_or(self.ended)))]);
            }
            EventKind::Message { channel, is_send: true, serial } => {
                add("s", "message", &[("cat", &"message"), ("id", &self.id_of_arrow(*channel, *serial))]);
            }
            EventKind::Message { channel, is_send: false, serial } => {
                // Perfetto points an arrow from the span that begins first, and a wait may begin before its send. So the
                // head gets a span of its own, of one nanosecond, to which "bp" binds it.
                let name = format!("message from rank {}, tag {}", channel.from, channel.tag);
                add("X", &name, &[("cat", &"message"), ("dur", &0.001)]);
                add("f", "message", &[("cat", &"message"), ("id", &self.id_of_arrow(*channel, *serial)), ("bp", &"e")]);
            }
        }
    }

    /// What the two ends of a message's arrow share.
    fn id_of_arrow(&self, Channel { comm, from, to, tag }: Channel, serial: u64) -> String {
        let numbers = [comm as usize, from as usize, to as usize, tag as usize, self.positions[serial]];
        format!("{:#x}", digest::of_numbers(numbers))
    }
}

/// Has the leader write all ranks' events. Collective over the team.
pub(super) fn write(guard: &CallGuard, alignment: &Alignment, ended: u64) -> Result<()> {
    if !trace::traces() {
        return Ok(());
    }
    let buffer = trace::take();
    let pieces = Pieces::new(&buffer, alignment, ended);
    match team().gather(guard, buffer.dropped)? {
        Some(dropped) => write_file(guard, &pieces, &dropped),
        None => send_to_leader(guard, &pieces),
    }
}

/// A rank sends a piece only when it is asked, so that the leader never holds more than one.
fn send_to_leader(guard: &CallGuard, pieces: &Pieces<'_>) -> Result<()> {
    let mut number = 0;
    loop {
        let piece = pieces.get(number);
        team().receive::<()>(guard, LEADER)?;
        team().send(guard, LEADER, &piece)?;
        if piece.is_none() {
            return Ok(());
        }
        number += 1;
    }
}

/// Takes how many events each member has dropped.
fn write_file(guard: &CallGuard, own: &Pieces<'_>, dropped: &[u64]) -> Result<()> {
    let (path, file) =
        FILE.lock().unwrap_or_else(PoisonError::into_inner).take().expect("the leader has made the file");
    let mut output = Output(Ok(file));
    let total: u64 = dropped.iter().sum();
    output.write(&format!(r#"{{"displayTimeUnit":"ns","otherData":{{"dropped_events":{total}}},"traceEvents":["#));
    let mut separator = "\n";
    for member in 0..team().members.len() {
        for number in 0.. {
            let piece = if member == LEADER { own.get(number) } else { ask_for_piece(guard, member)? };
            let Some(piece) = piece else { break };
            output.write(separator);
            output.write(&piece);
            separator = ",\n";
        }
    }
    output.write(END);
    match output.0 {
        Ok(_) => say(format_args!("the trace is in {path:?}{}", about_dropped(dropped))),
        Err(error) => say(format_args!("warning: the trace in {path:?} is incomplete: {error}")),
    }
    Ok(())
}

fn ask_for_piece(guard: &CallGuard, member: usize) -> Result<Option<String>> {
    team().send(guard, member, &())?;
    team().receive(guard, member)
}

/// Takes how many events each member has dropped.
fn about_dropped(dropped: &[u64]) -> String {
    let full = team().members.iter().zip(dropped).filter(|(_, count)| **count > 0).map(|(rank, _)| *rank);
    match dropped.iter().sum() {
        0 => String::new(),
        total => {
            format!(". It lacks the last {} of {}, for which there was no room.", count_of(total, "event"), ranks(full))
        }
    }
}

/// After a failure it only remembers the error, since the other ranks still have to be heard out.
struct Output(io::Result<File>);

impl Output {
    fn write(&mut self, text: &str) {
        if let Ok(file) = &mut self.0
            && let Err(error) = file.write_all(text.as_bytes())
        {
            self.0 = Err(error);
        }
    }
}
