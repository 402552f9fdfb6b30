//! Asking the system's loader about the shared libraries that are in the process.

use std::ffi::{CStr, OsStr, c_void};
use std::mem;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use libloading::os::unix::{Library, RTLD_LAZY, RTLD_LOCAL};

/// `None` unless the process has already loaded a library of that name.
pub(crate) fn if_loaded(name: &Path) -> Option<Library> {
    // SAFETY: this loads nothing, so no code of the library runs.
    unsafe { Library::open(Some(name), RTLD_LAZY | RTLD_LOCAL | libc::RTLD_NOLOAD) }.ok()
}

/// The address of a symbol in a library, or in those that it needs.
pub(crate) fn address_in(library: &Library, name: &CStr) -> Option<*mut c_void> {
    // SAFETY: any symbol's address is a pointer.
    unsafe { library.get::<*mut c_void>(name.to_bytes_with_nul()) }.ok().map(|symbol| *symbol)
}

/// The file that an address was loaded from.
pub(crate) fn file_of(address: *const c_void) -> Option<PathBuf> {
    // SAFETY: zeros are a valid `Dl_info`, and `dladdr` accepts any address. The name that it gives is a C string.
    unsafe {
        let mut info: libc::Dl_info = mem::zeroed();
        if libc::dladdr(address, &mut info) == 0 || info.dli_fname.is_null() {
            return None;
        }
        Some(OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes()).into())
    }
}
