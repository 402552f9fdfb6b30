//! New vectors to receive into. Where memory is short, making one is an error and not the end of the process.

use crate::base::opaque::Opaque;
use crate::data::{RawBuffer, Sendable, checked_vec};
use crate::error::{Error, MpiErrorClass, Result};

#[cold]
pub(super) fn no_memory<T>(operation: &str, len: usize) -> Error {
    let problem = format_args!("there is no memory for {len} elements of {} bytes", size_of::<T>());
    Error::invalid(MpiErrorClass::NoMem, operation, problem)
}

/// An empty vector with room for `len` elements.
pub(super) fn reserved<T>(operation: &str, len: usize) -> Result<Vec<T>> {
    let mut all = Vec::new();
    all.try_reserve_exact(len).map_err(|_| no_memory::<T>(operation, len))?;
    Ok(all)
}

/// The parts, one after another.
pub(super) fn joined<T: Copy>(operation: &str, parts: &[Vec<T>]) -> Result<Vec<T>> {
    let mut all = reserved(operation, parts.iter().map(Vec::len).sum())?;
    for part in parts {
        all.extend_from_slice(part);
    }
    Ok(all)
}

/// What a collective receives into. It starts as zeros, because a collective in which the ranks disagree can succeed
/// without writing all of its buffer, and does not tell how much it has written.
pub(super) struct Room<T: Copy>(Vec<Opaque<T>>);

impl<T: Sendable> Room<T> {
    pub(super) fn new(operation: &str, len: usize) -> Result<Self> {
        bytemuck::try_zeroed_vec(len).map(Self).map_err(|()| no_memory::<T>(operation, len))
    }

    pub(super) fn buffer(&mut self) -> &mut [Opaque<T>] {
        &mut self.0
    }

    /// Checks the elements.
    pub(super) fn into_vec(self, operation: &str) -> Result<Vec<T>> {
        // SAFETY: they are zeros, or have been received.
        unsafe { checked_vec(operation, self.0) }
    }
}

/// A vector that MPI fills, with no zeros written first. Its elements are then checked.
///
/// # Safety
/// If `fill` succeeds, it has received into every element. It keeps nothing.
pub(super) unsafe fn filled<T: Sendable, R>(
    operation: &str,
    len: usize,
    fill: impl FnOnce(RawBuffer<Opaque<T>>) -> Result<R>,
) -> Result<Vec<T>> {
    let mut all = reserved(operation, len)?;
    // SAFETY: the vector has room for `len` elements, and `fill` writes them all.
    unsafe {
        fill(RawBuffer::new(all.as_mut_ptr(), len, ()))?;
        all.set_len(len);
        checked_vec(operation, all)
    }
}
