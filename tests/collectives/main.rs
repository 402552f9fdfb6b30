//! Every collective, in every mode, and with every reduction, against a serial model.

mod accelerated;
mod extremes;
mod model;
mod run;

use std::time::Duration;

use cobre_mpi::ops::{Allgather, Allreduce, Broadcast, Gather, Scatter};
use cobre_mpi::testing::{Job, TestResult};
use cobre_mpi::{Communicator, Mpi, ReduceOp};
use fastrand::Rng;
use model::{COLLECTIVES, Case, Collective, REDUCTIONS};
use run::{MODES, check_moving, check_reducing};

const LIMIT: Duration = Duration::from_secs(120);

/// Runs a case on one element type, and gives what went wrong.
type Check = fn(&Communicator, &Case) -> Option<String>;

/// The element types and operators to try a collective with. The first type is `f64`, and the last has an odd size.
fn types_and_operators(collective: Collective) -> (&'static [Check], &'static [ReduceOp]) {
    const REDUCED: &[Check] = &[
        check_reducing::<f64>,
        check_reducing::<f32>,
        check_reducing::<isize>,
        check_reducing::<i64>,
        check_reducing::<i32>,
        check_reducing::<i16>,
        check_reducing::<i8>,
        check_reducing::<usize>,
        check_reducing::<u64>,
        check_reducing::<u32>,
        check_reducing::<u16>,
        check_reducing::<u8>,
    ];
    // The reductions show that each primitive has the right datatype. To move it, only its size matters.
    const MOVED: &[Check] =
        &[check_moving::<f64>, check_moving::<i32>, check_moving::<u16>, check_moving::<u8>, check_moving::<[u8; 3]>];
    if collective.reduces() { (REDUCED, &REDUCTIONS) } else { (MOVED, &REDUCTIONS[..1]) }
}

/// Every combination with one of `lengths`, and then every collective and mode with each of `long_lengths`.
fn sweep(mpi: &Mpi, lengths: &[usize], long_lengths: &[usize]) -> TestResult {
    let world = mpi.world();
    let size = world.size() as usize;
    let mut random = Rng::with_seed(size as u64);
    let mut wrong = Vec::new();
    for (collective, in_place) in COLLECTIVES {
        for mode in MODES {
            let case = |random: &mut Rng, op, length| {
                let root = random.usize(..size);
                let seed = random.u64(..1 << 32);
                let usize_counts = random.bool();
                Case { collective, in_place, mode, op, length, root, usize_counts, size, seed }
            };
            let (types, ops) = types_and_operators(collective);
            for check in types {
                for &op in ops {
                    // A collective that only moves has few types, so it takes each length.
                    let one = [lengths[random.usize(..lengths.len())]];
                    for &length in if collective.reduces() { &one[..] } else { lengths } {
                        wrong.extend(check(&world, &case(&mut random, op, length)));
                    }
                }
            }
            for &length in long_lengths {
                wrong.extend(types[0](&world, &case(&mut random, ReduceOp::Sum, length)));
            }
        }
    }
    assert!(wrong.is_empty(), "{} cases are wrong:\n{}", wrong.len(), wrong.join("\n"));
    Ok(())
}

fn sweep_the_usual_routes(sizes: &[usize]) {
    // Libraries change algorithm with the length.
    Job::on(sizes).time_limit(LIMIT).run(|mpi| sweep(mpi, &[0, 1, 2, 3, 5, 8, 70], &[600, 4_000, 70_000]));
}

fn sweep_the_large_count_routes(sizes: &[usize]) {
    let job = Job::on(sizes).time_limit(LIMIT).large_count_threshold(5);
    job.run(|mpi| sweep(mpi, &[0, 1, 2, 5, 6, 10, 11], &[23]));
}

#[test]
fn all_agree_with_the_model() {
    sweep_the_usual_routes(&[1, 2, 3]);
}

#[test]
fn all_agree_with_the_model_on_the_large_count_routes() {
    sweep_the_large_count_routes(&[1, 2, 3]);
}

/// It stands apart because it is slow where ranks outnumber the cores and never yield.
#[test]
fn so_they_do_on_four_ranks() {
    sweep_the_usual_routes(&[4]);
    sweep_the_large_count_routes(&[4]);
}

#[test]
fn checked_mode_lets_them_all_through() {
    Job::on(&[2]).time_limit(LIMIT).env("COBRE_MPI_CHECK", "1").run(|mpi| sweep(mpi, &[0, 1, 2, 5], &[4_000]));
}

#[test]
fn ranks_may_start_their_plans_in_different_orders() {
    // Where the library has them right, the last two stay native.
    let job = Job::on(&[2, 3, 4]).env("COBRE_MPI_DEFECTS", "PersistentGather,PersistentScatter");
    job.run(|mpi| {
        let world = mpi.world();
        let me = world.rank() as usize;
        let size = world.size() as usize;
        let mut plans = [
            world.persistent(Allgather::in_place(vec![0; size]))?,
            world.persistent(Allgather::in_place(vec![0; size]))?,
            world.persistent(Gather::in_place(vec![0; if me == 1 { size } else { 1 }], 1))?,
            world.persistent(Scatter::in_place(vec![0; if me == 1 { size } else { 1 }], 1))?,
            world.persistent(Allreduce::in_place(vec![0], ReduceOp::Max))?,
            world.persistent(Broadcast::new(vec![0], 1))?,
        ];
        let mut own = Rng::with_seed(me as u64);
        for round in 0..8 {
            let value = |plan: usize, rank: usize| 1000 * round + 10 * plan + rank;
            let mut order = [0, 1, 2, 3, 4, 5];
            own.shuffle(&mut order);
            for plan in order {
                plans[plan].buffers()?.fill(value(plan, me));
                plans[plan].start()?;
            }
            own.shuffle(&mut order);
            for plan in order {
                let expected: Vec<usize> = match plan {
                    2 if me != 1 => vec![value(plan, me)],
                    0..=2 => (0..size).map(|rank| value(plan, rank)).collect(),
                    3 if me == 1 => vec![value(plan, 1); size],
                    4 => vec![value(plan, size - 1)],
                    _ => vec![value(plan, 1)],
                };
                assert_eq!(plans[plan].wait()?, expected, "plan {plan}");
            }
        }
        Ok(())
    });
}
