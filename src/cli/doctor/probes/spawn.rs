//! The probes of spawning, which spawns this command, and of disconnecting.

use std::env;
use std::ffi::{CString, c_int};
use std::os::unix::ffi::OsStringExt;
use std::ptr::null_mut;

use super::common::{Verdict, recv_ptr, send_ptr};
use crate::api::*;
use crate::init::Mpi;
use crate::library::{self, Vendor};

pub(super) unsafe fn disconnect_after_probe(comm: MPI_Comm, rank: c_int) -> Verdict {
    let mut own = MPI_COMM_NULL;
    let mut message = MPI_MESSAGE_NULL;
    let mut got = 0;
    // SAFETY: each buffer is one `int`, and the duplicate is this function's own.
    unsafe {
        MPI_Comm_dup(comm, &mut own)?;
        if rank == 1 {
            MPI_Send(send_ptr(&1), 1, MPI_INT, 0, 0, own)?;
        } else {
            MPI_Mprobe(1, 0, own, &mut message, MPI_STATUS_IGNORE)?;
            MPI_Mrecv(recv_ptr(&mut got), 1, MPI_INT, &mut message, MPI_STATUS_IGNORE)?;
        }
        MPI_Comm_disconnect(&mut own)?;
    }
    Ok(false)
}

pub(super) unsafe fn fails(comm: MPI_Comm, _rank: c_int) -> Verdict {
    // Open MPI needs a network for it, which the probes' own settings deny it.
    if library::loaded().vendor() == Vendor::OpenMpi {
        return Ok(false);
    }
    let Ok(program) = env::current_exe() else { return Ok(false) };
    let program = CString::new(program.into_os_string().into_vec()).unwrap_or_default();
    let mut arguments =
        [c"child".as_ptr().cast_mut(), c"spawned".as_ptr().cast_mut(), c"3".as_ptr().cast_mut(), null_mut()];
    let mut spawned = MPI_COMM_NULL;
    // SAFETY: the words are C strings, and the arguments end with a null pointer.
    unsafe {
        MPI_Comm_spawn(
            program.as_ptr(),
            arguments.as_mut_ptr(),
            1,
            MPI_INFO_NULL,
            0,
            comm,
            &mut spawned,
            MPI_ERRCODES_IGNORE,
        )?;
        MPI_Comm_disconnect(&mut spawned)?;
    }
    Ok(false)
}

/// What the spawned process does.
pub(in crate::cli::doctor) fn run_spawned() -> crate::error::Result<()> {
    let mpi = Mpi::init()?;
    let mut parent = MPI_COMM_NULL;
    // SAFETY: MPI is running on this thread, and nothing else has the handle.
    unsafe {
        MPI_Comm_get_parent(&mut parent)?;
        MPI_Comm_disconnect(&mut parent)?;
    }
    drop(mpi);
    Ok(())
}
