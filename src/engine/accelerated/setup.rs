//! Making an accelerated communicator, and getting its shared memory.

use std::io;

use super::words;
use crate::base::cores;
use crate::comm::Communicator;
use crate::comm::acceleration::{self, Acceleration, Accelerator, Collectives, InTurn, Permit};
use crate::data::ReduceOp;
use crate::error::Result;
use crate::shared_memory::{Capacity, Invitation, LEADER, MOST_BLOCKS, Member, Queue, SharedHost, Waiting};

impl Communicator {
    /// Makes a [duplicate](Self::duplicate) whose collectives go through shared memory. On one node that is
    /// usually faster. `COBRE_MPI_ACCELERATE=1` does the same for the world, with no rebuild, unless other code has
    /// initialised MPI.
    ///
    /// That covers the blocking collectives in all their forms, and a short nonblocking allreduce, broadcast or barrier,
    /// also on the communicators that are made from the new one. On several nodes it covers only the blocking
    /// [`allreduce`](Self::allreduce), [`reduce`](Self::reduce),
    /// [`broadcast`](Self::broadcast), [`allgather`](Self::allgather), [`allgatherv`](Self::allgatherv) and
    /// [`barrier`](Self::barrier). If the variable is 0 or a list of collectives, only those are accelerated.
    ///
    /// - On one node a reduction is in rank order, so its bits are the same on every library.
    /// - Every rank must make these calls through this crate. A call on [`Self::as_raw`] does not match one, and MPI's
    ///   profilers see only some of them.
    /// - All ranks make the library's calls instead if a node has no shared memory to spare, if no two ranks share a
    ///   node, or if a rank already has 128 accelerated communicators. [`Self::is_accelerated`] tells.
    ///
    /// Calls `MPI_Comm_dup` and `MPI_Comm_split_type`, and takes up to 1 MiB for each rank. Collective, but dropping
    /// the result waits for no other rank.
    ///
    /// ```
    /// # let mpi = cobre_mpi::Mpi::init()?;
    /// use cobre_mpi::ReduceOp;
    ///
    /// let fast = mpi.world().accelerated()?;
    /// let ranks = fast.allreduce_scalar(1, ReduceOp::Sum)?;
    /// assert_eq!(ranks, fast.size());
    /// # Ok::<(), cobre_mpi::Error>(())
    /// ```
    ///
    /// # Errors
    /// Only the [usual errors](crate::Error#errors-of-every-call). Later, ranks of one node that meet in different
    /// collectives, or with different sizes, may get an error of class `Arg`.
    #[track_caller]
    pub fn accelerated(&self) -> Result<Self> {
        let _turn = self.begin_collective("accelerated", |call| call)?;
        self.duplicate()?.accelerate(acceleration::setting().unwrap_or(Collectives::ALL))
    }

    /// The same communicator, accelerating the collectives that all its ranks want. Collective.
    #[track_caller]
    pub(crate) fn accelerate(&self, wanted: Collectives) -> Result<Self> {
        let _turn = self.take_turn("accelerated")?;
        let plain = self.plain();
        let mut agreed = [wanted.0.into()];
        words::allreduce(&plain, &mut agreed, ReduceOp::BitwiseAnd)?;
        let comm = plain.accelerating(Collectives(agreed[0] as u32));
        if let Some(acceleration) = &comm.acceleration
            && set_up(&comm, acceleration)?.is_none()
        {
            return Ok(comm.plain());
        }
        Ok(comm)
    }
}

/// Collective. Either all ranks get an accelerator, or none does.
#[cold]
pub(super) fn set_up<'a>(comm: &Communicator, acceleration: &'a Acceleration) -> Result<&'a Option<Accelerator>> {
    let accelerator = make_accelerator(&comm.plain())?;
    Ok(acceleration.accelerator.get_or_init(|| accelerator))
}

fn make_accelerator(comm: &Communicator) -> Result<Option<Accelerator>> {
    // The library may have run out of communicators.
    let node = comm.split_shared().ok();
    let node_size = node.as_ref().map_or(0, Communicator::size);
    let own = Permit::for_communicator().zip(node);
    let destinations = comm.neighbors().map_or(0, |neighbors| neighbors.destinations().len());
    let mut greatest = [own.is_none().into(), node_size as u64, destinations as u64];
    words::allreduce(comm, &mut greatest, ReduceOp::Max)?;
    let [any_has_failed, largest_node, most_destinations] = greatest;
    let Some((_permit, node)) = own.filter(|_| any_has_failed == 0 && largest_node > 1) else { return Ok(None) };
    let nodes = if node.size() == comm.size() { None } else { Some(comm.find_nodes(&node)?) };
    let host = share_memory(&node, Capacity::of_ring(node.size_usize()))?;
    // This also keeps the leader's segment alive until all have attached to it.
    let mut any_has_failed = [host.is_none().into()];
    words::allreduce(comm, &mut any_has_failed, ReduceOp::Max)?;
    let Some(host) = host.filter(|_| any_has_failed == [0]) else { return Ok(None) };
    let neighbors = comm.neighbors().filter(|_| nodes.is_none() && most_destinations <= MOST_BLOCKS as u64);
    let places_at_sources = neighbors.map(|neighbors| words::places_at_sources(comm, neighbors)).transpose()?;
    host.introduce(node.rank_usize());
    let waiting = host.waiting();
    // SAFETY: the segment is new, and each rank of the node makes one queue on it.
    let queue = unsafe { Queue::new(host.of_queue(), node.rank_usize(), node.size_usize()) };
    // SAFETY: likewise one member.
    let member = InTurn::new(unsafe { Member::new(host, node.rank_usize(), node.size_usize()) });
    Ok(Some(Accelerator { member, queue, waiting, nodes, places_at_sources, node, _permit }))
}

/// Collective. `None` on a rank that cannot have the memory. The communicator must be kept as long as the result.
pub(super) fn share_memory(node: &Communicator, capacity: Capacity) -> Result<Option<SharedHost>> {
    const NO_SEGMENT: [u64; 2] = [u64::MAX; 2];
    let ranks = node.size() as usize;
    let mut all_cores = cores::allowed();
    words::allreduce(node, &mut all_cores, ReduceOp::BitwiseOr)?;
    let is_crowded = ranks > cores::count(&all_cores);
    // SAFETY: the caller keeps the communicator.
    let waiting = unsafe { Waiting::new(is_crowded, node.as_raw()) };

    let mut invitation = NO_SEGMENT;
    let host = if node.rank() as usize == LEADER {
        let host = SharedHost::create(capacity, waiting);
        if let Ok(Invitation { id, token }) = host.as_ref().map(SharedHost::invitation) {
            invitation = [id as u64, token];
        }
        words::broadcast(node, &mut invitation)?;
        host
    } else {
        words::broadcast(node, &mut invitation)?;
        match invitation {
            NO_SEGMENT => Err(io::ErrorKind::NotFound.into()),
            [id, token] => SharedHost::join(Invitation { id: id as i32, token }, capacity, waiting),
        }
    };
    Ok(host.ok())
}
