//! Couples an ocean and an atmosphere, with a server that prints for both. They find each other by the handshake.
//!
//! `scripts/example coupled` runs `mpiexec -n 2 coupled ocean : -n 2 coupled atmosphere : -n 1 coupled server`.
//! One program plays all three roles here, but they share nothing except the groups' names and their messages.

use std::env;
use std::error::Error;

use cobre_mpi::{Communicator, Mpi, ReduceOp, Result, ThreadLevel, handshake};

const DAYS: usize = 5;
/// The heat that flows in a day, for each degree of difference.
const CONDUCTANCE: f64 = 0.4;
const OCEAN: usize = 0;
const ATMOSPHERE: usize = 1;
const NAMES: [&str; 2] = ["ocean", "atmosphere"];
const CAPACITIES: [f64; 2] = [4.0, 1.0];

/// Each rank has one cell.
fn model(world: &Communicator, which: usize, mut temperature: f64) -> Result<()> {
    let groups = handshake(world, &[NAMES[which], "coupling", "output"])?;
    let (own, coupling, output) = (&groups[0], &groups[1], &groups[2]);
    let server = output.allreduce_scalar(-1, ReduceOp::Max)?;
    for _ in 0..DAYS {
        let mean = own.allreduce_scalar(temperature, ReduceOp::Sum)? / f64::from(own.size());
        if own.rank() == 0 {
            output.send(&[mean], server, which as i32)?;
        }
        let mut means = [0.0; 2];
        means[which] = if own.rank() == 0 { mean } else { 0.0 };
        coupling.allreduce_inplace(&mut means, ReduceOp::Sum)?;
        temperature += CONDUCTANCE * (means[1 - which] - temperature) / CAPACITIES[which];
    }
    Ok(())
}

fn serve(world: &Communicator) -> Result<()> {
    let output = &handshake(world, &["output"])?[0];
    if output.allreduce_scalar(output.rank(), ReduceOp::Max)? != output.rank() {
        return Ok(());
    }
    for day in 0..DAYS {
        let [mut ocean, mut air] = [[0.0]; 2];
        output.recv::<f64>(&mut ocean, Communicator::ANY_SOURCE, OCEAN as i32)?;
        output.recv::<f64>(&mut air, Communicator::ANY_SOURCE, ATMOSPHERE as i32)?;
        println!("day {day}: ocean {:.3} °C, atmosphere {:.3} °C", ocean[0], air[0]);
    }
    Ok(())
}

pub(crate) fn play(role: &str) -> Result<(), Box<dyn Error>> {
    Mpi::run(ThreadLevel::Funneled, |mpi| {
        let world = mpi.world();
        let roles = ["ocean", "atmosphere", "server"];
        let bit = roles.iter().position(|each| *each == role).map_or(1 << 3, |position| 1_u8 << position);
        if world.allreduce_scalar(bit, ReduceOp::BitwiseOr)? != 0b111 {
            return Err("usage: mpiexec -n 2 coupled ocean : -n 2 coupled atmosphere : -n 1 coupled server".into());
        }
        Ok(match role {
            "ocean" => model(&world, OCEAN, 10.0),
            "atmosphere" => model(&world, ATMOSPHERE, 30.0),
            _ => serve(&world),
        }?)
    })
}

fn main() -> Result<(), Box<dyn Error>> {
    play(&env::args().nth(1).unwrap_or_default())
}
