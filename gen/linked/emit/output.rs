//! The generated code, while it is being put together.

/// Starts the name of everything that the C file defines.
pub const PREFIX: &str = "cobre_mpi_";

/// Generated code, in both languages.
pub struct Output {
    pub rust: String,
    pub c: String,
}
