//! What `COBRE_MPI_PROFILE=1` adds to a call, and to the heat example. Run it with `scripts/bench profiling`.
//!
//! The variable holds for a whole job. So this launches jobs of two ranks in turn: without it, with it, and without it
//! again as a control. The time of a short call differs far more between jobs than the profile adds. So within each job
//! it alternates with the plain MPI call, which the profile does not see, and only the difference is compared.

#[allow(dead_code)]
#[path = "../examples/heat.rs"]
mod heat;

use std::collections::BTreeMap;
use std::env;
use std::time::Instant;

use cobre_mpi::api::{self, MPI_COMM_WORLD as WORLD, MPI_DOUBLE, MPI_STATUS_IGNORE};
use cobre_mpi::grid::Grid;
use cobre_mpi::ops::{RecvFrom, SendTo};
use cobre_mpi::rma::Window;
use cobre_mpi::testing::Job;
use cobre_mpi::{Communicator, Mpi, ReduceOp, Result, ThreadLevel, scope};

const ROUNDS: usize = 31;
const BATCHES: usize = 41;
const IN_A_BATCH: usize = 500;
const HEAT: &str = "a step of heat";
const HEAT_STEPS: usize = 20;
const HEAT_BATCHES: usize = 21;

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The nanoseconds for one of that many `times`.
fn time(world: &Communicator, times: usize, mut body: impl FnMut() -> Result<()>) -> f64 {
    world.barrier().unwrap();
    let start = Instant::now();
    (0..times).try_for_each(|_| body()).unwrap();
    start.elapsed().as_nanos() as f64 / times as f64
}

/// Has rank 0 print how many nanoseconds more each of the `calls` in `ours` takes than those in `plain`.
fn compare(
    world: &Communicator,
    case: &str,
    calls: usize,
    mut plain: impl FnMut() -> Result<(), api::Error>,
    mut ours: impl FnMut() -> Result<()>,
) {
    let difference = |_| time(world, IN_A_BATCH, &mut ours) - time(world, IN_A_BATCH, || Ok(plain()?));
    let more = median((0..BATCHES).map(difference)) / calls as f64;
    if world.rank() == 0 {
        println!("{case}: {more}");
    }
}

fn time_calls(world: &Communicator) -> Result<()> {
    let other = 1 - world.rank();
    let send = &[1.0; 4];
    let recv = &mut [0.0; 4];
    let mut plain_recv = [0.0; 4];
    let from = send.as_ptr().cast();
    let to = plain_recv.as_mut_ptr().cast();

    // SAFETY: MPI is running on this thread.
    compare(world, "barrier", 1, || unsafe { api::MPI_Barrier(WORLD) }, || world.barrier());

    // SAFETY: likewise, and both buffers have four doubles.
    let plain = || unsafe { api::MPI_Allreduce(from, to, 4, MPI_DOUBLE, api::MPI_SUM, WORLD) };
    compare(world, "allreduce", 1, plain, || world.allreduce(send, recv, ReduceOp::Sum));

    // SAFETY: likewise.
    let plain = || unsafe {
        api::MPI_Send(from, 4, MPI_DOUBLE, other, 0, WORLD)?;
        api::MPI_Recv(to, 4, MPI_DOUBLE, other, 0, WORLD, MPI_STATUS_IGNORE)
    };
    compare(world, "send or recv", 2, plain, || {
        world.send(send, other, 0)?;
        world.recv(recv, other, 0).map(drop)
    });

    // SAFETY: likewise, and both requests are waited for.
    let plain = || unsafe {
        let [mut arriving, mut leaving] = [api::MPI_REQUEST_NULL; 2];
        api::MPI_Irecv(to, 4, MPI_DOUBLE, other, 0, WORLD, &mut arriving)?;
        api::MPI_Isend(from, 4, MPI_DOUBLE, other, 0, WORLD, &mut leaving)?;
        api::MPI_Wait(&mut leaving, MPI_STATUS_IGNORE)?;
        api::MPI_Wait(&mut arriving, MPI_STATUS_IGNORE)
    };
    compare(world, "start or wait", 4, plain, || {
        scope(|s| {
            let arriving = s.start(world, RecvFrom::new(&mut *recv, other, 0))?;
            s.start(world, SendTo::new(send, other, 0))?.wait()?;
            arriving.wait().map(drop)
        })
    });

    // On one node a put is a copy, which takes the same time in every job.
    Window::allocate(world, 4)?.passive(|epoch| {
        compare(world, "put", 1, || Ok(()), || epoch.put(send, other, 0));
        Ok(())
    })
}

fn run_cases(mpi: &Mpi) -> Result<()> {
    let world = &mpi.world();
    assert_eq!(world.size(), 2);
    time_calls(world)?;
    let grid = Grid::new(world, [64; 3]).periodic([true; 3]).ghosts(1).build()?;
    let mut temperatures = grid.array(|[x, y, z]| (x + y + z) as f64);
    let mut next = grid.zeros();
    // Other work on the machine only ever adds time, so the quickest batch counts.
    let batches = (0..HEAT_BATCHES)
        .map(|_| time(world, 1, || (0..HEAT_STEPS).try_for_each(|_| heat::step(&mut temperatures, &mut next))));
    let step = batches.fold(f64::INFINITY, f64::min) / HEAT_STEPS as f64;
    if world.rank() == 0 {
        println!("{HEAT}: {step}");
    }
    Ok(())
}

/// Launches a job, and gives its figure for each case.
fn launch(profile: &str) -> BTreeMap<String, f64> {
    let command = [env::current_exe().unwrap().into_os_string(), "--rank".into()];
    let output = Job::on(&[2]).env("COBRE_MPI_PROFILE", profile).run_program(command).remove(0);
    let lines = output.lines().filter_map(|line| line.split_once(": "));
    lines.map(|(case, time)| (case.into(), time.parse().unwrap())).collect()
}

fn print_table() {
    let rounds = Vec::from_iter((0..ROUNDS).map(|_| ["0", "1", "0"].map(launch)));
    println!("{:<16}{:>12}{:>12}", "", "Added", "Control");
    for case in rounds[0][0].keys() {
        let [added, control] = [1, 2].map(|job| {
            let pairs = rounds.iter().map(|round| (round[0][case], round[job][case]));
            if case == HEAT {
                format!("{:+.1}%", median(pairs.map(|(off, other)| 100.0 * (other / off - 1.0))))
            } else {
                format!("{:+.0} ns", median(pairs.map(|(off, other)| other - off)))
            }
        });
        println!("{case:<16}{added:>12}{control:>12}");
    }
}

fn main() {
    // `cargo test --all-targets` runs benchmarks too, with neither flag.
    match env::args().nth(1).as_deref() {
        Some("--bench") => print_table(),
        Some("--rank") => Mpi::run(ThreadLevel::Funneled, run_cases).unwrap(),
        _ => {}
    }
}
