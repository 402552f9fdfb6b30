//! The linked build: finds MPI, asks it what it has, and generates `api` to match.

mod command;
mod discover;
mod emit;
mod header;
mod installation;
mod launcher;
mod link;
mod plan;
mod probe;
mod shape;

use header::Header;
use plan::Plan;

use super::error::Result;
use super::table::Table;
use super::version::Version;

/// The way out of any failure to find or read an installation.
const PORTABLE: &str = "Or turn on cobre-mpi's `portable` feature, which needs only Rust to build, and finds MPI when \
                        the program starts. With `cargo add` or `cargo install`, the options are:\n    \
                        --no-default-features --features portable";

pub fn build() -> Result<()> {
    let cap = Version::cap()?;
    let table = Table::load();
    let mpi = discover::installation().map_err(|error| format!("{error}\n{PORTABLE}"))?;
    let header = Header::read(&mpi, &table).map_err(|error| format!("{error}\n{PORTABLE}"))?;
    let exports = probe::exports(&mpi, &header)?;
    emit::api(&Plan::new(&table, &header, &exports, cap), &mpi)?;
    link::configure(&mpi)
}
