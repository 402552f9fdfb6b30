//! Initialising MPI, and setting up every layer of the safe layer for it.

use std::ffi::{OsString, c_int};
use std::ptr::null_mut;
use std::sync::{LazyLock, Mutex, OnceLock};
use std::{env, mem, process};

use super::ending::{self, InitGuard};
use super::{children, separate_jobs};
use crate::base::sigterm::{self, Sigterm};
use crate::base::stderr::say;
use crate::base::{deadline, launchers, settings, test_reports, threads, ucx};
use crate::comm::acceleration;
use crate::diagnostics::{self, Settings};
use crate::error::{Error, MpiErrorClass, Result};
use crate::lifecycle::current::Site;
use crate::lifecycle::{self, CallGuard, Process, Stage, Startup, ThreadLevel};
use crate::ops::inter::children::Greeting;
use crate::{api, data, library};

/// The variables that appeared during `MPI_Init_thread`.
static SET_BY_THE_LIBRARY: OnceLock<Vec<OsString>> = OnceLock::new();

/// Whether a variable is set, and not by `MPI_Init_thread`. With no launcher, some libraries pose as their own.
pub(crate) fn was_given(variable: &str) -> bool {
    env::var_os(variable).is_some()
        && SET_BY_THE_LIBRARY.get().is_none_or(|set| set.iter().all(|name| name != variable))
}

fn variable_names() -> Vec<OsString> {
    env::vars_os().map(|(name, _)| name).collect()
}

/// Applies all settings but those of the diagnostics, which it gives.
fn read_settings() -> Result<Settings> {
    let diagnostics = Settings::read()?;
    acceleration::read_setting()?;
    separate_jobs::are_allowed()?;
    deadline::get().map_err(|problem| Error::invalid(MpiErrorClass::Arg, "init", problem))?;
    library::assume_named_defects()
        .map_err(|problem| Error::invalid(MpiErrorClass::Arg, library::DEFECTS_VARIABLE, problem))?;
    Ok(diagnostics)
}

/// Makes no collective call on the world besides `MPI_Init_thread`. `site` is the user's call.
pub(super) fn initialize(required: ThreadLevel, site: Site) -> Result<(InitGuard, Process)> {
    if let Some(id) = children::rank_that_started_us() {
        return Err(Error::NotSupported(format!(
            "this program was started by process {id}, which has initialised MPI, and has only inherited its \
             launcher's variables. To use MPI it needs a launcher of its own"
        )));
    }
    let settings = library::check_abi().map_err(Error::NotSupported).and_then(|()| read_settings());
    let settings = settings.inspect_err(|_| join_the_job_at_exit())?;
    let sign_of_others = launchers::sign_of_other_processes();
    let would_end = sigterm::would_end_the_process();
    let (init_guard, process) = threads::noting_the_librarys(|| {
        let (init_guard, process) = start(required)?;
        let sigterm = if would_end { Sigterm::hold_back().ok() } else { None };
        diagnostics::start(process, &settings, site, sigterm)?;
        Ok::<_, Error>((init_guard, process))
    })?;
    if let Some((variable, value)) = sign_of_others
        && !lifecycle::has_peers()
        && !separate_jobs::are_allowed()?
    {
        return Err(separate_jobs::refusal(variable, value));
    }
    Ok((init_guard, process))
}

/// For a rank that fails before it has initialised MPI. If it exits like that, it first joins the job, so that it can
/// end it: MPICH's launcher would leave the other ranks waiting in `MPI_Init` for ever.
pub(crate) fn join_the_job_at_exit() {
    /// It tells this process from a forked child.
    static PROCESS_ID: OnceLock<u32> = OnceLock::new();
    extern "C" fn join() {
        if PROCESS_ID.get() == Some(&process::id()) {
            // The exit handler runs next, and finalises or aborts according to the exit status.
            mem::forget(start(ThreadLevel::Single));
        }
    }
    let is_alone = !launchers::was_launched() || launchers::launched().is_some_and(|job| job.size == 1);
    if is_alone || children::rank_that_started_us().is_some() {
        return;
    }
    if library::check_abi().is_err() {
        ending::exit::end_the_job_at_exit();
    } else if PROCESS_ID.set(process::id()).is_ok() {
        // SAFETY: the hook does not unwind.
        unsafe { libc::atexit(join) };
    }
}

fn start(required: ThreadLevel) -> Result<(InitGuard, Process)> {
    if lifecycle::is_initialized() {
        return Err(Error::AlreadyInitialized);
    }
    let startup = Startup::begin().ok_or(Error::AlreadyInitialized)?;
    library::preset_parameters();
    let variables_before = variable_names();
    LazyLock::force(&launchers::WAS_LAUNCHED);
    ending::pmix::take_the_lock();
    let greeting = Greeting::announce();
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
    ucx::take_signals_back();
    if let Some(greeting) = greeting {
        greeting.send(guard)?;
    }
    let mut new_variables = variable_names();
    new_variables.retain(|name| !variables_before.contains(name));
    SET_BY_THE_LIBRARY.get_or_init(|| new_variables);
    let process = set_up(&startup, guard, ThreadLevel::from_raw(provided))?;
    startup.open(process, true);
    Ok((InitGuard::new(), process))
}

/// Joins an MPI that is running. It makes no collective call.
///
/// # Safety
/// As for [`Mpi::attach`](crate::Mpi::attach).
pub(super) unsafe fn attach(site: Site) -> Result<Process> {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _lock = ONE_AT_A_TIME.lock();
    let mut settings = None;
    if lifecycle::stage() == Stage::Fresh && api::is_in_process() {
        library::check_abi().map_err(Error::NotSupported)?;
        settings = Some(read_settings()?);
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
    let process = Process { is_hosted: true, ..set_up(&startup, guard, level)? };
    startup.open(process, is_main != 0);
    if let Some(settings) = &settings {
        // The signals are the host's.
        diagnostics::start(process, settings, site, None)?;
    }
    Ok(process)
}

/// Finds out about the world and the library.
fn set_up(startup: &Startup, guard: &CallGuard, level: ThreadLevel) -> Result<Process> {
    let mut rank = 0;
    let mut size = 0;
    let mut parent = api::MPI_COMM_NULL;
    // SAFETY: this thread has a guard.
    unsafe {
        api::MPI_Comm_rank(api::MPI_COMM_WORLD, &mut rank)?;
        api::MPI_Comm_size(api::MPI_COMM_WORLD, &mut size)?;
        // A library that cannot spawn may refuse the question.
        let _ = api::MPI_Comm_get_parent(&mut parent);
        library::find_defects();
    }
    if library::Defect::SilentTruncation.is_present() {
        lifecycle::Reason::SilentTruncation.add();
    }
    if library::may_abort_an_allreduce(size) {
        lifecycle::Reason::FewElementAllreduce.add();
    }
    if parent != api::MPI_COMM_NULL {
        lifecycle::note_other_worlds();
    }
    ending::steps::register(startup, guard, parent)?;
    let largest_tag = largest_tag(guard)?;
    data::create_substitutes(guard)?;
    children::leave_mark();
    test_reports::note_world(rank, size);
    if rank == 0 {
        for warning in settings::warnings_about_unknown_variables() {
            say(format_args!("warning: {warning}"));
        }
    }
    Ok(Process { level, rank, size, largest_tag, is_hosted: false, id: process::id() })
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
