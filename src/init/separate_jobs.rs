//! Refusing to run under another library's launcher, which starts each process as a job of one rank.

use std::env;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::base::settings::{self, REQUIRE_MATCHING_LAUNCHER};
use crate::error::{Error, MpiErrorClass, Result};
use crate::{api, library};

/// Whether the program has called [`Mpi::require_matching_launcher`](crate::Mpi::require_matching_launcher).
pub(super) static ARE_FORBIDDEN: AtomicBool = AtomicBool::new(false);

/// Whether the user means to start separate jobs, and the program lets them.
pub(super) fn are_allowed() -> Result<bool> {
    let switch = env::var_os(REQUIRE_MATCHING_LAUNCHER).unwrap_or_default();
    let switch = switch.to_string_lossy();
    if switch.trim().is_empty() {
        return Ok(false);
    }
    let Some(must_match) = settings::parse_switch(&switch) else {
        let problem = format!("it is \"{switch:.60}\", but must be 1 or 0");
        return Err(Error::invalid(MpiErrorClass::Arg, REQUIRE_MATCHING_LAUNCHER, problem));
    };
    Ok(!must_match && !ARE_FORBIDDEN.load(Relaxed))
}

/// The error for a process that is alone in its world, though the launcher's `variable` shows others.
pub(super) fn refusal(variable: &str, value: usize) -> Error {
    let mut text = format!(
        "{variable} is {value}, but this process is alone in its MPI world, so each process would do all the work. \
         The launcher probably belongs to another library than {}. Use {}, or with srun, choose the right --mpi option",
        library::loaded(),
        api::launcher()
    );
    if !ARE_FORBIDDEN.load(Relaxed) {
        text += &format!(". If you mean to start separate jobs, set {REQUIRE_MATCHING_LAUNCHER}=0");
    }
    Error::NotSupported(text)
}
