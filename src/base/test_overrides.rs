//! What a test makes its ranks believe about their nodes. Outside the test harness nothing is overridden.

use std::sync::OnceLock;

#[derive(Clone, Debug, Default)]
pub(crate) struct TestOverrides {
    /// The node of each rank of the world. The list repeats if there are more ranks.
    pub(crate) nodes: Vec<u16>,
    /// Some ranks of the world, each with the bytes of shared memory that it finds free.
    pub(crate) free_bytes: Vec<(usize, u64)>,
}

pub(crate) static TEST_OVERRIDES: OnceLock<TestOverrides> = OnceLock::new();

/// The node that the test puts this rank of the world on.
pub(crate) fn node(world_rank: i32) -> Option<u16> {
    TEST_OVERRIDES.get()?.nodes.iter().cycle().nth(world_rank as usize).copied()
}

/// The shared memory that the test lets this rank of the world find free.
pub(crate) fn free_bytes(world_rank: i32) -> Option<u64> {
    let (_, bytes) = TEST_OVERRIDES.get()?.free_bytes.iter().find(|(rank, _)| *rank == world_rank as usize)?;
    Some(*bytes)
}

/// Whether the nodes that the ranks find are only the test's.
pub(crate) fn acts_out_nodes() -> bool {
    TEST_OVERRIDES.get().is_some_and(|overrides| !overrides.nodes.is_empty())
}
