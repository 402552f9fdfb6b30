//! Collectives among the neighbours on a grid or in a graph.

pub(super) mod allgather;
pub(super) mod allgatherv;
pub(super) mod alltoall;
pub(super) mod alltoallv;
pub(super) mod fixed;
