//! The one-sided operations that are atomic for each element.
//!
//! They take only MPI's predefined reductions, so no operation of our own can stand in for one that is wrong. A narrow
//! sum goes in pieces that are too short for vector code, and the others are made of compare-and-swaps.

use std::ffi::c_int;

use bytemuck::{Pod, bytes_of};

use super::targets::{Place, Targets, flush, longest_transfer};
use crate::api::{self, MPI_Op};
use crate::base::element::{DatatypeTag, MpiDatatype, tag_of};
use crate::base::pieces::pieces;
use crate::data::{Combiner, ReduceOp, Reduction, datatype};
use crate::error::{Error, Result};
use crate::library::Defect;
use crate::lifecycle::CallGuard;

/// For `Defect::NarrowSumSaturates`: the shortest vector has one byte more.
const BYTES_BELOW_A_VECTOR: usize = 15;

/// For `Defect::ShortAccumulate`, whose accumulates have up to 32 elements unless Open MPI is told otherwise.
const LONGEST_DOUBTFUL: usize = 256;

impl<T: Pod> Targets<T> {
    /// Whether an accumulate may be made of swaps, which need a lock on the target. All ranks get the same answer.
    #[inline(always)]
    pub(super) fn may_need_swaps(&self) -> bool {
        let is_unsigned = tag_of::<T>().is_some_and(DatatypeTag::is_unsigned);
        (is_unsigned && Defect::UnsignedMinMax.is_present()) || self.has_doubtful_accumulates()
    }

    /// Whether `Defect::ShortAccumulate` applies. It does not on one node, which is the only place where swaps crash.
    #[inline(always)]
    fn has_doubtful_accumulates(&self) -> bool {
        let is_wide_integer = tag_of::<T>().is_some_and(|tag| !tag.is_float()) && size_of::<T>() >= 4;
        is_wide_integer && Defect::ShortAccumulate.is_present() && !self.is_mapped() && !self.wide_swap_may_crash
    }
}

enum Route {
    Library,
    ShortPieces,
    Swaps,
}

impl<T: MpiDatatype> Targets<T> {
    /// The route for that many elements. It is an error if the reduction is not defined for `T`.
    #[inline(always)]
    fn route(&self, guard: &CallGuard, operation: &'static str, op: ReduceOp, len: usize) -> Result<Route> {
        let has_substitute = Reduction::<T>::resolve(op, guard, operation)?.is_user_defined && !T::TAG.is_float();
        Ok(match op {
            ReduceOp::Sum if has_substitute => Route::ShortPieces,
            _ if has_substitute => Route::Swaps,
            ReduceOp::Sum | ReduceOp::Prod => Route::Library,
            ReduceOp::Max | ReduceOp::Min if !T::TAG.is_unsigned() => Route::Library,
            _ if len <= LONGEST_DOUBTFUL && self.has_doubtful_accumulates() => Route::Swaps,
            _ => Route::Library,
        })
    }

    /// # Safety
    /// As for [`Self::put`]. If `T` [may need swaps](Self::may_need_swaps), all ranks are locked.
    #[inline(always)]
    pub(super) unsafe fn accumulate(&self, guard: &CallGuard, data: &[T], to: Place, op: ReduceOp) -> Result<()> {
        // SAFETY: the caller vouches for the place, the data and the lock.
        unsafe {
            match self.route(guard, "accumulate", op, data.len())? {
                Route::Library if size_of_val(data) <= longest_transfer() => self.accumulate_once(guard, data, to, op),
                Route::Library => self.accumulate_in_pieces(guard, data, to, op, longest_transfer()),
                Route::ShortPieces => self.accumulate_in_pieces(guard, data, to, op, BYTES_BELOW_A_VECTOR),
                Route::Swaps => self.accumulate_by_swaps(guard, data, to, op),
            }
        }
    }

    /// # Safety
    /// As for [`Self::put`]. The count fits an `int`, and `op` suits `T`.
    #[inline(always)]
    unsafe fn accumulate_once(&self, guard: &CallGuard, data: &[T], to: Place, op: ReduceOp) -> Result<()> {
        let datatype = datatype::of::<T>(guard)?;
        let count = data.len() as c_int;
        let start = data.as_ptr().cast();
        // SAFETY: the caller vouches for the arguments.
        unsafe {
            api::MPI_Accumulate(
                start,
                count,
                datatype,
                to.rank,
                to.displacement,
                count,
                datatype,
                *op.handle(),
                self.raw,
            )
        }
        .map_err(|error| Error::from_api("accumulate", error))
    }

    /// # Safety
    /// As for [`Self::accumulate`].
    #[cold]
    unsafe fn accumulate_in_pieces(
        &self,
        guard: &CallGuard,
        data: &[T],
        to: Place,
        op: ReduceOp,
        bytes: usize,
    ) -> Result<()> {
        for piece in pieces(data.len(), (bytes / size_of::<T>()).max(1)) {
            let to = to.after(piece.start * size_of::<T>());
            let data = &data[piece];
            // SAFETY: the piece lies in both, and the caller vouches for the lock.
            unsafe {
                match self.route(guard, "accumulate", op, data.len())? {
                    Route::Swaps => self.accumulate_by_swaps(guard, data, to, op),
                    Route::Library | Route::ShortPieces => self.accumulate_once(guard, data, to, op),
                }
            }?;
        }
        Ok(())
    }

    /// # Safety
    /// All ranks are locked, and the place has an element.
    #[inline(always)]
    pub(super) unsafe fn fetch_and_reduce(&self, guard: &CallGuard, value: T, at: Place, op: ReduceOp) -> Result<T> {
        const NAME: &str = "fetch_and_op";
        // SAFETY: the caller vouches for the lock and the place.
        unsafe {
            match self.route(guard, NAME, op, 1)? {
                Route::Library | Route::ShortPieces => self.fetch_and_op(guard, NAME, value, at, *op.handle()),
                Route::Swaps => self.reduce_by_swaps(guard, value, at, op),
            }
        }
    }

    /// It is complete when it returns.
    ///
    /// # Safety
    /// All ranks are locked, the place has an element, and `op` is a predefined operation that suits `T`.
    #[inline(always)]
    pub(super) unsafe fn fetch_and_op(
        &self,
        guard: &CallGuard,
        operation: &str,
        value: T,
        at: Place,
        op: MPI_Op,
    ) -> Result<T> {
        let datatype = datatype::of::<T>(guard)?;
        let mut old = T::zeroed();
        // SAFETY: each buffer is one element, and outlives the flush.
        unsafe {
            api::MPI_Fetch_and_op(
                (&raw const value).cast(),
                (&raw mut old).cast(),
                datatype,
                at.rank,
                at.displacement,
                op,
                self.raw,
            )
            .map_err(|error| Error::from_api(operation, error))?;
            flush(guard, self.raw, at.rank);
        }
        Ok(old)
    }

    /// It is complete when it returns.
    ///
    /// # Safety
    /// All ranks are locked, and the place has an element.
    #[inline(always)]
    pub(super) unsafe fn compare_and_swap(&self, guard: &CallGuard, expected: T, new: T, at: Place) -> Result<T> {
        if size_of::<T>() == 8 && self.wide_swap_may_crash {
            return Err(would_crash());
        }
        // MPI compares only integers.
        let datatype = match T::TAG {
            DatatypeTag::F32 => api::MPI_UINT32_T,
            DatatypeTag::F64 => api::MPI_UINT64_T,
            _ => datatype::of::<T>(guard)?,
        };
        let mut old = T::zeroed();
        let new = (&raw const new).cast();
        let expected = (&raw const expected).cast();
        // SAFETY: each buffer is one element, and outlives the flush.
        unsafe {
            api::MPI_Compare_and_swap(
                new,
                expected,
                (&raw mut old).cast(),
                datatype,
                at.rank,
                at.displacement,
                self.raw,
            )
            .map_err(|error| Error::from_api("compare_and_swap", error))?;
            flush(guard, self.raw, at.rank);
        }
        Ok(old)
    }

    /// # Safety
    /// All ranks are locked, and the place has room for `data`.
    #[cold]
    unsafe fn accumulate_by_swaps(&self, guard: &CallGuard, data: &[T], to: Place, op: ReduceOp) -> Result<()> {
        for (index, value) in data.iter().enumerate() {
            // SAFETY: the caller vouches for the lock and the place.
            unsafe { self.reduce_by_swaps(guard, *value, to.after(index * size_of::<T>()), op) }?;
        }
        Ok(())
    }

    /// Gives the old value.
    ///
    /// # Safety
    /// All ranks are locked, and the place has an element.
    #[cold]
    unsafe fn reduce_by_swaps(&self, guard: &CallGuard, value: T, at: Place, op: ReduceOp) -> Result<T> {
        let combiner = Combiner::new::<T, _>(op, guard, "accumulate")?;
        let mut expected = T::zeroed();
        loop {
            // SAFETY: the combiner is for `T`, and the caller vouches for the lock and the place.
            let old = unsafe { self.compare_and_swap(guard, expected, combiner.combine_two(expected, value), at) }?;
            if bytes_of(&old) == bytes_of(&expected) {
                return Ok(old);
            }
            expected = old;
        }
    }
}

#[cold]
fn would_crash() -> Error {
    Error::NotSupported(
        "this library crashes in a compare_and_swap of 64 bits on one node, unless the window is in shared memory. Do \
         not switch off its `osc` component `sm`, or use 32 bits"
            .into(),
    )
}
