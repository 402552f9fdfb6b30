//! The entries of [`PROCEDURES`](super::PROCEDURES).

/// The major and minor version of the standard that introduced a procedure, if later than 3.1.
pub(super) type Since = Option<(u8, u8)>;

pub(super) fn to_semver(since: Since) -> Option<semver::Version> {
    since.map(|(major, minor)| semver::Version::new(major.into(), minor.into(), 0))
}

/// One procedure of the standard, in this build.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Procedure {
    /// Its C name.
    pub name: &'static str,
    /// How this build provides it.
    pub provision: Provision,
    pub(super) since: Since,
}

impl Procedure {
    /// The version of the standard that introduced it; `None` for MPI 3.1 or earlier.
    pub fn min_version(&self) -> Option<semver::Version> {
        to_semver(self.since)
    }
}

/// How a procedure is provided.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Provision {
    /// The library exports it, or its header has it as a macro.
    Native,
    /// The library has it under another name, such as Open MPI 4.1's `MPIX_Allreduce_init`.
    Extension,
    /// A `_c` procedure that calls its narrow twin, or fails with [`CountOverflow`](super::Error::CountOverflow).
    Narrowed,
    /// It returns [`FeatureLevelError`](super::FeatureLevelError).
    Missing,
}
