//! How every operation runs.
//!
//! An [`Operation`] checks its arguments and becomes a [`Description`], which is plain data. [`submit`] then takes the
//! turn, compares the call with the other ranks', records it, chooses its [route](routes) and makes the C calls. Only
//! the description is generic, so the rest is compiled once.

mod accelerated;
mod blocks;
mod description;
mod operation;
mod probe;
mod routes;
mod sendrecv;
mod signature;
mod staged;
mod start;
mod submit;

pub(crate) use accelerated::NodeChannel;
pub(crate) use blocks::AnyBlocks;
pub(crate) use description::{Description, Special};
pub use operation::Operation;
pub(crate) use probe::{Found, probe};
pub(crate) use routes::{row_mismatch, row_of};
pub(crate) use sendrecv::sendrecv;
pub(crate) use submit::run;
