//! Receiving into a new vector.

use crate::base::opaque::Opaque;
use crate::data::{RawBuffer, Sendable, checked_vec};
use crate::error::Result;

/// A vector that MPI fills, with no zeros written first. Its elements are then checked.
///
/// # Safety
/// If `fill` succeeds, it has received into every element. It keeps nothing.
pub(super) unsafe fn filled<T: Sendable, R>(
    operation: &str,
    len: usize,
    fill: impl FnOnce(RawBuffer<Opaque<T>>) -> Result<R>,
) -> Result<Vec<T>> {
    let mut all = Vec::with_capacity(len);
    // SAFETY: the vector has room for `len` elements, and `fill` writes them all.
    unsafe {
        fill(RawBuffer::new(all.as_mut_ptr(), len, ()))?;
        all.set_len(len);
        checked_vec(operation, all)
    }
}
