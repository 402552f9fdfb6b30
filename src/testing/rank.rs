//! Runs a test as one rank of a job. It reports through files in the job's folder, named by process id.

use std::error::Error;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, process, thread};

use super::job::{Job, TestResult};
use crate::base::stderr::print_line;
use crate::base::{test_overrides, test_reports, threads};
use crate::library;

/// The variable that names the job's folder. It also marks the job's processes.
pub(super) const FOLDER: &str = "COBRE_MPI_TEST_FOLDER";
/// The variable that says which of the test's jobs this is.
pub(super) const INDEX: &str = "COBRE_MPI_TEST_INDEX";
/// The variable that is set if the job has more ranks than this host has cores, and its library spins.
pub(super) const OVERSUBSCRIBED: &str = "COBRE_MPI_TEST_CROWDED";

/// How often a rank of an oversubscribed job makes the scheduler choose again.
const WAKE_INTERVAL: Duration = Duration::from_micros(50);

/// The extension of the file that has a rank's output.
pub(super) const LOG: &str = "log";
/// The extension of the empty file that a rank writes when the test's closure has succeeded.
pub(super) const DONE: &str = "done";

/// How long past the limit a rank lives if the test that should kill it has been killed itself.
const GRACE_PERIOD: Duration = Duration::from_secs(10);

/// The job that this process is a rank of.
pub(super) struct Assignment {
    folder: PathBuf,
    pub(super) index: usize,
}

impl Assignment {
    /// Returns `None` in the test's own process.
    #[inline]
    pub(super) fn from_env() -> Option<Self> {
        Some(Self { folder: env::var_os(FOLDER)?.into(), index: env::var(INDEX).ok()?.parse().ok()? })
    }

    pub(super) fn run_and_exit(self, job: &Job, body: impl FnOnce() -> TestResult) -> ! {
        self.redirect_output().expect("the job's folder is writable from every rank");
        let seconds = job.time_limit.saturating_add(GRACE_PERIOD).as_secs();
        // SAFETY: `alarm` has no preconditions.
        unsafe { libc::alarm(seconds.try_into().unwrap_or(u32::MAX)) };
        if let Some(threshold) = job.large_count_threshold {
            library::lower_int_limit(threshold);
            crate::lifecycle::Reason::LoweredIntLimit.add();
        }
        test_overrides::TEST_OVERRIDES.get_or_init(|| job.overrides.clone());
        test_reports::PATH.get_or_init(|| file(&self.folder, DONE));

        if env::var_os(OVERSUBSCRIBED).is_some() {
            // Each time this thread wakes, another rank can get the core.
            thread::spawn(|| {
                loop {
                    thread::sleep(WAKE_INTERVAL)
                }
            });
        }
        // They are the harness's.
        threads::ignore_the_others();
        if let Err(error) = body() {
            print_line(format_args!("Error: {}", with_causes(&*error)));
            process::exit(1);
        }
        fs::write(file(&self.folder, DONE), "").expect("a written report");
        process::exit(0)
    }

    #[inline]
    fn redirect_output(&self) -> io::Result<()> {
        io::stdout().flush()?;
        let log = File::create(file(&self.folder, LOG))?;
        rustix::stdio::dup2_stdout(&log)?;
        Ok(rustix::stdio::dup2_stderr(&log)?)
    }
}

#[inline]
fn file(folder: &Path, extension: &str) -> PathBuf {
    folder.join(format!("{}-{}.{extension}", gethostname::gethostname().display(), process::id()))
}

/// An error's message, followed by that of each cause that it does not already tell.
#[inline]
pub(super) fn with_causes(error: &dyn Error) -> String {
    let mut text = error.to_string();
    let mut cause = error.source();
    while let Some(error) = cause {
        let message = error.to_string();
        if !text.contains(&message) {
            text = format!("{text}: {message}");
        }
        cause = error.source();
    }
    text
}
