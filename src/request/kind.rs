//! What MPI is asked to do.

/// One of MPI's operations, in any mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Barrier,
    Broadcast,
    Gather,
    Gatherv,
    Scatter,
    Scatterv,
    Allgather,
    Allgatherv,
    Alltoall,
    Alltoallv,
    Alltoallw,
    Reduce,
    Allreduce,
    ReduceScatter,
    ReduceScatterBlock,
    Scan,
    Exscan,
    NeighborAllgather,
    NeighborAllgatherv,
    NeighborAlltoall,
    NeighborAlltoallv,
    NeighborAlltoallw,
    Send,
    Ssend,
    Recv,
    /// A receive of unknown length, which always waits in the [inbox](crate::comm::inbox).
    RecvVec,
    /// The receive of a message that a probe has matched.
    Mrecv,
}

impl Kind {
    #[inline]
    pub(crate) const fn is_send(self) -> bool {
        matches!(self, Self::Send | Self::Ssend)
    }

    #[inline]
    pub(crate) const fn is_receive(self) -> bool {
        matches!(self, Self::Recv | Self::RecvVec | Self::Mrecv)
    }

    #[inline]
    pub(crate) const fn is_collective(self) -> bool {
        !self.is_send() && !self.is_receive()
    }

    #[inline]
    pub(crate) const fn is_reduction(self) -> bool {
        use Kind::*;
        matches!(self, Reduce | Allreduce | ReduceScatter | ReduceScatterBlock | Scan | Exscan)
    }

    pub(crate) const fn has_root(self) -> bool {
        use Kind::*;
        matches!(self, Broadcast | Gather | Gatherv | Scatter | Scatterv | Reduce)
    }

    /// Whether it moves blocks that each have a count and a displacement.
    #[inline]
    pub(crate) const fn has_displacements(self) -> bool {
        use Kind::*;
        matches!(self, Gatherv | Scatterv | Allgatherv | Alltoallv | NeighborAllgatherv | NeighborAlltoallv)
    }

    /// Whether a rank may know only the counts of the blocks that it sends or receives itself.
    #[inline]
    pub(crate) const fn has_local_counts(self) -> bool {
        self.is_among_neighbors() || matches!(self, Self::Gatherv | Self::Scatterv | Self::Alltoallv)
    }

    pub(crate) const fn is_among_neighbors(self) -> bool {
        use Kind::*;
        matches!(self, NeighborAllgather | NeighborAllgatherv | NeighborAlltoall | NeighborAlltoallv)
    }
}

/// What is known about an operation at compile time.
#[derive(Debug)]
#[repr(C)]
pub(crate) struct Label {
    /// Its name in messages. It comes first, so that its address is the label's.
    pub(crate) name: &'static str,
    pub(crate) kind: Kind,
    /// For a receive, the size of its elements.
    pub(crate) element_size: Option<usize>,
}

impl Label {
    pub(crate) const fn of_collective(name: &'static str, kind: Kind) -> Self {
        Self { name, kind, element_size: None }
    }
}
