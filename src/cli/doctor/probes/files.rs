//! The probes of files, which lie in the job's folder. A limit on their size stands in for a full disk.

use std::ffi::{CString, c_int};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use std::{env, thread};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::super::job;
use super::common::{Verdict, recv_ptr};
use crate::api::*;
use crate::lifecycle;

const LIMIT: u64 = 4096;
/// The bytes that a rank moves, which are far more than the limit.
const LEN: c_int = 64 << 10;
static DATA: [u8; LEN as usize] = [0; LEN as usize];
/// After this a request is taken to hang.
const TIME_TO_COMPLETE: Duration = Duration::from_millis(700);

/// Creates a file on a valid `comm`, with valid `hints`.
unsafe fn create(comm: MPI_Comm, name: &str, hints: MPI_Info) -> Result<MPI_File, Error> {
    let folder = env::var_os(job::FOLDER).map_or_else(env::temp_dir, PathBuf::from);
    let path = CString::new(folder.join(name).into_os_string().into_vec()).unwrap_or_default();
    let mut file = MPI_FILE_NULL;
    // SAFETY: the caller vouches for the handles.
    unsafe { MPI_File_open(comm, path.as_ptr(), MPI_MODE_CREATE | MPI_MODE_RDWR, hints, &mut file) }?;
    Ok(file)
}

/// Runs `write` while no file may be longer than [`LIMIT`].
fn with_limit<R>(write: impl FnOnce() -> R) -> R {
    let before = getrlimit(Resource::Fsize);
    // SAFETY: the signal only ever ends the process.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
    let _ = setrlimit(Resource::Fsize, Rlimit { current: Some(LIMIT), ..before });
    let result = write();
    let _ = setrlimit(Resource::Fsize, before);
    result
}

/// Waits for a valid request. If it hangs, the process ends, which counts as a crash and is sooner than its alarm.
unsafe fn wait_or_exit(mut request: MPI_Request) -> Result<(), Error> {
    let start = Instant::now();
    let mut is_complete = 0;
    while is_complete == 0 {
        if start.elapsed() > TIME_TO_COMPLETE {
            lifecycle::exit_at_once(1);
        }
        thread::yield_now();
        // SAFETY: the caller vouches for the request.
        unsafe { MPI_Test(&mut request, &mut is_complete, &mut MPI_Status::default()) }?;
    }
    Ok(())
}

pub(super) unsafe fn colon_in_path(comm: MPI_Comm, _rank: c_int) -> Verdict {
    // SAFETY: the file is not used.
    unsafe { MPI_File_close(&mut create(comm, "12:00", MPI_INFO_NULL)?) }?;
    Ok(false)
}

pub(super) unsafe fn read_past_the_end(comm: MPI_Comm, _rank: c_int) -> Verdict {
    let mut room = [0_u8; 64];
    let mut status = MPI_Status::default();
    let mut count = 0;
    // SAFETY: there is room for 64 bytes.
    unsafe {
        let mut file = create(comm, "short", MPI_INFO_NULL)?;
        MPI_File_set_size(file, 8)?;
        MPI_Barrier(comm)?;
        MPI_File_read_at_all(file, 0, recv_ptr(&mut room), 64, MPI_BYTE, &mut status)?;
        MPI_Get_count(&status, MPI_BYTE, &mut count)?;
        MPI_File_close(&mut file)?;
    }
    Ok(count != 8)
}

pub(super) unsafe fn started_read_past_the_end(comm: MPI_Comm, _rank: c_int) -> Verdict {
    let mut room = [0_u8; 64];
    let mut request = MPI_REQUEST_NULL;
    // SAFETY: there is room for 64 bytes, which outlives the wait.
    unsafe {
        let mut file = create(comm, "short", MPI_INFO_NULL)?;
        MPI_File_set_size(file, 8)?;
        MPI_Barrier(comm)?;
        MPI_File_iread_at(file, 0, recv_ptr(&mut room), 64, MPI_BYTE, &mut request)?;
        wait_or_exit(request)?;
        MPI_File_close(&mut file)?;
    }
    Ok(false)
}

pub(super) unsafe fn short_write(comm: MPI_Comm, _rank: c_int) -> Verdict {
    // SAFETY: the data has that many bytes.
    unsafe {
        let mut file = create(comm, "written", MPI_INFO_NULL)?;
        let written =
            with_limit(|| MPI_File_write_at(file, 0, DATA.as_ptr().cast(), LEN, MPI_BYTE, &mut MPI_Status::default()));
        MPI_File_close(&mut file)?;
        Ok(written.is_ok())
    }
}

pub(super) unsafe fn started_write_failure(comm: MPI_Comm, _rank: c_int) -> Verdict {
    let mut request = MPI_REQUEST_NULL;
    // SAFETY: the data has that many bytes, and lasts for ever.
    unsafe {
        let mut file = create(comm, "started", MPI_INFO_NULL)?;
        let written = with_limit(|| {
            MPI_File_iwrite_at(file, 0, DATA.as_ptr().cast(), LEN, MPI_BYTE, &mut request)?;
            wait_or_exit(request)
        });
        MPI_File_close(&mut file)?;
        Ok(written.is_ok())
    }
}

pub(super) unsafe fn collective_write_failure(comm: MPI_Comm, rank: c_int) -> Verdict {
    const RUN: c_int = 256;
    let mut hints = MPI_INFO_NULL;
    let mut view = MPI_DATATYPE_NULL;
    let mut request = MPI_REQUEST_NULL;
    // SAFETY: the view has as many bytes as the data, and the flag outlives its request.
    unsafe {
        // The ranks' runs alternate, and a small buffer makes the write take several rounds, as a long one does.
        MPI_Info_create(&mut hints)?;
        MPI_Info_set(hints, c"cb_buffer_size".as_ptr(), c"16384".as_ptr())?;
        let mut file = create(comm, "collective", hints)?;
        MPI_Type_vector(LEN / RUN, RUN, 2 * RUN, MPI_BYTE, &mut view)?;
        MPI_Type_commit(&mut view)?;
        MPI_File_set_view(file, (rank * RUN).into(), MPI_BYTE, view, c"native".as_ptr(), hints)?;
        let written =
            with_limit(|| MPI_File_write_all(file, DATA.as_ptr().cast(), LEN, MPI_BYTE, &mut MPI_Status::default()));
        let mut any_has_failed = c_int::from(written.is_err());
        MPI_Iallreduce(MPI_IN_PLACE, recv_ptr(&mut any_has_failed), 1, MPI_INT, MPI_MAX, comm, &mut request)?;
        wait_or_exit(request)?;
        MPI_File_close(&mut file)?;
        MPI_Type_free(&mut view)?;
        MPI_Info_free(&mut hints)?;
        Ok(any_has_failed == 0)
    }
}
