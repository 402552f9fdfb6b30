//! Counting the program's own threads. At the level `Multiple`, one that is outside MPI may yet end a wait.

use std::fs;
use std::sync::OnceLock;

use crate::base::map::Set;
use crate::diagnostics::settings::Settings;

/// The threads that the library and the monitor have started, which never make the program's calls.
static NOT_THE_PROGRAMS: OnceLock<Set<u32>> = OnceLock::new();

/// The threads of this process, by their ids. `None` where the system does not tell.
fn all() -> Option<Set<u32>> {
    let mut ids = Set::default();
    for entry in fs::read_dir("/proc/self/task").ok()? {
        ids.insert(entry.ok()?.file_name().to_str()?.parse().ok()?);
    }
    Some(ids)
}

/// Runs `start`, which initialises MPI, and takes the threads that appear meanwhile for the library's. If the program
/// already has several threads, one of them could start others, so no thread is taken for the library's.
pub(crate) fn noting_the_librarys<T>(settings: &Settings, start: impl FnOnce() -> T) -> T {
    let before = settings.check_timeout().and_then(|_| all());
    let started = start();
    if let Some(before) = before.filter(|threads| threads.len() == 1) {
        note_all_but(&before);
    }
    started
}

fn note_all_but(the_programs: &Set<u32>) {
    if let Some(all) = all() {
        NOT_THE_PROGRAMS.get_or_init(|| all.iter().filter(|id| !the_programs.contains(*id)).collect());
    }
}

/// `None` if it is not known.
pub(super) fn count_the_programs() -> Option<usize> {
    let others = NOT_THE_PROGRAMS.get()?;
    Some(all()?.iter().filter(|id| !others.contains(*id)).count())
}
