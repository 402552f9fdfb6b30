//! Shared regions over MPI.

use std::sync::atomic::{Ordering::Relaxed, Ordering::SeqCst, fence};

use super::backend::FerrompiBackend;
use super::error::failure;
use super::nodes;
use crate::backend::checks;
use crate::backend::communicator::{CommData, Communicator};
use crate::backend::error::CommError;
use crate::backend::shared::{LocalCommunicator, SharedMemoryProvider, SharedRegion};
use crate::base::blocks::{Blocks, per_rank_counts};
use crate::base::copy;
use crate::base::digest;
use crate::comm;
use crate::error::{Error, MpiErrorClass};
use crate::ops::{Agreement, Mismatch, Report};
use crate::rma::shared::SharedWindow;

const CREATE: &str = "create_shared_region";
const GATHER: &str = "allgatherv_shared";

/// The shared region of a [`FerrompiBackend`]: a [`SharedWindow`] on each node.
///
/// Dropping a region waits for no other rank, so ranks may drop their regions and backends in any order.
///
/// A region that outlives its backend stays usable, and MPI is then finalised when the region is dropped.
#[derive(Debug)]
pub struct FerrompiRegion<T: CommData> {
    /// The whole region is the leader's part of the window.
    window: SharedWindow<T>,
    node: comm::Communicator,
    /// How many regions the backend made before this one.
    serial: u64,
}

impl<T: CommData> FerrompiRegion<T> {
    /// An agreement among the ranks of the node.
    #[track_caller]
    fn agree(&self, operation: &'static str, own: Report) -> Result<Agreement, CommError> {
        self.node.agree(own).map_err(|error| failure::<u64>(operation, Agreement::WORDS, error))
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
        let agreement = self.agree("try_update", Report { has_failed: written.is_err(), ..Report::default() })?;
        agreement.outcome(written, |_| CommError::refused("try_update", "the leader's write failed").into())
    }

    fn update_parts<R>(&mut self, row_len: usize, write: impl FnOnce(usize, &mut [T]) -> R) -> Result<R, CommError> {
        if let Some(row_lens) = self.agree("update_parts", matching(row_len as u64))?.mismatch {
            return Err(sizes_differ("update_parts", row_lens));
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
struct Node(comm::Communicator);

impl LocalCommunicator for Node {
    #[inline]
    fn rank(&self) -> usize {
        self.0.rank() as usize
    }

    #[inline]
    fn size(&self) -> usize {
        self.0.size() as usize
    }

    #[inline]
    fn barrier(&self) -> Result<(), CommError> {
        self.0.barrier().map_err(|error| failure::<u8>("barrier", 0, error))
    }
}

impl SharedMemoryProvider for FerrompiBackend {
    type Region<T: CommData> = FerrompiRegion<T>;

    fn create_shared_region<T: CommData>(&self, count: usize) -> Result<FerrompiRegion<T>, CommError> {
        let _turn = self.comm.take_turn(CREATE).map_err(|error| failure::<T>(CREATE, count, error))?;
        if self.agree(CREATE, matching(T::TAG as u64))?.mismatch.is_some() {
            return Err(CommError::refused(CREATE, "the ranks ask for different types"));
        }
        if let Some(counts) = self.agree(CREATE, matching(count as u64))?.mismatch {
            return Err(sizes_differ(CREATE, counts));
        }
        let window = SharedWindow::allocate(&self.node, if self.is_leader() { count } else { 0 });
        let lacks_memory = matches!(window, Err(Error::Mpi { class: MpiErrorClass::NoMem, .. }));
        let own = Report { has_failed: window.is_err(), amount: lacks_memory.into(), ..Report::default() };
        let agreement = self.agree(CREATE, own)?;
        let window = agreement.outcome(window.map_err(|error| failure::<T>(CREATE, count, error)), |_| {
            if agreement.greatest_amount > 0 {
                CommError::no_memory::<T>(count, "another node lacks the shared memory")
            } else {
                CommError::refused(CREATE, "it failed on another node")
            }
        })?;
        Ok(FerrompiRegion { window, node: self.node.clone(), serial: self.regions_made.fetch_add(1, Relaxed) })
    }

    #[inline]
    fn split_local(&self) -> Result<Box<dyn LocalCommunicator>, CommError> {
        Ok(Box::new(Node(self.node.clone())))
    }

    #[inline]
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
        let _turn = self.comm.take_turn(GATHER).map_err(|error| failure::<T>(GATHER, send.len(), error))?;
        let blocks = Blocks { counts, displs };
        let checked = if region.node.raw_handle() == self.node.raw_handle() {
            checks::allgatherv(GATHER, self, send.len(), region.as_slice().len(), blocks)
        } else {
            Err(foreign_region())
        };
        self.agree_to_gather(checked.map(|()| {
            let bounds = (0..self.size()).map(|rank| blocks.range(rank)).flat_map(|block| [block.start, block.end]);
            digest::of_numbers(bounds.chain([region.serial as usize]))
        }))?;
        copy::block(send, &mut region.window.part_mut(0)[blocks.range(self.rank())]);
        if let Some(nodes) = &self.nodes {
            region.fence()?;
            let all = region.as_mut_slice();
            nodes::exchange(nodes, all, blocks).map_err(|error| failure::<T>(GATHER, all.len(), error))?;
        }
        region.fence()
    }
}

impl FerrompiBackend {
    /// Fails on every rank unless all give the same digest of their checked arguments. A gather through shared memory
    /// sends no message that would reveal a disagreement.
    ///
    /// This also serves as the first fence: once it returns, every rank has stopped reading the region.
    #[inline]
    pub(in crate::backend) fn agree_to_gather(&self, digest: Result<u64, CommError>) -> Result<(), CommError> {
        fence(SeqCst);
        let own = Report { has_failed: digest.is_err(), ..matching(*digest.as_ref().unwrap_or(&0)) };
        let agreement = self.agree(GATHER, own)?;
        fence(SeqCst);
        let problem = "another rank's arguments are wrong, or name another region, counts or displacements";
        agreement.outcome(digest, |_| CommError::refused(GATHER, problem))?;
        if agreement.mismatch.is_none() { Ok(()) } else { Err(CommError::refused(GATHER, problem)) }
    }

    /// An agreement among all of the backend's ranks.
    #[track_caller]
    #[inline]
    fn agree(&self, operation: &'static str, own: Report) -> Result<Agreement, CommError> {
        self.comm.agree(own).map_err(|error| failure::<u64>(operation, Agreement::WORDS, error))
    }
}

#[inline]
fn matching(must_match: u64) -> Report {
    Report { must_match, ..Report::default() }
}

#[inline]
fn sizes_differ(operation: &'static str, sizes: Mismatch) -> CommError {
    CommError::InvalidBufferSize { operation, expected: sizes.greatest as usize, actual: sizes.least as usize }
}

#[inline]
pub(in crate::backend) fn foreign_region() -> CommError {
    CommError::refused(GATHER, "the region was made by another backend")
}
