//! The entries of the list of procedures, `PROCEDURES`.

/// The major and minor version of the standard that introduced a procedure, if later than 3.1.
pub(super) type Since = Option<(u8, u8)>;

pub(super) fn to_semver(since: Since) -> Option<semver::Version> {
    since.map(|(major, minor)| semver::Version::new(major.into(), minor.into(), 0))
}

/// One procedure of the standard, in this build.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Procedure {
    /// The procedure's C name.
    pub name: &'static str,
    /// How this build provides the procedure.
    pub provision: Provision,
    pub(super) since: Since,
}

impl Procedure {
    /// The version of the standard that introduced the procedure, or `None` for MPI 3.1 or earlier.
    ///
    /// Not collective. It makes no MPI call.
    pub fn min_version(&self) -> Option<semver::Version> {
        to_semver(self.since)
    }
}

/// How a procedure is provided.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Provision {
    /// The library exports the procedure, or its header has the procedure as a macro.
    Native,
    /// The library has the procedure under another name, such as Open MPI 4.1's `MPIX_Allreduce_init`.
    Extension,
    /// A `_c` procedure that calls its narrow twin, or fails with [`CountOverflow`](super::Error::CountOverflow).
    Narrowed,
    /// The library lacks the procedure, or the build rules it out. A call returns
    /// [`FeatureLevelError`](super::FeatureLevelError).
    Missing,
}
