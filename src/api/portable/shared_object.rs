//! Opening a file as an MPI library, and telling its family.

use std::ffi::{CStr, CString, OsStr, c_char, c_int, c_void};
use std::fs::File;
use std::io::Read;
use std::mem::{self, MaybeUninit};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr::NonNull;

use super::family::{Family, Version};
use crate::api::text::{LONGEST_DESCRIPTION, text_of};
use crate::base::ucx;

/// A shared library that is open. Dropping it closes it.
pub(super) struct SharedObject(NonNull<c_void>);

/// What a library is.
pub(super) struct Identity {
    pub(super) family: Family,
    /// The newest version of the standard whose constants it has.
    pub(super) version: Version,
    pub(super) is_intel: bool,
}

impl SharedObject {
    /// Opens a file without adding its symbols to the process's. A name with no folder is left to the loader's search.
    pub(super) fn open(file: &Path) -> Result<Self, String> {
        if file.is_absolute() {
            check_header(file)?;
        }
        Self::open_with(file, libc::RTLD_LOCAL)
    }

    /// `None` unless the process has already loaded a library of that name.
    pub(super) fn if_loaded(name: &Path) -> Option<Self> {
        Self::open_with(name, libc::RTLD_LOCAL | libc::RTLD_NOLOAD).ok()
    }

    /// Loads a file for good, where the plug-ins that it loads in turn find its symbols.
    pub(super) fn load_globally(file: &Path) -> Result<(), String> {
        Self::open_with(file, libc::RTLD_GLOBAL).map(mem::forget)
    }

    fn open_with(file: &Path, flags: c_int) -> Result<Self, String> {
        let name = CString::new(file.as_os_str().as_bytes()).map_err(|error| error.to_string())?;
        // SAFETY: this runs the library's initialisers, as linking to it would. A failure leaves a message.
        unsafe {
            match NonNull::new(libc::dlopen(name.as_ptr(), libc::RTLD_LAZY | flags)) {
                Some(handle) => {
                    ucx::take_signals_back();
                    Ok(Self(handle))
                }
                None => Err(NonNull::new(libc::dlerror()).map_or(String::new(), |text| lossy(text.as_ptr()))),
            }
        }
    }

    /// The address of a symbol in this library or in those that it needs.
    pub(super) fn address_of(&self, name: &CStr) -> Option<*mut c_void> {
        // SAFETY: the handle is open, and the name is a C string.
        NonNull::new(unsafe { libc::dlsym(self.0.as_ptr(), name.as_ptr()) }).map(NonNull::as_ptr)
    }

    /// The file that really has MPI's procedures.
    pub(super) fn mpi_file(&self) -> Option<PathBuf> {
        let mut info = MaybeUninit::uninit();
        // SAFETY: unless `dladdr` returns 0 it fills `info`, whose name lasts while the library is open.
        unsafe {
            if libc::dladdr(self.address_of(c"PMPI_Init")?, info.as_mut_ptr()) == 0 {
                return None;
            }
            Some(OsStr::from_bytes(CStr::from_ptr(info.assume_init().dli_fname).to_bytes()).into())
        }
    }

    pub(super) fn identify(&self) -> Result<Identity, String> {
        let (Some(_), Some(claimed)) = (self.address_of(c"PMPI_Init"), self.ask_version(c"PMPI_Get_version")) else {
            return Err("it is no MPI library, since it has no PMPI_Init".into());
        };
        if claimed < (3, 1) {
            return Err(format!("it has MPI {}.{}, but 3.1 or later is needed", claimed.0, claimed.1));
        }
        let description = self.description();
        let is_intel = description.starts_with("Intel(R) MPI");
        let has = |name| self.address_of(name).is_some();
        let family = if self.ask_version(c"PMPI_Abi_get_version").is_some_and(|(major, _)| major == 1) {
            // Intel MPI 2021.17 and 2021.18 answer 1.0 too, but have twelve constants of a draft.
            if is_intel || claimed < (5, 0) {
                return Err("it has a draft of the standard ABI. Use the libmpi beside it".into());
            }
            Family::Standard
        } else if has(c"ompi_mpi_comm_world") {
            Family::OpenMpi
        } else if has(c"MPIR_Dup_fn") && has(c"MPI_UNWEIGHTED") {
            if is_intel && ["2021.11", "2021.12", "2021.13"].iter().any(|release| description.contains(release)) {
                Family::OldIntel
            } else {
                Family::Mpich
            }
        } else {
            let name = description.lines().next().unwrap_or_default();
            return Err(format!(
                "\"{name:.60}\" is of no known family: not Open MPI's, MPICH's or version 1 of the standard ABI. \
                 To use it, build without the `portable` feature"
            ));
        };
        let version = match family {
            // The table has exactly the constants of these two.
            Family::Standard | Family::OldIntel => (5, 0),
            // Open MPI claims a version only once it has all of it.
            Family::OpenMpi if has(c"PMPI_Abi_get_version") => (5, 0),
            Family::OpenMpi if has(c"PMPI_Buffer_flush") => claimed.max((4, 1)),
            // Open MPI 5 has most of MPI 4.0, though it claims 3.1.
            _ if has(c"PMPI_Session_init") => claimed.max((4, 0)),
            _ => claimed,
        };
        Ok(Identity { family, version, is_intel })
    }

    /// `None` if there is no such procedure, or if it answers -1.
    fn ask_version(&self, procedure: &CStr) -> Option<Version> {
        let mut major = -1;
        let mut minor = -1;
        // SAFETY: both such procedures have this prototype in every family, and may be called at any time.
        unsafe {
            let ask: unsafe extern "C" fn(*mut c_int, *mut c_int) -> c_int =
                mem::transmute(self.address_of(procedure)?);
            ask(&mut major, &mut minor);
        }
        Some((major.try_into().ok()?, minor.try_into().ok()?))
    }

    fn description(&self) -> String {
        let mut text = vec![0; LONGEST_DESCRIPTION];
        if let Some(address) = self.address_of(c"PMPI_Get_library_version") {
            // SAFETY: it has this prototype in every family, may be called at any time, and has room for its answer.
            unsafe {
                let ask: unsafe extern "C" fn(*mut u8, *mut c_int) -> c_int = mem::transmute(address);
                ask(text.as_mut_ptr(), &mut 0);
            }
        }
        text_of(&text)
    }
}

impl Drop for SharedObject {
    fn drop(&mut self) {
        // SAFETY: the handle is open, and no address that it gave is in use unless the library is open twice.
        unsafe { libc::dlclose(self.0.as_ptr()) };
    }
}

unsafe fn lossy(text: *const c_char) -> String {
    // SAFETY: the caller gives a C string.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into()
}

/// The first bytes of an ELF file.
fn elf_header(path: &Path) -> Option<[u8; 64]> {
    let mut header = [0; 64];
    File::open(path).and_then(|mut file| file.read_exact(&mut header)).ok()?;
    if header.starts_with(b"\x7fELF") { Some(header) } else { None }
}

pub(super) fn is_for_another_architecture(path: &Path) -> bool {
    const MACHINE: Range<usize> = 18..20;
    if path.is_file()
        && let (Some(its), Some(ours)) = (elf_header(path), elf_header("/proc/self/exe".as_ref()))
    {
        return its[MACHINE] != ours[MACHINE];
    }
    false
}

/// Refuses the files for which the loader would give a misleading reason, or would crash.
fn check_header(path: &Path) -> Result<(), String> {
    const SECTIONS_OFFSET: Range<usize> = 40..48;
    let metadata = path.metadata().map_err(|error| error.to_string())?;
    if !metadata.is_file() {
        return Err("it is no ordinary file".into());
    }
    if cfg!(target_vendor = "apple") {
        return Ok(());
    }
    if is_for_another_architecture(path) {
        return Err(format!("it is for another architecture than this program's, {}", std::env::consts::ARCH));
    }
    let header = elf_header(path).ok_or("it is no shared library")?;
    // The table of sections is the last thing in a file.
    if bytemuck::pod_read_unaligned::<u64>(&header[SECTIONS_OFFSET]) > metadata.len() {
        return Err("the file is cut short".into());
    }
    Ok(())
}
