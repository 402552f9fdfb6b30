//! The binary interface that a library speaks.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::mem::{self, MaybeUninit};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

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
    let Some(abi_get_version) = find(c"PMPI_Abi_get_version") else { return false };
    let Some(init) = find(c"PMPI_Init") else { return false };
    let mut major = 0;
    let mut minor = 0;
    // SAFETY: the prototype is the standard's, and the call is allowed at any time.
    unsafe {
        let get_version: unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int =
            mem::transmute(abi_get_version.address);
        get_version(&mut major, &mut minor);
    }
    // The answer counts only if it comes from the library that is in use.
    abi_get_version.library.dli_fbase == init.library.dli_fbase && major >= 1
}

/// Whether the library that is in use has this symbol. Another library in the process does not count.
pub(crate) fn library_exports(name: &CStr) -> bool {
    let Some(file) = find(c"PMPI_Init").map(|init| init.library.dli_fname) else { return false };
    // SAFETY: both are C strings, and the library is loaded already, so that no code of it runs.
    unsafe {
        let library = libc::dlopen(file, libc::RTLD_LAZY | libc::RTLD_NOLOAD);
        // A library that is linked statically cannot be opened, and then the whole process stands for it.
        !libc::dlsym(if library.is_null() { libc::RTLD_DEFAULT } else { library }, name.as_ptr()).is_null()
    }
}

/// The file that the loader took MPI from.
pub(crate) fn loaded_file() -> Option<PathBuf> {
    let init = find(c"PMPI_Init")?;
    // SAFETY: `dladdr` gives a C string, which lasts while the library is loaded.
    let path = unsafe { CStr::from_ptr(init.library.dli_fname) };
    Some(OsStr::from_bytes(path.to_bytes()).into())
}

/// The address of a symbol in the loaded libraries.
pub(crate) fn address_of(name: &CStr) -> Option<*mut c_void> {
    // SAFETY: `name` is a C string.
    let address = unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
    if address.is_null() { None } else { Some(address) }
}

struct Symbol {
    address: *mut c_void,
    /// The library that defines the symbol.
    library: libc::Dl_info,
}

fn find(name: &CStr) -> Option<Symbol> {
    let address = address_of(name)?;
    let mut library = MaybeUninit::uninit();
    // SAFETY: `dladdr` accepts any address.
    if unsafe { libc::dladdr(address, library.as_mut_ptr()) } == 0 {
        return None;
    }
    // SAFETY: `dladdr` has filled `library`, since it did not return 0.
    Some(Symbol { address, library: unsafe { library.assume_init() } })
}
