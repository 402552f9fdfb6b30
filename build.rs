//! Finds MPI, asks it what it has, and generates `cobre_mpi::api` to match.

#[cfg(feature = "mpi")]
#[path = "gen/mod.rs"]
mod generator;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "mpi")]
    if let Err(error) = build() {
        for line in error.to_string().lines() {
            println!("cargo::error={line}");
        }
    }
}

#[cfg(feature = "mpi")]
fn build() -> generator::error::Result<()> {
    use generator::{discover, emit, header::Header, link, plan::Plan, probe, table::Table, version::Version};

    let cap = Version::cap()?;
    let table = Table::load();
    let mpi = discover::installation()?;
    let header = Header::read(&mpi, &table)?;
    let exports = probe::exports(&mpi, &header)?;
    emit::api(&Plan::new(&table, &header, &exports, cap), &mpi)?;
    link::configure(&mpi)
}
