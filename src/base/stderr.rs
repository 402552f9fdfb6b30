//! What the crate itself tells the user.

use std::fmt::Display;
use std::io::{self, Write};

pub(crate) const PREFIX: &str = "cobre-mpi: ";

/// Prints one line in one piece, so that ranks' lines do not mix. Unlike `eprintln!` it never panics, which a drop or a
/// wait for borrowed buffers could not afford.
pub(crate) fn say(message: impl Display) {
    let _ = io::stderr().write_all(format!("{PREFIX}{message}\n").as_bytes());
}
