//! A communicator that other code frees.
//!
//! A deferred drop or a dropped operation may outlast it. So it carries an attribute, whose deletion tells of its end.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, PoisonError};

use super::handles::{is_predefined, new_key, own_rank};
use crate::api::{self, MPI_Comm};
use crate::lifecycle::CallGuard;

#[derive(Debug)]
pub(super) struct Borrowed {
    pub(super) raw: MPI_Comm,
    /// This process's, unless it is an intercommunicator.
    pub(super) own_rank: Option<c_int>,
    /// The attribute is one more reference to it.
    is_freed: Arc<AtomicBool>,
}

impl Borrowed {
    /// # Safety
    /// The handle is live.
    pub(super) unsafe fn new(guard: &CallGuard, raw: MPI_Comm) -> Result<Self, api::Error> {
        // SAFETY: the caller vouches for the handle.
        unsafe {
            let own_rank = own_rank(guard, raw)?;
            let is_freed = if is_predefined(raw) { Arc::default() } else { flag_of(guard, raw)? };
            Ok(Self { raw, own_rank, is_freed })
        }
    }

    pub(super) fn is_freed(&self) -> bool {
        self.is_freed.load(SeqCst)
    }
}

/// The flag that the communicator's attribute points to. The first call for a communicator sets that attribute.
///
/// # Safety
/// The handle is live.
unsafe fn flag_of(guard: &CallGuard, comm: MPI_Comm) -> Result<Arc<AtomicBool>, api::Error> {
    // The lock is held to the end, since a second thread that set the attribute would delete the first one's.
    static KEY: Mutex<c_int> = Mutex::new(api::MPI_KEYVAL_INVALID);
    let mut key = KEY.lock().unwrap_or_else(PoisonError::into_inner);
    if *key == api::MPI_KEYVAL_INVALID {
        *key = new_key(guard, note_as_freed)?;
    }
    let mut flag = ptr::null::<AtomicBool>();
    let mut is_set = 0;
    // SAFETY: this key's attributes come from `Arc::into_raw`, and last as long as their communicators.
    unsafe {
        api::MPI_Comm_get_attr(comm, *key, (&raw mut flag).cast(), &mut is_set)?;
        if is_set == 0 {
            flag = Arc::into_raw(Arc::default());
            api::MPI_Comm_set_attr(comm, *key, flag.cast_mut().cast())?;
        }
        Arc::increment_strong_count(flag);
        Ok(Arc::from_raw(flag))
    }
}

unsafe extern "C" fn note_as_freed(_: MPI_Comm, _: c_int, flag: *mut c_void, _: *mut c_void) -> c_int {
    // SAFETY: the attribute comes from `Arc::into_raw`, and is deleted once.
    unsafe { Arc::from_raw(flag.cast::<AtomicBool>()) }.store(true, SeqCst);
    api::MPI_SUCCESS
}
