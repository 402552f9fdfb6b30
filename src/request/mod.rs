//! Operations that run while the program does something else.
//!
//! | Type | From | For |
//! |---|---|---|
//! | [`Pending`] | [`Communicator::start`](crate::Communicator::start) | An operation that owns its buffers |
//! | [`Pending`] with a [`Scoped`] home | [`Scope::start`] | One that borrows them |
//! | [`PendingSet`] | | Waiting for whichever is first |
//! | [`Plan`] | [`Communicator::persistent`](crate::Communicator::persistent) | One that is repeated |
//!
//! None of them lets safe code reach a buffer that MPI is using, and forgetting one leaks at worst.
#![doc = include_str!("borrowing.md")]

mod flight;
mod outcome;
mod pending;
mod plan;
mod scope;
mod set;
mod slots;
mod start;

pub(crate) use flight::Kind;
pub use outcome::Outcome;
pub use pending::{Home, Owned, Pending};
pub use plan::Plan;
pub use scope::{Scope, Scoped, scope, try_scope};
pub use set::{Completed, PendingSet};
