//! The call that each thread is in, or was in last: which [`Record`] is whose, and how calls nest.

use std::cell::Cell;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::guard::CallGuard;
use super::reasons::SHARED;
pub(crate) use super::record::{Description, Name, Record, Sighting, Site};
use super::state;
use super::subject::Subject;

/// The records of the other threads. That of a thread which has ended goes to the next new one.
struct Others {
    all: Vec<&'static Record>,
    free: Vec<&'static Record>,
}

fn others() -> MutexGuard<'static, Others> {
    static OTHERS: Mutex<Others> = Mutex::new(Others { all: Vec::new(), free: Vec::new() });
    OTHERS.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Lease(&'static Record);

impl Lease {
    fn new() -> Self {
        let mut others = others();
        Self(others.free.pop().unwrap_or_else(|| {
            let record = Box::leak(Box::new(Record::new()));
            others.all.push(record);
            record
        }))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        others().free.push(self.0);
    }
}

thread_local! {
    /// How many calls the thread is in.
    static DEPTH: Cell<u32> = const { Cell::new(0) };
    static LEASE: Lease = Lease::new();
}

/// `None` in a thread that is ending.
#[inline]
fn own() -> Option<&'static Record> {
    if state::is_main_thread() { Some(&SHARED.of_main_thread) } else { of_other_thread() }
}

#[inline(never)]
fn of_other_thread() -> Option<&'static Record> {
    LEASE.try_with(|lease| lease.0).ok()
}

/// The main thread's record, and then the others'. Their order never changes.
pub(crate) fn records() -> Vec<&'static Record> {
    [&[&SHARED.of_main_thread], &others().all[..]].concat()
}

/// Records a call that begins now. Calls nest, and only the outermost counts.
#[inline(never)]
pub(crate) fn enter(name: &'static str, site: Site) {
    if DEPTH.replace(DEPTH.get() + 1) == 0
        && let Some(record) = own()
    {
        record.enter(name, site);
    }
}

/// Follows each [`enter`].
#[inline(never)]
pub(crate) fn leave() {
    if DEPTH.replace(DEPTH.get() - 1) == 1
        && let Some(record) = own()
    {
        record.leave();
    }
}

/// Records what the call that this thread has [entered](enter) is about just now.
#[inline]
pub(crate) fn note_operation(name: Name, subject: Subject) {
    if let Some(record) = own() {
        record.note_operation(name, subject);
    }
}

/// An operation that the shortcut is in.
#[must_use]
pub(crate) struct Shortcut(());

impl Shortcut {
    /// The guard was had [at once](CallGuard::at_once), so this is the main thread. `is_a_wait` says whether an earlier
    /// call has started the operation.
    #[inline(always)]
    pub(crate) fn enter(_: &CallGuard, name: Name, is_a_wait: bool, site: Site, subject: Subject) -> Self {
        SHARED.of_main_thread.enter_shortcut(name, is_a_wait, site, subject);
        Self(())
    }

    #[inline(always)]
    pub(crate) fn leave(self) {
        SHARED.of_main_thread.leave_shortcut();
    }
}

/// Where the user has made the call that this thread is in.
pub(crate) fn site() -> Option<Site> {
    own()?.site()
}

/// [`Record::describe`] for this thread.
pub(crate) fn describe_own() -> Option<Description> {
    own()?.describe()
}
