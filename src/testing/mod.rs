//! Tests on several ranks, under plain `cargo test` or nextest.
//!
//! ```
//! use cobre_mpi::{ReduceOp, testing};
//!
//! # /*
//! #[test]
//! # */
//! fn ranks_add_up() {
//!     testing::run(&[1, 3], |mpi| {
//!         let world = mpi.world();
//!         assert_eq!(world.allreduce_scalar(1, ReduceOp::Sum)?, world.size());
//!         Ok(())
//!     });
//! }
//! # ranks_add_up();
//! ```
//!
//! For each rank count, the test starts its own program again under the launcher, with only itself selected.
//! Each rank runs the test from its top, carries out the closure, and exits there; so put what must happen
//! once inside the closure, on one rank. The test fails, showing each rank's output, unless every rank saw a
//! world of the right size and finished in time. No process of the job outlives it.
//!
//! The launcher is the one that belongs to the library that the test was built with, and traffic stays on this
//! host. To choose both yourself, set `MPIEXEC` to a command line, to which `-n RANKS PROGRAM` is added.
//! On several hosts it must pass on the environment, and they must share `TMPDIR`.
//! A user's jobs take turns, even from different test programs, and waiting does not count against the limit.

mod launch;
mod rank;
mod report;

use std::cell::Cell;
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::time::Duration;
use std::{env, thread};

use crate::pretence::Pretence;
use crate::{Mpi, ThreadLevel};

/// What a test's closure returns, so that `?` takes any error.
pub type TestResult = Result<(), Box<dyn std::error::Error>>;

/// Starts a line that a rank wants shown even if the test passes.
const SKIPPED: &str = "SKIPPED ";

/// Runs `body` on every rank, once for each rank count, with the defaults of [`Job::on`].
#[track_caller]
pub fn run(rank_counts: &[usize], body: impl FnOnce(&Mpi) -> TestResult) {
    Job::on(rank_counts).run(body);
}

/// Declares that a test leaves something out. The reason is printed even when test output is captured.
pub fn skip(reason: &str) {
    let line = format!("{SKIPPED}{}: {reason}\n", thread::current().name().unwrap_or_default());
    let _ = io::stderr().write_all(line.as_bytes());
}

/// How to run a test's ranks, and what to expect of them.
#[derive(Clone, Debug)]
#[must_use]
pub struct Job {
    /// `None` is one process with no launcher.
    rank_counts: Vec<Option<usize>>,
    time_limit: Duration,
    level: ThreadLevel,
    variables: Vec<(OsString, OsString)>,
    large_count_threshold: Option<usize>,
    pretence: Pretence,
    must_fail: bool,
    status: Option<i32>,
    texts: Vec<String>,
}

impl Job {
    /// One job for each rank count, at [`ThreadLevel::Funneled`], each with a minute to finish.
    #[track_caller]
    pub fn on(rank_counts: &[usize]) -> Self {
        assert!(!rank_counts.is_empty() && !rank_counts.contains(&0), "a job needs ranks, but got {rank_counts:?}");
        Self { rank_counts: rank_counts.iter().copied().map(Some).collect(), ..Self::without_launcher() }
    }

    /// One process that no launcher starts.
    pub fn without_launcher() -> Self {
        Self {
            rank_counts: vec![None],
            time_limit: Duration::from_secs(60),
            level: ThreadLevel::Funneled,
            variables: Vec::new(),
            large_count_threshold: None,
            pretence: Pretence::default(),
            must_fail: false,
            status: None,
            texts: Vec::new(),
        }
    }

    /// How long each job may take before it is killed and the test fails.
    pub fn time_limit(self, time_limit: Duration) -> Self {
        Self { time_limit, ..self }
    }

    /// The level that [`Job::run`] asks for.
    pub fn thread_level(self, level: ThreadLevel) -> Self {
        Self { level, ..self }
    }

    /// Sets an environment variable for the launcher and the ranks.
    pub fn env(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.variables.push((name.as_ref().into(), value.as_ref().into()));
        self
    }

    /// Treats counts above `threshold` as too large for an `int`, so that small data takes the large-count routes.
    #[track_caller]
    pub fn large_count_threshold(self, threshold: usize) -> Self {
        assert!(threshold > 0, "the large-count threshold must be at least 1");
        Self { large_count_threshold: Some(threshold), ..self }
    }

    /// Puts rank `r` on node `nodes[r % nodes.len()]`, as far as [`split_shared`](crate::Communicator::split_shared)
    /// and all that is built on it can tell. Host names stay as they are.
    pub fn assume_nodes(mut self, nodes: &[u16]) -> Self {
        self.pretence.nodes = nodes.into();
        self
    }

    /// Has `rank` find no more than `bytes` of shared memory free, whenever a window or a region is made on its node.
    #[doc(hidden)]
    pub fn assume_free_shared_memory(mut self, rank: usize, bytes: u64) -> Self {
        self.pretence.free_bytes.push((rank, bytes));
        self
    }

    /// Expects the job to end by itself with a status other than 0, having printed `text` and left no process.
    pub fn expect_failure(self, text: &str) -> Self {
        Self { must_fail: true, ..self.expect_output(text) }
    }

    /// Expects the job to end with this status.
    pub fn expect_status(self, status: i32) -> Self {
        Self { must_fail: status != 0, status: Some(status), ..self }
    }

    /// Expects some rank to print `text`.
    pub fn expect_output(mut self, text: &str) -> Self {
        self.texts.push(text.into());
        self
    }

    /// Initialises MPI on every rank and runs `body`. Panics if the job does not go as expected.
    #[track_caller]
    pub fn run(self, body: impl FnOnce(&Mpi) -> TestResult) {
        let level = self.level;
        self.run_uninitialized(|| Mpi::run(level, body));
    }

    /// Like [`Job::run`], for a `body` that initialises MPI itself, through [`Mpi`] or a backend.
    /// There, prefer `unwrap` to `?`: an early return on one rank waits in `MPI_Finalize` for the others.
    #[track_caller]
    pub fn run_uninitialized(self, body: impl FnOnce() -> TestResult) {
        thread_local! {
            static EARLIER_JOBS: Cell<usize> = const { Cell::new(0) };
        }
        let index = EARLIER_JOBS.replace(EARLIER_JOBS.get() + 1);
        match rank::Assignment::from_env() {
            Some(assignment) if assignment.index == index => assignment.carry_out(&self, body),
            Some(_) => {}
            None => {
                let this_test = this_test();
                for &ranks in &self.rank_counts {
                    let ended = launch::to_the_end(&self, ranks, index, &this_test);
                    ended.judge(&self, true);
                    print!("{}", ended.transcript());
                }
            }
        }
    }

    /// Launches any program, given as its path and arguments, and returns its standard output for each rank
    /// count. Panics if the job does not go as expected. It is for the caller to check the world's size.
    #[track_caller]
    pub fn run_program(self, command: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Vec<String> {
        let command: Vec<OsString> = command.into_iter().map(|word| word.as_ref().into()).collect();
        assert!(!command.is_empty(), "the command names no program");
        assert!(rank::Assignment::from_env().is_none(), "a test cannot use both `run_program` and `run`");
        let mut outputs = Vec::new();
        for &ranks in &self.rank_counts {
            let ended = launch::to_the_end(&self, ranks, 0, &command);
            ended.judge(&self, false);
            outputs.push(ended.exit.stdout);
        }
        outputs
    }
}

/// The command that runs the calling test alone. The test harness names each test's thread after it.
#[track_caller]
fn this_test() -> Vec<OsString> {
    let program = env::current_exe().expect("the path of the test program").into();
    let arguments: Vec<OsString> = match thread::current().name() {
        Some("main") => env::args_os().skip(1).collect(),
        Some(test) => [test, "--exact", "--include-ignored", "--nocapture", "--quiet"].map(OsString::from).into(),
        None => panic!("a job must be run from the test's own thread"),
    };
    std::iter::once(program).chain(arguments).collect()
}
