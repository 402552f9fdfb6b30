//! Finds MPI, asks it what it has, and generates `cobre_mpi::api` to match.

#[cfg(feature = "mpi")]
#[path = "gen/mod.rs"]
mod generator;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "mpi")]
    if let Err(error) = build() {
        error.to_string().lines().for_each(|line| println!("cargo::error={line}"));
    }
}

#[cfg(feature = "mpi")]
fn build() -> generator::Result<()> {
    use generator::{discover, emit, header::Header, link, plan::Plan, probe, table};

    let cap = table::Version::cap()?;
    let table = table::Table::load();
    let mpi = discover::installation()?;
    let header = Header::read(&mpi, &table)?;
    let exports = probe::exports(&mpi, &header)?;
    emit::api(&Plan::new(&table, &header, &exports, cap), &mpi)?;
    link::to(&mpi)
}
