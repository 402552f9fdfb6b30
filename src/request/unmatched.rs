//! Nonblocking receives of unknown length, for which MPI has no call.
//!
//! Such a receive cannot be posted until its message has come and told its length. So it waits in a queue of ours, in
//! the order in which the receives were started, and every call polls that queue. While the queue is not empty, the
//! fast path is closed, and no send, receive or wait blocks in the library: a peer's send may need this rank to poll.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{mem, thread};

use bytemuck::Pod;

use super::discard::discard_message;
use super::matched::Receiving;
use super::status::Status;
use crate::api::{self, MPI_Comm, MPI_Message};
use crate::base::ids::next_serial;
use crate::comm::Communicator;
use crate::diagnostics::{self, Envelope, Tracked, hangs};
use crate::error::{Error, MpiErrorClass, Result};
use crate::lifecycle::{self, CallGuard, Task};

/// The messages that a receive or a probe takes.
#[derive(Clone, Copy, PartialEq)]
pub struct Wanted {
    comm: MPI_Comm,
    source: i32,
    tag: i32,
}

impl Wanted {
    /// # Safety
    /// The envelope has been checked, and the communicator outlives any use of the result.
    pub(crate) unsafe fn new(comm: &Communicator, Envelope { peer, tag }: Envelope) -> Self {
        Self { comm: comm.as_raw(), source: peer, tag }
    }

    /// Whether some message would suit both.
    fn overlaps(self, other: Self) -> bool {
        let meet = |one: i32, another: i32, wildcard: i32| one == another || one == wildcard || another == wildcard;
        self.comm == other.comm
            && self.source != Communicator::PROC_NULL
            && other.source != Communicator::PROC_NULL
            && meet(self.source, other.source, Communicator::ANY_SOURCE)
            && meet(self.tag, other.tag, Communicator::ANY_TAG)
    }

    /// The envelope of the first such message that has come, and its length in bytes.
    fn probe(self, guard: &CallGuard) -> Result<Option<(Self, Status)>> {
        let source = Communicator::rank_to_raw(self.source);
        let tag = Communicator::tag_to_raw(self.tag);
        let mut found = 0;
        let mut raw = api::MPI_Status::default();
        // SAFETY: a live communicator, and a checked envelope.
        unsafe { api::MPI_Iprobe(source, tag, self.comm, &mut found, &mut raw) }?;
        if found == 0 {
            return Ok(None);
        }
        // SAFETY: the probe has filled the status.
        let status = unsafe { Status::from_raw::<u8>(guard, &raw) };
        Ok(Some((Self { source: status.source, tag: status.tag, ..self }, status)))
    }

    /// Matches the first message with this envelope, which has no wildcard. Another thread may have taken it.
    fn claim(self, guard: &CallGuard) -> Result<Option<(MPI_Message, Status)>> {
        let mut found = 0;
        let mut message = api::MPI_MESSAGE_NULL;
        let mut raw = api::MPI_Status::default();
        // SAFETY: a live communicator, and the envelope of a message.
        unsafe { api::MPI_Improbe(self.source, self.tag, self.comm, &mut found, &mut message, &mut raw) }?;
        // SAFETY: a probe that finds a message fills the status.
        Ok(if found == 0 { None } else { Some((message, unsafe { Status::from_raw::<u8>(guard, &raw) })) })
    }
}

struct Entry {
    wanted: Wanted,
    state: State,
    /// It ends when the message is matched.
    tracked: Option<Tracked>,
}

/// [`start_receiving`] for some element type.
type StartReceiving = unsafe fn(&CallGuard, MPI_Message, Status) -> Result<Receiving>;

/// A message that is no whole number of elements is thrown away.
///
/// # Safety
/// The message has not been received, and `in_bytes` is its status.
unsafe fn start_receiving<T: Pod>(guard: &CallGuard, message: MPI_Message, in_bytes: Status) -> Result<Receiving> {
    // SAFETY: the caller vouches for the message.
    unsafe {
        match in_bytes.in_elements::<T>().whole_len::<T>() {
            Ok(len) => Receiving::start::<T>(guard, message, len),
            Err(error) => discard_message(guard, message, in_bytes.count as usize).and(Err(error)),
        }
    }
}

/// Tells diagnostics that a probe has matched a message. If checked mode refuses its type, it is thrown away.
///
/// # Safety
/// The message has not been received, and `in_bytes` is its status.
pub(crate) unsafe fn accept(
    guard: &CallGuard,
    tracked: Option<Tracked>,
    message: MPI_Message,
    in_bytes: Status,
) -> Result<()> {
    let Some(mut tracked) = tracked else { return Ok(()) };
    tracked.begin(guard);
    tracked.end(guard, Some(in_bytes.as_arrived())).inspect_err(|_| {
        // SAFETY: the caller vouches for the message.
        let _ = unsafe { discard_message(guard, message, in_bytes.count as usize) };
    })
}

enum State {
    Unmatched(StartReceiving),
    /// The receive has been posted or has failed, and its request has not yet heard.
    Matched(Result<Receiving>),
    /// The entry stays until its request is complete, so that what is refused meanwhile does not depend on timing.
    Taken,
}

/// The entries, by the number of their [`Place`]. It is locked from a probe until that message has been matched.
struct Queue(BTreeMap<u64, Entry>);

/// Whether there is a [`Polling`] task. There is one while the queue has entries. It changes under the queue's lock.
static IS_POLLED: AtomicBool = AtomicBool::new(false);

fn queue() -> MutexGuard<'static, Queue> {
    static QUEUE: Mutex<Queue> = Mutex::new(Queue(BTreeMap::new()));
    QUEUE.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Queue {
    fn poll(&mut self, guard: &CallGuard) {
        let mut in_vain = None;
        let mut next = 0;
        while let Some((&number, entry)) = self.0.range(next..).next() {
            next = number + 1;
            let wanted = entry.wanted;
            if !matches!(entry.state, State::Unmatched(_)) || in_vain == Some(wanted) {
                continue;
            }
            match self.serve(guard, wanted) {
                // An earlier receive may have got that message, so this one looks again.
                Ok(Found::Served) => next = number,
                Ok(Found::Nothing | Found::Unwanted(..)) => in_vain = Some(wanted),
                Err(error) => {
                    self.0.insert(number, Entry { wanted, state: State::Matched(Err(error)), tracked: None });
                }
            }
        }
    }

    /// Looks for a message, and gives it to the earliest receive that takes it.
    fn serve(&mut self, guard: &CallGuard, wanted: Wanted) -> Result<Found> {
        let Some((message, status)) = wanted.probe(guard)? else { return Ok(Found::Nothing) };
        let takers = self.0.values_mut().filter(|entry| entry.wanted.overlaps(message));
        for entry in takers {
            let State::Unmatched(start) = entry.state else { continue };
            if entry.wanted.tag == Communicator::ANY_TAG && wanted.tag != Communicator::ANY_TAG {
                // That receive is due the sender's first message, which may have another tag than the one found.
                return self.serve(guard, Wanted { tag: Communicator::ANY_TAG, ..message }).map(|_| Found::Served);
            } else if let Some((handle, status)) = message.claim(guard)? {
                // SAFETY: the probe has just matched the message, and given its length.
                entry.state = State::Matched(unsafe {
                    accept(guard, entry.tracked.take(), handle, status).and_then(|()| start(guard, handle, status))
                });
            }
            return Ok(Found::Served);
        }
        Ok(Found::Unwanted(message, status))
    }
}

enum Found {
    Nothing,
    /// A message that a receive in the queue was due. The caller looks again.
    Served,
    /// A message that none of them takes.
    Unwanted(Wanted, Status),
}

/// Has other calls poll, and so keeps the fast path closed.
struct Polling {
    is_finalizing: bool,
}

impl Task for Polling {
    fn name(&self) -> &'static str {
        "recv_vec"
    }

    fn advance(&mut self, guard: &CallGuard) -> bool {
        let mut queue = queue();
        if queue.0.is_empty() || self.is_finalizing {
            IS_POLLED.store(false, SeqCst);
            return true;
        }
        queue.poll(guard);
        false
    }

    /// Only the entries of requests that were forgotten can be left.
    fn hasten(&mut self, _: &CallGuard) {
        self.is_finalizing = true;
    }
}

/// A receive's place in the queue. Dropping it leaves the queue.
pub(super) struct Place(u64);

impl Place {
    /// The receive's request keeps the communicator alive for as long as it has the result.
    pub(super) fn new<T: Pod>(guard: &CallGuard, wanted: Wanted, mut tracked: Option<Tracked>) -> Self {
        if let Some(serial) = tracked.as_mut().map(|tracked| tracked.begin(guard))
            && diagnostics::checks()
        {
            hangs::mark(serial, hangs::State::Searching);
        }
        let mut queue = queue();
        let number = next_serial();
        queue.0.insert(number, Entry { wanted, state: State::Unmatched(start_receiving::<T>), tracked });
        let was_polled = IS_POLLED.swap(true, SeqCst);
        drop(queue);
        if !was_polled {
            lifecycle::finish_in_background(guard, Polling { is_finalizing: false });
        }
        Self(number)
    }

    /// Its number in checked mode's ledger, until its message is matched.
    pub(super) fn serial(&self) -> Option<u64> {
        queue().0.get(&self.0)?.tracked.as_ref()?.serial()
    }

    /// The receive, if it has been posted since this was last asked. With `gives_up` it will not be posted later.
    pub(super) fn take(&self, gives_up: bool) -> Option<Result<Receiving>> {
        let mut queue = queue();
        let entry = queue.0.get_mut(&self.0)?;
        if matches!(entry.state, State::Unmatched(_)) && !gives_up {
            return None;
        }
        match mem::replace(&mut entry.state, State::Taken) {
            State::Matched(receiving) => Some(receiving),
            State::Unmatched(_) | State::Taken => None,
        }
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        queue().0.remove(&self.0);
    }
}

/// Whether a call must poll where it would otherwise block.
#[inline]
pub(crate) fn need_polling() -> bool {
    IS_POLLED.load(SeqCst)
}

/// Posts the receives whose messages have come.
#[inline]
pub(super) fn poll(guard: &CallGuard) {
    if need_polling() {
        queue().poll(guard);
    }
}

/// Refuses a nonblocking receive that the library could give a message which an earlier receive in the queue is due.
pub(super) fn check_no_overlap(operation: &str, wanted: Wanted) -> Result<()> {
    if need_polling() && queue().0.values().any(|entry| entry.wanted.overlaps(wanted)) {
        let problem = "a RecvVec that could take the same message is still pending; wait for it, or use another tag";
        return Err(Error::invalid(MpiErrorClass::Request, operation, problem));
    }
    Ok(())
}

/// Which of MPI's four probes to stand in for.
#[derive(Clone, Copy)]
pub(crate) struct Probe {
    pub(crate) waits: bool,
    pub(crate) matches: bool,
}

/// A probe that leaves the receives in the queue the messages that they are due. The status counts bytes, and the
/// message is null unless the probe matches. The source is not the null peer.
pub(crate) fn probe(guard: &CallGuard, wanted: Wanted, kind: Probe) -> Result<Option<(MPI_Message, Status)>> {
    loop {
        let mut queue = queue();
        queue.poll(guard);
        match queue.serve(guard, wanted)? {
            Found::Served => {}
            Found::Unwanted(_, status) if !kind.matches => return Ok(Some((api::MPI_MESSAGE_NULL, status))),
            Found::Unwanted(message, _) => {
                if let Some(claimed) = message.claim(guard)? {
                    return Ok(Some(claimed));
                }
            }
            Found::Nothing if !kind.waits => return Ok(None),
            Found::Nothing => {
                drop(queue);
                thread::yield_now();
            }
        }
    }
}
