//! Array exchanges that all ranks make together.

use std::time::Duration;

use cobre_mpi::testing::{self, Job, TestResult};
use cobre_mpi::{Communicator, Layout, Mpi, MpiErrorClass::*, Transfer};
use fastrand::Rng;

use crate::assert_refused;

/// Each end of a message has a part of its rank's array with this many elements.
const PART: usize = 32 * 32;
const MESSAGES: usize = 12;
const LEN: usize = 2 * MESSAGES * PART;

/// Some elements of that part, and their indices.
fn layout_in(part: usize, count: usize, run: usize, random: &mut Rng) -> (Layout<u64>, Vec<usize>) {
    let (count, run) = if random.bool() { (count, run) } else { (run, count) };
    let stride = run + random.usize(..3);
    let indices = (0..count).flat_map(|index| (part * PART + index * stride..).take(run));
    (Layout::strided(part * PART, count, run, stride).unwrap(), indices.collect())
}

fn value(rank: i32, round: usize, index: usize) -> u64 {
    ((rank as usize * 10 + round) * LEN + index) as u64
}

/// All ranks draw the same messages between random ranks. Some share a tag, and some ranks have none.
fn random_graphs(mpi: &Mpi) -> TestResult {
    let world = mpi.world();
    let me = world.rank();
    let mut random = Rng::with_seed(7);
    for _ in 0..6 {
        let mut transfers = Vec::new();
        let mut arrivals = Vec::new();
        for message in 0..random.usize(..=MESSAGES) {
            let [source, dest] = [(); 2].map(|()| random.i32(-1..world.size()));
            let peer = |rank| if rank < 0 { Communicator::PROC_NULL } else { rank };
            let tag = random.i32(0..2);
            let [count, run] = [random.usize(..30), random.usize(1..30)];
            let (sent, from) = layout_in(2 * message, count, run, &mut random);
            let (received, to) = layout_in(2 * message + 1, count, run, &mut random);
            if source == me {
                transfers.push(Transfer::send(sent, peer(dest), tag));
            }
            if dest == me {
                transfers.push(Transfer::recv(received, peer(source), tag));
                arrivals.extend(from.into_iter().zip(to).filter(|_| source >= 0).map(|(from, to)| (source, from, to)));
            }
        }
        let mut exchange = world.collective_array_exchange(vec![0; LEN], transfers)?;
        for round in 0..4 {
            let mut expected = Vec::from_iter((0..LEN).map(|index| value(me, round, index)));
            exchange.array()?.copy_from_slice(&expected);
            for &(source, from, to) in &arrivals {
                expected[to] = value(source, round, from);
            }
            exchange.start()?;
            // The others can finish while a rank is blocked in the library.
            if me % 2 == 0 {
                world.barrier()?;
            }
            while round == 2 && !exchange.test()? {
                std::thread::yield_now();
            }
            assert!(exchange.wait()? == expected);
            if me % 2 == 1 {
                world.barrier()?;
            }
        }
    }
    Ok(())
}

fn job(ranks: &[usize]) -> Job {
    Job::on(ranks).time_limit(Duration::from_secs(120))
}

#[test]
fn each_receive_gets_the_send_that_mpi_would_match() {
    job(&[1, 2, 4]).run(random_graphs);
    job(&[4]).assume_nodes(&[0, 1, 0, 0]).run(random_graphs);
}

#[test]
#[ignore = "needs scripts/hosts"]
fn across_hosts_each_receive_gets_its_send() {
    job(&[6]).run(random_graphs);
}

#[test]
fn a_transfer_that_matches_nothing_is_an_error_on_every_rank() {
    testing::run(&[2], |mpi| {
        let world = mpi.world();
        let first = |len| Layout::strided(0, 1, len, len).unwrap();
        let make = |of_rank_0: Vec<Transfer<u8>>, of_rank_1| {
            world.collective_array_exchange(vec![0; 4], if world.rank() == 0 { of_rank_0 } else { of_rank_1 })
        };
        let send = || vec![Transfer::send(first(2), 1, 5)];
        let recv = |len, source, tag| vec![Transfer::recv(first(len), source, tag)];
        assert_refused(make(send(), vec![]), Arg, "no receive of rank 1 matches a send of rank 0 with tag 5");
        assert_refused(make(vec![], recv(2, 0, 6)), Arg, "no send of rank 0 matches a receive of rank 1 with tag 6");
        assert_refused(
            make(send(), recv(3, 0, 5)),
            Count,
            "rank 0 sends 2 elements with tag 5, but rank 1's layout has 3",
        );
        assert_refused(make(send(), recv(2, Communicator::ANY_SOURCE, 5)), Arg, "wildcard");
        assert_refused(make(send(), recv(5, 0, 5)), Buffer, "array exchange");
        make(send(), recv(2, 0, 5))?;
        Ok(())
    });
}

#[test]
fn a_started_round_can_be_completed_after_mpi_is_dropped() {
    Job::on(&[2]).run_uninitialized(|| {
        let mpi = Mpi::init()?;
        let world = mpi.world();
        assert_eq!(world.size(), 2);
        let (rank, peer) = (world.rank(), 1 - world.rank());
        let element = |index| Layout::strided(index, 1, 1, 1);
        let transfers = vec![Transfer::send(element(0)?, peer, 0), Transfer::recv(element(1)?, peer, 0)];
        let mut exchange = world.collective_array_exchange(vec![rank, -1], transfers)?;
        exchange.start()?;
        drop(mpi);
        assert_eq!(exchange.wait()?, [rank, peer]);
        assert!(Mpi::is_finalized());
        Ok(())
    });
}
