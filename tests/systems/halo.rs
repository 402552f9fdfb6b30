use std::fmt::Debug;
use std::time::Duration;

use cobre_mpi::halo::{
    CollectiveCommunicator, DenseCommunicator, IndexMap, NeighborhoodCommunicator, Partition, RowGatherer,
};
use cobre_mpi::testing::{self, Job, TestResult};
use cobre_mpi::{Communicator, scope};

use crate::assert_says;

#[allow(dead_code)]
#[path = "../../examples/poisson.rs"]
mod poisson;

const WANTS: [&[usize]; 6] =
    [&[3, 5, 10, 11], &[0, 1, 7, 12, 13], &[3, 4, 17], &[1, 2, 12, 14], &[4, 5, 9, 10, 15, 16], &[8, 12, 13, 14]];
const SENDS: [&[usize]; 6] =
    [&[0, 1, 1, 2], &[0, 2, 0, 1, 1, 2], &[1, 2], &[1, 2, 0, 1], &[0, 1, 0, 2, 0, 1, 2], &[2, 0, 1]];

fn ginkgos_map(world: &Communicator) -> cobre_mpi::Result<IndexMap> {
    IndexMap::new(&Partition::uniform(6, 18), world.rank() as usize, WANTS[world.rank() as usize])
}

fn has_ginkgos_numbers(world: &Communicator, pattern: impl CollectiveCommunicator) -> TestResult {
    let me = world.rank() as usize;
    assert_eq!((pattern.recv_size(), pattern.send_size()), ([4, 5, 3, 4, 6, 4][me], [4, 6, 2, 4, 7, 3][me]));
    let send = Vec::from_iter(SENDS[me].iter().map(|row| 3 * me + row));
    let blank = vec![99; WANTS[me].len()];
    let (send, wanted) = pattern.i_all_to_all_v(send, blank.clone())?.wait()?;
    assert_eq!(wanted, WANTS[me]);
    let inverse = pattern.inverse()?;
    let mut back = vec![99; send.len()];
    assert_eq!((inverse.send_peers(), inverse.recv_offsets()), (pattern.recv_peers(), pattern.send_offsets()));
    scope(|s| inverse.i_all_to_all_v_in(s, &wanted, &mut back).map(drop))?;
    assert_eq!(back, send);

    // The plan outlives the pattern that it was made from.
    let mut plan = inverse.inverse()?.all_to_all_v_init(send, blank)?;
    for round in 1..=3 {
        for each in plan.buffers()?.0 {
            *each += 1;
        }
        assert_eq!(plan.run()?.1, Vec::from_iter(WANTS[me].iter().map(|each| each + round)));
    }
    let mut gatherer = RowGatherer::new(pattern, &ginkgos_map(world)?)?;
    let mut out = vec![99; wanted.len()];
    gatherer.gather(&[0, 1, 2].map(|row| 3 * me + row), 1, &mut out)?;
    assert_eq!((gatherer.send_idxs(), &out[..]), (SENDS[me], WANTS[me]));
    Ok(())
}

#[test]
fn ginkgos_case_gives_its_numbers_with_both_kinds() {
    testing::run(&[6], |mpi| {
        let world = mpi.world();
        let map = ginkgos_map(&world)?;
        let dense = DenseCommunicator::new(&world, &map)?;
        let sparse = NeighborhoodCommunicator::new(&world, &map)?;
        if world.rank() == 0 {
            assert_eq!(
                (dense.recv_sizes(), dense.send_offsets()),
                (&[0, 2, 0, 2, 0, 0][..], &[0, 0, 2, 2, 4, 4, 4][..])
            );
            assert_eq!(
                (sparse.recv_peers(), sparse.recv_sizes(), sparse.send_offsets()),
                (&[1, 3][..], &[2, 2][..], &[0, 2, 4][..])
            );
        }
        has_ginkgos_numbers(&world, dense)?;
        has_ginkgos_numbers(&world, sparse)
    });
}

#[test]
fn and_with_the_way_round_a_defect_which_waits_for_no_rank_as_it_starts() {
    let job = Job::on(&[6]).env("COBRE_MPI_DEFECTS", "StartedAlltoallv").time_limit(Duration::from_secs(30));
    job.run(|mpi| {
        let world = mpi.world();
        let dense = DenseCommunicator::new(&world, &ginkgos_map(&world)?)?;
        // Rank 1 needs rows of rank 0, which starts only once rank 1 has.
        if world.rank() == 0 {
            world.recv(&mut [0], 1, 0)?;
        }
        let own = [world.rank() as u8; 3];
        let exchange = dense.i_all_to_all_v(vec![own; dense.send_size()], vec![own; dense.recv_size()])?;
        if world.rank() == 1 {
            world.send(&[0], 0, 0)?;
        }
        let owners = WANTS[world.rank_usize()].iter().map(|row| [*row as u8 / 3; 3]);
        assert_eq!(exchange.wait()?.1, Vec::from_iter(owners));
        has_ginkgos_numbers(&world, dense)
    });
}

/// Each of two ranks wants the one row of the other.
fn refuses_unequal_rows(world: &Communicator, pattern: impl CollectiveCommunicator, map: &IndexMap) -> TestResult {
    let is_odd = world.rank() == 1;
    let wide = pattern.with_columns(if is_odd { 2 } else { 1 })?;
    let len = wide.send_size();
    assert_says(wide.all_to_all_v_init(vec![0; len], vec![0; len]), "the ranks' rows differ");
    assert_says(wide.i_all_to_all_v(vec![0; len], vec![0; len])?.wait(), "columns");
    assert_says(wide.inverse()?.all_to_all_v(&vec![0; len], &mut vec![0; len]), "columns");

    let mut gatherer = RowGatherer::new(pattern, map)?;
    // Rows that are equally long, so that no library can tell.
    let typed = if is_odd { gatherer.gather(&[1.0], 1, &mut [0.0]) } else { gatherer.gather(&[1_u64], 1, &mut [0]) };
    assert_says(typed, "of another type");
    let halved =
        if is_odd { gatherer.gather(&[1.0_f32; 2], 2, &mut [0.0; 2]) } else { gatherer.gather(&[1.0], 1, &mut [0.0]) };
    assert_says(halved, "2 columns of 4 bytes");
    for columns in [[2, 3], [20_000, 30_000]].map(|both| both[world.rank_usize()]) {
        let mut local = vec![1; columns];
        let mut ghosts = vec![0; columns];
        // Nothing waits for this gather but its scope.
        assert_says(scope(|s| gatherer.start_gather(s, &local, columns, &mut ghosts).map(drop)), "columns");
        assert_says(gatherer.scatter_add(&ghosts, columns, &mut local), "columns");
        assert_eq!(local, vec![1; columns]);
    }
    let mut ghosts = [9];
    gatherer.gather(&[world.rank()], 1, &mut ghosts)?;
    assert_eq!(ghosts, [1 - world.rank()]);
    Ok(())
}

#[test]
fn rows_of_unequal_types_or_columns_are_an_error() {
    // Through shared memory, and through the library.
    for nodes in [&[0][..], &[0, 1]] {
        Job::on(&[2]).assume_nodes(nodes).time_limit(Duration::from_secs(20)).run(|mpi| {
            let world = mpi.world();
            let map = IndexMap::new(&Partition::uniform(2, 2), world.rank_usize(), &[0, 1])?;
            refuses_unequal_rows(&world, DenseCommunicator::new(&world, &map)?, &map)?;
            refuses_unequal_rows(&world, NeighborhoodCommunicator::new(&world, &map)?, &map)
        });
    }
}

/// Each of two ranks wants all the other's rows, which are so many that shared memory takes only those of 16 bytes.
fn gather_many_rows(world: &Communicator, widths: &[usize]) -> TestResult {
    const ROWS: usize = 300_000;
    let map = IndexMap::new(&Partition::uniform(2, 2 * ROWS), world.rank_usize(), &Vec::from_iter(0..2 * ROWS))?;
    let mut gatherer = RowGatherer::new(DenseCommunicator::new(world, &map)?, &map)?;
    for &columns in widths {
        let of_rank = |rank: i32| Vec::from_iter((0..(ROWS * columns) as i32).map(|index| 2 * index + rank));
        let mut ghosts = vec![0; ROWS * columns];
        gatherer.gather(&of_rank(world.rank()), columns, &mut ghosts)?;
        assert!(ghosts == of_rank(1 - world.rank()));
    }
    Ok(())
}

#[test]
fn rows_too_wide_for_shared_memory_go_through_the_library() {
    testing::run(&[2], |mpi| gather_many_rows(&mpi.world(), &[4, 5, 1]));
}

#[test]
fn the_job_ends_if_only_one_ranks_rows_are_too_wide() {
    let job = Job::on(&[2]).expect_failure("another rank has sent rows with");
    job.run(|mpi| gather_many_rows(&mpi.world(), &[4 + mpi.world().rank_usize()]));
}

fn agrees_with_the_model<T: bytemuck::Pod + PartialEq + Debug>(
    world: &Communicator,
    seed: u64,
    make: fn(usize) -> T,
    add: fn(T, T) -> T,
) -> TestResult {
    let ranks = world.size() as usize;
    let me = world.rank() as usize;
    let mut random = fastrand::Rng::with_seed(seed);
    let size = random.usize(..60);
    let columns = random.usize(1..5);
    let idle = random.usize(..ranks + 1);
    let owners =
        Vec::from_iter((0..size).map(|_| random.usize(..ranks)).map(|owner| if owner == idle { 0 } else { owner }));
    let wishes = Vec::from_iter(
        (0..ranks).map(|_| Vec::from_iter((0..random.usize(..3) * 20).filter_map(|_| random.choice(0..size)))),
    );
    let owned = |rank| Vec::from_iter((0..size).filter(|index| owners[*index] == rank));
    let is_ghost = |rank: usize, index: usize| owners[index] != rank && wishes[rank].contains(&index);
    let ghosts = Vec::from_iter((0..ranks).flat_map(owned).filter(|index| is_ghost(me, *index)));
    let value = |rank: usize, index: usize, column: usize| make(1000 * rank + 7 * index + column);
    let rows = |indices: &[usize], element: &dyn Fn(usize, usize) -> T| {
        Vec::from_iter(indices.iter().flat_map(|index| (0..columns).map(move |column| element(*index, column))))
    };

    let map = IndexMap::new(&Partition::from_mapping(&owners, ranks)?, me, &wishes[me])?;
    let gatherers = [
        RowGatherer::new(DenseCommunicator::new(world, &map)?, &map)?,
        RowGatherer::new(NeighborhoodCommunicator::new(world, &map)?, &map)?,
    ];
    for mut gatherer in gatherers {
        let own = |index, column| value(me, index, column);
        let mut local = rows(&owned(me), &own);
        let mut out = rows(&ghosts, &|_, _| make(0));
        // The blocking and the nonblocking mode match each other.
        if me.is_multiple_of(2) {
            gatherer.gather(&local, columns, &mut out)?;
        } else {
            scope(|s| gatherer.start_gather(s, &local, columns, &mut out).map(drop))?;
        }
        assert_eq!(out, rows(&ghosts, &|index, column| value(owners[index], index, column)), "seed {seed}");

        gatherer.scatter_with(&rows(&ghosts, &own), columns, &mut local, |own, ghost| *own = add(*own, ghost))?;
        let total = |index, column| {
            (0..ranks)
                .filter(|rank| is_ghost(*rank, index))
                .fold(own(index, column), |sum, rank| add(sum, value(rank, index, column)))
        };
        assert_eq!(local, rows(&owned(me), &total), "seed {seed}");
    }
    Ok(())
}

fn sweep(world: &Communicator, seeds: u64) -> TestResult {
    for seed in 0..seeds {
        match seed % 3 {
            0 => agrees_with_the_model(world, seed, |number| number as u8, u8::wrapping_add),
            1 => agrees_with_the_model(world, seed, |number| 1.0 / (1.0 + number as f64), |a, b| a + b),
            _ => agrees_with_the_model(world, seed, |number| [number as u128, 5], |a, b| [3 * a[0] + b[0], 5]),
        }?;
    }
    Ok(())
}

#[test]
fn scattered_partitions_agree_with_a_serial_model_both_ways() {
    testing::run(&[1, 2, 4], |mpi| sweep(&mpi.world(), 45));
    Job::on(&[3]).env("COBRE_MPI_CHECK", "1").run(|mpi| sweep(&mpi.world(), 6));
    Job::on(&[3]).large_count_threshold(7).assume_nodes(&[0, 1]).run(|mpi| sweep(&mpi.world(), 18));
    Job::on(&[3]).env("COBRE_MPI_ACCELERATE", "0").run(|mpi| sweep(&mpi.world(), 9));
}

#[test]
fn one_ranks_mistake_in_the_set_up_fails_on_all() {
    testing::run(&[3], |mpi| {
        let world = mpi.world();
        let me = world.rank() as usize;
        let partition = Partition::from_local_size(&world, [2, 0, 3][me])?;
        assert_eq!(partition.range_bounds(), [0, 2, 2, 5]);
        assert_says(Partition::from_local_size(&world, usize::MAX), "overflows");
        let map = IndexMap::new(&partition, me, &[0, 4])?;
        let other = IndexMap::new(&Partition::uniform(3, 5), me, &[])?;
        assert_says(DenseCommunicator::new(&world, if me == 1 { &other } else { &map }), "partitions differ");
        let misplaced = NeighborhoodCommunicator::new(&world, &IndexMap::new(&partition, me.min(1), &[0])?);
        assert_says(misplaced, if me == 2 { "for rank 1 of 3, but this is 2" } else { "rank 2 gave" });
        let dense = DenseCommunicator::empty(&world)?;
        let sparse = NeighborhoodCommunicator::empty(&world)?;
        dense.all_to_all_v::<u8>(&[], &mut [])?;
        sparse.inverse()?.all_to_all_v::<u8>(&[], &mut [])?;
        assert_says(dense.all_to_all_v(&[1], &mut []), "send has 1 elements, but must have 0");
        assert_says(sparse.with_columns(0), "0 columns");
        assert_says(RowGatherer::new(sparse, &map), "another index map");

        // The same owners, from other ranges.
        let same = Partition::from_mapping(&[0, 0, 2, 2, 2], 3)?;
        let map = IndexMap::new(if me == 0 { &same } else { &partition }, me, &[0])?;
        let mut gatherer = RowGatherer::new(DenseCommunicator::new(&world, &map)?, &map)?;
        let mut local = vec![1; map.local_size()];
        assert_says(gatherer.gather(&[0; 7], 2, &mut []), "local has 7 elements, but must have");
        gatherer.scatter_add(&[10][..map.non_local_size()], 1, &mut local)?;
        assert_eq!(local, [&[21, 1][..], &[], &[1; 3]][me]);
        Ok(())
    });
}

#[test]
fn the_poisson_example_matches_a_serial_gauss_seidel() {
    const SIDE: usize = 9;
    testing::run(&[1, 2, 4], |mpi| {
        let source = |x: f64, y: f64| (3.0 * x).exp() - 9.0 * y * y;
        let h = 0.1;
        let mut u = [[0.0; SIDE + 2]; SIDE + 2];
        for _ in 0..1000 {
            for i in 1..=SIDE {
                for j in 1..=SIDE {
                    let around = u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j + 1];
                    u[i][j] = (around + h * h * source(h * i as f64, h * j as f64)) / 4.0;
                }
            }
        }
        let values = poisson::solve(&mpi.world(), SIDE, source)?.0;
        assert!(values.len() >= SIDE * SIDE / 4);
        assert!(values.iter().all(|(point, value)| (value - u[point / SIDE + 1][point % SIDE + 1]).abs() < 1e-11));
        Ok(())
    });
}

#[test]
fn a_gather_that_meets_a_scatter_is_an_error_within_a_node() {
    testing::run(&[2], |mpi| {
        let world = mpi.world();
        let map = IndexMap::new(&Partition::uniform(2, 2), world.rank_usize(), &[0, 1])?;
        let mut gatherer = RowGatherer::new(DenseCommunicator::new(&world, &map)?, &map)?;
        let mixed = if world.rank() == 0 {
            gatherer.gather(&[1], 1, &mut [0])
        } else {
            gatherer.scatter_add(&[1], 1, &mut [0])
        };
        assert_says(mixed, "one rank gathers, while another scatters");
        Ok(())
    });
}
