//! The phase whose operations are complete at its end.

use std::marker::PhantomData;

use bytemuck::Pod;

use super::phase::{Names, Synchronization};
use super::targets::Targets;
use super::window::Window;
use crate::base::element::MpiDatatype;
use crate::data::ReduceOp;
use crate::diagnostics::Call;
use crate::error::Result;

/// Starts the operations of a [fence](Window::fence) phase. They borrow their buffers until the phase has ended, and
/// take effect in no particular order.
///
/// A `rank` may be this rank itself, or [`PROC_NULL`](crate::Communicator::PROC_NULL) to do nothing. An `offset` counts
/// elements from the start of that rank's part.
#[derive(Debug)]
pub struct FenceEpoch<'window, 'env, T> {
    targets: &'window Targets<T>,
    /// It may not shrink, or a buffer could end before the phase.
    buffers: PhantomData<&'env mut &'env ()>,
    stays_on_its_thread: PhantomData<*const ()>,
}

impl<T: Pod> Window<T> {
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
        let synchronization =
            if self.targets.may_need_swaps() { Synchronization::Locks } else { Synchronization::Fences };
        self.phase(Names { start: "fence", end: "the end of fence" }, synchronization, |targets| {
            body(&FenceEpoch { targets, buffers: PhantomData, stays_on_its_thread: PhantomData })
        })
    }
}

impl<'env, T: Pod> FenceEpoch<'_, 'env, T> {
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
        let call = Call::to_finish("put")?.moving(size_of_val(data));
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
        let call = Call::to_finish("get")?.moving(size_of_val(room));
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
        let call = Call::to_finish("accumulate")?.moving(size_of_val(data));
        // SAFETY: as in `put`. The phase has locked all ranks if `T` may need swaps.
        unsafe { self.targets.accumulate(&call, data, place, op) }
    }
}
