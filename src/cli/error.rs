//! How a subcommand fails.

/// The error is a message for the user. The command prints it and exits with 1.
pub(super) type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
