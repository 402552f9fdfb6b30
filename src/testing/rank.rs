//! A test's life as one rank of a job. It reports through files in the job's folder, named by process id.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, process, thread};

use super::{Job, TestResult};
use crate::lifecycle::{self, Stage};
use crate::{library, pretence};

/// The job's folder. It also marks the job's processes.
pub(super) const FOLDER: &str = "COBRE_MPI_TEST_FOLDER";
/// Which of the test's jobs this is.
pub(super) const INDEX: &str = "COBRE_MPI_TEST_INDEX";

/// Set if the job has more ranks than this host has cores.
pub(super) const CROWDED: &str = "COBRE_MPI_TEST_CROWDED";
const TURN: Duration = Duration::from_micros(50);

/// The endings of a rank's files: its output, its rank and its world's size, the same once it has begun to
/// finalise, and an empty one for success.
pub(super) const LOG: &str = "log";
pub(super) const WORLD: &str = "world";
pub(super) const CLOSED: &str = "closed";
pub(super) const DONE: &str = "done";

/// How long past the limit a rank lives if the test that should kill it has been killed itself.
const GRACE: Duration = Duration::from_secs(10);

pub(super) struct Assignment {
    folder: PathBuf,
    pub(super) index: usize,
}

impl Assignment {
    pub(super) fn from_env() -> Option<Self> {
        Some(Self { folder: env::var_os(FOLDER)?.into(), index: env::var(INDEX).ok()?.parse().ok()? })
    }

    pub(super) fn carry_out(self, job: &Job, body: impl FnOnce() -> TestResult) -> ! {
        self.take_over_output().expect("the job's folder is writable from every rank");
        let seconds = job.time_limit.saturating_add(GRACE).as_secs();
        // SAFETY: it has no preconditions.
        unsafe { libc::alarm(seconds.try_into().unwrap_or(u32::MAX)) };
        job.large_count_threshold.into_iter().for_each(library::lower_int_limit);
        pretence::PRETENCE.get_or_init(|| job.pretence.clone());
        lifecycle::OBSERVER.get_or_init(|| {
            |process, stage| {
                let folder = Self::from_env().expect("the job's variables are still set").folder;
                let ending = if stage == Stage::Open { WORLD } else { CLOSED };
                fs::write(file(&folder, ending), format!("{} {}", process.rank, process.size))
                    .expect("a written report");
            }
        });

        if env::var_os(CROWDED).is_some() {
            // Some libraries spin while they wait. Each time this wakes, another rank can get the core.
            thread::spawn(|| {
                loop {
                    thread::sleep(TURN)
                }
            });
        }
        if let Err(error) = body() {
            eprintln!("Error: {error}");
            process::exit(1);
        }
        fs::write(file(&self.folder, DONE), "").expect("a written report");
        process::exit(0)
    }

    fn take_over_output(&self) -> io::Result<()> {
        io::stdout().flush()?;
        let log = File::create(file(&self.folder, LOG))?;
        rustix::stdio::dup2_stdout(&log)?;
        Ok(rustix::stdio::dup2_stderr(&log)?)
    }
}

fn file(folder: &Path, ending: &str) -> PathBuf {
    folder.join(format!("{}-{}.{ending}", gethostname::gethostname().display(), process::id()))
}
