//! Communicators, groups, grids and graphs: making them, asking about them and freeing them.
//!
//! The operations on a communicator are in `ops`.

pub(crate) mod acceleration;
mod borrowed;
mod cartesian;
pub(crate) mod checked;
mod communicator;
mod constructors;
mod dims;
pub(crate) mod envelope;
mod foreign;
mod graph;
mod grid;
mod group;
mod groups;
mod handles;
mod identity;
pub(crate) mod inbox;
mod info;
mod neighbors;
mod nodes;
mod private;
mod ranks;
mod retired;
#[cfg(feature = "mpi-sys")]
mod sys;
mod target;
mod turn;

pub use cartesian::CartesianCommunicator;
pub use communicator::Communicator;
pub(crate) use communicator::Ownership;
pub use constructors::SplitType;
pub use dims::dims_create;
pub(crate) use envelope::RawEnvelope;
pub(crate) use foreign::{from_fortran, to_fortran};
pub use group::{Comparison, Group};
pub(crate) use groups::{Groups, Role};
pub(crate) use handles::{OnDelete, new_key};
pub use info::Info;
pub use neighbors::Neighbors;
pub(crate) use nodes::Nodes;
pub(crate) use private::PrivateComm;
pub(crate) use retired::free_retired;
pub(crate) use target::{Target, drop_spare_of_world};
