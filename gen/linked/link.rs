//! Tells Cargo how to link MPI and where to find it at run time, and publishes the same to dependants.

use std::fs;

use super::super::cargo::{out_dir, targets_apple};
use super::super::error::Result;
use super::installation::Installation;

pub fn configure(mpi: &Installation) -> Result<()> {
    link(mpi)?;
    publish(mpi)
}

fn link(mpi: &Installation) -> Result<()> {
    for (index, dir) in mpi.link_dirs.iter().enumerate() {
        // The system's own folder needs no help, and moving it up the loader's path would shadow other libraries.
        if dir.join("libc.so.6").exists() {
            println!("cargo::rustc-link-search=native={}", dir.display());
            continue;
        }
        // `cargo run` and `cargo test` put search folders under `target` on the loader's path, so through
        // this link even dependants, whose rpath we cannot set, load the library that they were built for.
        let link = out_dir().join(format!("lib{index}"));
        if link.is_symlink() {
            fs::remove_file(&link)?;
        }
        std::os::unix::fs::symlink(dir, &link)?;
        println!("cargo::rustc-link-search=native={}", link.display());
        for argument in ["-Xlinker", "-rpath", "-Xlinker", &dir.to_string_lossy()] {
            println!("cargo::rustc-link-arg={argument}");
        }
    }
    if !targets_apple() {
        // This lets LD_LIBRARY_PATH swap in a compatible library.
        println!("cargo::rustc-link-arg=-Wl,--enable-new-dtags");
    }
    for name in &mpi.libraries {
        println!("cargo::rustc-link-lib={name}");
    }
    Ok(())
}

/// Passes the library's folder, its C flags and its launcher on to the crate and to dependants.
fn publish(mpi: &Installation) -> Result<()> {
    if let Some(dir) = mpi.library_dir() {
        println!("cargo::metadata=lib_dir={}", dir.display());
        // This reaches `cargo build --message-format=json`, where the scripts read it.
        println!("cargo::rustc-env=COBRE_MPI_LIB_DIR={}", dir.display());
    }
    let mut flags = mpi.compile_flags.clone();
    for dir in &mpi.link_dirs {
        flags.push(format!("-L{}", dir.display()));
        flags.push(format!("-Wl,-rpath,{}", dir.display()));
    }
    flags.extend(mpi.libraries.iter().map(|name| format!("-l{name}")));
    // Our own tests compile C programs with these flags, since a wrapper may name a compiler that is not installed.
    println!("cargo::rustc-env=COBRE_MPI_C_FLAGS={}", shlex::try_join(flags.iter().map(String::as_str))?);
    let launcher = mpi.launcher.as_deref().unwrap_or("mpiexec".as_ref()).display();
    println!("cargo::metadata=mpiexec={launcher}");
    println!("cargo::rustc-env=COBRE_MPI_LAUNCHER={launcher}");
    Ok(())
}
