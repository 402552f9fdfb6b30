//! Seeded programs that mix thread levels, drops on any thread in any order, and failing ranks. Each must end.

use std::thread;
use std::time::Duration;

use cobre_mpi::backend::SharedMemoryProvider;
use cobre_mpi::ops::{Allreduce, Barrier, RecvFrom, SendTo};
use cobre_mpi::rte::Runtime;
use cobre_mpi::testing::{Job, TestResult};
use cobre_mpi::{Communicator, FerrompiBackend, ReduceOp, SharedWindow, ThreadLevel};
use fastrand::Rng;

const STEPS: i32 = 24;
const LONG: usize = 200_000;
const FAILURE: &str = "the seed says so";

#[derive(Clone, Copy)]
enum Failure {
    Error,
    Panic,
    PanicOnAWorker,
    Exit,
}

/// When and how a rank fails.
#[derive(Clone, Copy)]
struct Fate {
    rank: i32,
    step: i32,
    failure: Failure,
}

struct Object {
    _value: Box<dyn Send>,
    /// The other ranks need a collective's request to be dropped before this process exits.
    is_a_collective: bool,
}

/// Makes the same kind of object on all ranks. A long send to the next rank is noted in `sent`, by its tag.
fn make(
    comm: &Communicator,
    shared: &mut Rng,
    tag: i32,
    sent: &mut Vec<i32>,
) -> Result<Object, Box<dyn std::error::Error>> {
    let len = if shared.bool() { 3 } else { LONG };
    let mut is_a_collective = false;
    let value: Box<dyn Send> = match shared.u8(..8) {
        0 => Box::new(SharedWindow::<f64>::allocate(comm, len)?),
        1 => Box::new(SharedWindow::<f64>::allocate(&comm.split(comm.rank() % 2, 0)?.unwrap(), len)?),
        2 => {
            let backend = FerrompiBackend::from_communicator(comm.duplicate()?)?;
            Box::new((backend.create_shared_region::<f64>(len)?, backend))
        }
        3 => {
            sent.push(tag);
            Box::new(comm.start(SendTo::new(vec![tag; LONG], (comm.rank() + 1) % comm.size(), tag))?)
        }
        4 => Box::new(comm.start(RecvFrom::new(vec![0; len], Communicator::ANY_SOURCE, STEPS))?),
        5 => {
            is_a_collective = true;
            Box::new(comm.duplicate()?.start(Allreduce::in_place(vec![1; len], ReduceOp::Sum))?)
        }
        6 => {
            is_a_collective = true;
            let mut plan = comm.persistent(Barrier)?;
            plan.start()?;
            Box::new(plan)
        }
        _ => {
            let mut runtime = Runtime::new(comm)?;
            runtime.store(runtime.name(), "bytes", vec![1_u8; len])?;
            drop(runtime.start_modex()?);
            Box::new(runtime)
        }
    };
    Ok(Object { _value: value, is_a_collective })
}

fn fail(failure: Failure) -> TestResult {
    match failure {
        Failure::Error => Err(FAILURE.into()),
        Failure::Panic => panic!("{FAILURE}"),
        Failure::PanicOnAWorker => Ok(thread::spawn(|| panic!("{FAILURE}")).join().map_err(|_| FAILURE)?),
        Failure::Exit => {
            eprintln!("{FAILURE}");
            std::process::exit(3)
        }
    }
}

/// All ranks draw from `shared` alike. What each drops, when and where, comes from its `own` numbers.
fn program(world: &Communicator, mut shared: Rng, fate: Option<Fate>) -> TestResult {
    let mut own = Rng::with_seed(shared.u64(..) ^ world.rank() as u64);
    let mut objects = Vec::new();
    let mut sent = Vec::new();
    let mut workers = Vec::new();
    for step in 0..STEPS {
        objects.push(make(world, &mut shared, step, &mut sent)?);
        own.shuffle(&mut objects);
        while own.bool()
            && let Some(object) = objects.pop()
        {
            if own.bool() {
                let delay = Duration::from_millis(own.u64(..20));
                let must_be_joined = object.is_a_collective;
                let worker = thread::spawn(move || {
                    thread::sleep(delay);
                    drop(object);
                });
                workers.push((worker, must_be_joined));
            }
        }
        if let Some(fate) = fate
            && (fate.rank, fate.step) == (world.rank(), step)
        {
            fail(fate.failure)?;
        }
        assert_eq!(world.allreduce_scalar(step, ReduceOp::Sum)?, step * world.size());
    }
    for tag in sent {
        assert_eq!(world.recv_vec::<i32>(Communicator::ANY_SOURCE, tag)?.0, vec![tag; LONG]);
    }
    // Some workers are left to drop theirs while MPI ends.
    for (worker, must_be_joined) in workers {
        if own.bool() || must_be_joined {
            worker.join().unwrap();
        }
    }
    Ok(())
}

#[test]
fn any_mix_of_thread_levels_drops_and_failures_ends() {
    let levels = [ThreadLevel::Funneled, ThreadLevel::Serialized, ThreadLevel::Multiple];
    let failures = [Failure::Error, Failure::Panic, Failure::PanicOnAWorker, Failure::Exit];
    for seed in 0..12 {
        let mut shared = Rng::with_seed(seed);
        let ranks = shared.usize(2..=3);
        let mut job = Job::on(&[ranks]).thread_level(levels[seed as usize % levels.len()]);
        let mut fate = None;
        if seed % 2 == 1 {
            let failure = failures[seed as usize / 2 % failures.len()];
            fate = Some(Fate { rank: shared.i32(0..ranks as i32), step: shared.i32(0..STEPS), failure });
            job = job.expect_failure(FAILURE);
        }
        println!("seed {seed}");
        job.run(|mpi| program(&mpi.world(), shared, fate));
    }
}
