//! Matching the process's messages to its own receives, and waiting for that.
//!
//! A message that finds no receive is copied, so only a synchronous send ever waits.

use std::collections::VecDeque;
use std::ffi::c_int;
use std::sync::{Condvar, MutexGuard, PoisonError};
use std::time::Duration;

use super::super::generated::types::*;
use super::datatypes::{Buffer, Packed};
use super::environment::allows_other_threads;
use super::errors::{Code, Failure, NEVER_MATCHED, failure};
use super::state::{Object, State, state};
use crate::base::map::Map;
use crate::base::threads;

/// How long a wait lasts before it looks whether another thread could still end it.
const TIME_BETWEEN_LOOKS: Duration = Duration::from_millis(100);

static HAS_CHANGED: Condvar = Condvar::new();

pub(super) struct Message {
    pub(super) tag: c_int,
    pub(super) data: Packed,
    /// The request of a synchronous send, which is complete once the message is matched.
    sender: Option<usize>,
}

#[derive(Default)]
struct Mailbox {
    messages: VecDeque<Message>,
    /// The tag and the request of each receive that has no message yet.
    receives: VecDeque<(c_int, usize)>,
}

pub(super) struct Mail {
    /// By their communicators' contexts.
    boxes: Map<u64, Mailbox>,
    /// The threads that wait, and have found nothing since the last change.
    waiting: Vec<u32>,
    changes: u64,
}

impl Mail {
    pub(super) const fn new() -> Self {
        Self { boxes: Map::new(), waiting: Vec::new(), changes: 0 }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Action {
    Send,
    SynchronousSend,
    Receive,
}

#[derive(Clone)]
pub(super) struct Transfer {
    pub(super) action: Action,
    pub(super) context: u64,
    pub(super) buffer: Buffer,
    pub(super) peer: c_int,
    pub(super) tag: c_int,
}

/// What a status tells.
#[derive(Clone, Copy)]
pub(super) struct Outcome {
    pub(super) source: c_int,
    pub(super) tag: c_int,
    pub(super) bytes: usize,
    pub(super) is_cancelled: bool,
    pub(super) code: Code,
}

impl Outcome {
    pub(super) const EMPTY: Self =
        Self { source: MPI_ANY_SOURCE, tag: MPI_ANY_TAG, bytes: 0, is_cancelled: false, code: Ok(()) };
    pub(super) const OF_NULL_PEER: Self = Self { source: MPI_PROC_NULL, ..Self::EMPTY };

    pub(super) fn of_message(tag: c_int, bytes: usize) -> Self {
        Self { source: 0, tag, bytes, ..Self::EMPTY }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Progress {
    Inactive,
    UnderWay,
    /// It is under way, and is to be freed once it is complete.
    Abandoned,
    Complete(Outcome),
}

pub(super) struct Request {
    /// `None` for an operation that was complete at once.
    pub(super) transfer: Option<Transfer>,
    pub(super) is_persistent: bool,
    pub(super) progress: Progress,
}

pub(super) fn request(state: &mut State, handle: usize) -> Result<&mut Request, Failure> {
    match state.get(handle) {
        Some(Object::Request(request)) => Ok(request),
        _ => Err(failure(MPI_ERR_REQUEST)),
    }
}

fn note_change(state: &mut State) {
    state.mail.changes += 1;
    if !state.mail.waiting.is_empty() {
        state.mail.waiting.clear();
        HAS_CHANGED.notify_all();
    }
}

fn complete(state: &mut State, handle: usize, outcome: Outcome) {
    match request(state, handle) {
        Ok(Request { progress: Progress::Abandoned, .. }) => drop(state.remove(handle)),
        Ok(request) => request.progress = Progress::Complete(outcome),
        Err(_) => {}
    }
    note_change(state);
}

fn takes(wanted: c_int, tag: c_int) -> bool {
    wanted == tag || wanted == MPI_ANY_TAG
}

pub(super) unsafe fn deliver(tag: c_int, data: &Buffer, room: &Buffer) -> Outcome {
    Outcome { code: data.copy_to(room), ..Outcome::of_message(tag, data.bytes().min(room.bytes())) }
}

/// The first message that a receive with this tag would take.
pub(super) fn peek(state: &State, context: u64, tag: c_int) -> Option<&Message> {
    state.mail.boxes.get(context)?.messages.iter().find(|message| takes(tag, message.tag))
}

/// Matches that message.
pub(super) fn take(state: &mut State, context: u64, tag: c_int) -> Option<Message> {
    let messages = &mut state.mail.boxes.get_mut(context)?.messages;
    let message = messages.remove(messages.iter().position(|message| takes(tag, message.tag))?)?;
    if let Some(sender) = message.sender {
        complete(state, sender, Outcome::EMPTY);
    }
    Some(message)
}

/// Starts a request's transfer.
pub(super) unsafe fn start(state: &mut State, handle: usize) -> Code {
    let own = request(state, handle)?;
    let Some(Transfer { action, context, buffer, peer, tag }) = own.transfer.clone() else { return Ok(()) };
    own.progress = Progress::UnderWay;
    if peer == MPI_PROC_NULL {
        complete(state, handle, Outcome::OF_NULL_PEER);
    } else if action != Action::Receive {
        let sent = send(state, context, &buffer, tag, (action == Action::SynchronousSend).then_some(handle));
        if sent != Ok(false) {
            complete(state, handle, Outcome { code: sent.map(drop), ..Outcome::EMPTY });
        }
    } else if let Some(message) = take(state, context, tag) {
        complete(state, handle, deliver(message.tag, &message.data.as_buffer(), &buffer));
    } else {
        state.mail.boxes.get_or_default(context).receives.push_back((tag, handle));
    }
    Ok(())
}

/// It says whether the send is complete.
unsafe fn send(
    state: &mut State,
    context: u64,
    data: &Buffer,
    tag: c_int,
    sender: Option<usize>,
) -> Result<bool, Failure> {
    let Mailbox { messages, receives } = state.mail.boxes.get_or_default(context);
    let position = receives.iter().position(|(wanted, _)| takes(*wanted, tag));
    let Some((_, receive)) = position.and_then(|position| receives.remove(position)) else {
        messages.push_back(Message { tag, data: data.packed()?, sender });
        note_change(state);
        return Ok(sender.is_none());
    };
    if let Some(transfer) = &request(state, receive)?.transfer {
        let outcome = deliver(tag, data, &transfer.buffer);
        complete(state, receive, outcome);
    }
    Ok(true)
}

/// Takes a transfer back, and completes its request with `outcome`. It does nothing once that is matched.
pub(super) fn withdraw(state: &mut State, handle: usize, outcome: Outcome) {
    let Ok(Request { transfer: Some(transfer), progress: Progress::UnderWay, .. }) = request(state, handle) else {
        return;
    };
    let context = transfer.context;
    let Mailbox { messages, receives } = state.mail.boxes.get_or_default(context);
    match receives.iter().position(|(_, receive)| *receive == handle) {
        Some(position) => drop(receives.remove(position)),
        None => messages.retain(|message| message.sender != Some(handle)),
    }
    complete(state, handle, outcome);
}

/// For a communicator that has been freed.
pub(super) fn close(state: &mut State, context: u64) {
    state.mail.boxes.remove(context);
}

/// Waits until `is_done`, and gives the lock. It gives an error too if no thread is left that could make it so.
pub(super) fn wait_until(is_done: &dyn Fn(&mut State) -> bool) -> (MutexGuard<'static, State>, Code) {
    let mut locked = state();
    // The state of the mail when this thread last found all the others asleep. One such look could be a coincidence.
    let mut was_alone_at = None;
    while !is_done(&mut locked) {
        if !allows_other_threads() {
            return (locked, Err(NEVER_MATCHED));
        }
        let changes = locked.mail.changes;
        let own = threads::own_id().unwrap_or(0);
        if !locked.mail.waiting.contains(&own) {
            locked.mail.waiting.push(own);
        }
        locked = HAS_CHANGED.wait_timeout(locked, TIME_BETWEEN_LOOKS).unwrap_or_else(PoisonError::into_inner).0;
        if locked.mail.changes != changes {
            continue;
        }
        let waiting = locked.mail.waiting.clone();
        drop(locked);
        let is_alone = threads::others_are_parked_but(&waiting);
        locked = state();
        if is_alone && locked.mail.changes == changes && was_alone_at == Some(changes) {
            // This thread goes on, and may yet end the others' waits.
            note_change(&mut locked);
            return (locked, Err(NEVER_MATCHED));
        }
        was_alone_at = is_alone.then_some(changes);
    }
    (locked, Ok(()))
}
