//! Nonblocking collectives through shared memory.

use std::time::Duration;

use cobre_mpi::ops::{Allreduce, Barrier, Broadcast};
use cobre_mpi::testing::{Job, TestResult};
use cobre_mpi::{Communicator, Mpi, MpiErrorClass, Pending, PendingSet, ReduceOp::Sum, Result};
use fastrand::Rng;

use crate::assert_refused;

/// Around what fits beside a stamp, and what fits a slot.
const LENGTHS: [usize; 7] = [0, 1, 4, 5, 300, 1024, 1025];

/// The sum of these depends on their order.
fn term(rank: i32, number: usize, index: usize) -> f64 {
    [1e16, 1.0, -1e16, 0.1][rank as usize % 4] + (number + index) as f64
}

enum Started {
    Vector(Pending<Vec<f64>>, Vec<f64>),
    Pair(Pending<(Vec<f64>, Vec<f64>)>, Vec<f64>),
    Barrier(Pending<()>),
}

impl Started {
    fn new(comm: &Communicator, number: usize, common: &mut Rng) -> Result<Self> {
        let kind = common.u8(..4);
        // The library sums the longest in its own order.
        let len = LENGTHS[common.usize(..LENGTHS.len() - usize::from(kind < 2 && comm.size() > 2))];
        let terms_of = |rank| Vec::from_iter((0..len).map(|index| term(rank, number, index)));
        let own = terms_of(comm.rank());
        let sum = |index| (1..comm.size()).fold(term(0, number, index), |sum, rank| sum + term(rank, number, index));
        let sums = Vec::from_iter((0..len).map(sum));
        let root = common.i32(0..comm.size());
        Ok(match kind {
            0 => Self::Vector(comm.start(Allreduce::in_place(own, Sum))?, sums),
            1 => Self::Pair(comm.start(Allreduce::new(own, vec![0.0; len], Sum))?, sums),
            2 => Self::Vector(comm.start(Broadcast::new(own, root))?, terms_of(root)),
            _ => Self::Barrier(comm.start(Barrier)?),
        })
    }

    fn finish(self) -> Result<()> {
        match self {
            Self::Vector(pending, expected) => assert!(pending.wait()? == expected),
            Self::Pair(pending, expected) => assert!(pending.wait()?.1 == expected),
            Self::Barrier(pending) => pending.wait()?,
        }
        Ok(())
    }
}

/// Each rank starts a burst, and finishes or drops its requests in an order of its own. In every other burst the last
/// rank starts all of its own before any other rank starts one, and finishes them before any other looks at one.
fn bursts(mpi: &Mpi) -> TestResult {
    let world = mpi.world();
    let fast = world.accelerated()?;
    assert!(fast.is_accelerated());
    let last = world.size() - 1;
    let mut common = Rng::with_seed(1);
    let mut own = Rng::with_seed(2 + world.rank() as u64);
    let after_the_last = |is_in_force: bool, work: &mut dyn FnMut() -> Result<()>| -> Result<()> {
        if is_in_force && world.rank() != last {
            world.recv(&mut [0], last, 0)?;
        }
        work()?;
        (0..last).filter(|_| is_in_force && world.rank() == last).try_for_each(|rank| world.send(&[0], rank, 0))
    };
    for (burst, count) in [1, 3, 6, 7, 40, 40, 2, 13, 5].into_iter().enumerate() {
        let mut all = Vec::new();
        after_the_last(burst % 2 == 1, &mut || {
            all = (0..count).map(|number| Started::new(&fast, number, &mut common)).collect::<Result<_>>()?;
            Ok(())
        })?;
        own.shuffle(&mut all);
        all.truncate(count - own.usize(..=count / 4));
        after_the_last(burst % 2 == 1, &mut || all.drain(..).try_for_each(Started::finish))?;
    }
    // They outlive their communicator, and a set finishes them.
    let mut set = PendingSet::new();
    for number in 0..20 {
        set.insert(number, fast.start(Allreduce::in_place(vec![number], Sum))?);
    }
    drop(fast);
    let finished = set.wait_all()?;
    assert_eq!(finished.len(), 20);
    assert!(finished.iter().all(|each| each.buffer == [each.key * world.size()]));
    Ok(())
}

#[test]
fn any_number_finish_in_any_order_with_the_bits_of_a_loop_over_the_ranks() {
    Job::on(&[2, 3, 5]).time_limit(Duration::from_secs(120)).run(bursts);
}

#[test]
fn ranks_that_disagree_all_get_an_error_and_can_go_on() {
    Job::on(&[2]).run(|mpi| {
        let fast = mpi.world().accelerated()?;
        let rank = fast.rank();
        let other_length = fast.start(Allreduce::in_place(vec![1; 3 + 100 * rank as usize], Sum))?.wait();
        let other_root = fast.start(Broadcast::new(vec![rank], 1 - rank))?.wait();
        assert_refused(other_length, MpiErrorClass::Arg, "the ranks disagree");
        assert_refused(other_root, MpiErrorClass::Arg, "the ranks disagree");
        assert_eq!(fast.start(Allreduce::in_place(vec![1], Sum))?.wait()?, [2]);
        Ok(())
    });
}
