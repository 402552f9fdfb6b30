//! Runs a job: in the test's own process it launches the ranks, and in a rank it runs the test's closure.

use std::cell::Cell;
use std::ffi::{OsStr, OsString};
use std::{env, thread};

use super::job::{Job, TestResult};
use super::launch;
use super::rank::{Assignment, with_causes};
use super::report::Program;
use crate::init::Mpi;

/// Runs `body` on every rank, once for each rank count. It is short for `Job::on(rank_counts).run(body)`.
///
/// # Panics
///
/// If `rank_counts` is empty or contains 0, and whenever [`Job::run`] panics.
#[track_caller]
pub fn run(rank_counts: &[usize], body: impl FnOnce(&Mpi) -> TestResult) {
    Job::on(rank_counts).run(body);
}

impl Job {
    /// Launches the test again for each rank count. Every rank initialises MPI, runs `body` and finalises MPI.
    ///
    /// The test's own process makes no MPI call. The ranks go through [`Mpi::run`], which is collective, and exit
    /// without returning from this method.
    ///
    /// # Panics
    ///
    /// This is how the test fails. It panics if a job cannot be launched, runs out of time, has a world of the
    /// wrong size, or does not end or print as expected. Unless a failure is expected, `body` must return `Ok` on
    /// every rank. It also panics if it is called from a thread with no name, which cannot be the test's own.
    #[track_caller]
    pub fn run(self, body: impl FnOnce(&Mpi) -> TestResult) {
        let level = self.level;
        self.run_uninitialized(|| Mpi::run(level, |mpi| body(mpi).map_err(|error| with_causes(&*error).into())));
    }

    /// Like [`Job::run`], for a `body` that initialises MPI itself, through [`Mpi`] or a backend.
    ///
    /// This method makes no MPI call of its own. In `body`, prefer `unwrap` to `?`: an early return on one rank
    /// waits in `MPI_Finalize` for the others.
    ///
    /// # Panics
    ///
    /// Whenever [`Job::run`] panics, and if a rank does not initialise MPI. In a job that is expected to fail, one
    /// rank that initialises MPI is enough.
    #[track_caller]
    pub fn run_uninitialized(self, body: impl FnOnce() -> TestResult) {
        thread_local! {
            static EARLIER_JOBS: Cell<usize> = const { Cell::new(0) };
        }
        let index = EARLIER_JOBS.get();
        EARLIER_JOBS.set(index + 1);

        if let Some(assignment) = Assignment::from_env() {
            // A rank runs the test from its top, so it has to pass over the test's earlier jobs.
            if assignment.index == index {
                assignment.run_and_exit(&self, body);
            }
            return;
        }
        let command = this_test();
        for &ranks in &self.rank_counts {
            let outcome = launch::run_job(&self, ranks, index, &command);
            outcome.assert_expected(&self, Program::ThisTest);
            print!("{}", outcome.transcript());
        }
    }

    /// Launches any program, given as its path and arguments, and returns its standard output for each rank count.
    ///
    /// Not collective. It makes no MPI call, and it is for the caller to check the size of the program's world.
    ///
    /// # Panics
    ///
    /// If a job cannot be launched, runs out of time, or does not end or print as expected. Also if `command` is
    /// empty, or if the test goes on to call [`Job::run`], whose ranks would launch the program again.
    #[track_caller]
    pub fn run_program(self, command: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Vec<String> {
        let command: Vec<OsString> = command.into_iter().map(|word| word.as_ref().into()).collect();
        assert!(!command.is_empty(), "the command names no program");
        assert!(Assignment::from_env().is_none(), "a test cannot use both `run_program` and `run`");
        let mut outputs = Vec::new();
        for &ranks in &self.rank_counts {
            let outcome = launch::run_job(&self, ranks, 0, &command);
            outcome.assert_expected(&self, Program::Other);
            outputs.push(outcome.exit.stdout);
        }
        outputs
    }
}

/// The command that runs the calling test alone. The test harness names each test's thread after it.
#[track_caller]
#[inline]
fn this_test() -> Vec<OsString> {
    let program = env::current_exe().expect("the path of the test program").into();
    let arguments: Vec<OsString> = match thread::current().name() {
        Some("main") => env::args_os().skip(1).collect(),
        Some(test) => [test, "--exact", "--include-ignored", "--nocapture", "--quiet"].map(OsString::from).into(),
        None => panic!("a job must be run from the test's own thread"),
    };
    std::iter::once(program).chain(arguments).collect()
}
