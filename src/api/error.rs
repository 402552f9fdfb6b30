//! How a procedure fails.

use std::ffi::c_int;
use std::fmt;

use super::procedure::{Since, to_semver};
use super::{BUILT_FOR, MPI_Count, MPI_SUCCESS};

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
    /// A narrowed `_c` procedure was given a count that its twin cannot take. MPI was not called.
    #[error("{procedure}: the count {value} needs large-count support, which {BUILT_FOR} lacks")]
    CountOverflow {
        /// The procedure that was called.
        procedure: &'static str,
        /// The count.
        value: MPI_Count,
    },
}

/// A procedure is missing from the library that the program was built for.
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

    /// The version of the standard that introduced it; `None` for MPI 3.1 or earlier.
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

#[inline(always)]
pub(super) fn check(procedure: &'static str, code: c_int) -> Result<(), Error> {
    if code == MPI_SUCCESS { Ok(()) } else { Err(Error::Mpi { procedure, code }) }
}

/// Converts an [`MPI_Count`] or an `MPI_Aint` for a narrow twin.
#[allow(dead_code, reason = "a library with every `_c` procedure narrows nothing")]
#[inline(always)]
pub(super) fn narrow<Wide, Narrow>(procedure: &'static str, value: Wide) -> Result<Narrow, Error>
where
    Wide: Copy + TryInto<Narrow> + TryInto<MPI_Count>,
{
    value.try_into().map_err(|_| Error::CountOverflow { procedure, value: value.try_into().unwrap_or(MPI_Count::MAX) })
}
