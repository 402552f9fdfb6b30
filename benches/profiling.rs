//! What `COBRE_MPI_PROFILE=1` adds to a call, and to the heat example. Run it with `scripts/bench profiling`.
//!
//! The variable holds for a whole job. So this launches jobs of two ranks in turn: without it, with it, and without it
//! again as a control. Each figure is the median over those rounds.

#[allow(dead_code)]
#[path = "../examples/heat.rs"]
mod heat;

use std::collections::BTreeMap;
use std::env;
use std::time::Instant;

use cobre_mpi::ops::{RecvFrom, SendTo};
use cobre_mpi::rma::Window;
use cobre_mpi::testing::Job;
use cobre_mpi::{Communicator, Mpi, ReduceOp, Result, ThreadLevel, scope};

const ROUNDS: usize = 21;
const BATCHES: usize = 21;
const IN_A_BATCH: usize = 1000;
const HEAT_STEPS: usize = 20;

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Has rank 0 print the median time of `batch` in nanoseconds, divided by `count`.
fn time(world: &Communicator, case: &str, count: usize, mut batch: impl FnMut() -> Result<()>) -> Result<()> {
    let mut times = Vec::new();
    for _ in 0..BATCHES {
        world.barrier()?;
        let start = Instant::now();
        batch()?;
        times.push(start.elapsed().as_nanos() as f64 / count as f64);
    }
    if world.rank() == 0 {
        println!("{case}: {}", median(times));
    }
    Ok(())
}

/// [`time`] for `body`, which makes that many `calls`.
fn time_calls(world: &Communicator, case: &str, calls: usize, mut body: impl FnMut() -> Result<()>) -> Result<()> {
    time(world, case, IN_A_BATCH * calls, || (0..IN_A_BATCH).try_for_each(|_| body()))
}

fn run_cases(mpi: &Mpi) -> Result<()> {
    let world = &mpi.world();
    assert_eq!(world.size(), 2);
    let other = 1 - world.rank();
    let send = &[1.0; 4];
    let recv = &mut [0.0; 4];
    time_calls(world, "barrier", 1, || world.barrier())?;
    time_calls(world, "allreduce", 1, || world.allreduce(send, recv, ReduceOp::Sum))?;
    let accelerated = world.accelerated()?;
    time_calls(world, "accelerated allreduce", 1, || accelerated.allreduce(send, recv, ReduceOp::Sum))?;
    time_calls(world, "send or recv", 2, || {
        world.send(send, other, 0)?;
        world.recv(recv, other, 0).map(drop)
    })?;
    time_calls(world, "start or wait", 4, || {
        scope(|s| {
            let arriving = s.start(world, RecvFrom::new(&mut *recv, other, 0))?;
            s.start(world, SendTo::new(send, other, 0))?.wait()?;
            arriving.wait().map(drop)
        })
    })?;
    Window::allocate(world, 4)?.passive(|epoch| time_calls(world, "put", 1, || epoch.put(send, other, 0)))?;

    let mut simulation = heat::Simulation::new(world, 64, |cell| cell as f64)?;
    time(world, "a step of heat", HEAT_STEPS, || simulation.advance(HEAT_STEPS))
}

/// Launches a job, and gives its time for each case.
fn launch(profile: &str) -> BTreeMap<String, f64> {
    let command = [env::current_exe().unwrap().into_os_string(), "--rank".into()];
    let output = Job::on(&[2]).env("COBRE_MPI_PROFILE", profile).run_program(command).remove(0);
    let lines = output.lines().filter_map(|line| line.split_once(": "));
    lines.map(|(case, time)| (case.into(), time.parse().unwrap())).collect()
}

fn compare() {
    let rounds = Vec::from_iter((0..ROUNDS).map(|_| ["0", "1", "0"].map(launch)));
    println!("{:<24}{:>12}{:>12}{:>10}{:>10}", "", "Off, in ns", "Added, ns", "Added", "Control");
    for case in rounds[0][0].keys() {
        let median_of = |figure: fn([f64; 3]) -> f64| {
            median(rounds.iter().map(|round| figure(round.each_ref().map(|job| job[case]))).collect())
        };
        println!(
            "{case:<24}{:>12.0}{:>+12.0}{:>+9.1}%{:>+9.1}%",
            median_of(|[off, _, _]| off),
            median_of(|[off, on, _]| on - off),
            median_of(|[off, on, _]| 100.0 * (on / off - 1.0)),
            median_of(|[off, _, control]| 100.0 * (control / off - 1.0)),
        );
    }
}

fn main() {
    // `cargo test --all-targets` runs benchmarks too, with neither flag.
    match env::args().nth(1).as_deref() {
        Some("--bench") => compare(),
        Some("--rank") => Mpi::run(ThreadLevel::Funneled, run_cases).unwrap(),
        _ => {}
    }
}
