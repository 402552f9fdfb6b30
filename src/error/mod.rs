//! How the safe layer fails.

mod class;
mod origin;
mod panics;
mod passing;

use std::path::Path;
use std::{fmt, io};

pub use class::MpiErrorClass;
use class::name_of_other_class;
pub(crate) use origin::with_place;
pub use panics::catch_panic;

use crate::api;
use crate::lifecycle::current::{Name, Shortcut};
use crate::lifecycle::{CallGuard, Refusal};

/// The result of a call in the safe layer.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed.
///
/// Unless its own doc says otherwise, a call that fails its checks has not reached MPI. If it is collective, the other
/// ranks may be waiting in it: let the error out of [`Mpi::run`](crate::Mpi::run), which ends the job.
///
/// `Debug` gives the same text as `Display`, since that is how `main` and `unwrap` print an error. It adds the line of
/// your call, for one of the latest errors.
///
/// # Errors of every call
///
/// The reference calls these the *usual errors*. Any function that calls MPI can give them:
///
/// | Error | When |
/// |---|---|
/// | [`Error::Finalized`] | MPI is not running. |
/// | [`Error::ThreadLevelViolation`] | The [thread level](crate::ThreadLevel) does not let this thread call MPI. |
/// | [`Error::NotSupported`] | The call is made inside the closure of a [`UserOp`](crate::UserOp). |
/// | [`Error::Mpi`] | The library reports an error. |
/// | [`Error::Mpi`] of class `Arg` | In checked mode (`COBRE_MPI_CHECK=1`), the ranks' collective calls do not match. If one of them is nonblocking, the job ends instead. |
/// | [`Error::Mpi`] of class `Type` | In checked mode, a message is received as another element type than it was sent as. |
///
/// # Error classes
///
/// Where the reference says "class `Count`" or the like, the error is an [`Error::Mpi`] with that [`MpiErrorClass`].
// A second variant as large as `Mpi` would change the layout of every `Result`, and add instructions to every call.
#[derive(Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// MPI can be initialised only once in a process.
    AlreadyInitialized,
    /// The library reported an error, or an argument failed a check.
    Mpi {
        /// The kind of error.
        class: MpiErrorClass,
        /// The library's code. For a failed check, the library's number for `class`.
        code: i32,
        /// The operation's name and what went wrong.
        message: String,
    },
    /// The lengths of the send and receive buffers do not fit each other.
    InvalidBuffer,
    /// The library cannot do what was asked.
    NotSupported(String),
    /// Nothing is stored under that key.
    NotFound(String),
    /// What is there is not of the type that was asked for.
    WrongType(String),
    /// The library gave an answer that makes no sense.
    Internal(String),
    /// [`Mpi`](crate::Mpi) has been dropped, or was never made.
    Finalized,
    /// The thread level does not let this thread call MPI.
    ThreadLevelViolation,
    /// A [file](crate::io) cannot be used, or a program cannot be spawned.
    Io {
        /// The kind of cause, such as `NotFound` or `StorageFull`.
        kind: io::ErrorKind,
        /// The operation's name, the path and the cause.
        message: String,
    },
    /// The closure of [`catch_panic`] has panicked, with this message.
    Panicked(String),
    /// One task of `Communicator::map` has given an error or has panicked.
    TaskFailed {
        /// The task's place among all, from 0.
        task: usize,
        /// What the error or the panic said, and on which rank.
        message: String,
    },
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AlreadyInitialized => {
                f.write_str("MPI was already initialised in this process, which can happen only once")
            }
            Self::Mpi { class, code, message } => write!(f, "{message} ({class}, code {code})"),
            Self::InvalidBuffer => f.write_str("the lengths of the send and receive buffers do not fit each other"),
            Self::NotSupported(message) => write!(f, "not supported: {message}"),
            Self::NotFound(message) | Self::WrongType(message) | Self::Io { message, .. } => f.write_str(message),
            Self::Internal(message) => write!(f, "internal error: {message}"),
            Self::Finalized => f.write_str("MPI is not running: the `Mpi` value was dropped or never made"),
            Self::ThreadLevelViolation => f.write_str(
                "only the thread that initialised MPI may call it; ask for `ThreadLevel::Serialized` or `Multiple`",
            ),
            Self::Panicked(message) => write!(f, "panicked: {message}"),
            Self::TaskFailed { task, message } => write!(f, "task {task} failed: {message}"),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}{}", origin::place_of(&|error| error == self))
    }
}

impl std::error::Error for Error {}

impl Error {
    /// The error for a code that MPI has returned. Not collective.
    ///
    /// It asks `MPI_Error_class` for the class, and `MPI_Error_string` for that class's message. Where this thread may
    /// not call MPI, the code stands for its class.
    #[doc(alias("MPI_Error_class", "MPI_Error_string"))]
    pub fn from_code(code: i32) -> Self {
        let (class, message) = explain(code, CodeOrigin::Unknown);
        Self::Mpi { class, code, message }
    }

    /// Turns a C return code into a `Result`. Not collective.
    ///
    /// # Errors
    /// Any code but `MPI_SUCCESS` gives [`Error::from_code`].
    pub fn check(code: i32) -> Result<()> {
        if code == api::MPI_SUCCESS { Ok(()) } else { Err(Self::from_code(code)) }
    }

    /// The error for an argument that failed one of our checks.
    #[track_caller]
    #[cold]
    pub(crate) fn invalid(class: MpiErrorClass, operation: &str, problem: impl fmt::Display) -> Self {
        Self::Mpi { class, code: class.to_raw(), message: format!("{operation}: {problem}") }.noted()
    }

    #[track_caller]
    #[cold]
    pub(crate) fn io(operation: &str, path: &Path, cause: io::Error) -> Self {
        Self::Io {
            kind: passing::common_kind(cause.kind()),
            message: format!("{operation} \"{}\": {cause}", path.display()),
        }
        .noted()
    }

    #[cold]
    pub(crate) fn waits_for_ever(operation: &str) -> Self {
        Self::invalid(MpiErrorClass::Other, operation, format_args!("{}", api::origin::WAITS_FOR_EVER))
    }

    #[cold]
    fn failed(operation: &str, code: i32, origin: CodeOrigin) -> Self {
        let (class, message) = explain(code, origin);
        Self::Mpi { class, code, message: format!("{operation}: {message}") }.noted()
    }

    /// Like `From`, for an error that the library has just given us. It has more detail, and the operation's name.
    #[inline]
    pub(crate) fn from_api(operation: &str, error: api::Error) -> Self {
        match error {
            api::Error::Mpi { code, .. } => Self::failed(operation, code, CodeOrigin::Library),
            other => other.into(),
        }
    }

    /// [`Self::from_api`] in the shortcut, which is left once the error has taken its line from it.
    #[cold]
    #[inline(never)]
    pub(crate) fn from_shortcut(shortcut: Shortcut, operation: Name, error: api::Error) -> Self {
        let error = Self::from_api(operation, error);
        shortcut.leave();
        error
    }
}

impl From<api::Error> for Error {
    #[cold]
    fn from(error: api::Error) -> Self {
        match error {
            api::Error::Mpi { procedure, code } => Self::failed(procedure, code, CodeOrigin::Unknown),
            api::Error::FeatureLevel(_) | api::Error::CountOverflow { .. } | api::Error::NoLibrary { .. } => {
                Self::NotSupported(error.to_string())
            }
        }
    }
}

/// An error from inside the crate. When `?` cannot make an [`Error`] of another, this name is all that rustc shows of ours.
#[allow(non_camel_case_types)]
pub trait needs_your_own_error_type_see_try_scope {
    #[track_caller]
    fn into_error(self) -> Error;
}

#[doc(hidden)]
impl<E: needs_your_own_error_type_see_try_scope> From<E> for Error {
    #[track_caller]
    #[inline]
    fn from(error: E) -> Self {
        error.into_error()
    }
}

#[diagnostic::do_not_recommend]
impl needs_your_own_error_type_see_try_scope for Refusal {
    #[cold]
    fn into_error(self) -> Error {
        let error = match self {
            Self::NotRunning => Error::Finalized,
            Self::WrongThread => Error::ThreadLevelViolation,
            Self::InCallback => Error::NotSupported("MPI cannot be called inside a reduction".into()),
        };
        error.noted()
    }
}

/// Where an error code comes from. MPICH crashes when it is asked for the message of a code that it did not make.
#[derive(Clone, Copy)]
enum CodeOrigin {
    /// The library has just returned the code.
    Library,
    /// A user may have made the code up, so only its class is explained.
    Unknown,
}

/// A code's class and message.
fn explain(code: i32, origin: CodeOrigin) -> (MpiErrorClass, String) {
    let mut class = code;
    let mut text = [0; api::MPI_MAX_ERROR_STRING as usize + 1];
    if let Ok(_guard) = CallGuard::to_finish() {
        // SAFETY: it takes any code.
        let has_class = unsafe { api::MPI_Error_class(code, &mut class) }.is_ok();
        let explainable = match (origin, MpiErrorClass::from_raw(class)) {
            (CodeOrigin::Library, _) => Some(code),
            (CodeOrigin::Unknown, MpiErrorClass::Raw(_)) if !has_class || name_of_other_class(class).is_none() => None,
            (CodeOrigin::Unknown, _) => Some(class),
        };
        if let Some(explainable) = explainable {
            // SAFETY: the library knows the number, and the buffer has the size that the standard asks for.
            let _ = unsafe { api::MPI_Error_string(explainable, text.as_mut_ptr().cast(), &mut 0) };
        }
    }
    let mut message = api::text_of(&text);
    if message.is_empty() {
        message = format!("MPI error code {code}");
    }
    (MpiErrorClass::from_raw(class), message)
}
