//! All that this crate does as MPI ends, in order.
//!
//! `MPI_Finalize` first deletes the attributes of `MPI_COMM_SELF`, the latest first, and then those of the other
//! communicators. So attributes' callbacks run these steps, whoever finalises:
//!
//! 1. [`finish_and_free`], if the call is our own. It comes before that call, unless a request or a window has
//!    outlived `Mpi`.
//! 2. Other code's callbacks, which may still send what another rank is waiting for.
//! 3. [`finish_and_free`], if the call is other code's.
//! 4. [`give_reports`], for which the ranks wait for each other.
//! 5. The ways round three defects: [`unreceived`] messages, a hang in the launcher's [`pmix`], and one over [`tcp`].

use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::{ptr, thread};

use super::{pmix, tcp, unreceived, windows};
use crate::api::{self, MPI_Comm};
use crate::base::test_reports;
use crate::comm::{self, OnDelete, new_key};
use crate::data::{self, datatype};
use crate::library::Defect;
use crate::lifecycle::{self, CallGuard, Startup};
use crate::{diagnostics, rma};

/// Has `MPI_Finalize` run the steps. `parent` may be null.
pub(in crate::init) fn register(startup: &Startup, guard: &CallGuard, parent: MPI_Comm) -> Result<(), api::Error> {
    if pmix::has_the_lock() {
        call_at_its_end(guard, api::MPI_COMM_SELF, wait_for_the_ranks_at_work)?;
    }
    if Defect::UnreceivedMessage.is_present() {
        for comm in [api::MPI_COMM_SELF, api::MPI_COMM_WORLD, parent] {
            call_at_its_end(guard, comm, discard_unreceived)?;
        }
    }
    if Defect::FinalizeOverTcp.is_present() {
        call_at_its_end(guard, api::MPI_COMM_WORLD, enter_the_barrier_early)?;
    }
    call_at_its_end(guard, api::MPI_COMM_SELF, after_other_callbacks)?;
    startup.set_first_key(new_key(guard, before_other_callbacks)?);
    Ok(())
}

/// Completes what was dropped and the open modexes, and frees what the layers keep until the end. It does nothing the
/// second time.
///
/// # Safety
/// MPI ends next, and no other thread is in it.
unsafe fn finish_and_free(guard: &CallGuard) {
    static IS_DONE: AtomicBool = AtomicBool::new(false);
    if IS_DONE.swap(true, SeqCst) {
        return;
    }
    lifecycle::drop_values_kept_until_finalize(guard);
    lifecycle::run_deferred_drops(guard);
    rma::unlock_all_windows(guard);
    comm::drop_spare_of_world();
    // Checked mode could not see into the waits for other ranks that follow, so it waits for them first.
    if lifecycle::unfinished_tasks() > 0 || rma::freeing_windows_waits() {
        give_reports(guard);
    }
    lifecycle::finish_background_tasks(guard, thread::yield_now);
    // Dropping a user's closure may have woken a thread.
    if windows::may_be_in_use() {
        lifecycle::abort(1, Some(&windows::IN_USE));
    }
    // SAFETY: nothing uses a window, a communicator, an operation or a datatype after this.
    unsafe {
        rma::free_all_windows(guard);
        comm::free_retired(guard);
        data::free_operations(guard);
        datatype::free_cached(guard);
    }
    // Freeing a communicator may have begun to throw messages away.
    lifecycle::finish_background_tasks(guard, thread::yield_now);
    pmix::release_the_lock();
}

/// It does nothing the second time.
fn give_reports(guard: &CallGuard) {
    static IS_DONE: AtomicBool = AtomicBool::new(false);
    if !IS_DONE.swap(true, SeqCst) && diagnostics::is_on() {
        diagnostics::finish(guard);
    }
}

/// For [`lifecycle::try_to_finalize`].
pub(super) fn before_own_finalize(guard: &CallGuard) {
    // SAFETY: MPI ends next, and no other thread is in it.
    unsafe { finish_and_free(guard) };
}

unsafe extern "C" fn before_other_callbacks(_: MPI_Comm, _: c_int, _: *mut c_void, _: *mut c_void) -> c_int {
    lifecycle::during_finalize(before_own_finalize);
    api::MPI_SUCCESS
}

unsafe extern "C" fn after_other_callbacks(_: MPI_Comm, _: c_int, _: *mut c_void, _: *mut c_void) -> c_int {
    test_reports::note_closed();
    lifecycle::during_finalize(|guard| {
        // SAFETY: MPI is still whole but ends next.
        unsafe { finish_and_free(guard) };
        give_reports(guard);
    });
    // In another program's process we have no exit handler that would do this.
    if lifecycle::process().is_none_or(|process| process.is_hosted) {
        lifecycle::remove_temporary_folders();
    }
    if lifecycle::process().is_some_and(|process| process.is_hosted) {
        diagnostics::join_watcher();
    }
    api::MPI_SUCCESS
}

unsafe extern "C" fn discard_unreceived(comm: MPI_Comm, _: c_int, _: *mut c_void, _: *mut c_void) -> c_int {
    // SAFETY: the library is about to free the communicator.
    let _ = unsafe { unreceived::discard_all(comm) };
    api::MPI_SUCCESS
}

unsafe extern "C" fn enter_the_barrier_early(world: MPI_Comm, _: c_int, _: *mut c_void, _: *mut c_void) -> c_int {
    // SAFETY: only `MPI_Finalize` deletes the world's attributes, and other code's come before this one.
    unsafe { tcp::enter_the_barrier_early(world) };
    api::MPI_SUCCESS
}

unsafe extern "C" fn wait_for_the_ranks_at_work(_: MPI_Comm, _: c_int, _: *mut c_void, _: *mut c_void) -> c_int {
    lifecycle::during_finalize(pmix::wait_for_the_ranks_at_work);
    api::MPI_SUCCESS
}

fn call_at_its_end(guard: &CallGuard, comm: MPI_Comm, callback: OnDelete) -> Result<(), api::Error> {
    if comm == api::MPI_COMM_NULL {
        return Ok(());
    }
    // SAFETY: each callback ignores the attribute, so that may be null.
    unsafe { api::MPI_Comm_set_attr(comm, new_key(guard, callback)?, ptr::null_mut()) }
}
