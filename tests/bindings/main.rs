//! The generated bindings. They differ with the library, so they have a program of their own that is quick to compile.
#![allow(clippy::undocumented_unsafe_blocks)]

mod api;
mod translation;
