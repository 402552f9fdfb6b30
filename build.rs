//! Generates `cobre_mpi::api`: for the MPI library that it finds, or with the `portable` feature for any.

#[cfg(feature = "_api")]
#[path = "gen/mod.rs"]
mod generator;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "_api")]
    if let Err(error) = generator::build() {
        for line in error.to_string().lines() {
            println!("cargo::error={line}");
        }
    }
}
