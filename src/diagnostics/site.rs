//! Where the user has made a call.

use std::panic::Location;

use crate::lifecycle::current::Site;

/// The place in the user's source that has led here, through functions that are all `#[track_caller]`.
#[track_caller]
#[inline]
pub(crate) fn caller() -> Site {
    Location::caller()
}

/// Such as "src/main.rs:9".
#[inline(never)]
pub(super) fn place(site: Site) -> String {
    format!("{}:{}", site.file(), site.line())
}
