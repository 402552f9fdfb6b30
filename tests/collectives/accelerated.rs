//! The collectives of an accelerated communicator, against the same model.

use std::time::Duration;

use cobre_mpi::testing::{Job, TestResult};
use cobre_mpi::{Communicator, Mpi, ReduceOp};
use fastrand::Rng;

use crate::model::{COLLECTIVES, Case, Collective::*};
use crate::run::{Mode, check_moving};
use crate::{Check, types_and_operators};

/// Where `f32` stands among the types that are reduced.
const F32: usize = 1;

/// The bytes at which a call changes its way: those that lie beside a stamp, the longest direct reduction, the shortest
/// that may be streamed, the longest broadcast of one round, the longest short call, a slot, and the most that is
/// accelerated between nodes.
const BOUNDARIES: [usize; 7] = [32, 2 << 10, 4 << 10, 16 << 10, 30 << 10, 120 << 10, 256 << 10];

/// Every type and reduction at short lengths, and then each collective just below, at and above each of `boundaries`.
fn sweep(mpi: &Mpi, boundaries: &[usize]) -> TestResult {
    let fast = mpi.world().accelerated()?;
    let size = fast.size() as usize;
    assert_eq!(fast.is_accelerated(), size > 1);
    let is_one_node = mpi.world().split_shared()?.size() == fast.size();
    let mut random = Rng::with_seed(size as u64);
    let mut wrong = Vec::new();
    for (collective, in_place) in COLLECTIVES {
        if !is_one_node && !matches!(collective, Barrier | Broadcast | Allgather | Allgatherv | Reduce | Allreduce) {
            continue;
        }
        let mut run = |random: &mut Rng, check: Check, op, length| {
            let root = random.usize(..size);
            let seed = random.u64(..1 << 32);
            let usize_counts = random.bool();
            let case = Case { collective, in_place, mode: Mode::Blocking, op, length, root, usize_counts, size, seed };
            wrong.extend(check(&fast, &case));
        };
        let (types, ops) = types_and_operators(collective);
        for (index, &check) in types.iter().enumerate() {
            for &op in ops {
                // A product of so many floats is not exact, and between nodes it is not in rank order.
                let is_inexact = op == ReduceOp::Prod && index == F32 && size > 4;
                // Each call between nodes waits for the library, which is slow with more ranks than cores.
                if is_one_node || (!is_inexact && random.u8(..4) == 0) {
                    let length = [0, 1, 2, 3, 5, 8, 70, 300][random.usize(..8)];
                    run(&mut random, check, op, length);
                }
            }
        }
        for &bytes in boundaries {
            let odd_size = if collective.reduces() { 1 } else { 3 };
            for length in [bytes / 8 - 1, bytes / 8, bytes / 8 + 1] {
                run(&mut random, types[0], ReduceOp::Sum, length);
            }
            run(&mut random, types[types.len() - 1], ReduceOp::Sum, bytes / odd_size + 1);
        }
    }
    assert!(wrong.is_empty(), "{} cases are wrong:\n{}", wrong.len(), wrong.join("\n"));
    Ok(())
}

fn job(ranks: &[usize]) -> Job {
    Job::on(ranks).time_limit(Duration::from_secs(180))
}

#[test]
fn on_one_to_nine_ranks_all_agree_with_the_model() {
    job(&[1, 3, 4, 5, 6, 7, 8, 9]).run(|mpi| sweep(mpi, &BOUNDARIES[..6]));
}

#[test]
fn and_so_they_do_as_the_ring_comes_round_and_where_results_are_streamed() {
    // Two ranks reduce half a slot at a time.
    let slots = [1, 7, 8, 14, 16].map(|halves| halves * (64 << 10));
    job(&[2]).run(|mpi| sweep(mpi, &[&BOUNDARIES[..], &slots].concat()));
    job(&[2]).run(|mpi| {
        let fast = mpi.world().accelerated()?;
        for (collective, in_place) in [(Allgather, false), (Allgather, true), (Alltoall, false)] {
            let length = (1 << 20) + 1;
            let mode = Mode::Blocking;
            let case = Case {
                collective,
                in_place,
                mode,
                op: ReduceOp::Sum,
                length,
                root: 0,
                usize_counts: false,
                size: 2,
                seed: 1,
            };
            assert_eq!(check_moving::<f64>(&fast, &case), None);
        }
        Ok(())
    });
}

/// Has each collective go through `calls` cases of one length, on a communicator that `make` gives.
fn repeat(mpi: &Mpi, make: impl Fn() -> Communicator, mode: Mode, lengths: &[usize], calls: u64) {
    let size = mpi.world().size() as usize;
    for (collective, in_place) in COLLECTIVES {
        let comm = make();
        for (&length, seed) in lengths.iter().flat_map(|length| (0..calls).map(move |seed| (length, seed))) {
            let root = seed as usize % size;
            let op = ReduceOp::Sum;
            let case = Case { collective, in_place, mode, op, length, root, usize_counts: false, size, seed };
            assert_eq!(types_and_operators(collective).0[0](&comm, &case), None);
        }
    }
}

#[test]
fn and_so_they_do_in_each_way_that_a_long_call_is_tried_in() {
    job(&[2, 3]).run(|mpi| {
        // Each of three ways gets at most three calls in the first trial.
        repeat(mpi, || mpi.world().accelerated().unwrap(), Mode::Blocking, &[20_000], 10);
        Ok(())
    });
}

#[test]
fn and_in_the_first_calls_on_a_new_communicator_and_in_plans() {
    job(&[2, 4]).run(|mpi| {
        let fast = mpi.world().accelerated()?;
        repeat(mpi, || fast.duplicate().unwrap(), Mode::Blocking, &[0, 3, 9_000], 1);
        repeat(mpi, || fast.clone(), Mode::Persistent, &[0, 3, 700, 9_000], 1);
        repeat(mpi, || fast.clone(), Mode::Nonblocking, &[0, 3, 700, 9_000], 1);
        Ok(())
    });
}

#[test]
fn and_on_nodes_of_unequal_size() {
    // Dealt round-robin, and then in blocks with a node of one rank.
    job(&[5]).assume_nodes(&[0, 1]).run(|mpi| sweep(mpi, &BOUNDARIES[5..]));
    job(&[4]).assume_nodes(&[0, 1, 1, 1]).run(|mpi| sweep(mpi, &BOUNDARIES[..1]));
}

#[test]
fn and_in_checked_mode() {
    job(&[2]).env("COBRE_MPI_CHECK", "1").run(|mpi| sweep(mpi, &BOUNDARIES[..6]));
    job(&[3]).env("COBRE_MPI_CHECK", "1").assume_nodes(&[0, 1]).run(|mpi| sweep(mpi, &[]));
}

#[test]
#[ignore = "slow, so scripts/matrix runs it"]
fn and_on_many_ranks() {
    job(&[33]).time_limit(Duration::from_secs(600)).run(|mpi| sweep(mpi, &BOUNDARIES[..6]));
    job(&[11]).time_limit(Duration::from_secs(600)).assume_nodes(&[0, 1, 2, 0]).run(|mpi| sweep(mpi, &BOUNDARIES[..6]));
}

#[test]
#[ignore = "needs scripts/hosts"]
fn across_hosts_all_agree_with_the_model() {
    job(&[6]).run(|mpi| {
        assert!(mpi.world().split_shared()?.size() <= 3);
        sweep(mpi, &BOUNDARIES)
    });
}
