//! The phase whose operations are complete at its end.

use std::cell::RefCell;
use std::fmt::Debug;
use std::marker::PhantomData;

use super::atomics::AccumulateRoute;
use super::phase::{Names, Synchronization};
use super::targets::{RemoteAddress, Targets, cannot_complete};
use super::window::Window;
use crate::base::element::MpiDatatype;
use crate::base::plain::{Plain, bytes_of};
use crate::data::ReduceOp;
use crate::diagnostics::Call;
use crate::error::{Error, Result};
use crate::lifecycle::CallGuard;

/// What is put into a rank's flag. It must outlive the phase.
static RAISED: [u8; 1] = [1];
const NAMES: Names = Names { start: "fence", end: "the end of fence" };

/// Starts the operations of a [fence](Window::fence) phase. They borrow their buffers until the phase has ended, and
/// take effect in no particular order.
///
/// A `rank` may be this rank itself, or [`PROC_NULL`](crate::Communicator::PROC_NULL) to do nothing. An `offset` counts
/// elements from the start of that rank's part.
#[derive(Debug)]
pub struct FenceEpoch<'window, 'env, T> {
    targets: &'window Targets<T>,
    postponed: &'window RefCell<Vec<Postponed<'env, T>>>,
    /// It may not shrink, or a buffer could end before the phase.
    buffers: PhantomData<&'env mut &'env ()>,
    stays_on_its_thread: PhantomData<*const ()>,
}

/// An accumulate that has to read its target, which between nodes cannot be done between two fences. It is made in a
/// passive phase after them. Its origin tells all ranks of that, so a fence phase without one pays nothing.
#[derive(Debug)]
struct Postponed<'env, T> {
    data: &'env [T],
    to: RemoteAddress,
    op: ReduceOp,
    combine: Combine<T>,
}

/// [`Targets::combine`], which only numbers have.
type Combine<T> = unsafe fn(&Targets<T>, &CallGuard, &[T], RemoteAddress, ReduceOp) -> Result<T>;

impl<T: Plain> Window<T> {
    /// Runs `body`, in which this rank can start puts, gets and accumulates on any rank's part. Every rank's operations
    /// on this rank, and all of this rank's own, are complete when it returns.
    ///
    /// That holds even if `body` gives an `Err`, so the rank then still waits for the others to leave the phase.
    ///
    /// Calls `MPI_Win_fence` before and after `body`. Collective.
    ///
    /// # Errors
    /// The error of `body`, on this rank only. Also the [usual errors](crate::Error#errors-of-every-call). If the
    /// library fails to complete the operations, the job ends.
    #[doc(alias = "MPI_Win_fence")]
    #[track_caller]
    #[inline]
    pub fn fence<'env, R>(&mut self, body: impl FnOnce(&FenceEpoch<'_, 'env, T>) -> Result<R>) -> Result<R> {
        self.try_fence(body)
    }

    /// Does what [`Self::fence`] does, for a `body` with any error type that [`Error`] converts to. Collective.
    ///
    /// # Errors
    /// Those of [`Self::fence`].
    #[track_caller]
    #[inline]
    pub fn try_fence<'env, R, E: From<Error> + Debug>(
        &mut self,
        body: impl FnOnce(&FenceEpoch<'_, 'env, T>) -> Result<R, E>,
    ) -> Result<R, E> {
        let postponed = RefCell::default();
        let result = self.phase(NAMES, Synchronization::Fences, |targets| {
            body(&FenceEpoch { targets, postponed: &postponed, buffers: PhantomData, stays_on_its_thread: PhantomData })
        });
        // SAFETY: the flag is the byte before the elements, and no other rank reaches it outside a phase.
        if unsafe { self.local.cast::<u8>().sub(1).replace(0) } != 0 {
            self.make_postponed(postponed.into_inner()).unwrap_or_else(|error| cannot_complete(error));
        }
        result
    }

    /// Collective.
    #[track_caller]
    #[cold]
    fn make_postponed(&mut self, postponed: Vec<Postponed<'_, T>>) -> Result<()> {
        // Under this guard the further phase may begin even if `Mpi` has been dropped.
        let guard = CallGuard::to_finish()?;
        self.phase(NAMES, Synchronization::Locks, |targets| {
            for Postponed { data, to, op, combine } in postponed {
                // SAFETY: the place is checked, and the phase has locked all ranks.
                unsafe { combine(targets, &guard, data, to, op) }?;
            }
            Ok(())
        })
    }
}

impl<'env, T: Plain> FenceEpoch<'_, 'env, T> {
    /// Starts to copy `data` into a rank's part.
    ///
    /// Calls `MPI_Put`, or on one node only copies. Not collective.
    ///
    /// # Errors
    /// Class `Rank` if there is no such rank, and class `Buffer` if the elements do not fit its part. Also the
    /// [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Put")]
    #[track_caller]
    #[inline]
    pub fn put(&self, data: &'env [T], rank: i32, offset: usize) -> Result<()> {
        let Some(place) = self.targets.transfer_to("put", rank, offset, data.len())? else { return Ok(()) };
        let call = Call::without_waiting("put")?.moving(size_of_val(data));
        // SAFETY: the place is checked, and `data` stays borrowed until the phase has ended.
        unsafe { self.targets.put(&call, data, place) }
    }

    /// Starts to fill `room` from a rank's part.
    ///
    /// Calls `MPI_Get`, or on one node only copies. Not collective.
    ///
    /// # Errors
    /// Those of [`Self::put`].
    #[doc(alias = "MPI_Get")]
    #[track_caller]
    #[inline]
    pub fn get(&self, room: &'env mut [T], rank: i32, offset: usize) -> Result<()> {
        let Some(place) = self.targets.transfer_to("get", rank, offset, room.len())? else { return Ok(()) };
        let call = Call::without_waiting("get")?.moving(size_of_val(room));
        // SAFETY: the place is checked, and `room` stays borrowed until the phase has ended.
        unsafe { self.targets.get(&call, room, place) }
    }
}

impl<'env, T: MpiDatatype> FenceEpoch<'_, 'env, T> {
    /// Starts to combine `data` into a rank's part, element by element. Any number of ranks may do so to the same
    /// elements, with the same `op`.
    ///
    /// Calls `MPI_Accumulate`. Not collective.
    ///
    /// # Errors
    /// Class `Op` if `op` is not defined for the element type, and those of [`Self::put`].
    #[doc(alias = "MPI_Accumulate")]
    #[track_caller]
    #[inline]
    pub fn accumulate(&self, data: &'env [T], rank: i32, offset: usize, op: ReduceOp) -> Result<()> {
        let Some(place) = self.targets.transfer_to("accumulate", rank, offset, data.len())? else { return Ok(()) };
        let call = Call::without_waiting("accumulate")?.moving(size_of_val(data));
        let route = self.targets.route("accumulate", op)?;
        if route == AccumulateRoute::Combine && !self.targets.is_mapped() {
            self.postpone(&call, Postponed { data, to: place, op, combine: Targets::combine });
            return Ok(());
        }
        // SAFETY: as in `put`, and the route needs no lock.
        unsafe { self.targets.accumulate(&call, data, place, op, route) }
    }

    #[cold]
    fn postpone(&self, guard: &CallGuard, accumulate: Postponed<'env, T>) {
        let mut postponed = self.postponed.borrow_mut();
        if postponed.is_empty() {
            for rank in 0..self.targets.comm.size() {
                // SAFETY: an epoch is open, and the flag has room for the byte.
                let told = unsafe { self.targets.put_by_mpi(guard, bytes_of(&RAISED), self.targets.flag_of(rank)) };
                // The ranks that have been told would wait for ever for the others.
                told.unwrap_or_else(|error| cannot_complete(error));
            }
        }
        postponed.push(accumulate);
    }
}
