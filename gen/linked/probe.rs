//! Asks the real library what it exports: headers declare things that their library lacks.

use std::collections::HashSet;
use std::ffi::{CStr, c_int};
use std::mem::ManuallyDrop;

use libloading::Library;

use super::super::cargo::{from_cargo, out_dir, targets_apple};
use super::super::error::Result;
use super::command::output_of;
use super::header::Header;
use super::installation::Installation;

pub struct Exports {
    /// Those of the header's functions and variables that a program can link to.
    pub symbols: HashSet<String>,
    /// What to call the library in messages.
    pub library: String,
}

pub fn exports(mpi: &Installation, header: &Header) -> Result<Exports> {
    let declared = header.functions.keys().chain(&header.variables).cloned();
    let machine = |triple: &str| from_cargo(triple).replace("-unknown", "").replace("-pc", "");
    if machine("HOST") != machine("TARGET") {
        // A library for another machine cannot be loaded, so its header has to be believed.
        return Ok(Exports { symbols: declared.collect(), library: format!("the MPI of {}", mpi.origin) });
    }

    let library = load(mpi).map_err(|cause| format!("cannot load the MPI library of {}: {cause}", mpi.origin))?;
    // SAFETY: the address is only looked up, never used.
    let is_exported = |name: &String| unsafe { library.get::<*const ()>(name.as_bytes()) }.is_ok();
    let symbols: HashSet<String> = declared.filter(is_exported).collect();
    if !symbols.contains("MPI_Init") {
        let libraries = mpi.libraries.join(", ");
        return Err(format!("no shared library of {} ({libraries}) exports MPI_Init", mpi.origin).into());
    }
    Ok(Exports { symbols, library: library_name(&library, header)? })
}

/// Has the linker make an empty library that depends on MPI, and loads that. So the files probed are the
/// files that programs will link, linker scripts and Cray's library names included.
fn load(mpi: &Installation) -> Result<ManuallyDrop<Library>> {
    let path = out_dir().join("probe.so");
    let mut linker = cc::Build::new().cargo_metadata(false).try_get_compiler()?.to_command();
    linker.args(["-shared", "-x", "c", "/dev/null", "-o"]).arg(&path);
    if !targets_apple() {
        // An old-style rpath outranks LD_LIBRARY_PATH, which may hold another MPI with the same soname.
        linker.args(["-Wl,--no-as-needed", "-Wl,--disable-new-dtags"]);
    }
    for dir in &mpi.link_dirs {
        linker.arg("-L").arg(dir).args(["-Xlinker", "-rpath", "-Xlinker"]).arg(dir);
    }
    output_of(linker.args(mpi.libraries.iter().map(|name| format!("-l{name}"))))?;
    // SAFETY: this runs the same initialisers as any MPI program. Some leave handlers behind, so it stays loaded.
    Ok(ManuallyDrop::new(unsafe { Library::new(path) }?))
}

/// The start of the library's version string, such as `MPICH 4.0.2`.
fn library_name(library: &Library, header: &Header) -> Result<String> {
    let capacity = header.value("MPI_MAX_LIBRARY_VERSION_STRING").ok_or("this mpi.h is older than MPI 3.0")?;
    let mut buffer = vec![0; capacity as usize + 1];
    // SAFETY: the prototype and the buffer's size are the standard's, and the call is allowed before MPI_Init.
    unsafe {
        let get = library.get::<unsafe extern "C" fn(*mut u8, *mut c_int) -> c_int>(b"MPI_Get_library_version")?;
        get(buffer.as_mut_ptr(), &mut 0);
    }
    let text = CStr::from_bytes_until_nul(&buffer)?.to_string_lossy();
    let first_phrase = text.split([',', '\n']).next().unwrap_or_default();
    let words = first_phrase.split_whitespace().filter(|word| *word != "Version:");
    Ok(words.collect::<Vec<_>>().join(" "))
}
