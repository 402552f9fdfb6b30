//! Turning the crate's [`Error`] into the backend's errors.

use crate::backend::error::{BackendError, CommError};
use crate::error::{Error, MpiErrorClass};

/// The backend's error for a failed `operation`. `len` is the number of elements in the buffer that the error may be
/// about.
#[cold]
pub(super) fn failure<T>(operation: &'static str, len: usize, error: Error) -> CommError {
    match error {
        Error::Finalized | Error::Mpi { class: MpiErrorClass::Comm, .. } => CommError::InvalidCommunicator,
        Error::Mpi { class: MpiErrorClass::Buffer | MpiErrorClass::Count, .. } => {
            CommError::InvalidBufferSize { operation, expected: len, actual: len }
        }
        Error::Mpi { class: MpiErrorClass::NoMem, message, .. } => CommError::no_memory::<T>(len, message),
        Error::Mpi { code, message, .. } => CommError::CollectiveFailed { operation, mpi_error_code: code, message },
        other => CommError::refused(operation, other),
    }
}

#[inline]
pub(super) fn initialization_failed(error: Error) -> BackendError {
    BackendError::InitializationFailed { backend: "mpi".into(), source: error.into() }
}
