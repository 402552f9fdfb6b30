//! The generated code, while it is being put together.

use proc_macro2::{Ident, Span, TokenStream};

/// Starts the name of everything that the C file defines.
pub const PREFIX: &str = "cobre_mpi_";

/// Generated code, in both languages.
pub struct Output {
    pub rust: TokenStream,
    pub c: String,
}

pub fn ident(name: &str) -> Ident {
    Ident::new(name, Span::call_site())
}

pub fn tokens(source: &str) -> TokenStream {
    source.parse().expect("Rust source")
}
