//! What a test has its ranks believe about their nodes. Outside tests, nothing.

use std::sync::OnceLock;

use crate::lifecycle;

#[derive(Clone, Debug, Default)]
pub(crate) struct Pretence {
    /// The node of each rank of the world.
    pub(crate) nodes: Vec<u16>,
    /// Some ranks of the world, and how much shared memory each finds free.
    pub(crate) free_bytes: Vec<(usize, u64)>,
}

pub(crate) static PRETENCE: OnceLock<Pretence> = OnceLock::new();

fn with_rank() -> Option<(&'static Pretence, usize)> {
    Some((PRETENCE.get()?, lifecycle::process()?.rank as usize))
}

pub(crate) fn node() -> Option<u16> {
    with_rank().and_then(|(pretence, rank)| pretence.nodes.iter().cycle().nth(rank).copied())
}

pub(crate) fn free_bytes() -> Option<u64> {
    with_rank().and_then(|(pretence, rank)| Some(pretence.free_bytes.iter().find(|limit| limit.0 == rank)?.1))
}
