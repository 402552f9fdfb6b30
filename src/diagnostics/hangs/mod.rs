//! Checked mode's account of why a job hangs, and of the messages that it gets wrong.
//!
//! | File | Job |
//! |---|---|
//! | [`ledger`] | What this rank is in, and what it has under way |
//! | [`notes`] | Telling a message's receiver its type and its line |
//! | [`matching`], [`wildcards`] | Which receives can take the messages that have come |
//! | [`snapshot`] | The ledger as a rank shows it to the others |
//! | [`links`] | Fetching snapshots, without MPI |
//! | [`analysis`] | Who waits for whom, and who can never go on |
//! | [`monitor`] | When to report, and when to end the job |
//! | [`report`], [`leftovers`] | The texts, during the job and at its end |
//!
//! In checked mode no send, receive or wait blocks in the library. Each [polls](wait_for), so that a waiting rank takes
//! in the notes of all the messages that have been sent to it.

mod analysis;
mod ledger;
mod leftovers;
mod links;
mod matching;
mod monitor;
mod notes;
mod report;
mod snapshot;
pub(crate) mod wildcards;

use std::time::Duration;

pub(crate) use self::ledger::State;
use self::ledger::{Awaits, ledger};
pub(super) use self::monitor::has_leader_ended;
use super::call_record::{self, Outermost, is_nested};
use super::operation_record::{Arrived, OperationRecord, Role};
use super::settings::checks;
use super::site::caller;
use super::team::team;
use crate::error::Result;
use crate::lifecycle::current::Site;
use crate::lifecycle::{self, CallGuard};

/// A waiting thread asks after the receives with a wildcard once in this many polls.
const POLLS_FOR_WILDCARDS: u64 = 64;

/// Collective over the team. `site` is where the user initialised MPI.
pub(super) fn start(guard: &CallGuard, timeout: Duration, site: Site) -> Result<()> {
    let init = Outermost::new("init", site);
    enter(init);
    leave(init);
    monitor::start(guard, timeout)
}

pub(super) fn enter(call: Outermost) {
    ledger().enter(call);
}

pub(super) fn leave(call: Outermost) {
    ledger().leave(call);
}

pub(super) fn begin(guard: &CallGuard, serial: u64, operation: &OperationRecord) {
    ledger().insert(serial, operation.clone());
    if let Role::Send(to) = operation.role {
        notes::send(guard, serial, operation, to);
    }
}

pub(super) fn end(guard: &CallGuard, serial: u64, operation: &OperationRecord, arrived: Option<Arrived>) -> Result<()> {
    match arrived {
        Some(arrived) => notes::end_receive(guard, serial, operation, arrived),
        None => {
            forget(serial);
            Ok(())
        }
    }
}

pub(super) fn forget(serial: u64) {
    ledger().remove(serial);
}

/// Records what has become of an operation that is under way.
#[cold]
pub(crate) fn mark(serial: u64, state: State) {
    ledger().mark(serial, state);
}

/// For a test that has found nothing complete, with the oldest operation that it has tested. A rank that does nothing
/// else for long is reported too. A test inside another call counts only if that call leaves the operation under way.
#[cold]
pub(crate) fn tested_in_vain(serial: Option<u64>) {
    if !is_nested() {
        ledger().set_awaits(Awaits::Tested(serial));
    } else if let Some(serial) = serial {
        ledger().note_nested_test(serial);
    }
}

/// [`tested_in_vain`] for a probe.
pub(super) fn probed_in_vain(probe: OperationRecord) {
    if !is_nested() {
        ledger().set_awaits(Awaits::Probed(probe));
    }
}

/// [`lifecycle::wait_for`], for a thread that goes on once any of some operations is complete. `serials` gives their
/// numbers, with `None` for one that is not followed.
pub(crate) fn wait_for<T>(
    guard: &CallGuard,
    serials: impl IntoIterator<Item = Option<u64>>,
    mut poll: impl FnMut() -> Option<T>,
) -> T {
    let waiting = checks().then(|| Waiting::for_any(serials));
    lifecycle::wait_for(|| {
        let value = poll();
        if let Some(waiting) = waiting.as_ref().filter(|_| value.is_none()) {
            waiting.listen(guard);
        }
        value
    })
}

/// While this lives, its thread does nothing but poll until something else happens.
struct Waiting(());

impl Waiting {
    /// For a thread that goes on once any of these operations is complete. `None` stands for one that is not followed.
    #[cold]
    fn for_any(serials: impl IntoIterator<Item = Option<u64>>) -> Self {
        let mut all = Vec::new();
        for serial in serials {
            let Some(serial) = serial else { return Self::new(Awaits::Unknown) };
            all.push(serial);
        }
        Self::new(Awaits::AnyOf(all))
    }

    fn new(awaits: Awaits) -> Self {
        ledger().set_awaits(awaits);
        Self(())
    }

    /// For between two tests.
    fn listen(&self, guard: &CallGuard) {
        notes::take_in(guard);
        let polls = ledger().count_poll();
        if polls % POLLS_FOR_WILDCARDS == POLLS_FOR_WILDCARDS - 1 {
            wildcards::resolve(guard);
        }
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        ledger().set_awaits(Awaits::Unknown);
    }
}

/// Waits for the operations that were dropped and then for the team, and lists what is left over.
///
/// The call that this enters is never left, so a rank that hangs in `MPI_Finalize` itself is still reported.
pub(super) fn finish(guard: &CallGuard) -> Result<()> {
    enter(Outermost::new(snapshot::FINALIZE, caller()));
    // The operations that a task starts are then nested calls, which do not take this one's place in the ledger.
    call_record::enter(snapshot::FINALIZE, caller());
    let waiting = Waiting::new(Awaits::Dropped);
    lifecycle::finish_background_tasks(guard, || {
        waiting.listen(guard);
        lifecycle::pause();
    });
    drop(waiting);
    call_record::leave(|_| {});

    let waiting = Waiting::new(Awaits::End);
    let sent = ledger().notes_sent.clone();
    let told = Vec::from_iter(team().members.iter().map(|rank| sent.get(*rank).copied().unwrap_or(0)));
    let due: u64 = team().alltoall(guard, &told, || waiting.listen(guard))?.iter().sum();
    lifecycle::wait_until(|| {
        waiting.listen(guard);
        let taken: u64 = ledger().notes_taken.values().sum();
        taken >= due && notes::all_have_gone(guard)
    });
    drop(waiting);
    leftovers::list(guard)
}
