//! Lets a test say what it leaves out.

use std::io::{self, Write};
use std::thread;

/// Starts a line that a rank wants shown even if the test passes.
pub(super) const SKIPPED: &str = "SKIPPED ";

/// Declares that a test leaves something out. The reason is printed even when test output is captured.
///
/// Not collective. It makes no MPI call, and it does not end the test.
#[inline]
pub fn skip(reason: &str) {
    let line = format!("{SKIPPED}{}: {reason}\n", thread::current().name().unwrap_or_default());
    let _ = io::stderr().write_all(line.as_bytes());
}
