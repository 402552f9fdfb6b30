//! Initialising MPI.

use std::collections::BTreeSet;
use std::env;
use std::ffi::{OsStr, OsString};
use std::ptr::null_mut;
use std::sync::{Mutex, OnceLock};

use super::{INITIALIZED_HERE, Lease, PROCESS, Process, Stage, abort, advance_to, gate, shutdown, stage};
use crate::{Error, Result, ThreadLevel, api, checked, library, reduction};

static SET_BY_THE_LIBRARY: OnceLock<BTreeSet<OsString>> = OnceLock::new();

/// Whether a variable is set, and not by `MPI_Init_thread`. With no launcher, some libraries pose as their own.
pub(crate) fn was_given(variable: &str) -> bool {
    env::var_os(variable).is_some() && SET_BY_THE_LIBRARY.get().is_none_or(|set| !set.contains(OsStr::new(variable)))
}

fn prepare() -> Result<()> {
    library::check_abi().map_err(Error::NotSupported)?;
    checked::read_settings()?;
    library::assume_named_defects()
}

/// Makes no collective call besides `MPI_Init_thread`.
pub(crate) fn initialize(required: ThreadLevel) -> Result<(Lease, Process)> {
    prepare()?;
    if crate::Mpi::is_initialized() || !advance_to(Stage::Starting) {
        return Err(Error::AlreadyInitialized);
    }
    let warning = library::foreign_launcher_warning();
    let mut provided = 0;
    let variables = || BTreeSet::from_iter(env::vars_os().map(|(name, _)| name));
    let before = variables();
    // SAFETY: only one thread gets here, once, and the gate is still shut for all others.
    let process = unsafe {
        api::MPI_Init_thread(null_mut(), null_mut(), required.to_raw(), &mut provided)?;
        // Errors that belong to no communicator go to the world in older libraries, and to self in newer ones.
        for comm in [api::MPI_COMM_WORLD, api::MPI_COMM_SELF] {
            api::MPI_Comm_set_errhandler(comm, api::MPI_ERRORS_RETURN)?;
        }
        SET_BY_THE_LIBRARY.get_or_init(|| &variables() - &before);
        open(ThreadLevel::from_raw(provided), false, true)?
    };
    shutdown::finalize_at_exit();
    if let (1, Some(warning)) = (process.size, warning) {
        eprintln!("cobre-mpi: warning: {warning}");
    }
    Ok((Lease(()), process))
}

/// Joins an MPI that is running. It makes no collective call.
///
/// # Safety
/// As for [`Mpi::attach`](crate::Mpi::attach).
pub(crate) unsafe fn attach() -> Result<Process> {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    if stage() == Stage::Fresh {
        prepare()?;
    }
    if !crate::Mpi::is_initialized() || crate::Mpi::is_finalized() {
        return Err(Error::Finalized);
    }
    if let Some(process) = super::process() {
        return Ok(process);
    }
    let mut provided = 0;
    let mut is_main = 0;
    // SAFETY: any thread may ask these two. For the rest this thread may call MPI, and the gate is still shut.
    unsafe {
        api::MPI_Query_thread(&mut provided).and(api::MPI_Is_thread_main(&mut is_main))?;
        let level = ThreadLevel::from_raw(provided);
        if is_main == 0 && level < ThreadLevel::Serialized {
            return Err(Error::ThreadLevelViolation);
        }
        if !advance_to(Stage::Starting) {
            return Err(Error::Finalized);
        }
        shutdown::follow_the_host()?;
        open(level, true, is_main != 0)
    }
}

/// # Safety
/// MPI is initialised, this thread may call it, and no other has been here.
unsafe fn open(level: ThreadLevel, is_hosted: bool, is_main: bool) -> Result<Process> {
    let mut rank = 0;
    let mut size = 0;
    let mut largest_tag = 32_767;
    // SAFETY: as for this function.
    unsafe {
        api::MPI_Comm_rank(api::MPI_COMM_WORLD, &mut rank)?;
        api::MPI_Comm_size(api::MPI_COMM_WORLD, &mut size)?;
        let mut attribute: *mut i32 = null_mut();
        api::MPI_Comm_get_attr(api::MPI_COMM_WORLD, api::MPI_TAG_UB, (&raw mut attribute).cast(), &mut 0)?;
        attribute.as_ref().inspect(|bound| largest_tag = **bound);
        library::find_defects();
        library::find_status_layout();
        reduction::create_substitutes()?;
    }
    let process =
        *PROCESS.get_or_init(|| Process { level, rank, size, largest_tag, is_hosted, id: std::process::id() });
    if is_main {
        INITIALIZED_HERE.set(true);
        gate::claim_fast_lane();
    }
    advance_to(Stage::Open);
    if size > 1 && !std::thread::panicking() {
        abort::abort_on_panic();
    }
    super::notify_observer();
    Ok(process)
}
