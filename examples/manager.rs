//! A manager spawns workers, which work out pi for it. Run it with `scripts/example manager 1`.
//!
//! The workers are this same program. A process can tell which it is by whether it has a parent.

use std::env;
use std::error::Error;

use cobre_mpi::{Communicator, Info, InterCommunicator, Mpi, ReduceOp, Result, Root, ThreadLevel};

const WORKERS: i32 = 3;

fn manage(world: &Communicator, workers: InterCommunicator) -> Result<()> {
    // The managers call their first rank `Local(0)`, and the workers call it `Remote(0)`.
    workers.broadcast(&mut [1_000_000_usize], Root::Local(0))?;
    let mut pi = [0.0];
    workers.reduce(&[], &mut pi, ReduceOp::Sum, Root::Local(0))?;

    // Once merged, the managers and the workers are the ranks of one ordinary communicator.
    let all = workers.merge(false)?;
    let processes = all.allreduce_scalar(1, ReduceOp::Sum)?;
    if world.rank() == 0 {
        println!("{} workers of {processes} processes find that pi is {:.9}", workers.remote_size(), pi[0]);
    }
    drop(all);
    workers.disconnect()
}

fn work(managers: InterCommunicator) -> Result<()> {
    let mut strips = [0_usize];
    managers.broadcast(&mut strips, Root::Remote(0))?;

    // Each worker adds up its share of the strips under 4 / (1 + x²), from 0 to 1.
    let width = 1.0 / strips[0] as f64;
    let own_strips = (managers.rank() as usize..strips[0]).step_by(managers.size() as usize);
    let area: f64 = own_strips.map(|strip| 4.0 * width / (1.0 + ((strip as f64 + 0.5) * width).powi(2))).sum();
    managers.reduce(&[area], &mut [], ReduceOp::Sum, Root::Remote(0))?;

    managers.merge(true)?.allreduce_scalar(1, ReduceOp::Sum)?;
    managers.disconnect()
}

fn main() -> Result<(), Box<dyn Error>> {
    Mpi::run(ThreadLevel::Funneled, |mpi| {
        match mpi.parent()? {
            Some(managers) => work(managers)?,
            None => manage(&mpi.world(), mpi.world().spawn([env::current_exe()?], WORKERS, &Info::null())?)?,
        }
        Ok(())
    })
}
