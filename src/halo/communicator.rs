//! The two kinds of collective communicator, and the trait that they share.

use super::index_map::IndexMap;
use super::pattern::Pattern;
use crate::base::plain::Plain;
use crate::comm::Communicator;
use crate::data::{Buffer, BufferMut, Sealed};
use crate::error::Result;
use crate::request::{Pending, Plan, Scope, Scoped};

/// Seals [`CollectiveCommunicator`].
pub trait HasPattern: Sized {
    fn pattern(&self, _: Sealed) -> &Pattern;
    fn from_pattern(pattern: Pattern) -> Self;
}

/// A fixed pattern of counts: how many elements this rank sends to each peer, and receives from each.
///
/// Buffers are packed in ascending order of the peers, and have exactly [`send_size`](Self::send_size) and
/// [`recv_size`](Self::recv_size) elements. The methods that give sizes, peers and offsets are not collective, and
/// make no MPI call.
///
/// Exchanges are collective, and all ranks must use the same element type and the same number of
/// [columns](Self::with_columns). To check that, a second call of the same kind takes 24 bytes along with each block. A
/// persistent exchange checks once, by an `MPI_Allreduce` when it is made.
pub trait CollectiveCommunicator: HasPattern {
    /// How many elements this rank sends in all.
    fn send_size(&self) -> usize {
        self.pattern(Sealed).blocks.send.total()
    }

    /// How many elements this rank receives in all.
    fn recv_size(&self) -> usize {
        self.pattern(Sealed).blocks.recv.total()
    }

    /// The ranks that have a block in the send buffer.
    fn send_peers(&self) -> &[usize] {
        &self.pattern(Sealed).send_peers
    }

    /// The ranks that have a block in the receive buffer.
    fn recv_peers(&self) -> &[usize] {
        &self.pattern(Sealed).recv_peers
    }

    /// The length of the block for each of [`Self::send_peers`].
    fn send_sizes(&self) -> &[usize] {
        &self.pattern(Sealed).blocks.send.sizes
    }

    /// The length of the block from each of [`Self::recv_peers`].
    fn recv_sizes(&self) -> &[usize] {
        &self.pattern(Sealed).blocks.recv.sizes
    }

    /// Where each block starts in the send buffer, and then where the last one ends.
    fn send_offsets(&self) -> &[usize] {
        &self.pattern(Sealed).blocks.send.offsets
    }

    /// Where each block starts in the receive buffer, and then where the last one ends.
    fn recv_offsets(&self) -> &[usize] {
        &self.pattern(Sealed).blocks.recv.offsets
    }

    /// The pattern that receives what this one sends, and sends what this one receives. Collective.
    ///
    /// A [`NeighborhoodCommunicator`] calls `MPI_Dist_graph_create_adjacent`. A [`DenseCommunicator`] makes no MPI
    /// call.
    ///
    /// # Errors
    ///
    /// The [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    fn inverse(&self) -> Result<Self> {
        self.pattern(Sealed).inverse().map(Self::from_pattern)
    }

    /// The pattern that moves `columns` elements for each element of this one. Not collective, and it makes no MPI
    /// call.
    ///
    /// # Errors
    ///
    /// [`Error::Mpi`](crate::Error::Mpi) of class `Arg` if `columns` is 0, or so large that the length of a buffer on
    /// some rank would overflow.
    fn with_columns(&self, columns: usize) -> Result<Self> {
        self.pattern(Sealed).with_columns(columns).map(Self::from_pattern)
    }

    /// Sends each peer its block of `send`, and waits until `recv` has each peer's block. Collective.
    ///
    /// The C calls are `MPI_Ialltoallv` or `MPI_Ineighbor_alltoallv`, and then `MPI_Wait`.
    ///
    /// # Errors
    ///
    /// It fails if `send` does not have [`send_size`](Self::send_size) elements or `recv` does not have
    /// [`recv_size`](Self::recv_size). Class `Type` if a block has come from a rank with another element type or number
    /// of columns. Also the [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    #[inline]
    fn all_to_all_v<T: Plain>(&self, send: &[T], recv: &mut [T]) -> Result<()> {
        self.pattern(Sealed).exchange(send, recv)
    }

    /// Starts a nonblocking exchange that owns its buffers, like [`Communicator::start`]. Collective.
    ///
    /// The C call is `MPI_Ialltoallv` or `MPI_Ineighbor_alltoallv`.
    ///
    /// # Errors
    ///
    /// Those of [`all_to_all_v`](Self::all_to_all_v).
    #[track_caller]
    #[inline]
    fn i_all_to_all_v<S, R>(&self, send: S, recv: R) -> Result<Pending<(S, R)>>
    where
        S: Buffer + 'static,
        R: BufferMut<Item = S::Item> + 'static,
    {
        self.pattern(Sealed).blocks.start(send, recv)
    }

    /// Starts a nonblocking exchange that may borrow its buffers, like [`Scope::start`]. Collective.
    ///
    /// The C call is `MPI_Ialltoallv` or `MPI_Ineighbor_alltoallv`.
    ///
    /// # Errors
    ///
    /// Those of [`all_to_all_v`](Self::all_to_all_v).
    #[track_caller]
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
        self.pattern(Sealed).blocks.start_in(scope, send, recv)
    }

    /// Makes a persistent exchange, like [`Communicator::persistent`]. Collective.
    ///
    /// The C call is `MPI_Alltoallv_init` or `MPI_Neighbor_alltoallv_init`, where the library has it.
    ///
    /// # Errors
    ///
    /// Those of [`all_to_all_v`](Self::all_to_all_v).
    #[track_caller]
    fn all_to_all_v_init<S, R>(&self, send: S, recv: R) -> Result<Plan<(S, R)>>
    where
        S: Buffer + 'static,
        R: BufferMut<Item = S::Item> + 'static,
    {
        self.pattern(Sealed).blocks.persistent(send, recv)
    }
}

macro_rules! kind {
    ($(#[$doc:meta])* $name:ident, to_neighbors: $to_neighbors:literal) => {
        $(#[$doc])*
        #[derive(Clone, Debug)]
        pub struct $name(Pattern);

        impl $name {
            /// The pattern that receives one element for each non-local index of `index_map`. Collective.
            ///
            /// The ranks exchange their counts with `MPI_Alltoall`, and compare their partitions with `MPI_Allreduce`.
            /// A [`NeighborhoodCommunicator`] also calls `MPI_Dist_graph_create_adjacent`.
            ///
            /// # Errors
            ///
            /// [`Error::Mpi`](crate::Error::Mpi) of class `Arg` on every rank if any rank's map was made for another
            /// rank or another number of ranks, or if the ranks' partitions differ. Also the [usual
            /// errors](crate::Error#errors-of-every-call).
            #[track_caller]
            #[inline]
            pub fn new(comm: &Communicator, index_map: &IndexMap) -> Result<Self> {
                Pattern::from_index_map(comm, $to_neighbors, index_map).map(Self)
            }

            /// The pattern that moves nothing. Collective.
            ///
            /// A [`NeighborhoodCommunicator`] calls `MPI_Dist_graph_create_adjacent`. A [`DenseCommunicator`] makes no
            /// MPI call.
            ///
            /// # Errors
            ///
            /// The [usual errors](crate::Error#errors-of-every-call).
            #[track_caller]
            #[inline]
            pub fn empty(comm: &Communicator) -> Result<Self> {
                Pattern::empty(comm, $to_neighbors).map(Self)
            }
        }

        impl HasPattern for $name {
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
    /// The usual [`CollectiveCommunicator`], in which every rank is a peer.
    ///
    /// An exchange is an `MPI_Ialltoallv` on the caller's communicator, so all ranks must start it in the same order
    /// among the other collectives there.
    DenseCommunicator, to_neighbors: false
}

kind! {
    /// The [`CollectiveCommunicator`] for many ranks with few neighbours each, in which only the neighbours are peers.
    ///
    /// An exchange is an `MPI_Ineighbor_alltoallv` on a graph communicator of the pattern's own.
    NeighborhoodCommunicator, to_neighbors: true
}
