//! The code that the build script generates. Each file includes one part, with what that part uses.

#![allow(non_snake_case, non_camel_case_types, non_upper_case_globals, unsafe_op_in_unsafe_fn, unused_variables)]
#![allow(clippy::missing_safety_doc, clippy::too_many_arguments, clippy::undocumented_unsafe_blocks)]
#![allow(clippy::missing_transmute_annotations, clippy::unnecessary_cast, clippy::needless_return)]
#![allow(clippy::question_mark)]

mod callbacks;
pub(super) mod list;
pub(super) mod procedures;
pub(super) mod types;
pub(super) mod values;

pub use list::{HAS_LARGE_COUNT, PROCEDURES, STAND_IN_CONSTANTS};
pub use procedures::*;
pub use types::*;
