//! The kinds of backend, and their names.

use std::str::FromStr;

use super::error::BackendError;

/// Which backend to use.
///
/// A kind parses from `auto`, `mpi` or `local`, in any letter case and with blanks around the name. An empty name means
/// `auto`, and any other is [`BackendError::InvalidBackend`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum BackendKind {
    /// The MPI backend if this build has it and a launcher started the process, and the local backend otherwise. A
    /// program that a rank starts after it has initialised MPI gets the local backend too.
    #[default]
    Auto,
    /// The backend over MPI, `FerrompiBackend`.
    Mpi,
    /// The backend of one process, [`LocalBackend`](super::LocalBackend).
    Local,
}

impl FromStr for BackendKind {
    type Err = BackendError;

    #[inline]
    fn from_str(name: &str) -> Result<Self, BackendError> {
        match name.trim().to_lowercase().as_str() {
            "auto" | "" => Ok(Self::Auto),
            "mpi" => Ok(Self::Mpi),
            "local" => Ok(Self::Local),
            _ => Err(BackendError::InvalidBackend { requested: name.trim().into(), available: available_backends() }),
        }
    }
}

/// The names of the backends in this build. Not collective, and it makes no MPI call.
#[must_use]
#[inline]
pub fn available_backends() -> Vec<String> {
    if cfg!(feature = "any-mpi") { vec!["mpi".into(), "local".into()] } else { vec!["local".into()] }
}
