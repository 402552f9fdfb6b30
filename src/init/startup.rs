//! Initialising MPI, and setting up every layer of the safe layer for it.

use std::collections::BTreeSet;
use std::env;
use std::ffi::{OsStr, OsString, c_int};
use std::ptr::null_mut;
use std::sync::{Mutex, OnceLock};

use crate::comm::checked;
use crate::data::{self, datatype};
use crate::error::{Error, MpiErrorClass, Result};
use crate::lifecycle::{self, CallGuard, InitGuard, Process, Stage, Startup, ThreadLevel};
use crate::{api, library};

/// The variables that appeared during `MPI_Init_thread`.
static SET_BY_THE_LIBRARY: OnceLock<BTreeSet<OsString>> = OnceLock::new();

/// Whether a variable is set, and not by `MPI_Init_thread`. With no launcher, some libraries pose as their own.
pub(crate) fn was_given(variable: &str) -> bool {
    env::var_os(variable).is_some() && SET_BY_THE_LIBRARY.get().is_none_or(|set| !set.contains(OsStr::new(variable)))
}

fn variable_names() -> BTreeSet<OsString> {
    env::vars_os().map(|(name, _)| name).collect()
}

/// What comes before any MPI call that takes a handle.
fn check_library_and_read_settings() -> Result<()> {
    library::check_abi().map_err(Error::NotSupported)?;
    checked::read_settings()?;
    library::assume_named_defects()
        .map_err(|problem| Error::invalid(MpiErrorClass::Arg, library::DEFECTS_VARIABLE, problem))
}

/// Makes no collective call besides `MPI_Init_thread`.
pub(super) fn initialize(required: ThreadLevel) -> Result<(InitGuard, Process)> {
    check_library_and_read_settings()?;
    if lifecycle::is_initialized() {
        return Err(Error::AlreadyInitialized);
    }
    let startup = Startup::begin().ok_or(Error::AlreadyInitialized)?;
    let warning = library::foreign_launcher_warning();
    let variables_before = variable_names();
    let mut provided = 0;
    // SAFETY: only one thread gets here, once, and all other calls are still refused.
    let guard = unsafe {
        api::MPI_Init_thread(null_mut(), null_mut(), required.to_raw(), &mut provided)?;
        // Errors that belong to no communicator go to the world in older libraries, and to self in newer ones.
        for comm in [api::MPI_COMM_WORLD, api::MPI_COMM_SELF] {
            api::MPI_Comm_set_errhandler(comm, api::MPI_ERRORS_RETURN)?;
        }
        startup.guard()
    };
    SET_BY_THE_LIBRARY.get_or_init(|| &variable_names() - &variables_before);
    let process = set_up(guard, ThreadLevel::from_raw(provided))?;
    startup.before_finalize(free_caches);
    startup.open(process, true);
    let init_guard = lifecycle::finalize_at_exit();
    if process.size == 1
        && let Some(warning) = warning
    {
        eprintln!("cobre-mpi: warning: {warning}");
    }
    Ok((init_guard, process))
}

/// Joins an MPI that is running. It makes no collective call.
///
/// # Safety
/// As for [`Mpi::attach`](crate::Mpi::attach).
pub(super) unsafe fn attach() -> Result<Process> {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _lock = ONE_AT_A_TIME.lock();
    if lifecycle::stage() == Stage::Fresh {
        check_library_and_read_settings()?;
    }
    if !lifecycle::is_initialized() || lifecycle::is_finalized() {
        return Err(Error::Finalized);
    }
    if let Some(process) = lifecycle::process() {
        return Ok(process);
    }
    let mut provided = 0;
    let mut is_main = 0;
    // SAFETY: MPI is running, and any thread may ask these two.
    unsafe {
        api::MPI_Query_thread(&mut provided)?;
        api::MPI_Is_thread_main(&mut is_main)?;
    }
    let level = ThreadLevel::from_raw(provided);
    if is_main == 0 && level < ThreadLevel::Serialized {
        return Err(Error::ThreadLevelViolation);
    }
    let startup = Startup::begin().ok_or(Error::Finalized)?;
    // SAFETY: MPI is running, and the thread level lets this thread call it.
    let guard = unsafe { startup.guard() };
    startup.before_finalize(free_caches);
    lifecycle::follow_the_host(guard)?;
    let process = Process { is_hosted: true, ..set_up(guard, level)? };
    startup.open(process, is_main != 0);
    Ok(process)
}

/// Finds out about the world and the library.
fn set_up(guard: &CallGuard, level: ThreadLevel) -> Result<Process> {
    let mut rank = 0;
    let mut size = 0;
    // SAFETY: this thread has a guard.
    unsafe {
        api::MPI_Comm_rank(api::MPI_COMM_WORLD, &mut rank)?;
        api::MPI_Comm_size(api::MPI_COMM_WORLD, &mut size)?;
        library::find_defects();
        library::find_status_layout();
    }
    let largest_tag = largest_tag(guard)?;
    data::create_substitutes(guard)?;
    Ok(Process { level, rank, size, largest_tag, is_hosted: false, id: std::process::id() })
}

fn largest_tag(_: &CallGuard) -> Result<i32> {
    const LEAST_ALLOWED: c_int = 32_767;
    let mut attribute: *mut c_int = null_mut();
    // SAFETY: the attribute, if it is set, points at an `int`.
    unsafe {
        api::MPI_Comm_get_attr(api::MPI_COMM_WORLD, api::MPI_TAG_UB, (&raw mut attribute).cast(), &mut 0)?;
        Ok(if attribute.is_null() { LEAST_ALLOWED } else { *attribute })
    }
}

/// # Safety
/// MPI ends next.
unsafe fn free_caches(guard: &CallGuard) {
    checked::finish_abandoned(guard);
    // SAFETY: nothing uses an operation or a datatype after this.
    unsafe {
        data::free_operations(guard);
        datatype::free_cached(guard);
    }
}
