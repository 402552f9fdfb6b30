//! The phase in which each rank works at its own pace.

use std::fmt::Debug;
use std::marker::PhantomData;

use super::phase::{Names, Synchronization};
use super::targets::{Targets, flush};
use super::window::Window;
use crate::api;
use crate::base::element::MpiDatatype;
use crate::base::plain::Plain;
use crate::data::ReduceOp;
use crate::diagnostics::Call;
use crate::error::{Error, Result};

/// Makes the operations of a [passive](Window::passive) phase. Each is complete, on its target too, when it returns.
/// None is collective, and each MPI call is followed by `MPI_Win_flush`. Those that read also let MPI make progress,
/// so a rank may poll with them.
///
/// A `rank` may be this rank itself. In a put, a get or an accumulate it may also be
/// [`PROC_NULL`](crate::Communicator::PROC_NULL), to do nothing. An `offset` counts elements from the start of that
/// rank's part.
#[derive(Debug)]
pub struct PassiveEpoch<'window, T> {
    targets: &'window Targets<T>,
    stays_on_its_thread: PhantomData<*const ()>,
}

impl<T: Plain> Window<T> {
    /// Runs `body`, in which this rank can read and change any rank's part, with no matching call there. It returns
    /// once every rank's `body` has ended, even if this rank's gives an `Err`.
    ///
    /// ```
    /// # let mpi = cobre_mpi::Mpi::init()?;
    /// # let world = mpi.world();
    /// // The first rank to get there writes its number, plus one, into rank 0's part.
    /// let mut window = cobre_mpi::rma::Window::<i32>::allocate(&world, 1)?;
    /// let old = window.passive(|epoch| epoch.compare_and_swap(0, world.rank() + 1, 0, 0))?;
    /// let has_won = old == 0;
    /// # assert!(has_won);
    /// # Ok::<(), cobre_mpi::Error>(())
    /// ```
    ///
    /// Calls `MPI_Win_lock_all` and `MPI_Barrier` before `body`, and `MPI_Win_unlock_all` and `MPI_Barrier` after it.
    /// Collective.
    ///
    /// # Errors
    /// Those of [`Self::fence`].
    #[doc(alias("MPI_Win_lock_all", "MPI_Win_unlock_all"))]
    #[track_caller]
    pub fn passive<R>(&mut self, body: impl FnOnce(&PassiveEpoch<'_, T>) -> Result<R>) -> Result<R> {
        self.try_passive(body)
    }

    /// Does what [`Self::passive`] does, for a `body` with any error type that [`Error`] converts to. Collective.
    ///
    /// # Errors
    /// Those of [`Self::fence`].
    #[track_caller]
    pub fn try_passive<R, E: From<Error> + Debug>(
        &mut self,
        body: impl FnOnce(&PassiveEpoch<'_, T>) -> Result<R, E>,
    ) -> Result<R, E> {
        self.phase(Names { start: "passive", end: "the end of passive" }, Synchronization::Locks, |targets| {
            body(&PassiveEpoch { targets, stays_on_its_thread: PhantomData })
        })
    }
}

impl<T: Plain> PassiveEpoch<'_, T> {
    /// Copies `data` into a rank's part. Calls `MPI_Put`, or on one node only copies.
    ///
    /// # Errors
    /// Class `Rank` if there is no such rank, and class `Buffer` if the elements do not fit its part. Also the
    /// [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Put")]
    #[track_caller]
    #[inline]
    pub fn put(&self, data: &[T], rank: i32, offset: usize) -> Result<()> {
        let Some(place) = self.targets.transfer_to("put", rank, offset, data.len())? else { return Ok(()) };
        let call = self.copying_call("put")?.moving(size_of_val(data));
        // SAFETY: the place is checked, and whatever has been started is completed while `data` is still borrowed.
        unsafe {
            let started = self.targets.put(&call, data, place);
            self.targets.complete_copies(&call, rank);
            started
        }
    }

    /// Fills `room` from a rank's part. Calls `MPI_Get`, or on one node only copies.
    ///
    /// # Errors
    /// Those of [`Self::put`].
    #[doc(alias = "MPI_Get")]
    #[track_caller]
    #[inline]
    pub fn get(&self, room: &mut [T], rank: i32, offset: usize) -> Result<()> {
        let Some(place) = self.targets.transfer_to("get", rank, offset, room.len())? else { return Ok(()) };
        let call = self.copying_call("get")?.moving(size_of_val(room));
        self.targets.comm.keep_mpi_moving(&call);
        // SAFETY: the place is checked, and whatever has been started is completed while `room` is still borrowed.
        unsafe {
            let started = self.targets.get(&call, room, place);
            self.targets.complete_copies(&call, rank);
            started
        }
    }

    /// In a window that this process has mapped, a copy waits for no other rank.
    #[track_caller]
    #[inline]
    fn copying_call(&self, name: &'static str) -> Result<Call> {
        Ok(if self.targets.is_mapped() { Call::without_waiting(name) } else { Call::to_finish(name) }?)
    }
}

impl<T: MpiDatatype> PassiveEpoch<'_, T> {
    /// Combines `data` into a rank's part, atomically for each element. Calls `MPI_Accumulate`.
    ///
    /// # Errors
    /// Class `Op` if `op` is not defined for the element type, and those of [`Self::put`].
    #[doc(alias = "MPI_Accumulate")]
    #[track_caller]
    #[inline]
    pub fn accumulate(&self, data: &[T], rank: i32, offset: usize, op: ReduceOp) -> Result<()> {
        let Some(place) = self.targets.transfer_to("accumulate", rank, offset, data.len())? else { return Ok(()) };
        let call = Call::to_finish("accumulate")?.moving(size_of_val(data));
        let route = self.targets.route("accumulate", op)?;
        // SAFETY: as in `put`, and the phase has locked all ranks.
        unsafe {
            let started = self.targets.accumulate(&call, data, place, op, route);
            flush(&call, self.targets.raw, rank);
            started
        }
    }

    /// Combines `value` into one element, atomically, and gives the element's old value. Calls `MPI_Fetch_and_op`.
    ///
    /// # Errors
    /// Those of [`Self::accumulate`].
    #[doc(alias = "MPI_Fetch_and_op")]
    #[track_caller]
    #[inline]
    pub fn fetch_and_op(&self, value: T, rank: i32, offset: usize, op: ReduceOp) -> Result<T> {
        let place = self.targets.place("fetch_and_op", rank, offset, 1)?;
        let call = Call::to_finish("fetch_and_op")?.moving(size_of::<T>());
        self.targets.comm.keep_mpi_moving(&call);
        // SAFETY: the phase has locked all ranks, and the place is checked.
        unsafe { self.targets.fetch_and_reduce(&call, value, place, op) }
    }

    /// Reads one element atomically, which other ranks may be changing. Calls `MPI_Fetch_and_op` with `MPI_NO_OP`.
    ///
    /// # Errors
    /// Those of [`Self::put`].
    #[track_caller]
    #[inline]
    pub fn fetch(&self, rank: i32, offset: usize) -> Result<T> {
        let place = self.targets.place("fetch", rank, offset, 1)?;
        let call = Call::to_finish("fetch")?.moving(size_of::<T>());
        self.targets.comm.keep_mpi_moving(&call);
        // SAFETY: the phase has locked all ranks, and the place is checked.
        unsafe { self.targets.fetch_and_op(&call, "fetch", T::zeroed(), place, api::MPI_NO_OP) }
    }

    /// Replaces one element atomically, and gives its old value. Calls `MPI_Fetch_and_op` with `MPI_REPLACE`.
    ///
    /// # Errors
    /// Those of [`Self::put`].
    #[track_caller]
    #[inline]
    pub fn swap(&self, new: T, rank: i32, offset: usize) -> Result<T> {
        let place = self.targets.place("swap", rank, offset, 1)?;
        let call = Call::to_finish("swap")?.moving(size_of::<T>());
        self.targets.comm.keep_mpi_moving(&call);
        // SAFETY: the phase has locked all ranks, and the place is checked.
        unsafe { self.targets.fetch_and_op(&call, "swap", new, place, api::MPI_REPLACE) }
    }

    /// Replaces one element with `new` if it has the bits of `expected`, atomically, and gives its old value. So it has
    /// succeeded if that has the same bits, which for floats `to_bits` tells and `==` does not. `expected` comes first,
    /// as in Rust's `compare_exchange` and not as in C.
    ///
    /// Calls `MPI_Compare_and_swap`.
    ///
    /// # Errors
    /// Those of [`Self::put`]. [`Error::NotSupported`](crate::Error::NotSupported) where the library
    /// [would crash](crate::library::Defect::CompareAndSwapCrash).
    #[doc(alias = "MPI_Compare_and_swap")]
    #[track_caller]
    #[inline]
    pub fn compare_and_swap(&self, expected: T, new: T, rank: i32, offset: usize) -> Result<T> {
        let place = self.targets.place("compare_and_swap", rank, offset, 1)?;
        let call = Call::to_finish("compare_and_swap")?.moving(size_of::<T>());
        self.targets.comm.keep_mpi_moving(&call);
        // SAFETY: the phase has locked all ranks, and the place is checked.
        unsafe { self.targets.compare_and_swap(&call, expected, new, place) }
    }
}
