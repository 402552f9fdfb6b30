//! The way round a hang of Open MPI's launcher, in a job on one host.
//!
//! `MPI_Finalize` waits in a barrier of PMIx, which the launcher serves. If a rank fails meanwhile, the launcher kills
//! all ranks at once, and may then complete that barrier twice. It hangs or crashes, and the job's status is lost.
//!
//! So a rank stays out of that barrier while another is at work. An MPI barrier cannot tell that, since ranks in C would
//! not join it. Instead each rank holds a shared lock on one file until it finalises, and ranks in C just hold none.

use std::env;
use std::fs::{File, TryLockError};
use std::path::Path;
use std::sync::OnceLock;
use std::time::Duration;

use crate::api;
use crate::base::launchers;
use crate::library::{self, Vendor};
use crate::lifecycle::{self, CallGuard};

/// It is short, since a buffered message moves on only between two pauses.
const PAUSE: Duration = Duration::from_micros(100);

static AT_WORK: OnceLock<File> = OnceLock::new();

/// It comes before `MPI_Init_thread`, so that every rank has its lock before any can finalise. Without a lock, a rank
/// finalises as it does in C.
pub(in crate::init) fn take_the_lock() {
    if let Some(file) = open_the_file()
        && file.lock_shared().is_ok()
    {
        AT_WORK.get_or_init(|| file);
    }
}

/// It is in the launcher's own folder, which the launcher removes. Each spawned world has another.
fn open_the_file() -> Option<File> {
    if !launchers::open_mpi_has_all_on_this_node() || library::loaded().vendor() != Vendor::OpenMpi {
        return None;
    }
    let name = format!("cobre-mpi-{}.lock", env::var("PMIX_NAMESPACE").ok()?);
    let path = Path::new(&env::var_os("PMIX_SERVER_TMPDIR")?).join(name);
    // NFS gives a shared lock only to a reader, and an exclusive one only to a writer.
    File::options().read(true).append(true).create(true).open(path).ok()
}

pub(super) fn has_the_lock() -> bool {
    AT_WORK.get().is_some()
}

/// It comes before other code's callbacks if it can. Should one of those fail, Open MPI leaves out the rest, and goes on
/// to the barrier.
pub(super) fn release_the_lock() {
    if let Some(file) = AT_WORK.get() {
        let _ = file.unlock();
    }
}

pub(super) fn wait_for_the_ranks_at_work(guard: &CallGuard) {
    let Some(file) = AT_WORK.get() else { return };
    lifecycle::sleep_until(PAUSE, || {
        let some_are_at_work = matches!(file.try_lock(), Err(TryLockError::WouldBlock));
        if some_are_at_work {
            // SAFETY: it is live while this thread has a guard. Open MPI makes progress on it too.
            unsafe { lifecycle::make_progress(guard, api::MPI_COMM_SELF) };
        }
        !some_are_at_work
    });
    release_the_lock();
}
