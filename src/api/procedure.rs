//! The entries of the list of procedures, `PROCEDURES`.

use super::provision::Provision;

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
