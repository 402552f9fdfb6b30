//! What the library has. In the linked build that is what the build script found, which [`api`]'s constants also say.
//!
//! None of these functions is collective. In the portable build they load the library, and without one it has nothing.

use std::path::Path;

use crate::api::{self, Procedure};

/// Whether the `_c` procedures take counts that do not fit an `int`. If not, each calls its narrow twin.
///
/// It is [`api::HAS_LARGE_COUNT`], but in the portable build it tells about the library that is loaded. Not collective.
#[inline]
pub fn has_large_counts() -> bool {
    api::has_large_counts()
}

/// Every procedure of MPI 5.0, and how it is provided.
///
/// It is [`api::PROCEDURES`], but in the portable build it tells about the library that is loaded. Not collective.
pub fn procedures() -> &'static [Procedure] {
    api::procedures()
}

/// The names of the constants that the library lacks. To the library, such a handle is null and such a number invalid.
///
/// It is [`api::STAND_IN_CONSTANTS`], but in the portable build it tells about the library that is loaded. Not
/// collective.
pub fn stand_in_constants() -> &'static [&'static str] {
    api::stand_in_constants()
}

/// The launcher that is installed with the library, or plain `mpiexec` if none was found. Not collective.
pub fn launcher() -> &'static Path {
    Path::new(api::launcher())
}
