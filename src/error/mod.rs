//! How the safe layer fails.

mod class;

use std::fmt;

pub use class::MpiErrorClass;

use crate::api;
use crate::lifecycle::Pass;

/// The result of a call in the safe layer.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed.
///
/// A call that fails its own checks has not reached MPI. If it is collective, the other ranks may be waiting
/// in it: let the error out of [`Mpi::run`](crate::Mpi::run), which ends the job.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// MPI can be initialised only once in a process.
    #[error("MPI was already initialised in this process, which can happen only once")]
    AlreadyInitialized,
    /// The library reported an error, or an argument failed a check.
    #[error("{message} ({class}, code {code})")]
    Mpi {
        /// The kind of error.
        class: MpiErrorClass,
        /// The library's code. For a failed check, the library's number for `class`.
        code: i32,
        /// The operation's name and what went wrong.
        message: String,
    },
    /// The lengths of the send and receive buffers do not fit each other.
    #[error("the lengths of the send and receive buffers do not fit each other")]
    InvalidBuffer,
    /// The library cannot do what was asked.
    #[error("not supported: {0}")]
    NotSupported(String),
    /// Nothing is stored under that key.
    #[error("{0}")]
    NotFound(String),
    /// What is there is not of the type that was asked for.
    #[error("{0}")]
    WrongType(String),
    /// The library gave an answer that makes no sense.
    #[error("internal error: {0}")]
    Internal(String),
    /// [`Mpi`](crate::Mpi) has been dropped, or was never made.
    #[error("MPI is not running: the `Mpi` value was dropped or never made")]
    Finalized,
    /// The thread level does not let this thread call MPI.
    #[error("only the thread that initialised MPI may call it; ask for `ThreadLevel::Serialized` or `Multiple`")]
    ThreadLevelViolation,
}

impl Error {
    /// The error for a code, with its class's message. Where MPI cannot be asked, the code stands for its class.
    pub fn from_code(code: i32) -> Self {
        let (class, message) = explain(code, false);
        Self::Mpi { class, code, message }
    }

    /// `Ok` for `MPI_SUCCESS`, and [`Error::from_code`] for anything else.
    pub fn check(code: i32) -> Result<()> {
        if code == api::MPI_SUCCESS { Ok(()) } else { Err(Self::from_code(code)) }
    }

    /// The error for an argument that failed one of our checks.
    #[cold]
    pub(crate) fn invalid(class: MpiErrorClass, operation: &str, problem: impl fmt::Display) -> Self {
        Self::Mpi { class, code: class.to_raw(), message: format!("{operation}: {problem}") }
    }

    #[cold]
    fn failed(operation: &str, code: i32, genuine: bool) -> Self {
        let (class, message) = explain(code, genuine);
        Self::Mpi { class, code, message: format!("{operation}: {message}") }
    }

    /// Like `From`, for an error that the library has just given us. It has more detail, and the operation's name.
    #[inline(always)]
    pub(crate) fn from_api(operation: &str, error: api::Error) -> Self {
        match error {
            api::Error::Mpi { code, .. } => Self::failed(operation, code, true),
            other => other.into(),
        }
    }
}

impl From<api::Error> for Error {
    #[cold]
    fn from(error: api::Error) -> Self {
        match error {
            api::Error::Mpi { procedure, code } => Self::failed(procedure, code, false),
            api::Error::FeatureLevel(_) | api::Error::CountOverflow { .. } => Self::NotSupported(error.to_string()),
        }
    }
}

/// MPICH crashes when asked for the message of a code that it did not make, so only a `genuine` one gets its own.
fn explain(code: i32, genuine: bool) -> (MpiErrorClass, String) {
    let mut class = code;
    let mut text = [0; api::MPI_MAX_ERROR_STRING as usize + 1];
    if let Ok(_pass) = Pass::to_finish() {
        // SAFETY: the buffer has the size that the standard asks for.
        unsafe {
            let _ = api::MPI_Error_class(code, &mut class);
            if genuine || !matches!(MpiErrorClass::from_raw(class), MpiErrorClass::Raw(_)) {
                let _ = api::MPI_Error_string(if genuine { code } else { class }, text.as_mut_ptr().cast(), &mut 0);
            }
        }
    }
    let text = api::text_of(&text);
    (MpiErrorClass::from_raw(class), if text.is_empty() { format!("MPI error code {code}") } else { text })
}
