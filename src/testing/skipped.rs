//! Lets a test say what it leaves out.

use std::thread;

use crate::base::stderr::print_line;

/// Starts a line that a rank wants shown even if the test passes.
pub(super) const SKIPPED: &str = "SKIPPED ";

/// Declares that a test leaves something out. The reason is printed even when test output is captured.
///
/// Not collective. It makes no MPI call, and it does not end the test.
#[inline]
pub fn skip(reason: &str) {
    print_line(format_args!("{SKIPPED}{}: {reason}", thread::current().name().unwrap_or_default()));
}
