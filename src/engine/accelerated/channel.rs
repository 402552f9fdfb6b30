//! Getting a channel for the ranks of each node.

use super::setup::share_memory;
use super::words;
use crate::base::system;
use crate::comm::Communicator;
use crate::comm::acceleration::{self, Collectives, Permit};
use crate::data::ReduceOp;
use crate::diagnostics;
use crate::error::Result;
use crate::lifecycle::{self, CallGuard};
use crate::shared_memory::{Capacity, Channel, SharedHost};

/// Each rank maps the slots of all. Under `ulimit -v`, a channel takes no more than one of this many parts of what is left.
const SHARE_OF_ADDRESS_SPACE: u64 = 128;

/// A channel, whose ranks are numbered within their node.
pub(crate) struct NodeChannel {
    pub(crate) channel: Channel<SharedHost>,
    /// The node's ranks in the communicator, ascending.
    members: Vec<u64>,
    node: Communicator,
    _permit: Permit,
}

impl NodeChannel {
    /// A channel for rounds of at most `bytes` from each rank, with those of `partners` that are on this rank's node.
    /// Either all ranks get one, or none does. Collective.
    ///
    /// # Safety
    /// All ranks give the same `bytes`. A rank is a partner of its partners, and reads from no other rank.
    pub(crate) unsafe fn open(comm: &Communicator, bytes: usize, partners: &[usize]) -> Result<Option<Self>> {
        // Checked mode follows only the library's requests.
        if comm.size() == 1 || diagnostics::checks() {
            return Ok(None);
        }
        let comm = comm.plain();
        let is_refused = acceleration::setting() == Some(Collectives::NONE);
        // The library may have run out of communicators.
        let node = comm.split_shared().ok().filter(|_| !is_refused);
        let node_size = node.as_ref().map_or(0, Communicator::size_usize);
        let is_modest = |capacity: &Capacity| {
            system::free_address_space().is_none_or(|free| capacity.bytes() as u64 <= free / SHARE_OF_ADDRESS_SPACE)
        };
        let capacity = Capacity::of_channel(node_size, bytes.max(1)).filter(is_modest);
        let own = node.zip(Permit::for_channel()).zip(capacity);
        let mut greatest = [own.is_none().into(), node_size as u64];
        words::allreduce(&comm, &mut greatest, ReduceOp::Max)?;
        let [any_has_failed, largest_node] = greatest;
        let Some(((node, _permit), capacity)) = own.filter(|_| any_has_failed == 0 && largest_node > 1) else {
            return Ok(None);
        };
        let members = words::allgather(&node, comm.rank() as u64)?;
        let host = share_memory(&node, capacity)?;
        // This also keeps the leader's segment alive until all have attached to it.
        let mut any_has_failed = [host.is_none().into()];
        words::allreduce(&comm, &mut any_has_failed, ReduceOp::Max)?;
        let Some(host) = host.filter(|_| any_has_failed == [0]) else { return Ok(None) };
        let partners = partners.iter().filter_map(|partner| members.binary_search(&(*partner as u64)).ok()).collect();
        // SAFETY: the segment is new, and the caller vouches for the partners.
        let channel = unsafe { Channel::new(host, node.rank_usize(), partners) };
        Ok(Some(Self { channel, members, node, _permit }))
    }

    /// The number in the channel of a rank of the communicator, if it is on this node.
    #[inline]
    pub(crate) fn number_of(&self, rank: usize) -> Option<usize> {
        self.members.binary_search(&(rank as u64)).ok()
    }

    #[inline]
    pub(crate) fn size(&self) -> usize {
        self.members.len()
    }

    /// Whether the round is over, which it is after a call that `waits`. Like `MPI_Test`, it keeps MPI moving.
    #[inline]
    pub(crate) fn advance(&mut self, guard: &CallGuard, waits: bool) -> bool {
        if waits || self.channel.poll() {
            self.channel.wait();
            return true;
        }
        // SAFETY: the communicator is this value's.
        unsafe { lifecycle::make_progress(guard, self.node.as_raw()) };
        false
    }
}
