//! Fixed patterns of counts between ranks.

use bytemuck::Pod;

use super::{IndexMap, refused};
use crate::ops::{Buffer, BufferMut, FixedBlocks, Sealed};
use crate::request::Scoped;
use crate::{Communicator, Pending, Plan, ReduceOp, Result, Scope, scope};

const SEND: usize = 0;
const RECV: usize = 1;

/// What both kinds are. Other crates cannot name it.
#[derive(Clone, Debug)]
pub struct Pattern {
    pub(super) blocks: FixedBlocks,
    peers: [Vec<usize>; 2],
}

impl Pattern {
    fn of(comm: &Communicator, to_neighbors: bool, map: &IndexMap) -> Result<Self> {
        let ranks = comm.size() as usize;
        let own = (comm.rank() as usize, ranks);
        let mapped = (map.rank, map.partition.num_parts());
        let fault = (own != mapped).then(|| {
            format!("the index map is for rank {} of {}, but this is {} of {ranks}", mapped.0, mapped.1, own.0)
        });
        let received = Vec::from_iter((0..ranks).map(|rank| map.remote_global_idxs(rank).len()));
        let mut sent = vec![0; ranks];
        comm.alltoall(&received, &mut sent)?;
        let longest = agree(comm, "halo pattern", map, fault, map.non_local_size().max(sent.iter().sum()))?;
        Self::with_sizes(comm, to_neighbors, [sent, received], longest)
    }

    fn empty(comm: &Communicator, to_neighbors: bool) -> Result<Self> {
        Self::with_sizes(comm, to_neighbors, [(); 2].map(|()| vec![0; comm.size() as usize]), 0)
    }

    /// It takes a size for each rank.
    fn with_sizes(comm: &Communicator, to_neighbors: bool, sizes: [Vec<usize>; 2], longest: usize) -> Result<Self> {
        let [sent, received]: [(Vec<_>, Vec<_>); 2] =
            sizes.map(|sizes| sizes.into_iter().enumerate().filter(|(_, size)| *size > 0 || !to_neighbors).unzip());
        Self::with_peers(comm, to_neighbors, [sent.0, received.0], [sent.1, received.1], longest)
    }

    fn with_peers(
        comm: &Communicator,
        to_neighbors: bool,
        peers: [Vec<usize>; 2],
        sizes: [Vec<usize>; 2],
        longest: usize,
    ) -> Result<Self> {
        let ranks = |side: usize| Vec::from_iter(peers[side].iter().map(|rank| *rank as i32));
        let graph =
            to_neighbors.then(|| comm.dist_graph_create_adjacent(&ranks(RECV), &ranks(SEND), false)).transpose()?;
        Ok(Self { blocks: FixedBlocks::new(graph.as_ref().unwrap_or(comm), to_neighbors, sizes, longest), peers })
    }

    pub(super) fn inverse(&self) -> Result<Self> {
        let blocks = &self.blocks;
        let swapped = |[send, recv]: &[Vec<usize>; 2]| [recv.clone(), send.clone()];
        Self::with_peers(
            blocks.communicator(),
            blocks.to_neighbors,
            swapped(&self.peers),
            swapped(&blocks.sizes),
            blocks.longest,
        )
    }

    pub(super) fn with_columns(&self, columns: usize) -> Result<Self> {
        let Some(longest) = self.blocks.longest.checked_mul(columns).filter(|_| columns > 0) else {
            return Err(refused("halo pattern", format_args!("rows cannot have {columns} columns")));
        };
        let sizes = self.blocks.sizes.each_ref().map(|sizes| sizes.iter().map(|size| size * columns).collect());
        let blocks = FixedBlocks::new(self.blocks.communicator(), self.blocks.to_neighbors, sizes, longest);
        Ok(Self { blocks, peers: self.peers.clone() })
    }

    #[inline(always)]
    pub(super) fn exchange<T: Pod>(&self, send: &[T], recv: &mut [T]) -> Result<()> {
        scope(|s| self.blocks.start_in(s, (send, recv))?.wait().map(drop))
    }
}

/// Fails on every rank if any has a fault, or their partitions differ. Else it gives the greatest `number`.
pub(super) fn agree(
    comm: &Communicator,
    operation: &str,
    map: &IndexMap,
    fault: Option<String>,
    number: usize,
) -> Result<usize> {
    let digest = map.partition.digest();
    let faulty = fault.as_ref().map_or(0, |_| comm.rank() as u64 + 1);
    let mut greatest = [faulty, digest, !digest, number as u64];
    comm.allreduce_inplace(&mut greatest, ReduceOp::Max)?;
    match (fault, greatest) {
        (Some(fault), _) => Err(refused(operation, fault)),
        (_, [0, most, least, number]) if most == !least => Ok(number as usize),
        (_, [0, ..]) => Err(refused(operation, "the ranks' partitions differ")),
        (_, [faulty, ..]) => {
            Err(refused(operation, format_args!("rank {} gave an index map that does not fit", faulty - 1)))
        }
    }
}

/// Seals [`CollectiveCommunicator`].
pub trait Kind: Sized {
    fn pattern(&self, _: Sealed) -> &Pattern;
    fn from_pattern(pattern: Pattern) -> Self;
}

/// A fixed pattern of counts: how many elements this rank sends to each peer, and receives from each.
///
/// Buffers are packed in ascending order of the peers, and have exactly [`send_size`](Self::send_size) and
/// [`recv_size`](Self::recv_size) elements. Exchanges are collective, and allocate nothing.
pub trait CollectiveCommunicator: Kind {
    /// How many elements this rank sends in all.
    fn send_size(&self) -> usize {
        self.pattern(Sealed).blocks.total(SEND)
    }

    /// How many it receives in all.
    fn recv_size(&self) -> usize {
        self.pattern(Sealed).blocks.total(RECV)
    }

    /// The ranks that have a block in the send buffer.
    fn send_peers(&self) -> &[usize] {
        &self.pattern(Sealed).peers[SEND]
    }

    /// The ranks that have a block in the receive buffer.
    fn recv_peers(&self) -> &[usize] {
        &self.pattern(Sealed).peers[RECV]
    }

    /// The length of the block for each of [`Self::send_peers`].
    fn send_sizes(&self) -> &[usize] {
        &self.pattern(Sealed).blocks.sizes[SEND]
    }

    /// The length of the block from each of [`Self::recv_peers`].
    fn recv_sizes(&self) -> &[usize] {
        &self.pattern(Sealed).blocks.sizes[RECV]
    }

    /// Where each block starts in the send buffer, and then where the last one ends.
    fn send_offsets(&self) -> &[usize] {
        &self.pattern(Sealed).blocks.offsets[SEND]
    }

    /// The same for the receive buffer.
    fn recv_offsets(&self) -> &[usize] {
        &self.pattern(Sealed).blocks.offsets[RECV]
    }

    /// The pattern that receives what this one sends, and sends what it receives. Collective.
    fn inverse(&self) -> Result<Self> {
        self.pattern(Sealed).inverse().map(Self::from_pattern)
    }

    /// The pattern that moves `columns` elements, at least 1, for each of this one's. It does not communicate.
    fn with_columns(&self, columns: usize) -> Result<Self> {
        self.pattern(Sealed).with_columns(columns).map(Self::from_pattern)
    }

    /// Starts an exchange and waits for it.
    #[inline]
    fn all_to_all_v<T: Pod>(&self, send: &[T], recv: &mut [T]) -> Result<()> {
        self.pattern(Sealed).exchange(send, recv)
    }

    /// Starts an exchange that owns its buffers, like [`Communicator::start`].
    #[inline]
    fn i_all_to_all_v<S, R>(&self, send: S, recv: R) -> Result<Pending<(S, R)>>
    where
        S: Buffer + 'static,
        R: BufferMut<Item = S::Item> + 'static,
    {
        self.pattern(Sealed).blocks.start((send, recv))
    }

    /// Starts an exchange that may borrow its buffers, like [`Scope::start`].
    #[inline]
    fn i_all_to_all_v_in<'s, S, R>(
        &self,
        scope: &'s Scope<'s, '_>,
        send: S,
        recv: R,
    ) -> Result<Pending<(S, R), Scoped<'s>>>
    where
        S: Buffer + 's,
        R: BufferMut<Item = S::Item> + 's,
    {
        self.pattern(Sealed).blocks.start_in(scope, (send, recv))
    }

    /// Makes a plan of an exchange, like [`Communicator::persistent`].
    fn all_to_all_v_init<S, R>(&self, send: S, recv: R) -> Result<Plan<(S, R)>>
    where
        S: Buffer + 'static,
        R: BufferMut<Item = S::Item> + 'static,
    {
        self.pattern(Sealed).blocks.persistent((send, recv))
    }
}

macro_rules! kind {
    ($(#[$doc:meta])* $name:ident, to_neighbors: $to_neighbors:literal) => {
        $(#[$doc])*
        #[derive(Clone, Debug)]
        pub struct $name(Pattern);

        impl $name {
            /// The pattern that receives one element for each non-local index. Collective.
            ///
            /// It fails on every rank if a map is not its rank's, or if their partitions differ.
            pub fn new(comm: &Communicator, index_map: &IndexMap) -> Result<Self> {
                Pattern::of(comm, $to_neighbors, index_map).map(Self)
            }

            /// The pattern that moves nothing. Collective.
            pub fn empty(comm: &Communicator) -> Result<Self> {
                Pattern::empty(comm, $to_neighbors).map(Self)
            }
        }

        impl Kind for $name {
            #[inline(always)]
            fn pattern(&self, _: Sealed) -> &Pattern {
                &self.0
            }

            fn from_pattern(pattern: Pattern) -> Self {
                Self(pattern)
            }
        }

        impl CollectiveCommunicator for $name {}
    };
}

kind! {
    /// The usual [`CollectiveCommunicator`]. Every rank is a peer, and an exchange is an `MPI_Ialltoallv` on the
    /// caller's communicator, so it takes its turn among the other collectives there.
    DenseCommunicator, to_neighbors: false
}

kind! {
    /// The [`CollectiveCommunicator`] for many ranks with few neighbours each. Only those are peers, and an exchange
    /// is an `MPI_Ineighbor_alltoallv` on a communicator of its own.
    NeighborhoodCommunicator, to_neighbors: true
}
