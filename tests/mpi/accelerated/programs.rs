//! Random programs that mix plans, halos and requests with blocking calls, in orders that MPI allows.

use std::time::Duration;

use cobre_mpi::halo::{IndexMap, NeighborhoodCommunicator, Partition, RowGatherer};
use cobre_mpi::ops::{Allreduce, Barrier};
use cobre_mpi::testing::{Job, TestResult};
use cobre_mpi::{Mpi, ReduceOp::Sum, scope};
use fastrand::Rng;

const PLANS: usize = 3;

/// In each round a rank starts everything in an order of its own. All then make the same blocking calls, and each waits
/// for each operation before any of those that it likes.
fn run(mpi: &Mpi) -> TestResult {
    let world = mpi.world();
    let fast = world.accelerated()?;
    let size = world.size() as usize;
    let me = world.rank() as usize;
    let sum_of_ranks = size * (size - 1) / 2;
    let mut plans = Vec::new();
    // On three ranks the last is too long for shared memory.
    for len in [1, 900, 20_000] {
        plans.push(fast.persistent(Allreduce::in_place(vec![0; len], Sum))?);
    }
    let mut barrier = fast.persistent(Barrier)?;
    let map = IndexMap::new(&Partition::uniform(size, size), me, &[(me + 1) % size])?;
    let mut gatherer = RowGatherer::new(NeighborhoodCommunicator::new(&world, &map)?, &map)?;

    let mut common = Rng::with_seed(1);
    let mut own = Rng::with_seed(2 + me as u64);
    for round in 0..25 {
        let mut order = Vec::from_iter(0..PLANS);
        own.shuffle(&mut order);
        for &index in &order {
            plans[index].buffers()?.fill(round + me);
            plans[index].start()?;
        }
        barrier.start()?;
        let mut ghost = [0];
        scope(|s| {
            let mut gathering = Some(gatherer.start_gather(s, &[round + me], 1, &mut ghost)?);
            let mut request = Some(s.start(&fast, Allreduce::in_place(vec![me], Sum))?);
            for _ in 0..3 {
                for plan in &mut plans {
                    match own.u8(..4) {
                        0 => _ = plan.wait()?,
                        1 => _ = plan.test()?,
                        _ => {}
                    }
                }
                match own.u8(..6) {
                    0 => barrier.wait()?,
                    1 => _ = gathering.take().map(|gathering| gathering.wait()).transpose()?,
                    2 => _ = gathering.as_mut().map(|gathering| gathering.test()).transpose()?,
                    3 => assert!(request.take().map_or(Ok(vec![sum_of_ranks]), |it| it.wait())? == [sum_of_ranks]),
                    _ => {}
                }
                let comm = if common.bool() { &world } else { &fast };
                match common.u8(..3) {
                    0 => assert_eq!(comm.allreduce_scalar(me, Sum)?, sum_of_ranks),
                    1 => _ = comm.gatherv_vec(&vec![me; 9_000], common.i32(0..world.size()))?,
                    _ if me == 0 => comm.ssend(&[0], 1, 0)?,
                    _ if me == 1 => _ = comm.recv(&mut [0], 0, 0)?,
                    _ => {}
                }
            }
            Ok(())
        })?;
        assert_eq!(ghost, [round + (me + 1) % size]);
        barrier.wait()?;
        for plan in &mut plans {
            assert!(plan.wait()?.iter().all(|sum| *sum == size * round + sum_of_ranks));
        }
    }
    // A plan that is dropped in a round still lets the others finish theirs.
    plans[0].buffers()?.fill(1);
    plans[0].start()?;
    if me != 0 {
        assert_eq!(plans[0].wait()?, [size]);
    }
    Ok(())
}

#[test]
fn no_order_hangs_or_changes_a_result() {
    let job = |ranks: &[usize]| Job::on(ranks).time_limit(Duration::from_secs(120));
    job(&[2, 3]).run(run);
    job(&[3]).assume_nodes(&[0, 1]).run(run);
}
