//! The reports on why a job hangs and where its time goes.

mod by_default;
mod deadlocks;
mod harness;
mod long_waits;
mod messages;
mod other_code;
mod profile;
mod sigterm;
mod sites;
mod timeline;

use std::panic::Location;
use std::{env, fs, thread};

use cobre_mpi::Mpi;
use cobre_mpi::testing::{Job, TestResult};
use tempfile::NamedTempFile;

/// The variable that names the file in which [`stderr_of`] collects.
const PATH: &str = "STDERR_OF_THE_RANKS";

fn checked(ranks: usize) -> Job {
    Job::on(&[ranks]).env("COBRE_MPI_CHECK", "1").shorten_waits()
}

/// Runs a job, and gives what its ranks have printed on standard error since they initialised MPI. A test has room for
/// only one such job, since a rank runs the test from its top.
#[track_caller]
fn stderr_of(job: Job, body: impl FnOnce(&Mpi) -> TestResult) -> Printed {
    struct ShowOnFailure(NamedTempFile);
    impl Drop for ShowOnFailure {
        fn drop(&mut self) {
            if thread::panicking() {
                println!("{}", fs::read_to_string(&self.0).unwrap());
            }
        }
    }

    if let Some(path) = env::var_os(PATH) {
        job.run(|mpi| {
            rustix::stdio::dup2_stderr(fs::File::options().append(true).open(path)?)?;
            body(mpi)
        });
        unreachable!("a rank ends with its job");
    }
    let file = ShowOnFailure(NamedTempFile::new().unwrap());
    job.env(PATH, file.0.path()).run(body);
    let text = fs::read_to_string(&file.0).unwrap();
    println!("{text}");
    Printed(text)
}

struct Printed(String);

impl Printed {
    /// In `text`, `{name}` stands for the [`place`] of that name. Line breaks and runs of blanks count as one blank.
    #[track_caller]
    fn has(&self, text: &str) -> &Self {
        let mut expected = String::new();
        for (index, part) in text.split(['{', '}']).enumerate() {
            expected += &if index % 2 == 0 { part.into() } else { place(part) };
        }
        assert!(as_one_line(&self.0).contains(&as_one_line(&expected)), "{expected:?} is missing");
        self
    }

    /// Asserts that this crate has spoken that many times.
    #[track_caller]
    fn reports(&self, count: usize) -> &Self {
        assert_eq!(self.0.matches("cobre-mpi: ").count(), count);
        self
    }
}

fn as_one_line(text: &str) -> String {
    Vec::from_iter(text.split_whitespace()).join(" ")
}

/// The file and the number of the nearest line above the caller that ends with the comment `// name`.
#[track_caller]
fn place(name: &str) -> String {
    let caller = Location::caller();
    let source = fs::read_to_string(caller.file()).unwrap();
    let above = Vec::from_iter(source.lines().take(caller.line() as usize));
    let index = above.iter().rposition(|line| line.ends_with(&format!("// {name}"))).expect("a line with that comment");
    format!("{}:{}", caller.file(), index + 1)
}
