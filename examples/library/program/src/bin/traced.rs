//! Uses the library, and puts the rank into each line of `tracing`.

use cobre_mpi::{Mpi, ThreadLevel};
use ring::{Error, Ring};

fn main() -> Result<(), Error> {
    Mpi::run(ThreadLevel::Funneled, |mpi| {
        let world = mpi.world();
        tracing_subscriber::fmt::init();
        let _span = tracing::error_span!("mpi", rank = world.rank()).entered();

        Ring::new(&world)?.add(&mut [1, 2])
    })
}
