//! The call that each thread is in, or was in last. It is always recorded, with plain stores, for another thread to read.
//!
//! A record has two parts. The *call* is the user's outermost one, unless that takes the engine's shortcut. The
//! *operation* is the latest that this thread has waited for, and is all that the shortcut writes. A reader may see parts
//! of two different calls, but only of a thread that is not stuck.

use std::cell::Cell;
use std::fmt::Write;
use std::panic::Location;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize, fence};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::{ptr, slice, str};

use super::guard::CallGuard;
use super::state;
use super::subject::Subject;

/// A place in the user's source.
pub(crate) type Site = &'static Location<'static>;

/// An operation's name, behind a pointer of one word. It is empty if the call's name says all.
pub(crate) type Name = &'static &'static str;

// The low bits of a record's `operation`.
const HAS_ENDED: usize = 1;
/// The watcher sets this bit, and the next operation clears it.
const WAS_SEEN: usize = 2;
const IS_A_WAIT: usize = 4;
const FLAGS: usize = 7;
const _: () = assert!(align_of::<&str>() > FLAGS);

// A record's `step` goes through these remainders with each call.
const IS_WRITING: u64 = 1;
const IS_IN_A_CALL: u64 = 2;
const STEPS_PER_CALL: u64 = 4;

/// Only its own thread writes it, but for [`WAS_SEEN`].
#[repr(align(64))]
pub(crate) struct Record {
    /// A [`Name`] with flags, or null if the latest call has had no operation.
    operation: AtomicPtr<&'static str>,
    /// Null if the operation was part of a call that has ended.
    operation_site: AtomicPtr<Location<'static>>,
    subject: AtomicU64,
    /// It only grows, so that a reader can tell whether the two halves of the name belong together.
    step: AtomicU64,
    name: AtomicPtr<u8>,
    name_len: AtomicUsize,
    site: AtomicPtr<Location<'static>>,
}

static OF_MAIN_THREAD: Record = Record::new();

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
    if state::is_main_thread() { Some(&OF_MAIN_THREAD) } else { of_other_thread() }
}

#[inline(never)]
fn of_other_thread() -> Option<&'static Record> {
    LEASE.try_with(|lease| lease.0).ok()
}

/// The main thread's record, and then the others'. Their order never changes.
pub(crate) fn records() -> Vec<&'static Record> {
    [&[&OF_MAIN_THREAD], &others().all[..]].concat()
}

/// Records a call that begins now. Calls nest, and only the outermost counts.
#[inline(never)]
pub(crate) fn enter(name: &'static str, site: Site) {
    if DEPTH.replace(DEPTH.get() + 1) == 0
        && let Some(record) = own()
    {
        let step = record.step.load(Relaxed);
        record.step.store(step + IS_WRITING, Relaxed);
        fence(Release);
        record.name.store(name.as_ptr().cast_mut(), Relaxed);
        record.name_len.store(name.len(), Relaxed);
        record.site.store(ptr::from_ref(site).cast_mut(), Relaxed);
        record.operation.store(ptr::null_mut(), Relaxed);
        record.step.store(step + IS_IN_A_CALL, Release);
    }
}

/// Follows each [`enter`].
#[inline(never)]
pub(crate) fn leave() {
    if DEPTH.replace(DEPTH.get() - 1) == 1
        && let Some(record) = own()
    {
        record.operation_site.store(ptr::null_mut(), Relaxed);
        record.step.store(record.step.load(Relaxed).next_multiple_of(STEPS_PER_CALL), Release);
    }
}

/// Records what the call that this thread has [entered](enter) is about just now.
#[inline]
pub(crate) fn note_operation(name: Name, subject: Subject) {
    if let Some(record) = own() {
        record.subject.store(subject.to_bits(), Relaxed);
        record.operation.store(with_flags(name, HAS_ENDED), Relaxed);
    }
}

#[inline(always)]
fn with_flags(name: Name, flags: usize) -> *mut &'static str {
    ptr::from_ref(name).cast_mut().wrapping_byte_add(flags)
}

/// An operation that the shortcut is in.
#[must_use]
pub(crate) struct Shortcut(());

impl Shortcut {
    /// The guard was had [at once](CallGuard::at_once), so this is the main thread. `is_a_wait` says whether an earlier
    /// call has started the operation.
    #[inline(always)]
    pub(crate) fn enter(_: &CallGuard, name: Name, is_a_wait: bool, site: Site, subject: Subject) -> Self {
        OF_MAIN_THREAD.subject.store(subject.to_bits(), Relaxed);
        OF_MAIN_THREAD.operation_site.store(ptr::from_ref(site).cast_mut(), Relaxed);
        OF_MAIN_THREAD.operation.store(with_flags(name, if is_a_wait { IS_A_WAIT } else { 0 }), Relaxed);
        Self(())
    }

    #[inline(always)]
    pub(crate) fn leave(self) {
        let operation = &OF_MAIN_THREAD.operation;
        operation.store(operation.load(Relaxed).map_addr(|address| address | HAS_ENDED), Relaxed);
    }
}

/// Where the user has made the call that this thread is in.
pub(crate) fn site() -> Option<Site> {
    let record = own()?;
    if DEPTH.get() > 0 {
        site_in(&record.site)
    } else {
        site_in(&record.operation_site).filter(|_| record.is_in_shortcut())
    }
}

/// [`Record::describe`] for this thread.
pub(crate) fn describe_own() -> Option<Description> {
    own()?.describe()
}

fn site_in(field: &AtomicPtr<Location<'static>>) -> Option<Site> {
    // SAFETY: only a `Site` or null is stored there.
    unsafe { field.load(Relaxed).as_ref() }
}

/// What the watcher has found.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sighting {
    Outside,
    /// In the call with this number.
    Call(u64),
    /// In the shortcut, which it has entered since the last look.
    NewShortcut,
    SameShortcut,
}

/// A call in words.
pub(crate) struct Description {
    /// Such as "recv at src/main.rs:8, with peer 0 and tag 7".
    pub(crate) text: String,
    /// The text without what differs between ranks that do the same.
    pub(crate) common: String,
}

impl Record {
    const fn new() -> Self {
        Self {
            operation: AtomicPtr::new(ptr::null_mut()),
            operation_site: AtomicPtr::new(ptr::null_mut()),
            subject: AtomicU64::new(0),
            step: AtomicU64::new(0),
            name: AtomicPtr::new(ptr::null_mut()),
            name_len: AtomicUsize::new(0),
            site: AtomicPtr::new(ptr::null_mut()),
        }
    }

    fn is_in_shortcut(&self) -> bool {
        let operation = self.operation.load(Relaxed);
        !operation.is_null() && operation.addr() & HAS_ENDED == 0
    }

    /// For the one thread that watches.
    pub(crate) fn look(&self) -> Sighting {
        let step = self.step.load(Relaxed);
        if !step.is_multiple_of(STEPS_PER_CALL) {
            return Sighting::Call(step);
        }
        let operation = self.operation.load(Relaxed);
        if operation.is_null() || operation.addr() & HAS_ENDED != 0 {
            return Sighting::Outside;
        }
        if operation.addr() & WAS_SEEN != 0 {
            return Sighting::SameShortcut;
        }
        let _ = self.operation.compare_exchange(operation, operation.wrapping_byte_add(WAS_SEEN), Relaxed, Relaxed);
        Sighting::NewShortcut
    }

    /// The name and the site of the latest call, and whether it is under way. `None` if there has been none.
    fn call(&self) -> Option<(&'static str, Site, bool)> {
        loop {
            let step = self.step.load(Acquire);
            let name = self.name.load(Relaxed);
            let len = self.name_len.load(Relaxed);
            let site = site_in(&self.site)?;
            fence(Acquire);
            if step % STEPS_PER_CALL != IS_WRITING && step == self.step.load(Relaxed) {
                // SAFETY: nothing was written meanwhile, so these are the halves of one `&'static str`.
                let name = unsafe { str::from_utf8_unchecked(slice::from_raw_parts(name, len)) };
                return Some((name, site, step % STEPS_PER_CALL == IS_IN_A_CALL));
            }
        }
    }

    /// The call that the thread is in, or else its last one. `None` if there has been none.
    pub(crate) fn describe(&self) -> Option<Description> {
        let flagged = self.operation.load(Relaxed);
        // SAFETY: only a `Name` with flags or null is stored there.
        let operation = unsafe { flagged.map_addr(|address| address & !FLAGS).as_ref() }.copied();
        let (name, site) = match (self.call(), operation.zip(site_in(&self.operation_site))) {
            (Some((name, site, true)), _) | (Some((name, site, false)), None) => (name, site),
            (_, Some((_, site))) if flagged.addr() & IS_A_WAIT != 0 => ("wait", site),
            (_, shortcut) => shortcut?,
        };
        let mut text = format!("{name} at {}:{}", site.file(), site.line());
        let Some(operation) = operation else { return Some(Description { common: text.clone(), text }) };
        if operation != name && !operation.is_empty() {
            let _ = write!(text, ", for {operation}");
        }
        let subject = Subject::from_bits(self.subject.load(Relaxed));
        Some(Description { common: format!("{text}{}", subject.common()), text: format!("{text}, {subject}") })
    }
}
