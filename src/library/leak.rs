//! Keeping a window's memory until the process ends.

use std::ffi::{c_int, c_void};
use std::{mem, ptr};

use super::identity::{Vendor, loaded};
use crate::api::{self, MPI_Win};

/// Open MPI's `MPI_Finalize` frees the windows in its table of Fortran handles, so the window is taken out of that.
/// Other libraries leave a window alone.
///
/// # Safety
/// The window is live and has one rank, and MPI ends next.
pub(crate) unsafe fn leak_window(window: MPI_Win) {
    type SetItem = unsafe extern "C" fn(*mut c_void, c_int, *mut c_void) -> c_int;
    if loaded().vendor() != Vendor::OpenMpi || loaded().version().major > 5 {
        return;
    }
    // SAFETY: the function has this prototype in all those versions, and the index is the window's.
    unsafe {
        if let Some(table) = api::address_of(c"ompi_mpi_windows")
            && let Some(set_item) = api::address_of(c"opal_pointer_array_set_item")
            && let Ok(index) = api::MPI_Win_c2f(window)
        {
            mem::transmute::<*mut c_void, SetItem>(set_item)(table, index, ptr::null_mut());
        }
    }
}
