//! An error as bytes, so that one rank can pass it to the others.

use std::io::ErrorKind;

use super::{Error, MpiErrorClass};
use crate::base::wire;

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

/// What the other ranks are told of an error, besides its text.
enum Cause {
    /// With the number of its class.
    Mpi(i32),
    /// With the position of its kind in [`KINDS`].
    Io(u32),
    NotSupported,
}

wire::for_enum!(Cause { 0 => Mpi(class), 1 => Io(kind), 2 => NotSupported, });

impl Error {
    pub(crate) fn to_bytes(&self) -> Vec<u8> {
        wire::encode(&match self {
            Self::Mpi { class, message, .. } => (Cause::Mpi(class.to_raw()), message.clone()),
            Self::Io { kind, message } => {
                (Cause::Io(KINDS.iter().position(|known| known == kind).unwrap_or(0) as u32), message.clone())
            }
            Self::NotSupported(text) => (Cause::NotSupported, text.clone()),
            other => (Cause::Mpi(MpiErrorClass::Other.to_raw()), other.to_string()),
        })
    }

    /// The error that `rank` has passed on. It says whose it is.
    pub(crate) fn from_bytes(bytes: &[u8], rank: i32) -> Self {
        let Some((cause, text)) = wire::decode::<(Cause, String)>(bytes) else {
            return Self::Internal(format!("rank {rank} has failed, and did not say why"));
        };
        let message = format!("{text}, on rank {rank}");
        let error = match cause {
            Cause::Mpi(code) => Self::Mpi { class: MpiErrorClass::from_raw(code), code, message },
            Cause::Io(kind) => {
                Self::Io { kind: KINDS.get(kind as usize).copied().unwrap_or(ErrorKind::Other), message }
            }
            Cause::NotSupported => Self::NotSupported(message),
        };
        error.noted()
    }
}
