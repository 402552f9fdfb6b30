//! The error for a bad argument to a halo type.

use std::fmt::Display;

use crate::error::{Error, MpiErrorClass};

pub(super) fn refused(operation: &str, problem: impl Display) -> Error {
    Error::invalid(MpiErrorClass::Arg, operation, problem)
}
