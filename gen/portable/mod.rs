//! The portable build: generates an `api` that translates each call for the library that is loaded at run time.
//!
//! It reads only the tables, and runs no other program. `src/api/portable` has what the generated code calls.

mod callbacks;
mod constants;
mod families;
mod procedures;
mod translations;
mod types;

use families::Families;
use translations::Translations;

use super::cargo::write;
use super::error::Result;
use super::table::Table;
use super::version::Version;

pub fn build() -> Result<()> {
    let cap = Version::cap()?.unwrap_or(Version::NEWEST);
    let table = Table::load();
    let families = Families::load();
    let translations = Translations::load();
    write("types.rs", &(types::all(&table) + &constants::public(&table, &families, cap)))?;
    write("values.rs", &constants::values(&table, &families, cap))?;
    write("callbacks.rs", &callbacks::all(&table, &translations))?;
    write("list.rs", &procedures::list(&table, cap))?;
    write("procedures.rs", &procedures::all(&table, &translations))?;
    println!("cargo::rustc-cfg=portable");
    println!("cargo::metadata=mpiexec=mpiexec");
    Ok(())
}
