//! How a procedure fails.

use std::ffi::c_int;
use std::fmt;

use super::procedure::{Since, to_semver};

/// What messages call the library. The generated code depends on this file, so it cannot be asked.
#[cfg(not(portable))]
fn library() -> &'static str {
    concat!("this build, which is for ", env!("COBRE_MPI_BUILT_FOR"))
}

#[cfg(portable)]
fn library() -> String {
    super::abi::loaded_file().map_or("this build".into(), |file| format!("the loaded library, {}", file.display()))
}

/// Why a procedure failed. It allocates nothing, and `?` turns it into a [`crate::Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// The library returned an error code.
    Mpi {
        /// The procedure that was called.
        procedure: &'static str,
        /// The code, for `MPI_Error_class` and `MPI_Error_string`.
        code: c_int,
    },
    /// This build, or the library that the portable build has loaded, does not have the procedure.
    FeatureLevel(FeatureLevelError),
    /// A narrowed `_c` procedure was given a count that its narrow twin cannot take. MPI was not called.
    CountOverflow {
        /// The procedure that was called.
        procedure: &'static str,
        /// The count, an `MPI_Count`.
        value: i64,
    },
    /// The portable build could load no MPI library.
    NoLibrary {
        /// What was tried, why each file was refused, and what to do.
        reason: &'static str,
    },
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mpi { procedure, code } => write!(f, "{procedure} failed with MPI error code {code}"),
            Self::FeatureLevel(error) => error.fmt(f),
            Self::CountOverflow { procedure, value } => write!(
                f,
                "{procedure}: the count {value} needs large-count support, which is missing from {}",
                library()
            ),
            Self::NoLibrary { reason } => f.write_str(reason),
        }
    }
}

impl std::error::Error for Error {}

impl From<FeatureLevelError> for Error {
    fn from(error: FeatureLevelError) -> Self {
        Self::FeatureLevel(error)
    }
}

/// A procedure is missing from the library that the program was built for, or that the portable build has loaded.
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
        write!(f, " is missing from {}", library())
    }
}

impl std::error::Error for FeatureLevelError {}

/// Converts an `MPI_Count` or an `MPI_Aint` for a narrow twin.
#[allow(dead_code, reason = "a library with every `_c` procedure narrows nothing")]
#[inline(always)]
pub(super) fn narrow<Wide, Narrow>(procedure: &'static str, value: Wide) -> Result<Narrow, Error>
where
    Wide: Copy + TryInto<Narrow> + TryInto<i64>,
{
    value.try_into().map_err(|_| Error::CountOverflow { procedure, value: value.try_into().unwrap_or(i64::MAX) })
}
