//! How a backend fails.

use std::fmt;

/// Why a backend's operation failed.
///
/// # Errors of every call
///
/// On the MPI backend, any method that communicates can fail in these ways:
///
/// - [`InvalidCommunicator`](Self::InvalidCommunicator) if MPI has been finalised.
/// - [`CollectiveFailed`](Self::CollectiveFailed) if the thread level does not let this thread call MPI, or if checked
///   mode finds that the ranks made different calls.
/// - An error of the library's own. It becomes the variant that fits its class, and
///   [`CollectiveFailed`](Self::CollectiveFailed) if none does.
///
/// The local backend has none of these errors.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CommError {
    /// Any failure that has no variant of its own.
    CollectiveFailed {
        /// The method that was called.
        operation: &'static str,
        /// The library's code, or -1 if the failure is not the library's.
        mpi_error_code: i32,
        /// What went wrong.
        message: String,
    },
    /// A length is wrong. Where two blocks overlap, `expected` is where the first ends and `actual` is where
    /// the second starts. Where the ranks' sizes differ, they are the greatest and the least. Where the library has
    /// refused a buffer, both are its length.
    InvalidBufferSize {
        /// The method that was called.
        operation: &'static str,
        /// What the other arguments call for.
        expected: usize,
        /// What was given.
        actual: usize,
    },
    /// The root is not one of the ranks.
    InvalidRoot {
        /// The root that was given.
        root: usize,
        /// The number of ranks.
        size: usize,
    },
    /// MPI has been finalised, or rejects the communicator.
    InvalidCommunicator,
    /// There is not enough memory.
    AllocationFailed {
        /// The size that was asked for, or `usize::MAX` if that overflows.
        requested_bytes: usize,
        /// Why the memory could not be had.
        message: String,
    },
}

impl fmt::Display for CommError {
    #[inline]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::CollectiveFailed { operation, mpi_error_code, message } => {
                write!(f, "{operation} failed with code {mpi_error_code}: {message}")
            }
            Self::InvalidBufferSize { operation, expected, actual } => {
                write!(f, "{operation}: {}", describe_sizes(operation, *expected, *actual))
            }
            Self::InvalidRoot { root, size } => write!(f, "the root is {root}, but there are {size} ranks"),
            Self::InvalidCommunicator => f.write_str("the communicator cannot be used; MPI may have been finalised"),
            Self::AllocationFailed { requested_bytes, message } => {
                write!(f, "cannot allocate {requested_bytes} bytes: {message}")
            }
        }
    }
}

impl std::error::Error for CommError {}

/// Programs match the fields of [`CommError::InvalidBufferSize`], so its cause has to be told from those alone.
#[inline]
fn describe_sizes(operation: &str, expected: usize, actual: usize) -> String {
    if expected == actual {
        return format!("MPI refused a buffer of {actual} elements; do all ranks give sizes that agree?");
    }
    match operation {
        "create_shared_region" => format!("the ranks ask for different sizes, from {actual} to {expected} elements"),
        "update_parts" => format!(
            "a length is {actual}, where {expected} is needed: the region must hold whole rows, and all ranks must \
             give the same row length"
        ),
        _ => format!("a length or position is {actual}, where {expected} is needed"),
    }
}

impl CommError {
    /// A failure that is not the library's.
    pub(super) fn refused(operation: &'static str, message: impl ToString) -> Self {
        Self::CollectiveFailed { operation, mpi_error_code: -1, message: message.to_string() }
    }

    /// The failure to allocate `count` elements of `T`.
    pub(super) fn no_memory<T>(count: usize, message: impl ToString) -> Self {
        Self::AllocationFailed { requested_bytes: count.saturating_mul(size_of::<T>()), message: message.to_string() }
    }
}

/// Why a backend could not be chosen or started.
#[derive(Debug)]
#[non_exhaustive]
pub enum BackendError {
    /// The backend could not start.
    InitializationFailed {
        /// The backend's name.
        backend: String,
        /// The error that stopped it.
        source: Box<dyn std::error::Error + Send + Sync>,
    },
    /// The backend was left out of this build.
    BackendNotAvailable {
        /// The backend's name.
        requested: String,
        /// The backends in this build, as [`available_backends`](super::available_backends) lists them.
        available: Vec<String>,
    },
    /// No backend has this name.
    InvalidBackend {
        /// The name that was given.
        requested: String,
        /// The backends in this build, as [`available_backends`](super::available_backends) lists them.
        available: Vec<String>,
    },
}

impl fmt::Display for BackendError {
    #[inline]
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::InitializationFailed { backend, source } => {
                write!(f, "the {backend} backend could not start: {source}")
            }
            Self::BackendNotAvailable { requested, available } => {
                write!(f, "this build lacks the {requested} backend, and has: {}", available.join(", "))
            }
            Self::InvalidBackend { requested, available } => {
                write!(f, "no backend is named {requested:?}; choose auto or one of: {}", available.join(", "))
            }
        }
    }
}

impl std::error::Error for BackendError {
    #[inline]
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            Self::InitializationFailed { source, .. } => Some(&**source),
            _ => None,
        }
    }
}
