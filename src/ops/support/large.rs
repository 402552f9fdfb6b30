//! Lengths that an `int` cannot hold: natively, or else as one derived datatype or in pieces.

use bytemuck::Pod;

use crate::api::MPI_Datatype;
use crate::data::{Derived, datatype};
use crate::error::Result;
use crate::request::Mode;

/// A number of elements, as MPI takes it.
#[derive(Clone, Copy)]
pub(crate) struct Elements {
    pub(crate) count: usize,
    pub(crate) datatype: MPI_Datatype,
    /// Whether `count` needs a `_c` procedure.
    pub(crate) is_large: bool,
}

impl Elements {
    /// `len` elements that one call moves. The mode keeps any datatype that is made for them.
    #[inline(always)]
    pub(crate) fn of<T: Pod, M: Mode>(mode: &mut M, len: usize) -> Result<Self, M::Stop> {
        Self::of_blocks::<T, M>(mode, len, 1)
    }

    /// A block of `len` elements, of which a collective moves that many. Open MPI multiplies the two in an `int`,
    /// so it is their product that must fit.
    #[inline(always)]
    pub(crate) fn of_blocks<T: Pod, M: Mode>(mode: &mut M, len: usize, blocks: usize) -> Result<Self, M::Stop> {
        let datatype = datatype::of::<T>(mode.guard())?;
        if is_ordinary::<M>(len) && len as u64 * blocks as u64 <= M::int_limit() as u64 {
            return Ok(Self { count: len, datatype, is_large: false });
        }
        M::leave_fast_path()?;
        if len == 0 || M::has_large_counts() {
            return Ok(Self { count: len, datatype, is_large: len > 0 });
        }
        let whole = Derived::elements::<T>(mode.guard(), 0..len)?;
        Ok(Self { count: 1, datatype: mode.keep_datatype(whole), is_large: false })
    }
}

/// Whether a length is the usual kind. Leaving 0 out lets the compiler drop the test for an empty buffer.
#[inline(always)]
pub(crate) fn is_ordinary<M: Mode>(len: usize) -> bool {
    len.wrapping_sub(1) < M::int_limit()
}
