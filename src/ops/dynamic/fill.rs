//! Vectors to receive into. Where memory is short, growing one is an error and not the end of the process.

use std::slice;

use crate::base::opaque::Opaque;
use crate::data::{RawBuffer, Sendable, check_arrived};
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

/// A vector that has been emptied, and has capacity for what MPI is to put into it.
pub(super) struct Room<'a, T> {
    operation: &'static str,
    vector: &'a mut Vec<T>,
    len: usize,
}

impl<'a, T: Sendable> Room<'a, T> {
    pub(super) fn new(operation: &'static str, vector: &'a mut Vec<T>, len: usize) -> Result<Self> {
        vector.clear();
        if vector.capacity() < len {
            *vector = reserved(operation, len)?;
        }
        Ok(Self { operation, vector, len })
    }

    /// Has `receive` write the elements, and then checks them. After an error the vector is empty.
    ///
    /// # Safety
    /// If `receive` succeeds, it has received into every element. It keeps nothing. A collective can succeed without
    /// that if the ranks disagree, so they must have compared their calls and their lengths.
    pub(super) unsafe fn fill<R>(self, receive: impl FnOnce(RawBuffer<Opaque<T>>) -> Result<R>) -> Result<()> {
        let start = self.vector.as_mut_ptr().cast();
        // SAFETY: the vector has room for `len` elements, `receive` writes them all, and they count once they are valid.
        unsafe {
            receive(RawBuffer::new(start, self.len, ()))?;
            check_arrived::<T>(self.operation, slice::from_raw_parts(start, self.len))?;
            self.vector.set_len(self.len);
        }
        Ok(())
    }
}
