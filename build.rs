//! Generates `cobre_mpi::api`: for the MPI library that it finds, or with the `portable` feature for any.

#[cfg(any(feature = "mpi", feature = "portable"))]
#[path = "gen/mod.rs"]
mod generator;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if cfg!(all(feature = "_api", not(any(feature = "mpi", feature = "portable")))) {
        println!(
            "cargo::error=cobre-mpi's features `serde`, `cli` and `ferrompi-requests` need MPI. Also turn on \
             `portable`, or `mpi` for the linked build."
        );
    }
    #[cfg(any(feature = "mpi", feature = "portable"))]
    if let Err(error) = generator::build() {
        for line in error.to_string().lines() {
            println!("cargo::error={line}");
        }
    }
}
