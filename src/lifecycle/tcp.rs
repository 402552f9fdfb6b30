//! The way round [`Defect::FinalizeOverTcp`].
//!
//! In `MPI_Finalize`, a rank waits for an answer from each peer that it has sent to, and then stops answering. So all
//! must have sent to all, and none may still be in an earlier call, where it would answer before it has asked.

use std::thread;
use std::time::Duration;

use super::final_reports::give_final_reports;
use super::guard::CallGuard;
use super::state;
use super::watchdog::{self, Watch};
use crate::api::{self, MPI_BYTE, MPI_COMM_WORLD};
use crate::base::launchers;
use crate::library::Defect;

const DEFECT: Defect = Defect::FinalizeOverTcp;
/// Time for the last rank to leave the barrier.
const PAUSE: Duration = Duration::from_millis(300);
const TIME_BEFORE_ADVICE: Duration = Duration::from_secs(10);

/// For just before `MPI_Finalize`. It acts only if the user has asked for it, because a rank in another language would
/// not join in.
pub(super) fn apply_remedy(guard: &CallGuard) {
    if let Some(process) = state::process()
        && DEFECT.was_named()
    {
        give_final_reports(guard);
        let _ = send_to_every_rank(guard, process.size);
        thread::sleep(PAUSE);
    }
}

/// A plain alltoall would not do: it relays so little data through other ranks.
fn send_to_every_rank(_: &CallGuard, size: i32) -> Result<(), api::Error> {
    let counts = vec![1; size as usize];
    let displs = Vec::from_iter(0..size);
    let send = vec![0_u8; size as usize];
    let mut recv = vec![0_u8; size as usize];
    // SAFETY: each buffer has a byte for each rank.
    unsafe {
        api::MPI_Alltoallv(
            send.as_ptr().cast(),
            counts.as_ptr(),
            displs.as_ptr(),
            MPI_BYTE,
            recv.as_mut_ptr().cast(),
            counts.as_ptr(),
            displs.as_ptr(),
            MPI_BYTE,
            MPI_COMM_WORLD,
        )?;
        api::MPI_Barrier(MPI_COMM_WORLD)
    }
}

/// In a job that may hang for want of the remedy, advises the remedy if the watch is kept for long.
pub(super) fn advise_if_stuck() -> Option<Watch> {
    let on_this_host = launchers::HYDRA.read_size().unwrap_or(1);
    let spans_hosts = on_this_host < state::process()?.size as usize;
    if !spans_hosts || !DEFECT.is_present() || DEFECT.was_named() {
        return None;
    }
    let advice = format!("called MPI_Finalize. On this library, {} {}", DEFECT.symptom(), DEFECT.remedy());
    Some(watchdog::watch_for(TIME_BEFORE_ADVICE, advice))
}
