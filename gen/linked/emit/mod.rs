//! Writes `api.rs`, and the C file that gives the header's macros an address.

mod constants;
mod docs;
mod facts;
mod output;
mod procedures;
mod types;

use output::Output;

use super::super::cargo::{out_dir, write};
use super::super::error::Result;
use super::header::INCLUDES;
use super::installation::Installation;
use super::plan::Plan;

pub fn api(plan: &Plan, mpi: &Installation) -> Result<()> {
    // The generated code depends on `api::Error`, so that type's messages get the library's name by another way.
    println!("cargo::rustc-env=COBRE_MPI_BUILT_FOR={}", facts::built_for(plan));

    let mut output = Output { rust: facts::all(plan), c: INCLUDES.into() };
    output.rust += &types::all(plan)?;
    constants::emit(plan, &mut output);
    procedures::emit(plan, &mut output);

    write("api.rs", &output.rust)?;
    write("macros.c", &output.c)?;
    let macros = out_dir().join("macros.c");
    cc::Build::new().file(macros).flags(&mpi.compile_flags).flag("-w").opt_level(2).try_compile("cobre_mpi_macros")?;
    Ok(())
}
