//! The versions of the MPI standard, and the user's cap on them.

use std::fmt;

use super::cargo::setting;
use super::error::Result;

/// A version of the MPI standard.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub major: u8,
    pub minor: u8,
}

impl Version {
    pub const OLDEST: Self = Self::new(3, 1);
    #[cfg(any(feature = "portable", not(feature = "mpi")))]
    pub const NEWEST: Self = Self::new(5, 0);
    const ALL: [Self; 4] = [Self::new(3, 1), Self::new(4, 0), Self::new(4, 1), Self::new(5, 0)];

    const fn new(major: u8, minor: u8) -> Self {
        Self { major, minor }
    }

    /// Reads `4.1`, `4.0`, or `4` for 4.0.
    pub fn parse(text: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|version| {
            let name = version.to_string();
            name == text || name == format!("{text}.0")
        })
    }

    /// The version after which everything is to be treated as absent.
    pub fn cap() -> Result<Option<Self>> {
        let Some(text) = setting("COBRE_MPI_MAX_VERSION") else { return Ok(None) };
        let choices = Self::ALL.map(|version| version.to_string()).join(", ");
        Ok(Some(Self::parse(&text).ok_or(format!("COBRE_MPI_MAX_VERSION={text} is not one of {choices}"))?))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}
