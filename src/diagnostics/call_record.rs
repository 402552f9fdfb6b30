//! What is known about the call that a thread is in. Calls nest, and only the outermost has a record.

use std::cell::{Cell, RefCell};

use super::clock::ticks;
use super::site::place;
use crate::lifecycle::current::Site;

/// A thread's outermost call.
#[derive(Clone, Copy)]
pub(super) struct Outermost {
    pub(super) name: &'static str,
    /// The operation that the call starts or waits for. It is empty in a blocking call.
    pub(super) about: &'static str,
    pub(super) site: Site,
    /// In [`ticks`].
    pub(super) began: u64,
}

impl Outermost {
    /// For a call that begins now.
    #[inline]
    pub(super) fn new(name: &'static str, site: Site) -> Self {
        Self { name, about: "", site, began: ticks() }
    }

    /// Such as "allreduce" or "start allreduce".
    pub(super) fn full_name(&self) -> String {
        if self.about.is_empty() { self.name.into() } else { format!("{} {}", self.name, self.about) }
    }
}

/// One collective, as all its ranks know it, and when this rank came to it.
#[derive(Clone, Copy)]
pub(super) struct Instance {
    pub(super) comm: u64,
    pub(super) number: u64,
    pub(super) ranks: u32,
    pub(super) arrived: u64,
}

/// A thread's outermost call, and what its parts have added to it.
pub(super) struct CallRecord {
    pub(super) call: Outermost,
    pub(super) bytes: u64,
    /// The collective that it has made or completed.
    pub(super) collective: Option<Instance>,
}

// They have no destructors, so that calls work in other thread-locals' destructors, and at exit.
thread_local! {
    /// How many calls the thread is in.
    static DEPTH: Cell<u32> = const { Cell::new(0) };
    static RECORD: RefCell<Option<CallRecord>> = const { RefCell::new(None) };
}

/// Counts a call that begins now, and says whether it is the outermost.
#[inline]
pub(super) fn enter(name: &'static str, site: Site) -> bool {
    if DEPTH.replace(DEPTH.get() + 1) > 0 {
        return false;
    }
    let call = Outermost::new(name, site);
    RECORD.with_borrow_mut(|record| *record = Some(CallRecord { call, bytes: 0, collective: None }));
    true
}

/// Counts a call that ends now, and lends its record if it is the outermost.
#[inline]
pub(super) fn leave(read: impl FnOnce(&CallRecord)) {
    if DEPTH.replace(DEPTH.get() - 1) > 1 {
        return;
    }
    RECORD.with_borrow_mut(|record| {
        if let Some(record) = record {
            read(record);
        }
        *record = None;
    });
}

/// `None` outside a call, as in a drop.
#[inline]
pub(super) fn with_record<R>(work: impl FnOnce(&mut CallRecord) -> R) -> Option<R> {
    RECORD.with_borrow_mut(|record| record.as_mut().map(work))
}

/// `None` outside a call, as in a drop.
pub(super) fn outermost() -> Option<Outermost> {
    with_record(|record| record.call)
}

/// Where the user has made this thread's call. It is empty outside a call.
pub(crate) fn place_of_call() -> String {
    outermost().map(|call| place(call.site)).unwrap_or_default()
}

#[inline]
pub(super) fn is_nested() -> bool {
    DEPTH.get() > 1
}

/// Counts bytes that this thread's call has moved.
#[inline(never)]
pub(crate) fn add_bytes(bytes: usize) {
    with_record(|record| record.bytes += bytes as u64);
}

/// Replaces the bytes that the parts of this thread's call have counted.
#[cold]
pub(crate) fn set_bytes(bytes: usize) {
    with_record(|record| record.bytes = bytes as u64);
}

/// Takes a nonblocking collective from the call that only starts it. In a nested call it stays, since the outer call
/// is the collective.
pub(super) fn take_collective() -> Option<Instance> {
    if is_nested() { None } else { with_record(|record| record.collective.take())? }
}

/// Gives a nonblocking collective to the call that completes it.
pub(super) fn give_collective(instance: Instance) {
    with_record(|record| _ = record.collective.get_or_insert(instance));
}
