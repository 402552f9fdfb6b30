//! How a procedure fails.

use std::ffi::c_int;
use std::fmt;

use super::procedure::{Since, to_semver};

/// The same text as `api::BUILT_FOR`, which is part of the generated code that depends on this file.
const BUILT_FOR: &str = env!("COBRE_MPI_BUILT_FOR");

/// Why a procedure failed. It allocates nothing, and `?` turns it into a [`crate::Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The library returned an error code.
    #[error("{procedure} failed with MPI error code {code}")]
    Mpi {
        /// The procedure that was called.
        procedure: &'static str,
        /// The code, for `MPI_Error_class` and `MPI_Error_string`.
        code: c_int,
    },
    /// This build does not have the procedure.
    #[error(transparent)]
    FeatureLevel(#[from] FeatureLevelError),
    /// A narrowed `_c` procedure was given a count that its narrow twin cannot take. MPI was not called.
    #[error("{procedure}: the count {value} needs large-count support, which {BUILT_FOR} lacks")]
    CountOverflow {
        /// The procedure that was called.
        procedure: &'static str,
        /// The count, an `MPI_Count`.
        value: i64,
    },
}

/// A procedure is missing from the library that the program was built for.
///
/// Its methods make no MPI call, and are not collective.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FeatureLevelError {
    pub(super) procedure: &'static str,
    pub(super) since: Since,
}

impl FeatureLevelError {
    /// The procedure's C name.
    pub fn procedure(&self) -> &'static str {
        self.procedure
    }

    /// The version of the standard that introduced the procedure, or `None` for MPI 3.1 or earlier.
    pub fn min_version(&self) -> Option<semver::Version> {
        to_semver(self.since)
    }
}

impl fmt::Display for FeatureLevelError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.procedure)?;
        if let Some((major, minor)) = self.since {
            write!(f, " needs MPI {major}.{minor}, and")?;
        }
        write!(f, " is missing from this build, which is for {BUILT_FOR}")
    }
}

impl std::error::Error for FeatureLevelError {}
