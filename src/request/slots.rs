//! Where a scope keeps its flights, so that dropping or forgetting a handle loses none.

use std::cell::{Cell, RefCell, UnsafeCell};
use std::mem::MaybeUninit;

use super::flight::Flight;
use crate::api::MPI_STATUS_IGNORE;
use crate::lifecycle::{self, Pass};
use crate::{Error, Result};

/// Enough for the faces of a 3-D block in both directions, with no allocation.
const INLINE: usize = 16;

pub(super) struct Slots {
    /// A bit for each inline slot that is in use.
    used: Cell<u32>,
    inline: [UnsafeCell<MaybeUninit<Slot>>; INLINE],
    rare: RefCell<Option<Box<Rare>>>,
}

pub(super) struct Slot {
    pub(super) flight: Flight,
    /// Whether its handle was dropped, so that it can go as soon as it is over.
    pub(super) stray: bool,
}

#[derive(Default)]
struct Rare {
    /// The slots after the inline ones.
    slots: Vec<Option<Slot>>,
    free: Vec<usize>,
    /// How many of them there may be before the strays are looked at again.
    limit: usize,
    /// The first error that no handle has reported.
    error: Option<Error>,
}

impl Slots {
    #[inline(always)]
    pub(super) fn new() -> Self {
        let inline = [const { UnsafeCell::new(MaybeUninit::uninit()) }; INLINE];
        Self { used: Cell::new(0), inline, rare: RefCell::new(None) }
    }

    #[inline(always)]
    pub(super) fn insert(&self, flight: Flight) -> usize {
        let mut index = self.used.get().trailing_ones() as usize;
        if index >= INLINE {
            index = self.make_room();
        }
        let slot = Slot { flight, stray: false };
        if index >= INLINE {
            self.with_rare(move |rare| rare.slots[index - INLINE] = Some(slot));
            return index;
        }
        self.used.set(self.used.get() | 1 << index);
        // SAFETY: the slot was free, so nothing refers to it.
        unsafe { (*self.inline[index].get()).write(slot) };
        index
    }

    /// # Safety
    /// The slot is in use, and `action` does not reach these slots in any other way.
    #[inline(always)]
    pub(super) unsafe fn with<R>(&self, index: usize, action: impl FnOnce(&mut Slot) -> R) -> R {
        let slot = match self.inline.get(index) {
            Some(slot) => slot.get().cast::<Slot>(),
            None => self.with_rare(move |rare| &raw mut *rare.slots[index - INLINE].as_mut().expect("a slot in use")),
        };
        // SAFETY: as for this function.
        action(unsafe { &mut *slot })
    }

    /// # Safety
    /// The slot is in use, and its flight is over.
    #[inline(always)]
    pub(super) unsafe fn remove(&self, index: usize) {
        match self.inline.get(index) {
            Some(slot) => {
                self.used.set(self.used.get() ^ 1 << index);
                // SAFETY: as for this function.
                unsafe { (*slot.get()).assume_init_read() }.flight.end();
            }
            None => drop(self.with_rare(move |rare| {
                rare.free.push(index);
                rare.slots[index - INLINE].take()
            })),
        }
    }

    #[cold]
    #[inline(never)]
    fn with_rare<R>(&self, action: impl FnOnce(&mut Rare) -> R) -> R {
        action(self.rare.borrow_mut().get_or_insert_default())
    }

    /// The slots in use. One may be removed once it has been yielded.
    fn indices(&self) -> impl Iterator<Item = usize> {
        let beyond = self.rare.borrow().as_ref().map_or(0, |rare| rare.slots.len());
        (0..INLINE + beyond).filter(|&index| match index.checked_sub(INLINE) {
            None => self.used.get() & 1 << index != 0,
            Some(beyond) => self.with_rare(|rare| rare.slots[beyond].is_some()),
        })
    }

    /// Takes a step on a flight, and removes it if it is then over.
    ///
    /// # Safety
    /// As for [`Slots::with`], and no handle will use the slot again.
    unsafe fn advance(&self, index: usize, step: impl FnOnce(&mut Flight)) {
        let outcome = |Slot { flight, .. }: &mut Slot| {
            let reported = flight.is_over();
            step(flight);
            flight.is_over().then(|| flight.result().err().filter(|_| !reported))
        };
        // SAFETY: as for this function.
        let Some(error) = (unsafe { self.with(index, outcome) }) else { return };
        if let Some(error) = error {
            self.with_rare(|rare| rare.error = rare.error.take().or(Some(error)));
        }
        // SAFETY: it is over.
        unsafe { self.remove(index) };
    }

    /// Finds a free slot when the inline ones are all in use.
    #[cold]
    fn make_room(&self) -> usize {
        let is_full =
            self.rare.borrow().as_ref().is_none_or(|rare| rare.free.is_empty() && rare.slots.len() >= rare.limit);
        if is_full && let Ok(_pass) = Pass::to_finish() {
            // SAFETY: inside the gate, and a stray has no handle.
            unsafe {
                let strays = self.indices().filter(|&index| self.with(index, |slot| slot.stray));
                strays.for_each(|index| self.advance(index, |flight| flight.test(MPI_STATUS_IGNORE)));
            }
            if let Some(rare) = &mut *self.rare.borrow_mut() {
                rare.limit = 2 * (rare.slots.len() - rare.free.len()) + INLINE;
            }
        }
        match self.used.get().trailing_ones() as usize {
            index @ ..INLINE => index,
            _ => self.with_rare(|rare| {
                rare.free.pop().unwrap_or_else(|| {
                    rare.slots.push(None);
                    INLINE + rare.slots.len() - 1
                })
            }),
        }
    }

    #[inline(always)]
    pub(super) fn need_clearing(&self) -> bool {
        self.used.get() != 0 || self.rare.borrow().is_some()
    }

    /// Ends every flight, and gives the first error that no handle has reported.
    ///
    /// # Safety
    /// No handle is left.
    #[inline(never)]
    pub(super) unsafe fn clear(&self, failing: bool) -> Result<(), Box<Error>> {
        if self.indices().next().is_some() {
            lifecycle::abort_if_unwinding();
            // This thread has started these flights, and the scope holds MPI open, so only an exit can refuse.
            let _pass = Pass::to_finish()?;
            // SAFETY: inside the gate, and as for this function.
            unsafe {
                if failing {
                    self.indices().for_each(|index| self.with(index, |slot| slot.flight.cancel()));
                }
                let wait = |flight: &mut Flight| {
                    if failing { flight.wait_while_failing() } else { flight.wait(MPI_STATUS_IGNORE) }
                };
                self.indices().for_each(|index| self.advance(index, wait));
            }
        }
        self.rare.take().and_then(|rare| rare.error).map_or(Ok(()), |error| Err(error.into()))
    }
}
