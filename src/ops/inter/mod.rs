//! Intercommunicators, and spawning.

pub(crate) mod children;
mod collectives;
mod communicator;
mod messages;
mod root;
mod spawn;

pub use communicator::InterCommunicator;
pub use messages::PointToPoint;
pub use root::Root;
