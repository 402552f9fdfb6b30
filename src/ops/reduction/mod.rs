//! Collectives that combine the ranks' values.

pub(super) mod agreement;
pub(super) mod allreduce;
pub(super) mod reduce;
pub(super) mod reduce_scatter;
pub(super) mod reduce_scatter_block;
pub(super) mod reproducible_sum;
pub(super) mod scan;
mod should_stop;
