//! The way round [`Defect::FinalizeOverTcp`].
//!
//! In `MPI_Finalize`, a rank waits for an answer from each peer that it has sent to, and then stops answering. So all
//! must have sent to all, and none may still be in an earlier call, where it would answer before it has asked.

use std::time::Duration;
use std::{env, thread};

use crate::api::{self, MPI_BYTE, MPI_COMM_WORLD};
use crate::checked::{self, Watch};
use crate::library::Defect;

const DEFECT: Defect = Defect::FinalizeOverTcp;
/// For the last rank to leave the barrier.
const PAUSE: Duration = Duration::from_millis(300);
const PATIENCE: Duration = Duration::from_secs(10);

/// Only if the user has asked for it, because a rank in another language would not join in.
///
/// # Safety
/// This thread calls `MPI_Finalize` next, and no other is in MPI.
pub(super) unsafe fn apply_remedy() {
    let Some(size) = super::process().filter(|_| DEFECT.was_named()).map(|process| process.size) else { return };
    let ones = vec![1; size as usize];
    let starts = Vec::from_iter(0..size);
    let mut got = vec![0_u8; size as usize];
    let counts = ones.as_ptr();
    let starts = starts.as_ptr();
    let sent = ones.as_ptr().cast();
    // SAFETY: each buffer has a byte for each rank. A plain alltoall would relay so little through other ranks.
    let _ = unsafe {
        let got = got.as_mut_ptr().cast();
        api::MPI_Alltoallv(sent, counts, starts, MPI_BYTE, got, counts, starts, MPI_BYTE, MPI_COMM_WORLD)
            .and_then(|()| api::MPI_Barrier(MPI_COMM_WORLD))
    };
    thread::sleep(PAUSE);
}

/// In a job that may hang for want of the remedy, advises it if the watch is kept for long.
pub(super) fn advise_if_stuck() -> Option<Watch> {
    let size = super::process().filter(|_| DEFECT.is_present() && !DEFECT.was_named())?.size;
    let on_this_host = env::var("MPI_LOCALNRANKS").ok().and_then(|ranks| ranks.parse().ok()).unwrap_or(1);
    let advice = format!("called MPI_Finalize. On this library, {} {}", DEFECT.symptom(), DEFECT.remedy());
    (on_this_host < size).then(|| checked::watch_for(PATIENCE, advice))
}
