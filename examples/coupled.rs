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

struct Model {
    /// The name of the group of its own ranks.
    name: &'static str,
    /// 0 or 1: its place in the array of mean temperatures, and the tag of its messages to the server.
    number: usize,
    heat_capacity: f64,
    first_temperature: f64,
}

const OCEAN: Model = Model { name: "ocean", number: 0, heat_capacity: 4.0, first_temperature: 10.0 };
const ATMOSPHERE: Model = Model { name: "atmosphere", number: 1, heat_capacity: 1.0, first_temperature: 30.0 };

/// Runs one rank of a model. Each rank has one cell.
fn simulate(world: &Communicator, model: &Model) -> Result<()> {
    // Both models join "coupling". Both models and the server join "output".
    let groups = handshake(world, &[model.name, "coupling", "output"])?;
    let own = &groups[0];
    let coupling = &groups[1];
    let output = &groups[2];

    // In this reduction the server offers its rank and the models offer -1, so the maximum is the server's rank.
    let server = output.allreduce_scalar(-1, ReduceOp::Max)?;

    let mut temperature = model.first_temperature;
    for _ in 0..DAYS {
        let mean = own.allreduce_scalar(temperature, ReduceOp::Sum)? / f64::from(own.size());

        // One rank speaks for the model. All the others add zeros, so the sum gives every rank both means.
        let mut means = [0.0; 2];
        if own.rank() == 0 {
            output.send(&[mean], server, model.number as i32)?;
            means[model.number] = mean;
        }
        coupling.allreduce_inplace(&mut means, ReduceOp::Sum)?;

        let other_mean = means[1 - model.number];
        temperature += CONDUCTANCE * (other_mean - temperature) / model.heat_capacity;
    }
    Ok(())
}

/// Runs one rank of the server.
fn serve(world: &Communicator) -> Result<()> {
    // The handshake is collective over the world, but each program names only the groups that it joins.
    let groups = handshake(world, &["output"])?;
    let output = &groups[0];

    // If the server has several ranks, the highest does the work.
    let server = output.allreduce_scalar(output.rank(), ReduceOp::Max)?;
    if output.rank() != server {
        return Ok(());
    }

    for day in 0..DAYS {
        let mut ocean = [0.0_f64];
        let mut air = [0.0_f64];
        output.recv(&mut ocean, Communicator::ANY_SOURCE, OCEAN.number as i32)?;
        output.recv(&mut air, Communicator::ANY_SOURCE, ATMOSPHERE.number as i32)?;
        println!("day {day}: ocean {:.3} °C, atmosphere {:.3} °C", ocean[0], air[0]);
    }
    Ok(())
}

pub(crate) fn play(role: &str) -> Result<(), Box<dyn Error>> {
    Mpi::run(ThreadLevel::Funneled, |mpi| {
        let world = mpi.world();

        // If a role were missing, the others would wait for it for ever. So each rank sets its role's bit, and
        // all check that the three roles are there, and nothing else.
        let bit: u8 = match role {
            "ocean" => 0b0001,
            "atmosphere" => 0b0010,
            "server" => 0b0100,
            _ => 0b1000,
        };
        if world.allreduce_scalar(bit, ReduceOp::BitwiseOr)? != 0b0111 {
            return Err("usage: mpiexec -n 2 coupled ocean : -n 2 coupled atmosphere : -n 1 coupled server".into());
        }

        match role {
            "ocean" => simulate(&world, &OCEAN)?,
            "atmosphere" => simulate(&world, &ATMOSPHERE)?,
            _ => serve(&world)?,
        }
        Ok(())
    })
}

fn main() -> Result<(), Box<dyn Error>> {
    let role = env::args().nth(1).unwrap_or_default();
    play(&role)
}
