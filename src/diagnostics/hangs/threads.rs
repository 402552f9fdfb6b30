//! Counting the program's own threads. At the level `Multiple`, one that is outside MPI may yet end a wait.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::sync::OnceLock;

use crate::diagnostics::Settings;

/// The threads that the library and the monitor have started, which never make the program's calls.
static NOT_THE_PROGRAMS: OnceLock<BTreeSet<OsString>> = OnceLock::new();

/// The threads of this process, by their ids. `None` where the system does not tell.
fn all() -> Option<BTreeSet<OsString>> {
    fs::read_dir("/proc/self/task").ok()?.map(|entry| Some(entry.ok()?.file_name())).collect()
}

/// Runs `start`, which initialises MPI, and takes the threads that appear meanwhile for the library's. If the program
/// already has several threads, one of them could start others, so no thread is taken for the library's.
pub(crate) fn noting_the_librarys<T>(settings: &Settings, start: impl FnOnce() -> T) -> T {
    if settings.check_timeout().is_none() {
        return start();
    }
    let before = all().filter(|threads| threads.len() == 1);
    let started = start();
    if let (Some(before), Some(after)) = (before, all()) {
        NOT_THE_PROGRAMS.get_or_init(|| &after - &before);
    }
    started
}

/// `None` if it is not known.
pub(super) fn count_the_programs() -> Option<usize> {
    Some(all()?.difference(NOT_THE_PROGRAMS.get()?).count())
}
