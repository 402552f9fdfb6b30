//! Prints a subcommand's answer.

use std::io::{self, Write};

use super::error::Result;

#[derive(Clone, Copy)]
pub(super) enum Format {
    Text,
    Json,
}

impl Format {
    /// The format that the `--json` flag asks for.
    pub(super) fn from_flag(json: bool) -> Self {
        if json { Self::Json } else { Self::Text }
    }
}

/// Prints the text and one newline. A closed pipe is no error, because a reader such as `head` may leave early.
pub(super) fn print(text: &str) -> Result<()> {
    if let Err(error) = writeln!(io::stdout(), "{}", text.trim_end())
        && error.kind() != io::ErrorKind::BrokenPipe
    {
        return Err(error.into());
    }
    Ok(())
}
