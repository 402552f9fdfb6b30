//! Freeing a communicator so that no message of its own reaches a later one.
//!
//! A library tells communicators apart by a number, which it uses again once all ranks have freed it. It keeps a
//! message that was never received, and gives that to the next communicator with the number. So the messages that have
//! come are thrown away first. Others may still be on their way, so the freeing waits until [`CONSTRUCTIONS`] more
//! communicators have been made. Until then this rank holds the number, and no rank can use it with this one.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::inbox;
use crate::api::{self, MPI_Comm};
use crate::lifecycle::{self, CallGuard, Handle};

const CONSTRUCTIONS: u64 = 16;
/// MPICH has about 2,000 numbers in all.
const MOST_KEPT: usize = 256;

struct Retired {
    /// Each with the number of constructions before it was dropped, the oldest first.
    communicators: VecDeque<(MPI_Comm, u64)>,
    constructions: u64,
}

fn retired() -> MutexGuard<'static, Retired> {
    static RETIRED: Mutex<Retired> = Mutex::new(Retired { communicators: VecDeque::new(), constructions: 0 });
    RETIRED.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Handle for MPI_Comm {
    fn needs_freeing(self) -> bool {
        // Freeing is collective in name, so a rank that is on its way to an abort leaves it out.
        !lifecycle::is_ending_the_job()
    }

    unsafe fn free(self, guard: &CallGuard) -> Result<(), api::Error> {
        let mut retired = retired();
        let constructions = retired.constructions;
        retired.communicators.push_back((self, constructions));
        drop(retired);
        free_all_but(guard, MOST_KEPT);
        Ok(())
    }
}

/// For when a communicator has been made.
pub(super) fn count_construction(guard: &CallGuard) {
    let mut retired = retired();
    retired.constructions += 1;
    let is_recent = |(_, before): &&(MPI_Comm, u64)| retired.constructions - before < CONSTRUCTIONS;
    let recent = retired.communicators.iter().filter(is_recent).count();
    drop(retired);
    free_all_but(guard, recent);
}

/// For just before MPI is finalised.
pub(crate) fn free_retired(guard: &CallGuard) {
    free_all_but(guard, 0);
}

fn free_all_but(guard: &CallGuard, kept: usize) {
    // Freeing runs other code's callbacks, so the lock is not held meanwhile.
    let take_oldest = || {
        let mut retired = retired();
        if retired.communicators.len() > kept { retired.communicators.pop_front() } else { None }
    };
    while let Some((mut comm, _)) = take_oldest() {
        // SAFETY: a live communicator, which its owner has given up.
        unsafe {
            inbox::discard_messages(guard, comm);
            let _ = api::MPI_Comm_free(&mut comm);
        }
    }
}
