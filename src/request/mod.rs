//! Nonblocking and persistent operations, which run while the program does something else.
//!
//! | Type | From | For |
//! |---|---|---|
//! | [`Pending`] | [`Communicator::start`](crate::Communicator::start) | A nonblocking operation that owns its buffers |
//! | [`Pending`] with [`Scoped`] | [`Scope::start`] | A nonblocking operation that borrows its buffers |
//! | [`PendingFuture`] | `.await` on a [`Pending`] that owns its buffers | Waiting in async code |
//! | [`PendingSet`] | [`PendingSet::new`] | Waiting for whichever of several operations completes first |
//! | [`Plan`] | [`Communicator::persistent`](crate::Communicator::persistent) | A persistent operation, which is repeated |
//!
//! None of them lets safe code reach a buffer that MPI is using, and forgetting one leaks memory at worst.
//!
//! On MPICH before 4.3, at most 260,000 requests can be live at once. Starting one more gives an error of class
//! `Request`.
#![doc = include_str!("borrowing.md")]

pub(crate) mod call;
mod failing;
mod future;
mod kind;
pub(crate) mod limit;
mod outcome;
mod own;
mod owned;
mod pending;
mod plan;
mod raw;
mod receive;
mod running;
mod schedule;
mod scope;
mod set;
mod slots;
pub(crate) mod staged;
pub(crate) mod status;
mod tracking;

pub use future::PendingFuture;
pub(crate) use kind::{Kind, Label};
pub use outcome::Outcome;
pub(crate) use own::OwnWork;
pub use owned::Owned;
pub use pending::{Home, Pending};
pub use plan::Plan;
pub(crate) use raw::{RawRequest, Work};
pub use running::Completed;
pub(crate) use schedule::Schedule;
pub use scope::{Scope, Scoped, scope, try_scope};
pub use set::PendingSet;
pub(crate) use tracking::Tracking;
