//! Uses the library, and puts the rank into each line of `log`.

use std::io::Write;

use cobre_mpi::{Mpi, ThreadLevel};
use num_complex::Complex;
use ring::{Error, Ring};

fn main() -> Result<(), Error> {
    Mpi::run(ThreadLevel::Funneled, |mpi| {
        let world = mpi.world();
        let rank = world.rank();
        env_logger::builder()
            .format(move |line, record| writeln!(line, "rank {rank} {}: {}", record.level(), record.args()))
            .init();

        let mut values = [Complex::new(1.0, f64::from(rank))];
        Ring::new(&world)?.add(&mut values)?;
        if rank == 0 {
            println!("{} on {}", values[0], cobre_mpi::library::loaded());
        }
        Ok(())
    })
}
