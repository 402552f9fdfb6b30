//! Shared regions over MPI.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{Ordering::Relaxed, Ordering::SeqCst, fence};

use super::copy::copy_block;
use super::{FerrompiBackend, failure};
use crate::backend::{CommData, CommError, Communicator, LocalCommunicator, ReduceOp};
use crate::backend::{SharedMemoryProvider, SharedRegion, checks, per_rank_counts};
use crate::blocks::Blocks;
use crate::{Error, MpiErrorClass, SharedWindow};

const CREATE: &str = "create_shared_region";
const GATHER: &str = "allgatherv_shared";

/// [`FerrompiBackend`]'s region: a [`SharedWindow`] on each node.
///
/// Dropping it is collective on its node. Up to [`Funneled`](crate::ThreadLevel::Funneled) the memory goes just before
/// the rank's next call, so an error can be returned past it to an `abort`. If it outlives the backend it stays usable,
/// and MPI is finalised with it.
#[derive(Debug)]
pub struct FerrompiRegion<T: CommData> {
    /// All of it is the leader's part.
    window: SharedWindow<T>,
    node: crate::Communicator,
    /// How many regions its backend made before it.
    serial: u64,
}

impl<T: CommData> SharedRegion<T> for FerrompiRegion<T> {
    fn as_slice(&self) -> &[T] {
        self.window.part(0)
    }

    fn as_mut_slice(&mut self) -> &mut [T] {
        self.window.local_slice_mut()
    }

    fn fence(&self) -> Result<(), CommError> {
        self.window.fence().map_err(|error| failure::<T>("fence", 0, error))
    }

    fn update_parts<R>(&mut self, row_len: usize, write: impl FnOnce(usize, &mut [T]) -> R) -> Result<R, CommError> {
        let rows = per_rank_counts(checks::rows(self.as_slice().len(), row_len)?, self.node.size() as usize);
        let rank = self.node.rank() as usize;
        let start = rows[..rank].iter().sum::<usize>() * row_len;
        self.fence()?;
        let written = write(start, &mut self.window.part_mut(0)[start..][..rows[rank] * row_len]);
        self.fence()?;
        Ok(written)
    }
}

struct Node(crate::Communicator);

impl LocalCommunicator for Node {
    fn rank(&self) -> usize {
        self.0.rank() as usize
    }

    fn size(&self) -> usize {
        self.0.size() as usize
    }

    fn barrier(&self) -> Result<(), CommError> {
        self.0.barrier().map_err(|error| failure::<u8>("barrier", 0, error))
    }
}

impl SharedMemoryProvider for FerrompiBackend {
    type Region<T: CommData> = FerrompiRegion<T>;

    fn create_shared_region<T: CommData>(&self, count: usize) -> Result<FerrompiRegion<T>, CommError> {
        let (least, most) = self.spread(count as u64)?;
        if least != most {
            return Err(CommError::InvalidBufferSize { operation: CREATE, expected: most as _, actual: least as _ });
        }
        let window = SharedWindow::allocate_freeing_lazily(&self.node, if self.is_leader() { count } else { 0 });
        let lacks_memory = matches!(window, Err(Error::Mpi { class: MpiErrorClass::NoMem, .. }));
        let mut anywhere = [0; 2];
        self.allreduce(&[window.is_err(), lacks_memory].map(u8::from), &mut anywhere, ReduceOp::BitwiseOr)?;
        match (window.map_err(|error| failure::<T>(CREATE, count, error))?, anywhere) {
            (window, [0, _]) => {
                Ok(FerrompiRegion { window, node: self.node.clone(), serial: self.regions_made.fetch_add(1, Relaxed) })
            }
            (_, [_, 0]) => Err(CommError::refused(CREATE, "it failed on another node")),
            _ => Err(CommError::no_memory::<T>(count, "another node lacks the shared memory")),
        }
    }

    fn split_local(&self) -> Result<Box<dyn LocalCommunicator>, CommError> {
        Ok(Box::new(Node(self.node.clone())))
    }

    fn is_leader(&self) -> bool {
        self.node.rank() == 0
    }

    fn allgatherv_shared<T: CommData>(
        &self,
        send: &[T],
        region: &mut FerrompiRegion<T>,
        counts: &[usize],
        displs: &[usize],
    ) -> Result<(), CommError> {
        let blocks = Blocks { counts, displs };
        let checked = match region.node.raw_handle() == self.node.raw_handle() {
            true => checks::allgatherv(GATHER, self, send.len(), region.as_slice().len(), blocks),
            false => Err(foreign_region()),
        };
        // No message would show up a disagreement. Comparing is also the first fence: every rank has stopped reading.
        let mut digest = DefaultHasher::new();
        if checked.is_ok() {
            region.serial.hash(&mut digest);
            (0..self.size()).for_each(|rank| blocks.range(rank).hash(&mut digest));
        }
        fence(SeqCst);
        let (least, most) = self.spread(digest.finish())?;
        fence(SeqCst);
        checked?;
        if least != most {
            let problem = "another rank's arguments are wrong, or name another region, counts or displacements";
            return Err(CommError::refused(GATHER, problem));
        }

        copy_block(send, &mut region.window.part_mut(0)[blocks.range(self.rank())]);
        if !self.is_on_one_node() {
            region.fence()?;
            if let Some(leaders) = &self.leaders {
                let all = region.as_mut_slice();
                leaders.exchange(all, blocks).map_err(|error| failure::<T>(GATHER, all.len(), error))?;
            }
        }
        region.fence()
    }
}

impl FerrompiBackend {
    /// The least and the greatest of the ranks' values.
    fn spread(&self, value: u64) -> Result<(u64, u64), CommError> {
        let mut most = [0; 2];
        self.allreduce(&[!value, value], &mut most, ReduceOp::Max)?;
        Ok((!most[0], most[1]))
    }
}

pub(in crate::backend) fn foreign_region() -> CommError {
    CommError::refused(GATHER, "the region was made by another backend")
}
