//! A note goes ahead of each message, on the team's communicator, to tell the receiver its type and its line.
//!
//! The message itself is unchanged, so C code on a rank can still send or receive it. Such a message has no note, or
//! leaves its note behind. That is why a note counts only for a message of the same length, and why a rank's notes on a
//! communicator are given up once one of its messages there has had none.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::ledger::{Ledger, Note, Stream, ledger};
use crate::api::MPI_Request;
use crate::base::opaque::without_paths;
use crate::base::wire;
use crate::diagnostics::messages::is_complete;
use crate::diagnostics::operation_record::{Arrived, Envelope, OperationRecord};
use crate::diagnostics::site::place;
use crate::diagnostics::team::team;
use crate::error::{Error, MpiErrorClass, Result};
use crate::lifecycle::{self, CallGuard};

/// How long a receive waits for a note that its message has overtaken.
const TIME_FOR_A_LATE_NOTE: Duration = Duration::from_millis(100);

/// A note that MPI is sending.
struct Leaving {
    request: MPI_Request,
    _bytes: Vec<u8>,
}

/// It is also held from the receive of a note until the ledger has it, so that threads keep the notes' order.
fn leaving() -> MutexGuard<'static, VecDeque<Leaving>> {
    static LEAVING: Mutex<VecDeque<Leaving>> = Mutex::new(VecDeque::new());
    LEAVING.lock().unwrap_or_else(PoisonError::into_inner)
}

/// With a note lost, checked mode could call a right program wrong.
fn cannot_go_on(error: Error) -> ! {
    lifecycle::abort(1, Some(&format_args!("checked mode cannot follow the messages: {error}")))
}

/// Sends the note of a message that is about to be sent, if its receiver is in the team.
pub(super) fn send(guard: &CallGuard, serial: u64, operation: &OperationRecord, to: Envelope) {
    let OperationRecord { comm, site, contents, .. } = operation;
    let Some(rank) = comm.world_rank_of(to.peer).filter(|_| comm.is_shared) else { return };
    let Some(index) = team().index_of(rank) else { return };
    let note = Note {
        comm: comm.id,
        comm_name: comm.name.clone(),
        tag: to.tag,
        serial,
        site: place(site),
        element: without_paths(contents.element),
        len: (contents.bytes / contents.element_size) as u64,
        bytes: contents.bytes as u64,
    };
    let bytes = wire::encode(&note);
    all_have_gone(guard);
    let mut leaving = leaving();
    *ledger().notes_sent.get_or_default(rank) += 1;
    // SAFETY: the queue keeps the bytes until the request is complete.
    match unsafe { team().start_sending_note(guard, index, &bytes) } {
        Ok(request) => leaving.push_back(Leaving { request, _bytes: bytes }),
        Err(error) => cannot_go_on(error),
    }
}

/// Lets go of the notes that have been sent, and says whether that is all of them.
pub(super) fn all_have_gone(guard: &CallGuard) -> bool {
    let mut leaving = leaving();
    while let Some(oldest) = leaving.front_mut() {
        // SAFETY: a live request.
        if !unsafe { is_complete(guard, &mut oldest.request) }.unwrap_or_else(|error| cannot_go_on(error)) {
            return false;
        }
        leaving.pop_front();
    }
    true
}

/// Puts the notes that have come into the ledger.
pub(super) fn take_in(guard: &CallGuard) {
    let _in_order = leaving();
    let next = || team().try_to_receive_note::<Note>(guard).unwrap_or_else(|error| cannot_go_on(error));
    while let Some((source, note)) = next() {
        let mut ledger = ledger();
        *ledger.notes_taken.get_or_default(source) += 1;
        let stream = Stream { comm: note.comm, source, tag: note.tag };
        if ledger.follows(stream) {
            ledger.notes.get_or_default(stream).push_back(note);
        }
    }
}

/// Takes a receive out of the ledger, together with the note of its message, and compares their types.
pub(super) fn end_receive(guard: &CallGuard, serial: u64, receive: &OperationRecord, arrived: Arrived) -> Result<()> {
    let source = receive.comm.world_rank_of(arrived.envelope.peer);
    let Some(source) = source.filter(|rank| receive.comm.is_shared && team().index_of(*rank).is_some()) else {
        ledger().remove(serial);
        return Ok(());
    };
    let stream = Stream { comm: receive.comm.id, source, tag: arrived.envelope.tag };
    let bytes = arrived.bytes.map(|bytes| bytes as u64);
    let element = without_paths(receive.contents.element);
    let start = Instant::now();
    let mut is_last_try = false;
    // A probe for notes can take as long as there are unreceived messages, so the ledger is asked first. This is
    // no `lifecycle::wait_for`: the receive may be a background task's, and other tasks are not to run inside it.
    let note = loop {
        let mut ledger = ledger();
        let note = ledger.take_note(serial, stream, bytes, &element, is_last_try);
        if note.is_some() || is_last_try || !ledger.follows(stream) {
            ledger.remove(serial);
            match note {
                Some(note) => break note,
                None => ledger.stop_following(stream),
            }
            return Ok(());
        }
        drop(ledger);
        is_last_try = start.elapsed() > TIME_FOR_A_LATE_NOTE;
        take_in(guard);
    };
    if note.suits(&element) {
        return Ok(());
    }
    let Note { len, element: sent, site, tag, comm_name, .. } = note;
    let problem = format_args!(
        "rank {source} sent {len} × {sent} at {site}, but rank {} receives {element} at {} (tag {tag}, on {comm_name})",
        team().rank(),
        place(receive.site)
    );
    Err(Error::invalid(MpiErrorClass::Type, "checked mode", problem))
}

impl Note {
    fn suits(&self, element: &str) -> bool {
        self.bytes == 0 || scalar_of(&self.element) == scalar_of(element)
    }
}

/// The type as MPI sees it. An array is a run of its elements, and `usize` and `isize` are integers like any other.
fn scalar_of(element: &str) -> String {
    if let Some((inner, _)) = element.strip_prefix('[').and_then(|array| array.rsplit_once(';')) {
        return scalar_of(inner);
    }
    match element {
        "usize" => format!("u{}", usize::BITS),
        "isize" => format!("i{}", isize::BITS),
        other => other.into(),
    }
}

impl Ledger {
    /// Finds the note of the message that the receive `serial` has got. `bytes` is `None` if its length is not known.
    ///
    /// It is the first of that length, unless an earlier receive that is still under way may have taken that message.
    /// Then any note that suits will do, and so it stays until the stream has no notes left. A right program always has
    /// one, but it may be on its way, so one that does not suit is taken only at the last try.
    fn take_note(
        &mut self,
        serial: u64,
        stream: Stream,
        bytes: Option<u64>,
        element: &str,
        is_last_try: bool,
    ) -> Option<Note> {
        let is_out_of_order = self.out_of_order.contains(stream)
            || self.receives.range(0, serial).any(|(earlier, entry)| earlier < serial && entry.takes(stream));
        let notes = self.notes.get_mut(stream)?;
        let fits = |note: &Note| bytes.is_none_or(|bytes| bytes == note.bytes);
        let mut index = notes.iter().position(fits)?;
        if is_out_of_order {
            let suitable = notes.iter().position(|note| fits(note) && note.suits(element));
            index = suitable.or(is_last_try.then_some(index))?;
            self.out_of_order.insert(stream);
        }
        let note = notes.remove(index);
        if notes.is_empty() {
            self.notes.remove(stream);
            self.out_of_order.remove(stream);
        }
        note
    }

    fn follows(&self, stream: Stream) -> bool {
        !self.unfollowed.contains((stream.comm, stream.source))
    }

    fn stop_following(&mut self, Stream { comm, source, .. }: Stream) {
        self.unfollowed.insert((comm, source));
        let [first, last] = [i32::MIN, i32::MAX].map(|tag| Stream { comm, source, tag });
        loop {
            let Some((stream, _)) = self.notes.range(first, last).next() else { return };
            self.notes.remove(stream);
        }
    }
}
