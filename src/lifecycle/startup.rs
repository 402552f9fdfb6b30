//! Initialising MPI.

use std::collections::BTreeSet;
use std::env;
use std::ffi::{OsStr, OsString};
use std::ptr::null_mut;
use std::sync::OnceLock;

use super::{INITIALIZED_HERE, Lease, PROCESS, Process, Stage, abort, advance_to, gate, shutdown};
use crate::{Error, Result, ThreadLevel, api, library, reduction};

static SET_BY_THE_LIBRARY: OnceLock<BTreeSet<OsString>> = OnceLock::new();

/// Whether a variable is set, and not by `MPI_Init_thread`. With no launcher, some libraries pose as their own.
pub(crate) fn was_given(variable: &str) -> bool {
    env::var_os(variable).is_some() && SET_BY_THE_LIBRARY.get().is_none_or(|set| !set.contains(OsStr::new(variable)))
}

/// Makes no collective call besides `MPI_Init_thread`.
pub(crate) fn initialize(required: ThreadLevel) -> Result<(Lease, Process)> {
    library::check_abi().map_err(Error::NotSupported)?;
    if crate::Mpi::is_initialized() || !advance_to(Stage::Starting) {
        return Err(Error::AlreadyInitialized);
    }
    let warning = library::foreign_launcher_warning();
    let variables = || BTreeSet::from_iter(env::vars_os().map(|(name, _)| name));
    let before = variables();
    let (mut provided, mut rank, mut size, mut largest_tag) = (0, 0, 0, 32_767);
    // SAFETY: only one thread gets here, once, and the gate is still shut for all others.
    unsafe {
        api::MPI_Init_thread(null_mut(), null_mut(), required.to_raw(), &mut provided)?;
        // Errors that belong to no communicator go to the world in older libraries, and to self in newer ones.
        for comm in [api::MPI_COMM_WORLD, api::MPI_COMM_SELF] {
            api::MPI_Comm_set_errhandler(comm, api::MPI_ERRORS_RETURN)?;
        }
        api::MPI_Comm_rank(api::MPI_COMM_WORLD, &mut rank)?;
        api::MPI_Comm_size(api::MPI_COMM_WORLD, &mut size)?;
        let mut attribute: *mut i32 = null_mut();
        api::MPI_Comm_get_attr(api::MPI_COMM_WORLD, api::MPI_TAG_UB, (&raw mut attribute).cast(), &mut 0)?;
        attribute.as_ref().inspect(|bound| largest_tag = **bound);
        library::find_defects();
        library::find_status_layout();
        reduction::create_substitutes()?;
    }
    SET_BY_THE_LIBRARY.get_or_init(|| &variables() - &before);
    let level = ThreadLevel::from_raw(provided);
    let process = *PROCESS.get_or_init(|| Process { level, rank, size, largest_tag, id: std::process::id() });
    INITIALIZED_HERE.set(true);
    gate::claim_fast_lane();
    advance_to(Stage::Open);
    shutdown::finalize_at_exit();
    if size == 1 {
        warning.inspect(|warning| eprintln!("cobre-mpi: warning: {warning}"));
    } else if !std::thread::panicking() {
        abort::abort_on_panic();
    }
    let lease = Lease(());
    super::notify_observer();
    Ok((lease, process))
}
