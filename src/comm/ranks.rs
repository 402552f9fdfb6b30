//! Checks of ranks and tags.

use std::collections::HashSet;
use std::ffi::c_int;

use crate::error::{Error, MpiErrorClass, Result};
use crate::lifecycle;

/// The standard has every library take tags up to this.
const PORTABLE_TAGS: u32 = 32_767;

/// Checks that each of `ranks` is one of `size`.
pub(super) fn check_in_range(operation: &str, argument: &str, ranks: &[i32], size: i32) -> Result<()> {
    let Some(rank) = ranks.iter().find(|rank| !(0..size).contains(*rank)) else { return Ok(()) };
    let problem = format_args!("{argument} has {rank}, but there are {size} ranks");
    Err(Error::invalid(MpiErrorClass::Rank, operation, problem))
}

/// Checks that each of `ranks` is one of `size`, and is there once.
pub(super) fn check_distinct(operation: &str, argument: &str, ranks: &[i32], size: i32) -> Result<()> {
    let mut seen = HashSet::new();
    for &rank in ranks {
        check_in_range(operation, argument, &[rank], size)?;
        if !seen.insert(rank) {
            return Err(Error::invalid(MpiErrorClass::Rank, operation, format_args!("{argument} has {rank} twice")));
        }
    }
    Ok(())
}

/// Checks a tag that may not be a wildcard.
#[inline]
pub(crate) fn check_tag(operation: &'static str, tag: i32) -> Result<c_int> {
    if tag as u32 <= PORTABLE_TAGS || library_takes(tag) { Ok(tag) } else { Err(bad_tag(operation, tag)) }
}

#[cold]
fn library_takes(tag: i32) -> bool {
    (0..=lifecycle::largest_tag()).contains(&tag)
}

#[cold]
fn bad_tag(operation: &str, tag: i32) -> Error {
    let problem = format_args!("tag is {tag}, but this library's tags are 0 to {}", lifecycle::largest_tag());
    Error::invalid(MpiErrorClass::Tag, operation, problem)
}
