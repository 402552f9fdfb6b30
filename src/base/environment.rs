//! Setting an environment variable while other threads may be running.

use std::ffi::{CStr, CString, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};

/// Unlike `setenv`, this frees nothing, so other threads may read the environment meanwhile.
pub(crate) fn set_variable(name: &str, value: &OsStr) {
    unsafe extern "C" {
        static mut environ: *mut *mut c_char;
    }
    let prefix = format!("{name}=");
    let Ok(new_entry) = CString::new([prefix.as_bytes(), value.as_bytes()].concat()) else { return };
    // SAFETY: `environ` is null or a list of C strings that ends with a null. Code that changes it while other threads
    // run is unsound with or without us. The new list is never freed.
    unsafe {
        let list = AtomicPtr::from_ptr(&raw mut environ);
        let mut entries = vec![new_entry.into_raw()];
        let mut next = list.load(SeqCst);
        while !next.is_null() && !(*next).is_null() {
            if !CStr::from_ptr(*next).to_bytes().starts_with(prefix.as_bytes()) {
                entries.push(*next);
            }
            next = next.add(1);
        }
        entries.push(ptr::null_mut());
        list.store(entries.leak().as_mut_ptr(), SeqCst);
    }
}
