//! A small library on top of cobre-mpi: the ranks of a communicator as a ring.

pub use cobre_mpi;
use cobre_mpi::{Communicator, Plain, ReduceOp, Reducible};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Mpi(#[from] cobre_mpi::Error),
    #[error("one rank has {shortest} values, and another has {longest}")]
    Lengths { shortest: u64, longest: u64 },
}

pub struct Ring {
    comm: Communicator,
}

impl Ring {
    /// Collective.
    pub fn new(comm: &Communicator) -> Result<Self, Error> {
        // On a duplicate, our messages cannot be taken for the program's.
        Ok(Self { comm: comm.duplicate()? })
    }

    /// Passes `values` to the next rank, and gives the previous rank's. Collective.
    pub fn rotate<T: Plain>(&self, values: &[T]) -> Result<Vec<T>, Error> {
        self.check_lengths(values.len())?;
        let rank = self.comm.rank();
        let size = self.comm.size();
        let mut arrived = values.to_vec();
        self.comm.sendrecv(values, (rank + 1) % size, 0, &mut arrived, (rank + size - 1) % size, 0)?;
        Ok(arrived)
    }

    /// Adds up all ranks' `values`, element by element. Collective.
    pub fn add<T: Reducible>(&self, values: &mut [T]) -> Result<(), Error> {
        self.check_lengths(values.len())?;
        log::info!("adding {} values", values.len());
        Ok(self.comm.allreduce_inplace(values, ReduceOp::Sum)?)
    }

    /// Every rank gets the same answer, so none is left waiting for one that has returned.
    fn check_lengths(&self, own: usize) -> Result<(), Error> {
        let shortest = self.comm.allreduce_scalar(own as u64, ReduceOp::Min)?;
        let longest = self.comm.allreduce_scalar(own as u64, ReduceOp::Max)?;
        if shortest == longest { Ok(()) } else { Err(Error::Lengths { shortest, longest }) }
    }
}

#[cfg(test)]
mod tests {
    use cobre_mpi::testing;

    use super::*;

    #[test]
    fn values_go_round_and_add_up() {
        testing::run(&[1, 3], |mpi| {
            let world = mpi.world();
            let ring = Ring::new(&world)?;
            let previous = (world.rank() + world.size() - 1) % world.size();
            assert_eq!(ring.rotate(&[world.rank()])?, [previous]);

            let mut vectors = [[1.0, 0.5]];
            ring.add(&mut vectors)?;
            assert_eq!(vectors, [[1.0, 0.5].map(|each| each * f64::from(world.size()))]);
            Ok(())
        });
    }

    #[test]
    fn every_rank_learns_of_lengths_that_differ() {
        testing::run(&[2], |mpi| {
            let result = Ring::new(&mpi.world())?.add(&mut vec![1; mpi.world().rank_usize()]);
            assert!(matches!(result, Err(Error::Lengths { shortest: 0, longest: 1 })));
            Ok(())
        });
    }
}
