//! The matching of messages to receives, for the cases that the library cannot be left with.
//!
//! | Case | What the inbox does |
//! |---|---|
//! | A receive of unknown length | It waits here until a probe has found its message. |
//! | A receive from any source that the library could not cancel | The same. See `Defect::WildcardCancel`. |
//! | A receive that is dropped once it has a message | The message is [held](held) for the next receive. |
//! | A receive or a probe that could take the same message as one of those | It comes here too, to keep the order. |
//! | A call that blocks in the library while receives wait here | [Spare receives](spare) stand in for them. |
//!
//! Usually the inbox is empty, and costs nothing. While it is not, every call polls it, and no
//! send, receive or wait blocks in the library: a peer's send may need this rank to poll.

mod discard;
mod held;
mod matched;
mod matching;
mod order;
mod pattern;
mod spare;

use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

pub(crate) use discard::{discard_message, discard_messages, discard_own_message};
pub(crate) use held::Held;
pub(crate) use matched::{Destination, Receiving, Vector, new_vector};
use matching::{Found, Inbox};
pub(crate) use matching::{Match, Waiting};
pub(crate) use order::{next_order, next_order_on_main_thread};
pub(crate) use pattern::{Header, Pattern};

use super::target::Target;
use crate::api::{self, MPI_Message};
use crate::error::{Error, Result};
use crate::lifecycle::{self, CallGuard, Task};

/// After so many rounds of [`poll_all`] with no new message, all that can be matched has been. A message that one receive
/// gives up takes a few rounds to reach the next.
const POLLS_TO_SETTLE: usize = 100;

/// Whether the inbox has anything in it. It is written under the lock.
static IS_IN_USE: AtomicBool = AtomicBool::new(false);
/// Whether there is a [`Polling`] task. It is written under the lock.
static IS_POLLED: AtomicBool = AtomicBool::new(false);

/// It is locked from a probe until that message has been matched.
struct Locked(MutexGuard<'static, Inbox>);

fn inbox() -> Locked {
    static INBOX: LazyLock<Mutex<Inbox>> = LazyLock::new(Mutex::default);
    Locked(INBOX.lock().unwrap_or_else(PoisonError::into_inner))
}

impl Locked {
    /// Unlocks the inbox after something has been put into it.
    fn keep_polling(self, guard: &CallGuard) {
        let was_polled = IS_POLLED.swap(true, SeqCst);
        drop(self);
        if !was_polled {
            lifecycle::finish_in_background(guard, Polling);
        }
    }
}

impl Deref for Locked {
    type Target = Inbox;

    fn deref(&self) -> &Inbox {
        &self.0
    }
}

impl DerefMut for Locked {
    fn deref_mut(&mut self) -> &mut Inbox {
        &mut self.0
    }
}

impl Drop for Locked {
    fn drop(&mut self) {
        IS_IN_USE.store(!self.is_empty(), SeqCst);
    }
}

/// Has other calls poll the inbox.
struct Polling;

impl Task for Polling {
    fn name(&self) -> &'static str {
        "receive"
    }

    fn advance(&mut self, guard: &CallGuard) -> bool {
        let mut inbox = inbox();
        inbox.poll_some(guard);
        let is_finished = inbox.is_empty();
        IS_POLLED.store(!is_finished, SeqCst);
        is_finished
    }

    /// Only the receives of requests that were forgotten can be left, and messages that nothing will take,
    /// once the other tasks are finished.
    fn hasten(&mut self, guard: &CallGuard) {
        if lifecycle::unfinished_tasks() == 1 {
            inbox().clear(guard);
        }
    }
}

/// Whether a call must poll where it would otherwise block.
#[inline]
pub(crate) fn is_in_use() -> bool {
    IS_IN_USE.load(SeqCst)
}

/// For each turn of a loop that waits.
#[inline]
pub(crate) fn poll(guard: &CallGuard) {
    if is_in_use() {
        // The dropped receives are among the tasks.
        lifecycle::advance_background_tasks(guard);
        inbox().poll_some(guard);
    }
}

/// [`poll`] for a call that tests many requests, and then [takes](Place::take) the matches of those that wait here.
pub(crate) fn poll_all(guard: &CallGuard) {
    lifecycle::advance_background_tasks(guard);
    inbox().poll_all(guard);
}

/// [`lifecycle::wait_for`] what a message would bring about. It gives `None` once no message can come any more.
pub(crate) fn wait_for<T>(guard: &CallGuard, mut poll: impl FnMut() -> Option<T>) -> Option<T> {
    let mut polls_in_vain = 0;
    lifecycle::wait_for(|| {
        if let Some(value) = poll() {
            return Some(Some(value));
        }
        if lifecycle::nothing_more_can_arrive() {
            poll_all(guard);
            polls_in_vain += 1;
        } else {
            polls_in_vain = 0;
        }
        (polls_in_vain > POLLS_TO_SETTLE).then_some(None)
    })
}

/// For a call that is about to wait for other ranks inside the library, where it cannot poll.
#[inline]
pub(crate) fn before_blocking(guard: &CallGuard) {
    if is_in_use() {
        inbox().post_spares(guard);
    }
}

/// Whether a nonblocking receive of known length must wait here, rather than be given to the library.
pub(crate) fn must_take(pattern: Pattern) -> bool {
    !pattern.can_be_cancelled() || (is_in_use() && inbox().has_any_like(pattern))
}

/// Whether a receive is due a message that another has given up. `started` is the receive's order, and `order` that of
/// the message that it has or may have.
pub(crate) fn has_earlier_message(pattern: Pattern, started: u64, order: u64) -> bool {
    inbox().has_earlier_message(pattern, started, order)
}

/// [`has_earlier_message`], or whether that may yet turn out to be so.
pub(crate) fn may_have_earlier_message(pattern: Pattern, started: u64, order: u64) -> bool {
    let inbox = inbox();
    inbox.has_earlier_message(pattern, started, order) || inbox.has_unsettled(pattern, order)
}

/// Keeps a message for the next receive that takes it.
pub(crate) fn hold(guard: &CallGuard, message: Held) {
    let mut inbox = inbox();
    inbox.hold(message);
    inbox.keep_polling(guard);
}

/// While this lives, a receive has been given up but may yet turn out to have a message. No later message is handed out
/// that could overtake that one.
pub(crate) struct Unsettled(u64);

impl Unsettled {
    pub(crate) fn new(pattern: Pattern, order: u64) -> Self {
        inbox().unsettled.push_back((pattern, order));
        Self(order)
    }
}

impl Drop for Unsettled {
    fn drop(&mut self) {
        let unsettled = &mut inbox().unsettled;
        // It is mostly the first.
        if let Some(index) = unsettled.iter().position(|(_, order)| *order == self.0) {
            unsettled.remove(index);
        }
    }
}

/// A receive's place in the inbox. It must be kept until it has given its match, or has been left.
pub(crate) struct Place {
    pattern: Pattern,
    order: u64,
}

impl Place {
    /// # Safety
    /// The destination can be written until the receive is complete, and the target is the pattern's communicator.
    pub(crate) unsafe fn new(guard: &CallGuard, pattern: Pattern, target: &Target, receive: Waiting) -> Self {
        let order = receive.order;
        let mut inbox = inbox();
        inbox.insert(pattern, target, receive);
        inbox.keep_polling(guard);
        Self { pattern, order }
    }

    /// Looks for the receive's message.
    pub(crate) fn poll(&self, guard: &CallGuard) {
        inbox().poll(guard, self.pattern);
    }

    /// The receive's match, if a poll has found one.
    pub(crate) fn take(&self, guard: &CallGuard) -> Option<Match> {
        inbox().take(guard, self.order)
    }

    /// Takes the receive out of the inbox. It gives the match if that can no longer be undone.
    pub(crate) fn leave(&self, guard: &CallGuard) -> Option<Match> {
        inbox().remove(guard, self.pattern, self.order)
    }
}

/// Which of MPI's four probes to stand in for.
#[derive(Clone, Copy)]
pub(crate) struct Probe {
    pub(crate) waits: bool,
    pub(crate) matches: bool,
}

/// A probe that finds the held messages too, and leaves the waiting receives those that they are due. The message is
/// null unless the probe matches it.
pub(crate) fn probe(guard: &CallGuard, pattern: Pattern, kind: Probe) -> Result<Option<(MPI_Message, Header)>> {
    let look = || probe_once(guard, pattern, kind.matches);
    if !kind.waits {
        return look();
    }
    wait_for(guard, || look().transpose()).ok_or_else(|| Error::waits_for_ever("receive"))?.map(Some)
}

fn probe_once(guard: &CallGuard, pattern: Pattern, matches: bool) -> Result<Option<(MPI_Message, Header)>> {
    loop {
        poll(guard);
        let mut inbox = inbox();
        match inbox.serve(guard, pattern)? {
            Found::Served => {}
            Found::Unwanted(message) if !matches && !inbox.is_lost(message) => {
                return Ok(Some((api::MPI_MESSAGE_NULL, message.header)));
            }
            Found::Unwanted(message) => {
                if let Some(claimed) = inbox.claim(guard, message)? {
                    return Ok(Some(claimed));
                }
            }
            Found::Nothing => return Ok(None),
        }
    }
}
