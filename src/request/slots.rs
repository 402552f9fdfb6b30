//! Where a scope keeps its requests, so that dropping or forgetting a handle loses none.

use std::any::Any;
use std::cell::{Cell, UnsafeCell};
use std::mem::{self, ManuallyDrop, MaybeUninit};
use std::panic::{self, AssertUnwindSafe};
use std::rc::Rc;
use std::{ptr, slice, thread};

use super::limit;
use super::raw::RawRequest;
use crate::diagnostics::Call;
use crate::error::{Error, Result};
use crate::lifecycle::current::Site;
use crate::lifecycle::{self, CallGuard};

/// These take no allocation, and are enough for the faces of a 3-D block in both directions.
const FIRST_SLOTS: usize = 16;

pub(super) type FirstSlots = MaybeUninit<[Slot; FIRST_SLOTS]>;

pub(super) struct Slot {
    state: Cell<State>,
    request: UnsafeCell<MaybeUninit<RawRequest>>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Free,
    /// Its handle is alive, or was forgotten.
    Held,
    /// Its handle was dropped, so the slot can be freed as soon as the request is complete.
    Detached,
}

/// The one handle of a slot that is in use.
pub(super) struct SlotHandle<'a> {
    slots: &'a Slots,
    slot: &'a Slot,
}

impl SlotHandle<'_> {
    #[inline]
    pub(super) fn request(&mut self) -> &mut RawRequest {
        // SAFETY: the slot is in use, and has no other handle.
        unsafe { (*self.slot.request.get()).assume_init_mut() }
    }

    /// Frees the slot.
    #[inline]
    pub(super) fn take(self) -> RawRequest {
        self.slot.state.set(State::Free);
        self.slots.in_use.set(self.slots.in_use.get() - 1);
        // SAFETY: the slot was in use, and is not read again.
        unsafe { (*self.slot.request.get()).assume_init_read() }
    }

    /// Leaves the request to the scope.
    #[inline]
    pub(super) fn detach(self) {
        self.slot.state.set(State::Detached);
    }
}

/// Slots are handed out in order, from a run of free ones.
pub(super) struct Slots {
    /// They are initialised as far as `next` until that first reaches their end, and all of them from then on.
    first: *mut Slot,
    next: Cell<*mut Slot>,
    end: Cell<*mut Slot>,
    /// The slots in use, and one more if there is an `overflow`. The scope has nothing to clear when this is 0.
    in_use: Cell<usize>,
    overflow: Cell<Option<Box<Overflow>>>,
}

/// What a scope needs once it has been through its first slots.
#[derive(Default)]
struct Overflow {
    /// More slots. They are in `Rc`s, which unlike boxes may move while there are references into them.
    chunks: Vec<Rc<[Slot]>>,
    /// The free slots that were found in the last pass over them all.
    free: Vec<*mut Slot>,
    /// The first error that no handle has reported.
    error: Option<Error>,
    /// The first panic from dropping a request, which may own a user's closure. It is held back until all requests are
    /// complete, since unwinding ends their buffers' borrows.
    panic: Option<Box<dyn Any + Send>>,
}

/// How a scope's body has ended.
#[derive(Clone, Copy)]
pub(super) enum Ending<'a> {
    Success,
    /// With an `Err` or a panic.
    Failure(Option<&'a str>),
}

impl Slots {
    /// # Safety
    /// `first` is left alone for as long as this is used.
    #[inline]
    pub(super) unsafe fn new(first: &mut FirstSlots) -> Self {
        let first = first.as_mut_ptr().cast::<Slot>();
        let end = first.wrapping_add(FIRST_SLOTS);
        Self { first, next: Cell::new(first), end: Cell::new(end), in_use: Cell::new(0), overflow: Cell::new(None) }
    }

    #[inline(always)]
    pub(super) fn insert(&self, request: RawRequest) -> SlotHandle<'_> {
        // If making room panics, the request must not be dropped.
        let request = ManuallyDrop::new(request);
        let slot = if self.next.get() == self.end.get() { self.make_room() } else { self.next.get() };
        self.next.set(slot.wrapping_add(1));
        self.in_use.set(self.in_use.get() + 1);
        let request = UnsafeCell::new(MaybeUninit::new(ManuallyDrop::into_inner(request)));
        // SAFETY: the slot is free, so nothing refers to it, and it stays until the scope ends.
        unsafe {
            slot.write(Slot { state: Cell::new(State::Held), request });
            SlotHandle { slots: self, slot: &*slot }
        }
    }

    /// Finds the next run of free slots.
    #[cold]
    fn make_room(&self) -> *mut Slot {
        if self.in_use.get() == 0 {
            return self.first;
        }
        let mut overflow = self.overflow.take().unwrap_or_else(|| {
            self.in_use.set(self.in_use.get() + 1);
            Box::default()
        });
        if overflow.free.is_empty() {
            self.find_free_slots(&mut overflow);
        }
        let slot = overflow.free.pop().expect("half the slots are free");
        self.end.set(slot.wrapping_add(1));
        self.overflow.set(Some(overflow));
        slot
    }

    /// A pass over all slots. It frees those of detached requests that are complete, and adds slots until half are
    /// free, so the passes cost a constant for each request.
    fn find_free_slots(&self, overflow: &mut Overflow) {
        if let Ok(guard) = CallGuard::to_finish() {
            let test = |request: &mut RawRequest| {
                request.test(&guard);
            };
            // SAFETY: a detached slot has no handle.
            unsafe { self.sweep(overflow, FIRST_SLOTS, &[State::Detached], test) };
        }
        let lacking = (2 * self.in_use.get()).saturating_sub(self.all(&overflow.chunks, FIRST_SLOTS).count());
        if lacking > 0 {
            let free_slot = |_| Slot { state: Cell::new(State::Free), request: UnsafeCell::new(MaybeUninit::uninit()) };
            overflow.chunks.push((0..lacking.max(FIRST_SLOTS)).map(free_slot).collect());
        }
        let free = self.all(&overflow.chunks, FIRST_SLOTS).filter(|slot| slot.state.get() == State::Free);
        overflow.free.extend(free.map(|slot| ptr::from_ref(slot).cast_mut()));
        // Slots are to be used in order, since MPICH is slow to cancel any receive but the oldest.
        overflow.free.reverse();
    }

    /// `initialized` is how many of the first slots are.
    fn all<'a>(&'a self, chunks: &'a [Rc<[Slot]>], initialized: usize) -> impl Iterator<Item = &'a Slot> {
        // SAFETY: the callers in this file count them.
        let first = unsafe { slice::from_raw_parts(self.first, initialized) };
        first.iter().chain(chunks.iter().flat_map(|chunk| chunk.iter()))
    }

    /// Takes a step on each request in one of the `states`, and frees the slots of those that are then complete.
    ///
    /// # Safety
    /// Their handles are gone.
    unsafe fn sweep(
        &self,
        overflow: &mut Overflow,
        initialized: usize,
        states: &[State],
        step: impl Fn(&mut RawRequest),
    ) {
        for slot in self.all(&overflow.chunks, initialized).filter(|slot| states.contains(&slot.state.get())) {
            let mut handle = SlotHandle { slots: self, slot };
            let request = handle.request();
            let was_reported = request.is_complete();
            step(request);
            if !request.is_complete() {
                continue;
            }
            if !was_reported && overflow.error.is_none() {
                overflow.error = request.result().err();
            }
            let request = handle.take();
            if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(|| drop(request))) {
                match overflow.panic {
                    None => overflow.panic = Some(payload),
                    // Dropping a payload may panic in turn.
                    Some(_) => mem::forget(payload),
                }
            }
        }
    }

    #[inline]
    pub(super) fn has_many(&self) -> bool {
        self.in_use.get() >= limit::MANY
    }

    #[inline]
    pub(super) fn need_clearing(&self) -> bool {
        self.in_use.get() != 0
    }

    /// Completes every request, and gives the first error that no handle has reported.
    ///
    /// # Safety
    /// No handle is left.
    #[inline(never)]
    pub(super) unsafe fn clear(&self, ending: Ending<'_>, site: Site) -> Result<(), Box<Error>> {
        let mut overflow = Overflow::default();
        let mut initialized = FIRST_SLOTS;
        let mut requests = self.in_use.get();
        if let Some(taken) = self.overflow.take() {
            overflow = *taken;
            requests -= 1;
        } else {
            initialized = (self.next.get().addr() - self.first.addr()) / size_of::<Slot>();
        }
        if requests > 0 {
            lifecycle::abort_unless_caught();
            // This thread has started these requests, and the scope keeps MPI running, so only an exit can refuse.
            let guard = Call::under(CallGuard::to_finish().map_err(Error::from)?, "the end of scope", site);
            let states = &[State::Held, State::Detached];
            // SAFETY: no handle is left.
            unsafe {
                if let Ending::Failure(error) = ending {
                    self.sweep(&mut overflow, initialized, states, |request| request.give_up_while_failing(&guard));
                    self.sweep(&mut overflow, initialized, states, |request| request.wait_while_failing(&guard, error));
                } else {
                    self.sweep(&mut overflow, initialized, states, |request| {
                        request.wait(&guard);
                    });
                }
            }
        }
        if let Some(payload) = overflow.panic
            && !thread::panicking()
        {
            panic::resume_unwind(payload);
        }
        match overflow.error {
            Some(error) => Err(Box::new(error)),
            None => Ok(()),
        }
    }
}
