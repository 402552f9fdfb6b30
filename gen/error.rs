//! How a step of the build script fails.

/// The error is a message for the user, which Cargo shows.
pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
