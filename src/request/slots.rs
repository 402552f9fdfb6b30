//! Where a scope keeps its flights, so that dropping or forgetting a handle loses none.

use std::cell::{Cell, UnsafeCell};
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ptr;
use std::rc::Rc;

use super::flight::Flight;
use crate::api::MPI_STATUS_IGNORE;
use crate::lifecycle::{self, Pass};
use crate::{Error, Result};

/// These take no allocation, and are enough for the faces of a 3-D block in both directions.
const FIRST_SLOTS: usize = 16;

pub(super) type FirstSlots = MaybeUninit<[Slot; FIRST_SLOTS]>;

pub(super) struct Slot {
    state: Cell<State>,
    flight: UnsafeCell<MaybeUninit<Flight>>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Free,
    /// Its handle is alive, or was forgotten.
    Held,
    /// Its handle was dropped, so it can go as soon as it is over.
    Stray,
}

/// The one handle of a slot that is in use.
pub(super) struct Place<'a> {
    slots: &'a Slots,
    slot: &'a Slot,
}

impl Place<'_> {
    #[inline(always)]
    pub(super) fn flight(&mut self) -> &mut Flight {
        // SAFETY: the slot is in use, and has no other handle.
        unsafe { (*self.slot.flight.get()).assume_init_mut() }
    }

    #[inline(always)]
    pub(super) fn take(self) -> Flight {
        self.slot.state.set(State::Free);
        self.slots.in_use.set(self.slots.in_use.get() - 1);
        // SAFETY: the slot was in use, and is not read again.
        unsafe { (*self.slot.flight.get()).assume_init_read() }
    }

    /// Leaves the flight to the scope.
    #[inline(always)]
    pub(super) fn let_stray(self) {
        self.slot.state.set(State::Stray);
    }
}

/// Slots are handed out in order, from a run of free ones.
pub(super) struct Slots {
    /// Initialised as far as `next` until that first reaches their end, and all of them from then on.
    first: *mut Slot,
    next: Cell<*mut Slot>,
    end: Cell<*mut Slot>,
    /// The slots in use, and one more if there is a `rare`: the scope has nothing to clear when this is 0.
    in_use: Cell<usize>,
    rare: Cell<Option<Box<Rare>>>,
}

#[derive(Default)]
struct Rare {
    /// In `Rc`s, which unlike boxes may move while there are references into them.
    chunks: Vec<Rc<[Slot]>>,
    /// Free slots that were found in the last pass over them all.
    free: Vec<*mut Slot>,
    /// The first error that no handle has reported.
    error: Option<Error>,
}

impl Slots {
    /// # Safety
    /// `first` is left alone for as long as this is used.
    #[inline(always)]
    pub(super) unsafe fn new(first: &mut FirstSlots) -> Self {
        let first = first.as_mut_ptr().cast::<Slot>();
        let next = first.into();
        let end = first.wrapping_add(FIRST_SLOTS).into();
        Self { first, next, end, in_use: Cell::new(0), rare: Cell::new(None) }
    }

    #[inline(always)]
    pub(super) fn insert(&self, flight: Flight) -> Place<'_> {
        let flight = ManuallyDrop::new(flight);
        let slot = if self.next.get() == self.end.get() { self.make_room() } else { self.next.get() };
        self.next.set(slot.wrapping_add(1));
        self.in_use.set(self.in_use.get() + 1);
        let flight = MaybeUninit::new(ManuallyDrop::into_inner(flight)).into();
        // SAFETY: the slot is free, so nothing refers to it, and it stays until the scope ends.
        unsafe {
            slot.write(Slot { state: Cell::new(State::Held), flight });
            Place { slots: self, slot: &*slot }
        }
    }

    /// Finds the next run of free slots. A pass over them all clears out finished strays, and adds slots until
    /// half are free, so the passes cost a constant for each flight.
    #[cold]
    fn make_room(&self) -> *mut Slot {
        if self.in_use.get() == 0 {
            return self.first;
        }
        let mut rare = self.rare.take().unwrap_or_else(|| {
            self.in_use.set(self.in_use.get() + 1);
            Box::default()
        });
        if rare.free.is_empty() {
            if let Ok(_pass) = Pass::to_finish() {
                // SAFETY: inside the gate, and a stray has no handle.
                unsafe { self.sweep(&mut rare, FIRST_SLOTS, &[State::Stray], |flight| flight.test(MPI_STATUS_IGNORE)) };
            }
            let lacking = (2 * self.in_use.get()).saturating_sub(self.all(&rare.chunks, FIRST_SLOTS).count());
            let free_slot = |_| Slot { state: Cell::new(State::Free), flight: MaybeUninit::uninit().into() };
            rare.chunks.extend((lacking > 0).then(|| (0..lacking.max(FIRST_SLOTS)).map(free_slot).collect()));
            let free = self.all(&rare.chunks, FIRST_SLOTS).filter(|slot| slot.state.get() == State::Free);
            rare.free.extend(free.map(|slot| ptr::from_ref(slot).cast_mut()));
        }
        let slot = rare.free.pop().expect("half the slots are free");
        self.end.set(slot.wrapping_add(1));
        self.rare.set(Some(rare));
        slot
    }

    /// `initialized` is how many of the first slots are.
    fn all<'a>(&'a self, chunks: &'a [Rc<[Slot]>], initialized: usize) -> impl Iterator<Item = &'a Slot> {
        // SAFETY: the callers in this file count them.
        let first = unsafe { std::slice::from_raw_parts(self.first, initialized) };
        first.iter().chain(chunks.iter().flat_map(|chunk| chunk.iter()))
    }

    /// Takes a step on each flight in one of the `states`, and frees those that are then over.
    ///
    /// # Safety
    /// Their handles are gone.
    unsafe fn sweep(&self, rare: &mut Rare, initialized: usize, states: &[State], step: impl Fn(&mut Flight)) {
        for slot in self.all(&rare.chunks, initialized).filter(|slot| states.contains(&slot.state.get())) {
            let mut place = Place { slots: self, slot };
            let was_reported = place.flight().is_over();
            step(place.flight());
            if place.flight().is_over() {
                rare.error = rare.error.take().or(place.flight().result().err().filter(|_| !was_reported));
                place.take().end(false);
            }
        }
    }

    #[inline(always)]
    pub(super) fn need_clearing(&self) -> bool {
        self.in_use.get() != 0
    }

    /// Ends every flight, and gives the first error that no handle has reported.
    ///
    /// # Safety
    /// No handle is left.
    #[inline(never)]
    pub(super) unsafe fn clear(&self, failing: bool) -> Result<(), Box<Error>> {
        let rare = self.rare.take();
        let mut initialized = FIRST_SLOTS;
        if rare.is_none() {
            initialized = (self.next.get().addr() - self.first.addr()) / size_of::<Slot>();
        }
        let flights = self.in_use.get() - usize::from(rare.is_some());
        let mut rare = rare.map_or_else(Rare::default, |rare| *rare);
        if flights > 0 {
            lifecycle::abort_if_unwinding();
            // This thread has started these flights, and the scope holds MPI open, so only an exit can refuse.
            let _pass = if failing { Pass::to_clean_up() } else { Pass::to_finish() }?;
            let states = &[State::Held, State::Stray];
            // SAFETY: inside the gate, and as for this function.
            unsafe {
                if failing {
                    self.sweep(&mut rare, initialized, states, |flight| flight.cancel());
                    self.sweep(&mut rare, initialized, states, |flight| flight.wait_while_failing());
                } else {
                    self.sweep(&mut rare, initialized, states, |flight| flight.wait(MPI_STATUS_IGNORE));
                }
            }
        }
        rare.error.map_or(Ok(()), |error| Err(error.into()))
    }
}
