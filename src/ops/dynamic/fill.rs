//! Receiving into a new vector.

use bytemuck::Pod;

use crate::data::RawBuffer;
use crate::error::Result;

/// A vector that MPI fills, with no zeros written first.
///
/// # Safety
/// If `fill` succeeds, it has written every element. It keeps nothing.
pub(super) unsafe fn filled<T: Pod, R>(len: usize, fill: impl FnOnce(RawBuffer<T>) -> Result<R>) -> Result<Vec<T>> {
    let mut all = Vec::with_capacity(len);
    // SAFETY: the vector has room for `len` elements, and `fill` writes them all.
    unsafe {
        fill(RawBuffer::new(all.as_mut_ptr(), len, ()))?;
        all.set_len(len);
    }
    Ok(all)
}
