//! The choice between native, narrowed and missing, which the crate shares with its build script.

#[path = "../src/api/provision.rs"]
mod shared;

pub(crate) use shared::*;
