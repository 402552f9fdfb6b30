//! Exchanges whose lengths, or whose senders, the receivers do not know.

use cobre_mpi::testing::{self, Job, TestResult};
use cobre_mpi::{Communicator, MpiErrorClass};

use crate::assert_refused;

/// What one rank has for another in a round. It is often empty, and sometimes too long to be sent eagerly.
fn message(round: u64, from: i32, to: i32) -> Vec<u32> {
    let mut random = fastrand::Rng::with_seed(round << 16 | (from << 8 | to) as u64);
    let len = *random.choice(&[0, 0, 0, 1, 5, 30_000]).unwrap();
    let first = random.u32(..1 << 30);
    Vec::from_iter(first..first + len)
}

fn exchange_at_random(world: &Communicator, rounds: u64) -> TestResult {
    let me = world.rank();
    let ranks = || 0..world.size();
    for round in 0..rounds {
        let outgoing = Vec::from_iter(ranks().map(|to| message(round, me, to)));
        let incoming = Vec::from_iter(ranks().map(|from| message(round, from, me)));
        assert!(world.alltoall_vecs(&outgoing)?.iter().eq(&incoming));
        let without_empty = |all: Vec<Vec<u32>>| Vec::from_iter(ranks().zip(all).filter(|(_, part)| !part.is_empty()));
        assert!(world.sparse_exchange(without_empty(outgoing))? == without_empty(incoming));
    }
    Ok(())
}

#[test]
fn random_vectors_reach_their_ranks_round_after_round() {
    testing::run(&[1, 2, 5], |mpi| exchange_at_random(&mpi.world(), 6));
}

#[test]
fn and_in_checked_mode_with_lengths_beyond_an_int() {
    let job = Job::on(&[3]).env("COBRE_MPI_CHECK", "1").large_count_threshold(1000);
    job.run(|mpi| exchange_at_random(&mpi.world(), 3));
}

#[test]
fn a_sparse_exchange_keeps_each_senders_order_and_leaves_other_messages_alone() {
    testing::run(&[3], |mpi| {
        let world = mpi.world();
        let me = world.rank();
        world.bsend(&[-1], me, 0)?;
        let arrived = world.sparse_exchange([(0, vec![me]), (Communicator::PROC_NULL, vec![9]), (0, vec![])])?;
        let expected = Vec::from_iter((0..3).flat_map(|from| [(from, vec![from]), (from, vec![])]));
        assert_eq!(arrived, if me == 0 { expected } else { vec![] });
        assert_eq!(world.recv_vec::<i32>(Communicator::ANY_SOURCE, 0)?.0, [-1]);
        Ok(())
    });
}

#[test]
fn a_sparse_exchange_takes_more_messages_than_a_library_has_requests() {
    testing::run(&[1], |mpi| {
        let arrived = mpi.world().sparse_exchange((0..270_000).map(|number| (0, vec![number])))?;
        assert!(arrived.into_iter().eq((0..270_000).map(|number| (0, vec![number]))));
        Ok(())
    });
}

#[test]
fn one_ranks_mistake_is_an_error_on_all() {
    testing::run(&[3], |mpi| {
        let world = mpi.world();
        let is_odd = world.rank() == 1;
        let vectors = vec![vec![1]; if is_odd { 2 } else { 3 }];
        assert_refused(world.alltoall_vecs(&vectors), MpiErrorClass::Count, "alltoall_vecs");
        let text = if is_odd { "a destination is 3, but there are 3 ranks" } else { "rank 1 has a destination" };
        assert_refused(world.sparse_exchange([(if is_odd { 3 } else { 0 }, vec![1])]), MpiErrorClass::Rank, text);
        let mixed = if is_odd {
            world.sparse_exchange([(0, vec![1_u8])]).map(drop)
        } else {
            world.sparse_exchange([(0, vec![1_u16])]).map(drop)
        };
        assert_refused(mixed, MpiErrorClass::Type, "on another");
        exchange_at_random(&world, 1)
    });
}

#[test]
fn neighbours_get_vectors_of_any_length_on_any_grid_and_in_a_graph() {
    testing::run(&[1, 2, 4], |mpi| {
        let world = mpi.world();
        let me = world.rank();
        let mut dims = [0, 0];
        cobre_mpi::dims_create(world.size(), &mut dims)?;
        for (round, periods) in (0..).zip([[false, false], [true, false], [true, true]]) {
            let grid = world.cart_create(&dims, &periods, false)?.unwrap();
            let arrived = grid.neighbor_alltoall_vecs(&[0, 1, 2, 3].map(|side| message(round, me, side)))?;
            for (side, &source) in (0..).zip(grid.neighbors().unwrap().sources()) {
                let expected = if source < 0 { vec![] } else { message(round, source, side ^ 1) };
                assert!(arrived[side as usize] == expected);
            }
        }
        // Each rank sends to all higher ones.
        let lower = Vec::from_iter(0..me);
        let higher = Vec::from_iter(me + 1..world.size());
        let graph = world.dist_graph_create_adjacent(&lower, &higher, false)?;
        let arrived = graph.neighbor_alltoall_vecs(&Vec::from_iter(higher.iter().map(|to| vec![me; *to as usize])))?;
        assert!(arrived.iter().eq(lower.iter().map(|from| vec![*from; me as usize])));
        Ok(())
    });
}

#[test]
fn a_mistake_among_neighbours_is_an_error_on_every_rank() {
    testing::run(&[3], |mpi| {
        let world = mpi.world();
        assert_refused(world.neighbor_alltoall_vecs::<u8>(&[]), MpiErrorClass::Topology, "neighbor_alltoall_vecs");
        let line = world.cart_create(&[3], &[false], false)?.unwrap();
        let too_few = line.neighbor_alltoall_vecs(&vec![vec![1]; if line.rank() == 0 { 1 } else { 2 }]);
        let mixed = if line.rank() == 0 {
            line.neighbor_alltoall_vecs(&[vec![], vec![1_u8; 3]]).map(drop)
        } else {
            line.neighbor_alltoall_vecs(&[vec![1_u16], vec![1]]).map(drop)
        };
        assert_refused(too_few, MpiErrorClass::Count, "has 1 vectors");
        assert_refused(mixed, MpiErrorClass::Type, "on another");
        Ok(())
    });
}

#[test]
fn a_diagonal_shift_gives_the_ranks_at_those_coordinates() {
    testing::run(&[6], |mpi| {
        let grid = mpi.world().cart_create(&[2, 3], &[false, true], false)?.unwrap();
        let (row, column) = (grid.rank() / 3, grid.rank() % 3);
        let at = |down: i32, right: i32| match row + down {
            row @ 0..2 => 3 * row + (column + right).rem_euclid(3),
            _ => Communicator::PROC_NULL,
        };
        for down in -2..=2 {
            for right in -4..=4 {
                assert_eq!(grid.diagonal_shift(&[down, right])?, (at(-down, -right), at(down, right)));
            }
        }
        assert_eq!(grid.diagonal_shift(&[i32::MIN, i32::MAX])?, (Communicator::PROC_NULL, Communicator::PROC_NULL));
        assert_refused(grid.diagonal_shift(&[1]), MpiErrorClass::Dims, "steps has 1 entries for 2 dimensions");
        Ok(())
    });
}

#[cfg(feature = "serde")]
#[test]
fn values_are_scattered_and_passed_along_a_line() {
    testing::run(&[1, 3], |mpi| {
        let world = mpi.world();
        let text = |rank: i32| "x".repeat(100_000 * rank as usize);
        let all = Vec::from_iter((0..world.size()).map(text));
        let own = world.scatter_values(if world.rank() == 0 { &all } else { &[] }, 0)?;
        assert!(own == text(world.rank()));
        assert_refused(world.scatter_values(&all[1..], 0), MpiErrorClass::Count, "");
        // Only the last rank's value does not encode.
        let values = Vec::from_iter((0..world.size()).map(|rank| Some((rank + 1 < world.size()).then_some(rank))));
        match world.scatter_values(&values, 0) {
            Ok(value) => assert_eq!((world.rank(), value), (1, Some(Some(1)))),
            refused => assert_refused(refused, MpiErrorClass::Type, "encode"),
        }
        for wraps in [true, false] {
            let line = world.cart_create(&[world.size()], &[wraps], false)?.unwrap();
            let (source, dest) = line.shift(0, 1)?;
            let arrived = line.sendrecv_value(&own, dest, 1, source, 1)?;
            assert!(
                arrived.map(|(value, status)| (value, status.source)) == (source >= 0).then(|| (text(source), source))
            );
        }
        Ok(())
    });
}
