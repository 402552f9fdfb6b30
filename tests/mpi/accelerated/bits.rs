//! The order in which values are combined.

use bytemuck::{Pod, Zeroable};
use cobre_mpi::testing::{self, Job, TestResult};
use cobre_mpi::{Communicator, Located, ReduceOp, UserOp};

/// Of many magnitudes, so that the order of a sum shows.
fn terms(rank: i32, len: usize) -> Vec<f64> {
    let mut random = fastrand::Rng::with_seed(rank as u64);
    (0..len).map(|_| (random.f64() - 0.5) * 10_f64.powi(random.i32(-9..9))).collect()
}

#[test]
fn on_one_node_a_sum_has_the_bits_of_a_loop_over_the_ranks() {
    testing::run(&[3, 5], |mpi| {
        let fast = mpi.world().accelerated()?;
        for len in [1, 300, 70_000] {
            let all = (0..fast.size()).map(|rank| terms(rank, len));
            let expected = all.reduce(|sums, next| sums.iter().zip(next).map(|(a, b)| a + b).collect()).unwrap();
            let mut sums = terms(fast.rank(), len);
            fast.reduce_inplace(&mut sums, ReduceOp::Sum, 1)?;
            assert!(sums == if fast.rank() == 1 { expected.clone() } else { terms(fast.rank(), len) });
            fast.allreduce(&terms(fast.rank(), len), &mut sums, ReduceOp::Sum)?;
            assert!(sums == expected);

            // The first calls on a new communicator take another route.
            let new = fast.duplicate()?;
            new.allreduce(&terms(fast.rank(), len), &mut sums, ReduceOp::Sum)?;
            assert!(sums == expected);
            for comm in [&fast, &new] {
                let earlier = (0..=fast.rank()).map(|rank| terms(rank, len));
                let prefix = earlier.reduce(|sums, next| sums.iter().zip(next).map(|(a, b)| a + b).collect());
                comm.scan(&terms(fast.rank(), len), &mut sums, ReduceOp::Sum)?;
                assert!(Some(&sums) == prefix.as_ref());
            }
        }
        Ok(())
    });
}

#[test]
fn in_an_extreme_nan_wins_and_zeros_are_ordered_on_every_rank() {
    for nodes in [&[0][..], &[0, 1]] {
        Job::on(&[3]).assume_nodes(nodes).run(|mpi| {
            let fast = mpi.world().accelerated()?;
            for odd_rank in 0..3 {
                // Long enough for the vector loop, with some left over.
                let own = if fast.rank() == odd_rank { [-f64::NAN, 0.0, -0.0] } else { [1.0, -0.0, 0.0] }.repeat(23);
                for (op, zero) in [(ReduceOp::Max, 0.0), (ReduceOp::Min, -0.0)] {
                    let expected = [f64::NAN, zero, zero].repeat(23);
                    let mut doubles = own.clone();
                    fast.allreduce_inplace(&mut doubles, op)?;
                    assert!(doubles.iter().zip(&expected).all(|(a, b)| a.to_bits() == b.to_bits()), "{doubles:?}");
                    let mut singles = Vec::from_iter(own.iter().map(|value| *value as f32));
                    fast.allreduce_inplace(&mut singles, op)?;
                    assert!(singles.iter().zip(&expected).all(|(a, b)| a.to_bits() == (*b as f32).to_bits()));
                }
            }
            Ok(())
        });
    }
}

/// Odd ranks give `len` numbers as arrays of them, and even ranks one by one.
fn arrays_match_numbers<const N: usize>(comm: &Communicator, len: usize) -> TestResult {
    let own = Vec::from_iter((0..len).map(|index| (index + comm.rank_usize()) as f64));
    let mut sums = own.clone();
    let mut greatest = own.clone();
    let mut located = vec![Located::new(comm.rank(), 7); 2 * N];
    if comm.rank() % 2 == 1 {
        comm.allreduce_inplace::<[[f64; N]; 2]>(bytemuck::cast_slice_mut(&mut sums), ReduceOp::Sum)?;
        comm.reduce_inplace::<[f64; N]>(bytemuck::cast_slice_mut(&mut greatest), ReduceOp::Max, 1)?;
        comm.allreduce_inplace::<[Located<i32>; N]>(bytemuck::cast_slice_mut(&mut located), ReduceOp::Max)?;
    } else {
        comm.allreduce_inplace(&mut sums, ReduceOp::Sum)?;
        comm.reduce_inplace(&mut greatest, ReduceOp::Max, 1)?;
        comm.allreduce_inplace(&mut located, ReduceOp::Max)?;
    }
    let size = comm.size_usize();
    assert!(sums.into_iter().eq((0..len).map(|index| (size * index + size * (size - 1) / 2) as f64)));
    assert!(comm.rank() != 1 || greatest.into_iter().eq((0..len).map(|index| (index + size - 1) as f64)));
    assert!(located == vec![Located::new(comm.size() - 1, 7); 2 * N]);
    Ok(())
}

#[test]
fn arrays_on_one_rank_match_their_numbers_on_another() {
    let checked = Job::on(&[2]).env("COBRE_MPI_CHECK", "1");
    for job in [Job::on(&[2, 4]), Job::on(&[3]).assume_nodes(&[0, 1]), checked] {
        job.run(|mpi| {
            for comm in [mpi.world(), mpi.world().accelerated()?] {
                arrays_match_numbers::<3>(&comm, 6)?;
                arrays_match_numbers::<3>(&comm, 60_000)?;
                // An array that is longer than a slot.
                arrays_match_numbers::<20_000>(&comm, 40_000)?;
            }
            Ok(())
        });
    }
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
struct Line([u64; 8]);

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(8192))]
struct TwoPages([u64; 1024]);

/// Each word of an element is a row of hexadecimal digits, which the reduction joins. So the result spells the ranks.
fn joins_in_rank_order<T: Pod>(fast: &Communicator, len: usize) -> TestResult {
    let join = UserOp::non_commutative(|a: &T, b: &mut T| {
        assert!([a, &*b].iter().all(|element| std::hint::black_box(std::ptr::from_ref(*element)).is_aligned()));
        let earlier: &[u64] = bytemuck::cast_slice(std::slice::from_ref(a));
        for (a, b) in earlier.iter().zip(bytemuck::cast_slice_mut::<T, u64>(std::slice::from_mut(b))) {
            *b |= a << (b.ilog2() / 4 * 4 + 4);
        }
    })?;
    let digit = |rank: i32, index: usize| (rank as u64 + index as u64) % 15 + 1;
    let spelt = |index| (0..fast.size()).fold(0, |row, rank| row << 4 | digit(rank, index));
    let is_right =
        |all: &[T]| bytemuck::cast_slice::<T, u64>(all).iter().enumerate().all(|(index, row)| *row == spelt(index));

    let mut own = bytemuck::zeroed_vec::<T>(len);
    for (index, word) in bytemuck::cast_slice_mut::<T, u64>(&mut own).iter_mut().enumerate() {
        *word = digit(fast.rank(), index);
    }
    let mut result = bytemuck::zeroed_vec::<T>(len);
    let root = fast.size() - 1;
    fast.reduce(&own, &mut result, &join, root)?;
    assert_eq!(is_right(&result), fast.rank() == root);

    fast.scan(&own, &mut result, &join)?;
    let later_ranks = (fast.size() - 1 - fast.rank()) as u32;
    let rows: &[u64] = bytemuck::cast_slice(&result);
    assert!(rows.iter().enumerate().all(|(index, row)| *row == spelt(index) >> (4 * later_ranks)));
    // The root gets it all.
    let counts = Vec::from_iter((0..fast.size()).map(|rank| if rank == root { len as i32 } else { 0 }));
    let mut share = bytemuck::zeroed_vec::<T>(counts[fast.rank() as usize] as usize);
    fast.reduce_scatter(&own, &mut share, &counts, &join)?;
    assert!(is_right(&share));

    fast.allreduce_inplace(&mut own, &join)?;
    assert!(is_right(&own));
    Ok(())
}

#[test]
fn a_closure_that_does_not_commute_is_right_for_any_element_on_any_nodes() {
    for (ranks, nodes) in [(2, &[0][..]), (4, &[0]), (4, &[0, 0, 1, 1]), (4, &[0, 1])] {
        Job::on(&[ranks]).assume_nodes(nodes).run(|mpi| {
            let fast = mpi.world().accelerated()?;
            joins_in_rank_order::<u64>(&fast, 3)?;
            joins_in_rank_order::<[u64; 3]>(&fast, 12_000)?;
            joins_in_rank_order::<Line>(&fast, 600)?;
            joins_in_rank_order::<TwoPages>(&fast, 2)?;
            // A slot exactly, and more than a slot.
            joins_in_rank_order::<[u64; 16_384]>(&fast, 2)?;
            joins_in_rank_order::<[u64; 16_385]>(&fast, 2)?;

            let least = fast.allreduce_scalar(Located::new(-fast.rank(), 10 + fast.rank() as usize), ReduceOp::Min)?;
            assert_eq!((least.value(), least.location()), (1 - ranks as i32, 9 + ranks));
            assert_eq!(fast.reproducible_sum(&[1e300, 1.0, -1e300])?, ranks as f64);
            Ok(())
        });
    }
}
