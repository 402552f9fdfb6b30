//! The binary interface that a library speaks.

use std::ffi::{CStr, c_int, c_void};
use std::mem::{self, MaybeUninit};

/// A family of libraries that agree on handles and constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Abi {
    #[error("Open MPI's ABI")]
    OpenMpi,
    #[error("MPICH's ABI")]
    Mpich,
    #[error("the MPI 5 standard ABI")]
    Standard,
}

/// MPICH gives the same version string under both of its ABIs; only `MPI_Abi_get_version` tells them apart.
/// It is looked up at run time, since the library that is loaded may have it when the build's did not.
pub(crate) fn loaded_is_standard_abi() -> bool {
    let (Some((get_version, library)), Some((_, in_use))) = (find(c"PMPI_Abi_get_version"), find(c"PMPI_Init")) else {
        return false;
    };
    let mut major = 0;
    let mut minor = 0;
    // SAFETY: the standard's prototype. The call is allowed at any time.
    unsafe {
        let get_version: unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int = mem::transmute(get_version);
        get_version(&mut major, &mut minor);
    }
    library.dli_fbase == in_use.dli_fbase && major >= 1
}

/// The file that the loader took MPI from.
#[cfg(feature = "cli")]
pub(crate) fn loaded_file() -> Option<String> {
    // SAFETY: `dladdr` gives a C string, which lasts while the library is loaded.
    Some(unsafe { CStr::from_ptr(find(c"PMPI_Init")?.1.dli_fname) }.to_string_lossy().into())
}

/// A symbol's address, and the library that defines it.
fn find(symbol: &CStr) -> Option<(*mut c_void, libc::Dl_info)> {
    let mut info = MaybeUninit::uninit();
    // SAFETY: `dladdr` accepts any address, and fills `info` when it returns non-zero.
    unsafe {
        let address = libc::dlsym(libc::RTLD_DEFAULT, symbol.as_ptr());
        (libc::dladdr(address, info.as_mut_ptr()) != 0).then(|| (address, info.assume_init()))
    }
}
