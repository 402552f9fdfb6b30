//! Halo exchange: fetching the rows of a distributed array that other ranks own.
//!
//! | Step | Type | Communicates |
//! |---|---|---|
//! | Say who owns which index | [`Partition`] | no |
//! | Say which indices this rank wants | [`IndexMap`] | no |
//! | Agree on the counts | [`DenseCommunicator`] or [`NeighborhoodCommunicator`] | once |
//! | Fetch rows, or add them back | [`RowGatherer`] | each time |
//!
//! ```
//! use cobre_mpi::halo::{DenseCommunicator, IndexMap, Partition, RowGatherer};
//! # let mpi = cobre_mpi::Mpi::init()?;
//! # let world = mpi.world();
//! let partition = Partition::uniform(world.size() as usize, 100);
//! let map = IndexMap::new(&partition, world.rank() as usize, &[99, 0])?;
//! let mut gatherer = RowGatherer::new(DenseCommunicator::new(&world, &map)?, &map)?;
//!
//! let (local, mut ghosts) = (vec![1.0; map.local_size()], vec![0.0; map.non_local_size()]);
//! gatherer.gather(&local, 1, &mut ghosts)?;
//! assert!(ghosts.iter().all(|ghost| *ghost == 1.0));
//! # Ok::<(), cobre_mpi::Error>(())
//! ```

mod gatherer;
mod index_map;
mod partition;
mod pattern;

use std::fmt::Display;

pub use gatherer::{Gathering, RowGatherer};
pub use index_map::{IndexMap, IndexSpace};
pub use partition::Partition;
pub use pattern::{CollectiveCommunicator, DenseCommunicator, NeighborhoodCommunicator};

use crate::{Error, MpiErrorClass};

fn refused(operation: &str, problem: impl Display) -> Error {
    Error::invalid(MpiErrorClass::Arg, operation, problem)
}
