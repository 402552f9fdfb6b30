//! Starting, ending, and what the library says about itself.

use std::ffi::{c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::{self, ThreadId};

use rustix::time::{ClockId, clock_gettime};

use super::super::generated::types::*;
use super::attributes;
use super::errors::{Code, failure, give_text};
use crate::api::origin::BUILT_IN;

/// The thread level, and the main thread.
static STARTED: OnceLock<(c_int, ThreadId)> = OnceLock::new();
static IS_FINALIZED: AtomicBool = AtomicBool::new(false);

pub(super) fn allows_other_threads() -> bool {
    STARTED.get().is_some_and(|(level, _)| *level == MPI_THREAD_MULTIPLE)
}

exports!(
    MPI_Init,
    MPI_Init_thread,
    MPI_Initialized,
    MPI_Query_thread,
    MPI_Is_thread_main,
    MPI_Finalize,
    MPI_Finalized,
    MPI_Abort,
    MPI_Get_version,
    MPI_Get_library_version,
    MPI_Get_processor_name,
    MPI_Wtime,
);

unsafe extern "C" fn MPI_Init(argc: *mut c_int, argv: *mut *mut *mut c_char) -> Code {
    MPI_Init_thread(argc, argv, MPI_THREAD_SINGLE, &mut 0)
}

unsafe extern "C" fn MPI_Init_thread(
    _: *mut c_int,
    _: *mut *mut *mut c_char,
    level: c_int,
    provided: *mut c_int,
) -> Code {
    provided.write(level);
    STARTED.set((level, thread::current().id())).map_err(|_| failure(MPI_ERR_OTHER))
}

unsafe extern "C" fn MPI_Initialized(flag: *mut c_int) -> Code {
    flag.write(STARTED.get().is_some().into());
    Ok(())
}

unsafe extern "C" fn MPI_Query_thread(level: *mut c_int) -> Code {
    level.write(STARTED.get().ok_or(failure(MPI_ERR_OTHER))?.0);
    Ok(())
}

unsafe extern "C" fn MPI_Is_thread_main(flag: *mut c_int) -> Code {
    flag.write(STARTED.get().is_some_and(|(_, main)| *main == thread::current().id()).into());
    Ok(())
}

unsafe extern "C" fn MPI_Finalize() -> Code {
    let code = attributes::delete_all(MPI_COMM_SELF).and(attributes::delete_all(MPI_COMM_WORLD));
    IS_FINALIZED.store(true, SeqCst);
    code
}

unsafe extern "C" fn MPI_Finalized(flag: *mut c_int) -> Code {
    flag.write(IS_FINALIZED.load(SeqCst).into());
    Ok(())
}

unsafe extern "C" fn MPI_Abort(_: MPI_Comm, status: c_int) -> Code {
    libc::_exit(status)
}

unsafe extern "C" fn MPI_Get_version(major: *mut c_int, minor: *mut c_int) -> Code {
    major.write(3);
    minor.write(1);
    Ok(())
}

unsafe extern "C" fn MPI_Get_library_version(text: *mut c_char, len: *mut c_int) -> Code {
    give_text(BUILT_IN.as_bytes(), text, len);
    Ok(())
}

unsafe extern "C" fn MPI_Get_processor_name(text: *mut c_char, len: *mut c_int) -> Code {
    let name = gethostname::gethostname();
    give_text(&name.as_bytes()[..name.len().min(MPI_MAX_PROCESSOR_NAME as usize - 1)], text, len);
    Ok(())
}

extern "C" fn MPI_Wtime() -> f64 {
    let now = clock_gettime(ClockId::Monotonic);
    now.tv_sec as f64 + now.tv_nsec as f64 * 1e-9
}
