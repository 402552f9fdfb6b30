//! An error as bytes, so that one rank can pass it to the others.

use std::io::ErrorKind;

use super::{Error, MpiErrorClass};

/// The kinds that a file or a spawn can fail with. Any other counts as the first.
const KINDS: &[ErrorKind] = &[
    ErrorKind::Other,
    ErrorKind::AlreadyExists,
    ErrorKind::ExecutableFileBusy,
    ErrorKind::FileTooLarge,
    ErrorKind::InvalidData,
    ErrorKind::InvalidFilename,
    ErrorKind::InvalidInput,
    ErrorKind::IsADirectory,
    ErrorKind::NotADirectory,
    ErrorKind::NotFound,
    ErrorKind::NotSeekable,
    ErrorKind::OutOfMemory,
    ErrorKind::PermissionDenied,
    ErrorKind::QuotaExceeded,
    ErrorKind::ReadOnlyFilesystem,
    ErrorKind::ResourceBusy,
    ErrorKind::StaleNetworkFileHandle,
    ErrorKind::StorageFull,
    ErrorKind::TimedOut,
    ErrorKind::UnexpectedEof,
];

/// The kind as every rank will have it.
pub(super) fn common_kind(kind: ErrorKind) -> ErrorKind {
    if KINDS.contains(&kind) { kind } else { ErrorKind::Other }
}

const MPI: u8 = 0;
const IO: u8 = 1;
const NOT_SUPPORTED: u8 = 2;

impl Error {
    /// A byte for the variant, four for its class or kind, and then its text.
    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        let (variant, number, text) = match self {
            Self::Mpi { class, message, .. } => (MPI, class.to_raw(), message.clone()),
            Self::Io { kind, message } => {
                (IO, KINDS.iter().position(|known| known == kind).unwrap_or(0) as i32, message.clone())
            }
            Self::NotSupported(text) => (NOT_SUPPORTED, 0, text.clone()),
            other => (MPI, MpiErrorClass::Other.to_raw(), other.to_string()),
        };
        [&[variant][..], &number.to_le_bytes(), text.as_bytes()].concat()
    }

    /// The error that `rank` has passed on. It says whose it is.
    pub(crate) fn from_bytes(bytes: &[u8], rank: i32) -> Self {
        let Some((&[variant, number @ ..], text)) = bytes.split_first_chunk::<5>() else {
            return Self::Internal(format!("rank {rank} has failed, and did not say why"));
        };
        let number = i32::from_le_bytes(number);
        let message = format!("{}, on rank {rank}", String::from_utf8_lossy(text));
        match variant {
            IO => Self::Io { kind: KINDS.get(number as usize).copied().unwrap_or(ErrorKind::Other), message },
            NOT_SUPPORTED => Self::NotSupported(message),
            _ => Self::Mpi { class: MpiErrorClass::from_raw(number), code: number, message },
        }
    }
}
