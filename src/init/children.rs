//! Telling a rank from a program that a rank has started.
//!
//! Both have the launcher's variables, but the rank has already used them. So a process that initialises MPI leaves a
//! mark in its environment, which says what those variables were. A rank of a new job inherits the mark too if a rank
//! ran the launcher, but its variables differ.

use std::{env, process};

use crate::base::{digest, environment, launchers, pmi, settings};

/// It holds a process id, the digest of the launchers' variables, and the inode of the socket to the launcher or 0.
const MARK: &str = settings::INITIALIZED_BY;

fn digest_of_variables() -> u64 {
    digest::of_text(&launchers::identity())
}

/// The id of the process that has already initialised MPI with this process's launcher variables, if there is one.
pub(crate) fn rank_that_started_us() -> Option<u64> {
    let mark = env::var(MARK).ok()?;
    let numbers: Vec<u64> = mark.split(' ').map(str::parse).collect::<Result<_, _>>().ok()?;
    let [id, variables, socket] = numbers[..] else { return None };
    let is_inherited = launchers::was_launched()
        && id != u64::from(process::id())
        && variables == digest_of_variables()
        && pmi::inode_of_socket().is_none_or(|ours| ours == socket);
    if is_inherited { Some(id) } else { None }
}

/// Call it after MPI is initialised, since some libraries then set a launcher's variables themselves.
pub(super) fn leave_mark() {
    let socket = pmi::inode_of_socket().unwrap_or(0);
    environment::set_variable(MARK, format!("{} {} {socket}", process::id(), digest_of_variables()).as_ref());
}
