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
//! // Each rank owns an equal share of 100 indices, and wants the last index and the first.
//! let partition = Partition::uniform(world.size() as usize, 100);
//! let map = IndexMap::new(&partition, world.rank() as usize, &[99, 0])?;
//! let mut gatherer = RowGatherer::new(DenseCommunicator::new(&world, &map)?, &map)?;
//!
//! // `ghosts` has room for the wanted rows that other ranks own. Here a row has one column.
//! let local = vec![1.0; map.local_size()];
//! let mut ghosts = vec![0.0; map.non_local_size()];
//! gatherer.gather(&local, 1, &mut ghosts)?;
//! assert!(ghosts.iter().all(|ghost| *ghost == 1.0));
//! # Ok::<(), cobre_mpi::Error>(())
//! ```

// The functions are `#[inline]` so that only a program that calls them compiles them.
mod communicator;
mod error;
mod gatherer;
mod index_map;
mod near;
mod partition;
mod pattern;
mod rows;

pub use communicator::{CollectiveCommunicator, DenseCommunicator, NeighborhoodCommunicator};
pub use gatherer::{Gathering, RowGatherer};
pub use index_map::{IndexMap, IndexSpace};
pub use partition::Partition;
