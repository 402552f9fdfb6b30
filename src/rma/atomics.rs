//! The one-sided operations that are atomic for each element.
//!
//! They take only MPI's predefined reductions, so no operation of our own can stand in for one that is wrong. A narrow
//! sum goes in pieces that are too short for vector code, and this crate [combines](super::combining) the others.

use std::ffi::c_int;

use super::targets::{RemoteAddress, Targets, flush, longest_transfer};
use crate::api::{self, MPI_Datatype, MPI_Op};
use crate::base::element::{DatatypeTag, MpiDatatype};
use crate::base::pieces::pieces;
use crate::base::plain::Plain;
use crate::data::{ReduceOp, Reduction, datatype};
use crate::error::{Error, Result};
use crate::library::Defect;
use crate::lifecycle::CallGuard;

/// For `Defect::NarrowSumSaturates`: the shortest vector has one byte more.
const BYTES_BELOW_A_VECTOR: usize = 15;

/// How an accumulate is made. Operations on one element are atomic only if they go the same way, so it depends on
/// nothing but the window and the reduction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum AccumulateRoute {
    Library,
    ShortPieces,
    Combine,
}

impl<T: MpiDatatype> Targets<T> {
    /// It is an error if the reduction is not defined for `T`.
    #[inline]
    pub(super) fn route(&self, operation: &'static str, op: ReduceOp) -> Result<AccumulateRoute> {
        let has_substitute = Reduction::<T>::resolve(op, operation)?.is_user_defined();
        Ok(match op {
            ReduceOp::Sum if has_substitute => AccumulateRoute::ShortPieces,
            _ if has_substitute => AccumulateRoute::Combine,
            ReduceOp::Sum | ReduceOp::Prod => AccumulateRoute::Library,
            // The libraries lose a NaN, either in the data or in the window.
            ReduceOp::Max | ReduceOp::Min if T::TAG.is_float() => AccumulateRoute::Combine,
            ReduceOp::Max | ReduceOp::Min if !T::TAG.is_unsigned() => AccumulateRoute::Library,
            _ if size_of::<T>() >= 4 && Defect::ShortAccumulate.is_present() && !self.is_mapped() => {
                AccumulateRoute::Combine
            }
            _ => AccumulateRoute::Library,
        })
    }

    /// # Safety
    /// As for [`Self::put`], and for [`Self::combine`] on that route. The route is that of `op`.
    #[inline]
    pub(super) unsafe fn accumulate(
        &self,
        guard: &CallGuard,
        data: &[T],
        to: RemoteAddress,
        op: ReduceOp,
        route: AccumulateRoute,
    ) -> Result<()> {
        // SAFETY: the caller vouches for the place, the data and the epoch.
        unsafe {
            match route {
                AccumulateRoute::Library if size_of_val(data) <= longest_transfer() => {
                    self.accumulate_once(guard, data, to, *op.handle())
                }
                AccumulateRoute::Library => self.accumulate_in_pieces(guard, data, to, op, longest_transfer()),
                AccumulateRoute::ShortPieces => self.accumulate_in_pieces(guard, data, to, op, BYTES_BELOW_A_VECTOR),
                AccumulateRoute::Combine => self.combine(guard, data, to, op).map(drop),
            }
        }
    }

    /// # Safety
    /// As for [`Self::put`]. The count fits an `int`, and `op` suits `T`.
    #[inline]
    pub(super) unsafe fn accumulate_once(
        &self,
        _: &CallGuard,
        data: &[T],
        to: RemoteAddress,
        op: MPI_Op,
    ) -> Result<()> {
        let datatype = datatype::of::<T>()?;
        let count = data.len() as c_int;
        let start = data.as_ptr().cast();
        // SAFETY: the caller vouches for the arguments.
        unsafe { api::MPI_Accumulate(start, count, datatype, to.rank, to.displacement, count, datatype, op, self.raw) }
            .map_err(|error| Error::from_api("accumulate", error))
    }

    /// # Safety
    /// As for [`Self::put`], and `op` suits `T`.
    #[cold]
    unsafe fn accumulate_in_pieces(
        &self,
        guard: &CallGuard,
        data: &[T],
        to: RemoteAddress,
        op: ReduceOp,
        bytes: usize,
    ) -> Result<()> {
        for piece in pieces(data.len(), (bytes / size_of::<T>()).max(1)) {
            let to = to.after(piece.start * size_of::<T>());
            // SAFETY: the piece lies in both, and the caller vouches for the rest.
            unsafe { self.accumulate_once(guard, &data[piece], to, *op.handle()) }?;
        }
        Ok(())
    }

    /// # Safety
    /// All ranks are locked, and the place has an element.
    #[inline]
    pub(super) unsafe fn fetch_and_reduce(
        &self,
        guard: &CallGuard,
        value: T,
        at: RemoteAddress,
        op: ReduceOp,
    ) -> Result<T> {
        const NAME: &str = "fetch_and_op";
        // SAFETY: the caller vouches for the lock and the place.
        unsafe {
            match self.route(NAME, op)? {
                AccumulateRoute::Library | AccumulateRoute::ShortPieces => {
                    self.fetch_and_op(guard, NAME, value, at, *op.handle())
                }
                AccumulateRoute::Combine => self.combine(guard, &[value], at, op),
            }
        }
    }

    /// It is complete when it returns.
    ///
    /// # Safety
    /// All ranks are locked, the place has an element, and `op` is a predefined operation that suits `T`.
    #[inline]
    pub(super) unsafe fn fetch_and_op(
        &self,
        guard: &CallGuard,
        operation: &str,
        value: T,
        at: RemoteAddress,
        op: MPI_Op,
    ) -> Result<T> {
        let datatype = datatype::of::<T>()?;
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
    #[inline]
    pub(super) unsafe fn compare_and_swap(
        &self,
        guard: &CallGuard,
        expected: T,
        new: T,
        at: RemoteAddress,
    ) -> Result<T> {
        if size_of::<T>() == 8 && self.wide_swap_may_crash {
            return Err(would_crash());
        }
        // MPI compares only integers.
        let datatype = match T::TAG {
            DatatypeTag::F32 => api::MPI_UINT32_T,
            DatatypeTag::F64 => api::MPI_UINT64_T,
            _ => datatype::of::<T>()?,
        };
        // SAFETY: the datatype has the element's size, and the caller vouches for the rest.
        unsafe { self.compare_and_swap_as(guard, datatype, expected, new, at) }
    }

    /// # Safety
    /// All ranks are locked, the place has a `W`, and `datatype` is an integer of that size.
    #[inline]
    pub(super) unsafe fn compare_and_swap_as<W: Plain>(
        &self,
        guard: &CallGuard,
        datatype: MPI_Datatype,
        expected: W,
        new: W,
        at: RemoteAddress,
    ) -> Result<W> {
        let mut old = W::zeroed();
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
}

#[cold]
#[inline]
fn would_crash() -> Error {
    Error::NotSupported(
        "this library crashes in a compare_and_swap of 64 bits on one node, unless the window is in shared memory. Do \
         not switch off its `osc` component `sm`, or use 32 bits"
            .into(),
    )
}
