//! Shared regions over MPI.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{Ordering::Relaxed, Ordering::SeqCst, fence};

use super::backend::FerrompiBackend;
use super::copy::copy_block;
use super::error::failure;
use crate::backend::{CommData, CommError, Communicator, LocalCommunicator, ReduceOp};
use crate::backend::{SharedMemoryProvider, SharedRegion, checks, per_rank_counts};
use crate::blocks::Blocks;
use crate::{DatatypeTag, Error, MpiErrorClass, SharedWindow};

const CREATE: &str = "create_shared_region";
const GATHER: &str = "allgatherv_shared";

/// The shared region of a [`FerrompiBackend`]: a [`SharedWindow`] on each node.
///
/// Dropping a region calls `MPI_Win_free` and is collective over its node, so all ranks must drop their regions and
/// backends in the same order. At thread levels up to [`Funneled`](crate::ThreadLevel::Funneled), the window is freed
/// only just before the rank's next MPI call outside `api`. A rank can therefore drop a region while it returns an
/// error, and still reach `abort`.
///
/// A region that outlives its backend stays usable, and MPI is then finalised when the region is dropped.
#[derive(Debug)]
pub struct FerrompiRegion<T: CommData> {
    /// The whole region is the leader's part of the window.
    window: SharedWindow<T>,
    node: crate::Communicator,
    /// How many regions the backend made before this one.
    serial: u64,
}

impl<T: CommData> FerrompiRegion<T> {
    /// The greatest of each value over the ranks of the node.
    fn greatest<const N: usize>(&self, operation: &'static str, own: [usize; N]) -> Result<[usize; N], CommError> {
        let mut all = own;
        let reduced = self.node.allreduce_inplace(&mut all, crate::ReduceOp::Max);
        reduced.map(|()| all).map_err(|error| failure::<usize>(operation, N, error))
    }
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

    fn try_update<E: From<CommError>>(&mut self, write: impl FnOnce(&mut [T]) -> Result<(), E>) -> Result<(), E> {
        let mut written = Ok(());
        self.update(|all| written = write(all))?;
        match self.greatest("try_update", [usize::from(written.is_err())])? {
            [0] => Ok(()),
            _ => written.and(Err(CommError::refused("try_update", "the leader's write failed").into())),
        }
    }

    fn update_parts<R>(&mut self, row_len: usize, write: impl FnOnce(usize, &mut [T]) -> R) -> Result<R, CommError> {
        let operation = "update_parts";
        let [most, least] = self.greatest("update_parts", [row_len, !row_len])?;
        if most != !least {
            return Err(CommError::InvalidBufferSize { operation, expected: most, actual: !least });
        }
        let rows = per_rank_counts(checks::rows(self.as_slice().len(), row_len)?, self.node.size() as usize);
        let rank = self.node.rank() as usize;
        let start = rows[..rank].iter().sum::<usize>() * row_len;
        self.fence()?;
        let written = write(start, &mut self.window.part_mut(0)[start..][..rows[rank] * row_len]);
        self.fence()?;
        Ok(written)
    }
}

/// The ranks on this rank's node.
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
        let (least, most) = self.spread(CREATE, T::TAG as u64)?;
        if least != most {
            return Err(CommError::refused(CREATE, "the ranks ask for different types"));
        }
        let (least, most) = self.spread(CREATE, count as u64)?;
        if least != most {
            return Err(CommError::InvalidBufferSize { operation: CREATE, expected: most as _, actual: least as _ });
        }
        let window = SharedWindow::allocate_freeing_lazily(&self.node, if self.is_leader() { count } else { 0 });
        let lacks_memory = matches!(window, Err(Error::Mpi { class: MpiErrorClass::NoMem, .. }));
        let anywhere = self.greatest(CREATE, [window.is_err(), lacks_memory].map(u64::from))?;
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
        let checked = if region.node.raw_handle() == self.node.raw_handle() {
            checks::allgatherv(GATHER, self, send.len(), region.as_slice().len(), blocks)
        } else {
            Err(foreign_region())
        };
        self.agree_to_gather(checked.map(|()| {
            let mut digest = DefaultHasher::new();
            region.serial.hash(&mut digest);
            for rank in 0..self.size() {
                blocks.range(rank).hash(&mut digest);
            }
            digest.finish()
        }))?;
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
    /// Fails on every rank unless all give the same digest of their checked arguments. A gather through shared memory
    /// sends no message that would reveal a disagreement.
    ///
    /// This also serves as the first fence: once it returns, every rank has stopped reading the region.
    pub(in crate::backend) fn agree_to_gather(&self, digest: Result<u64, CommError>) -> Result<(), CommError> {
        fence(SeqCst);
        let (least, most) = self.spread(GATHER, *digest.as_ref().unwrap_or(&0))?;
        fence(SeqCst);
        let problem = "another rank's arguments are wrong, or name another region, counts or displacements";
        digest.and_then(|_| if least == most { Ok(()) } else { Err(CommError::refused(GATHER, problem)) })
    }

    /// The least and the greatest of the ranks' values.
    fn spread(&self, operation: &'static str, value: u64) -> Result<(u64, u64), CommError> {
        self.greatest(operation, [!value, value]).map(|[least, most]| (!least, most))
    }

    /// The greatest of each value over all of the backend's ranks.
    fn greatest(&self, operation: &'static str, mut values: [u64; 2]) -> Result<[u64; 2], CommError> {
        let reduced = self.route.allreduce(&self.comm, None, &mut values, ReduceOp::Max, DatatypeTag::U64);
        reduced.map(|()| values).map_err(|error| failure::<u64>(operation, 2, error))
    }
}

pub(in crate::backend) fn foreign_region() -> CommError {
    CommError::refused(GATHER, "the region was made by another backend")
}
