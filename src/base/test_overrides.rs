//! What a test changes for its ranks: their nodes, and how long they wait. Outside the test harness nothing changes.

use std::sync::OnceLock;
use std::time::Duration;

#[derive(Clone, Debug, Default)]
pub(crate) struct TestOverrides {
    /// The node of each rank of the world. The list repeats if there are more ranks.
    pub(crate) nodes: Vec<u16>,
    pub(crate) shortens_waits: bool,
}

pub(crate) static TEST_OVERRIDES: OnceLock<TestOverrides> = OnceLock::new();

/// The node that the test puts this rank of the world on.
pub(crate) fn node(world_rank: i32) -> Option<u16> {
    TEST_OVERRIDES.get()?.nodes.iter().cycle().nth(world_rank as usize).copied()
}

/// One of the crate's fixed waits, or a tenth of it if the test asks for that.
pub(crate) fn fixed_wait(time: Duration) -> Duration {
    if TEST_OVERRIDES.get().is_some_and(|overrides| overrides.shortens_waits) { time / 10 } else { time }
}

/// Whether the nodes that the ranks find are only the test's.
pub(crate) fn acts_out_nodes() -> bool {
    TEST_OVERRIDES.get().is_some_and(|overrides| !overrides.nodes.is_empty())
}
