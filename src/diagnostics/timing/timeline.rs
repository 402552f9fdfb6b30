//! The trace's file, in the JSON format of Chrome's tracing. Each rank is a process in it.
//!
//! The ranks write their own events as text, and the leader copies one piece at a time into the file.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::{iter, process};

use nanoserde::SerJson;

use super::clock::Alignment;
use super::trace::{self, Buffer, Event, Kind, Route};
use crate::base::digest;
use crate::base::stderr::say;
use crate::diagnostics::settings::TRACE;
use crate::diagnostics::team;
use crate::diagnostics::team::LEADER;
use crate::diagnostics::wording::{count_of, place, ranks};
use crate::error::{Error, MpiErrorClass, Result};
use crate::lifecycle::CallGuard;

const EVENTS_IN_A_PIECE: usize = 4096;

/// The leader's file, from the start of the job.
static FILE: Mutex<Option<(PathBuf, File)>> = Mutex::new(None);

/// Has the leader make the file, so that a wrong path fails before the job has done its work. Collective over the team.
pub(super) fn create_file(guard: &CallGuard, path: &Path) -> Result<()> {
    let problem = team().broadcast(guard, || {
        let path = if team().is_first {
            path.to_owned()
        } else {
            path.with_extension(format!("rank{}-{}.json", team().rank(), process::id()))
        };
        match File::create(&path) {
            Ok(file) => {
                *FILE.lock().unwrap_or_else(PoisonError::into_inner) = Some((path, file));
                None
            }
            Err(error) => Some(format!("cannot create {path:?}: {error}")),
        }
    })?;
    problem.map_or(Ok(()), |problem| Err(Error::invalid(MpiErrorClass::Arg, TRACE, problem)))
}

/// An event as the format has it. Fields that are `None` are left out.
#[derive(Default, SerJson)]
struct Record {
    name: String,
    cat: Option<String>,
    /// The kind of event.
    ph: String,
    pid: i32,
    tid: usize,
    /// Microseconds.
    ts: f64,
    dur: Option<f64>,
    /// What the two ends of an arrow share.
    id: Option<String>,
    /// "e" binds the head of an arrow to the span that it lies in.
    bp: Option<String>,
    args: Option<Arguments>,
}

#[derive(Default, SerJson)]
struct Arguments {
    name: Option<String>,
    sort_index: Option<i32>,
    site: Option<String>,
    bytes: Option<u64>,
    dropped_events: Option<u64>,
}

/// Turns one rank's events into records.
struct Writer<'a> {
    alignment: &'a Alignment,
    /// When the rank began to finalise MPI.
    ended: u64,
    /// The number in the file of each thread that has an event.
    threads: BTreeMap<usize, usize>,
    /// The position of each send and receive on its route, by its serial number.
    positions: BTreeMap<u64, usize>,
}

impl<'a> Writer<'a> {
    fn new(events: &[Event], alignment: &'a Alignment, ended: u64) -> Self {
        let mut threads = BTreeMap::new();
        let mut routes = BTreeMap::<(Route, bool), Vec<u64>>::new();
        for event in events {
            let next = threads.len();
            threads.entry(event.thread).or_insert(next);
            if let Kind::Message { route, is_send, serial } = event.kind {
                routes.entry((route, is_send)).or_default().push(serial);
            }
        }
        let mut positions = BTreeMap::new();
        for mut serials in routes.into_values() {
            serials.sort_unstable();
            positions.extend(serials.into_iter().zip(0..));
        }
        Self { alignment, ended, threads, positions }
    }

    fn record(&self, ph: &str, name: &str, thread: usize, at: u64) -> Record {
        // Viewers take a thread's number for unique in the whole file, and 0 for the idle thread.
        let tid = thread * team().world_size as usize + team().rank() as usize + 1;
        let ts = self.alignment.align(at) as f64 / 1000.0;
        Record { name: name.into(), ph: ph.into(), pid: team().rank() + 1, tid, ts, ..Record::default() }
    }

    fn span(&self, cat: &str, name: &str, event: &Event, ended: u64) -> Record {
        let lasted = self.alignment.align(ended).saturating_sub(self.alignment.align(event.began));
        let record = self.record("X", name, self.threads[&event.thread], event.began);
        Record { cat: Some(cat.into()), dur: Some(lasted as f64 / 1000.0), ..record }
    }

    /// The records that name the rank and its threads, and that say if it has dropped events.
    fn headers(&self, buffer: &Buffer) -> Vec<Record> {
        let about = |what, thread, arguments| Record { args: Some(arguments), ..self.record("M", what, thread, 0) };
        let named = |name: String| Arguments { name: Some(name), ..Arguments::default() };
        let mut records = vec![
            about("process_name", 0, named(format!("rank {}", team().rank()))),
            about("process_sort_index", 0, Arguments { sort_index: Some(team().rank()), ..Arguments::default() }),
        ];
        records.extend(
            (0..self.threads.len()).map(|thread| about("thread_name", thread, named(format!("thread {thread}")))),
        );
        if let Some(full_since) = buffer.full_since {
            let arguments = Arguments { dropped_events: Some(buffer.dropped), ..Arguments::default() };
            records
                .push(Record { args: Some(arguments), ..self.record("i", "later events were dropped", 0, full_since) });
        }
        records
    }

    fn of_event(&self, event: &Event) -> Vec<Record> {
        match &event.kind {
            Kind::Call { call, ended, bytes } => {
                let arguments = Arguments { site: Some(place(call.site)), bytes: Some(*bytes), ..Arguments::default() };
                vec![Record { args: Some(arguments), ..self.span("mpi", &call.full_name(), event, *ended) }]
            }
            Kind::Region { name, ended } => vec![self.span("region", name, event, ended.unwrap_or(self.ended))],
            Kind::Message { route, is_send: true, serial } => vec![self.end_of_arrow("s", event, *route, *serial)],
            Kind::Message { route, is_send: false, serial } => {
                // Perfetto points an arrow from the span that begins first, and a wait may begin before its send. So the
                // head gets a span of its own, of one nanosecond.
                let name = format!("message from rank {}, tag {}", route.from, route.tag);
                let arrival = Record { dur: Some(0.001), ..self.span("message", &name, event, event.began) };
                vec![arrival, Record { bp: Some("e".into()), ..self.end_of_arrow("f", event, *route, *serial) }]
            }
        }
    }

    fn end_of_arrow(&self, ph: &str, event: &Event, Route { comm, from, to, tag }: Route, serial: u64) -> Record {
        let numbers = [comm as usize, from as usize, to as usize, tag as usize, self.positions[&serial]];
        Record {
            cat: Some("message".into()),
            id: Some(format!("{:#x}", digest::of_numbers(numbers))),
            ..self.record(ph, "message", self.threads[&event.thread], event.began)
        }
    }
}

fn join(records: impl IntoIterator<Item = Record>) -> String {
    Vec::from_iter(records.into_iter().map(|record| record.serialize_json())).join(",\n")
}

/// Has the leader write all ranks' events. Collective over the team.
pub(super) fn write(guard: &CallGuard, alignment: &Alignment, ended: u64) -> Result<()> {
    if !trace::traces() {
        return Ok(());
    }
    let buffer = trace::take();
    let writer = Writer::new(&buffer.events, alignment, ended);
    let of_events = |events: &[Event]| join(events.iter().flat_map(|event| writer.of_event(event)));
    let pieces =
        iter::once(join(writer.headers(&buffer))).chain(buffer.events.chunks(EVENTS_IN_A_PIECE).map(of_events));

    let Some(dropped) = team().gather(guard, buffer.dropped)? else {
        // A rank sends a piece only when it is asked, so that the leader never holds more than one.
        for piece in pieces.map(Some).chain([None]) {
            team().receive::<()>(guard, LEADER)?;
            team().send(guard, LEADER, &piece)?;
        }
        return Ok(());
    };
    let (path, file) =
        FILE.lock().unwrap_or_else(PoisonError::into_inner).take().expect("the leader has made the file");
    let mut output = Output::new(file, dropped.iter().sum());
    pieces.for_each(|piece| output.add(&piece));
    for member in 1..team().members.len() {
        while let Some(piece) =
            team().send(guard, member, &()).and_then(|()| team().receive::<Option<String>>(guard, member))?
        {
            output.add(&piece);
        }
    }
    match output.finish() {
        Ok(()) => say(format_args!("the trace is in {path:?}{}", about_dropped(&dropped))),
        Err(error) => say(format_args!("warning: the trace in {path:?} is incomplete: {error}")),
    }
    Ok(())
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
struct Output {
    file: io::Result<BufWriter<File>>,
    separator: &'static str,
}

impl Output {
    fn new(file: File, dropped: u64) -> Self {
        let mut output = Self { file: Ok(BufWriter::new(file)), separator: "" };
        output
            .write(&format!(r#"{{"displayTimeUnit":"ns","otherData":{{"dropped_events":{dropped}}},"traceEvents":["#));
        output
    }

    fn write(&mut self, text: &str) {
        if let Ok(file) = &mut self.file
            && let Err(error) = file.write_all(text.as_bytes())
        {
            self.file = Err(error);
        }
    }

    fn add(&mut self, records: &str) {
        if !records.is_empty() {
            self.write(&format!("{}\n{records}", self.separator));
            self.separator = ",";
        }
    }

    fn finish(mut self) -> io::Result<()> {
        self.write("\n]}\n");
        self.file?.flush()
    }
}
