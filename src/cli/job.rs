//! Launching a job for the user.

use std::ffi::{OsStr, OsString};
use std::iter;
use std::num::NonZeroUsize;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::CommandExt;
use std::process::Command;

use super::error::Result;
use crate::launch;

/// The command that launches a program. `MPIEXEC` goes before `own_launcher`.
pub(super) fn command(
    own_launcher: &str,
    ranks: NonZeroUsize,
    program: OsString,
    arguments: Vec<OsString>,
) -> Result<Command> {
    let needs_hiding = arguments.iter().any(|argument| means_something_to_a_launcher(argument));
    let mut words = Vec::from_iter(iter::once(program).chain(arguments));
    if needs_hiding {
        let line = shlex::bytes::try_join(words.iter().map(|word| word.as_bytes()))?;
        words = vec!["/bin/sh".into(), "-c".into(), OsString::from_vec([b"exec ", &line[..]].concat())];
    }
    let launcher = launch::chosen_launcher()?.unwrap_or_else(|| vec![own_launcher.into()]);
    Ok(launch::command(&launcher, ranks.get(), &words))
}

/// Replaces this process with the launcher, which so gets its input and its signals, and gives its exit status.
pub(super) fn become_launcher(mut command: Command) -> Result<u8> {
    let error = command.exec();
    let launcher = command.get_program().display();
    Err(format!("cannot start {launcher}: {error}. Install MPI, or set MPIEXEC to its launcher.").into())
}

/// Even after the program's name, launchers take `:` for the start of another program, and Open MPI's take `--mca`.
fn means_something_to_a_launcher(argument: &OsStr) -> bool {
    argument.is_empty()
        || argument == ":"
        || argument.as_bytes().starts_with(b"-") && argument.as_bytes().ends_with(b"mca")
}
