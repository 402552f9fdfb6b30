//! The steps of the build script. `build.rs` runs them in order.

mod cargo;
mod command;
pub mod discover;
pub mod emit;
pub mod error;
pub mod header;
mod installation;
mod launcher;
pub mod link;
pub mod plan;
pub mod probe;
mod shape;
pub mod table;
pub mod version;
