//! The call that one thread is in, or was in last. It is always recorded, with plain stores, for another thread to read.
//!
//! A record has two parts. The *call* is the user's outermost one, unless that takes the engine's shortcut. The
//! *operation* is the latest that this thread has waited for, and is all that the shortcut writes. A reader may see parts
//! of two different calls, but only of a thread that is not stuck.

use std::fmt::Write;
use std::panic::Location;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64, AtomicUsize, fence};
use std::{ptr, slice, str};

use super::subject::Subject;

/// A place in the user's source.
pub(crate) type Site = &'static Location<'static>;

/// An operation's name, behind a pointer of one word. It is empty if the call's name says all.
pub(crate) type Name = &'static &'static str;

// The low bits of a record's `operation`.
const HAS_ENDED: usize = 1;
/// The watcher sets this bit, and the next operation clears it.
const WAS_SEEN: usize = 2;
/// Without this bit, the shortcut waits for an operation that an earlier call has started.
const IS_BLOCKING: usize = 4;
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

#[inline(always)]
fn with_flags(name: Name, flags: usize) -> *mut &'static str {
    ptr::from_ref(name).cast_mut().wrapping_byte_add(flags)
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
    pub(super) const fn new() -> Self {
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

    #[inline]
    pub(super) fn enter(&self, name: &'static str, site: Site) {
        let step = self.step.load(Relaxed);
        self.step.store(step + IS_WRITING, Relaxed);
        fence(Release);
        self.name.store(name.as_ptr().cast_mut(), Relaxed);
        self.name_len.store(name.len(), Relaxed);
        self.site.store(ptr::from_ref(site).cast_mut(), Relaxed);
        self.operation.store(ptr::null_mut(), Relaxed);
        self.step.store(step + IS_IN_A_CALL, Release);
    }

    #[inline]
    pub(super) fn leave(&self) {
        self.operation_site.store(ptr::null_mut(), Relaxed);
        self.step.store(self.step.load(Relaxed).next_multiple_of(STEPS_PER_CALL), Release);
    }

    #[inline]
    pub(super) fn note_operation(&self, name: Name, subject: Subject) {
        self.subject.store(subject.to_bits(), Relaxed);
        self.operation.store(with_flags(name, HAS_ENDED), Relaxed);
    }

    #[inline(always)]
    pub(super) fn enter_shortcut(&self, name: Name, is_a_wait: bool, site: Site, subject: Subject) {
        self.subject.store(subject.to_bits(), Relaxed);
        self.operation_site.store(ptr::from_ref(site).cast_mut(), Relaxed);
        self.operation.store(with_flags(name, if is_a_wait { 0 } else { IS_BLOCKING }), Relaxed);
    }

    #[inline(always)]
    pub(super) fn leave_shortcut(&self) {
        self.operation.store(self.operation.load(Relaxed).map_addr(|address| address | HAS_ENDED), Relaxed);
    }

    /// Where the user has made the call that is under way. It is for the record's own thread.
    pub(super) fn site(&self) -> Option<Site> {
        let operation = self.operation.load(Relaxed);
        if !self.step.load(Relaxed).is_multiple_of(STEPS_PER_CALL) {
            site_in(&self.site)
        } else if !operation.is_null() && operation.addr() & HAS_ENDED == 0 {
            site_in(&self.operation_site)
        } else {
            None
        }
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
            (_, Some((_, site))) if flagged.addr() & IS_BLOCKING == 0 => ("wait", site),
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
