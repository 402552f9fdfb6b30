//! Collectives that move data among all ranks, and the barrier.

pub(super) mod allgather;
pub(super) mod allgatherv;
pub(super) mod alltoall;
pub(super) mod alltoallv;
pub(super) mod barrier;
pub(super) mod broadcast;
pub(super) mod gather;
pub(super) mod gatherv;
mod scalars;
pub(super) mod scatter;
pub(super) mod scatterv;
