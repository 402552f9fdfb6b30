//! Generates `cobre_mpi::api`: for the MPI library that it finds, or in the portable build for any.

#[cfg(feature = "any-mpi")]
#[path = "gen/mod.rs"]
mod generator;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(portable)");
    #[cfg(feature = "any-mpi")]
    if let Err(error) = generator::build() {
        for line in error.to_string().lines() {
            println!("cargo::error={line}");
        }
    }
}
