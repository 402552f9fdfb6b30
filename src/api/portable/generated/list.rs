//! What is compiled in.

use crate::api::procedure::Procedure;
use crate::api::provision::Provision;

/// Whether [`Count`](super::Count), [`Displ`](super::Displ) and [`TypeDispl`](super::TypeDispl) are wide, which in the
/// portable build they always are.
/// [`library::has_large_counts`](crate::library::has_large_counts) tells about the library that is loaded.
pub const HAS_LARGE_COUNT: bool = true;

/// The constants that this build lacks, which in the portable build are none.
/// [`library::stand_in_constants`](crate::library::stand_in_constants) tells about the library that is loaded.
pub const STAND_IN_CONSTANTS: &[&str] = &[];

include!(concat!(env!("OUT_DIR"), "/list.rs"));
