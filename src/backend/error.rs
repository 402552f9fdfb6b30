//! How a backend fails.

/// Why a backend's operation failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CommError {
    /// Any failure that has no variant of its own.
    #[error("{operation} failed with code {mpi_error_code}: {message}")]
    CollectiveFailed {
        /// The method that was called.
        operation: &'static str,
        /// The library's code, or -1 if the failure is not the library's.
        mpi_error_code: i32,
        /// What went wrong.
        message: String,
    },
    /// A length is wrong. Where two blocks overlap, `expected` is where the first ends and `actual` is where
    /// the second starts.
    #[error("{operation}: a length or position is {actual}, where {expected} is needed")]
    InvalidBufferSize {
        /// The method that was called.
        operation: &'static str,
        /// What the other arguments call for.
        expected: usize,
        /// What was given.
        actual: usize,
    },
    /// The root is not one of the ranks.
    #[error("the root is {root}, but there are {size} ranks")]
    InvalidRoot {
        /// The root that was given.
        root: usize,
        /// The number of ranks.
        size: usize,
    },
    /// MPI has been finalised, or rejects the communicator.
    #[error("the communicator cannot be used; MPI may have been finalised")]
    InvalidCommunicator,
    /// There is not enough memory.
    #[error("cannot allocate {requested_bytes} bytes: {message}")]
    AllocationFailed {
        /// The size that was asked for, or `usize::MAX` if that overflows.
        requested_bytes: usize,
        /// Why.
        message: String,
    },
}

impl CommError {
    /// A failure that is not the library's.
    pub(super) fn refused(operation: &'static str, message: impl ToString) -> Self {
        Self::CollectiveFailed { operation, mpi_error_code: -1, message: message.to_string() }
    }

    pub(super) fn no_memory<T>(count: usize, message: impl ToString) -> Self {
        Self::AllocationFailed { requested_bytes: count.saturating_mul(size_of::<T>()), message: message.to_string() }
    }
}

/// Why there is no backend.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum BackendError {
    /// The backend could not start.
    #[error("the {backend} backend could not start: {source}")]
    InitializationFailed {
        /// Its name.
        backend: String,
        /// Why.
        source: Box<dyn std::error::Error + Send + Sync>,
    },
    /// The backend was left out of this build.
    #[error("this build lacks the {requested} backend, and has: {}", available.join(", "))]
    BackendNotAvailable {
        /// Its name.
        requested: String,
        /// See [`available_backends`](super::available_backends).
        available: Vec<String>,
    },
    /// No backend has this name.
    #[error("no backend is named {requested:?}; choose auto or one of: {}", available.join(", "))]
    InvalidBackend {
        /// The name.
        requested: String,
        /// See [`available_backends`](super::available_backends).
        available: Vec<String>,
    },
}
