//! The description of a test's job.

use std::ffi::{OsStr, OsString};
use std::time::Duration;

use crate::base::test_overrides::TestOverrides;
use crate::lifecycle::ThreadLevel;

/// What a test's closure returns, so that `?` takes any error.
pub type TestResult = Result<(), Box<dyn std::error::Error>>;

/// How to run a test's ranks, and what to expect of them.
///
/// The methods that return a `Job` only describe it: they make no MPI call and are not collective. Nothing is
/// launched before [`Job::run`], [`Job::run_uninitialized`] or [`Job::run_program`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Job {
    /// `None` is one process with no launcher.
    pub(super) rank_counts: Vec<Option<usize>>,
    pub(super) time_limit: Duration,
    pub(super) level: ThreadLevel,
    pub(super) variables: Vec<(OsString, OsString)>,
    pub(super) large_count_threshold: Option<usize>,
    pub(super) overrides: TestOverrides,
    pub(super) must_fail: bool,
    pub(super) expected_status: Option<i32>,
    pub(super) expected_texts: Vec<String>,
}

impl Job {
    /// Describes one job for each rank count, at [`ThreadLevel::Funneled`], each with a minute to finish.
    ///
    /// # Panics
    ///
    /// If `rank_counts` is empty or contains 0.
    #[track_caller]
    #[inline]
    pub fn on(rank_counts: &[usize]) -> Self {
        assert!(!rank_counts.is_empty() && !rank_counts.contains(&0), "a job needs ranks, but got {rank_counts:?}");
        Self { rank_counts: rank_counts.iter().copied().map(Some).collect(), ..Self::without_launcher() }
    }

    /// Describes one process that no launcher starts, with the other defaults of [`Job::on`].
    #[inline]
    pub fn without_launcher() -> Self {
        Self {
            rank_counts: vec![None],
            time_limit: Duration::from_secs(60),
            level: ThreadLevel::Funneled,
            variables: Vec::new(),
            large_count_threshold: None,
            overrides: TestOverrides::default(),
            must_fail: false,
            expected_status: None,
            expected_texts: Vec::new(),
        }
    }

    /// Sets how long each job may take before it is killed and the test fails. The run in checked mode that then
    /// follows has the same limit.
    #[inline]
    pub fn time_limit(self, time_limit: Duration) -> Self {
        Self { time_limit, ..self }
    }

    /// Sets the thread level that [`Job::run`] asks for.
    #[inline]
    pub fn thread_level(self, level: ThreadLevel) -> Self {
        Self { level, ..self }
    }

    /// Sets an environment variable for the launcher and the ranks.
    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.as_ref().into(), value.as_ref().into()));
        self
    }

    /// Treats counts above `threshold` as too large for an `int`, so that small data takes the large-count routes.
    ///
    /// # Panics
    ///
    /// If `threshold` is 0.
    #[track_caller]
    #[inline]
    pub fn large_count_threshold(self, threshold: usize) -> Self {
        assert!(threshold > 0, "the large-count threshold must be at least 1");
        Self { large_count_threshold: Some(threshold), ..self }
    }

    /// Puts rank `r` on node `nodes[r % nodes.len()]`, as far as [`split_shared`](crate::Communicator::split_shared)
    /// and all that is built on it can tell. Host names stay as they are.
    #[inline]
    pub fn assume_nodes(mut self, nodes: &[u16]) -> Self {
        self.overrides.nodes = nodes.into();
        self
    }

    /// Cuts to a tenth the time that checked mode takes to be sure of a deadlock. It is for this crate's own tests.
    #[doc(hidden)]
    #[inline]
    pub fn shorten_waits(mut self) -> Self {
        self.overrides.shortens_waits = true;
        self
    }

    /// Expects the job to end by itself with a status other than 0, having printed `text` and left no process.
    #[inline]
    pub fn expect_failure(self, text: &str) -> Self {
        Self { must_fail: true, ..self.expect_output(text) }
    }

    /// Expects the job to end with this status.
    #[inline]
    pub fn expect_status(self, status: i32) -> Self {
        Self { must_fail: status != 0, expected_status: Some(status), ..self }
    }

    /// Expects some rank, or the launcher, to print `text`.
    #[inline]
    pub fn expect_output(mut self, text: &str) -> Self {
        self.expected_texts.push(text.into());
        self
    }
}
