//! Hello world, for rsmpi.

use mpi::traits::Communicator;

fn main() {
    let universe = mpi::initialize().unwrap();
    let world = universe.world();
    println!("rank {} of {}", world.rank(), world.size());
}
