//! Hello world, for this crate and for ferrompi.

#[cfg(feature = "cobre-mpi")]
use cobre_mpi as ferrompi;
use ferrompi::{Mpi, Result};

fn main() -> Result<()> {
    let mpi = Mpi::init()?;
    let world = mpi.world();
    println!("rank {} of {}", world.rank(), world.size());
    Ok(())
}
