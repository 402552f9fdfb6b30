//! Reductions of arrays and of complex numbers, against a loop over the ranks.

use std::fmt::Debug;

use bytemuck::Pod;
use cobre_mpi::ops::{Allreduce, Reduce, ReduceScatter, ReduceScatterBlock, Scan};
use cobre_mpi::testing::{self, Job, TestResult};
use cobre_mpi::{Communicator, InterCommunicator, Located, MpiErrorClass, ReduceOp, Reduction, Root};

use crate::{MODES, assert_refused, run_in};

/// `element` takes a rank and an index.
fn matches_a_loop<T: Pod + PartialEq + Debug>(
    comm: &Communicator,
    op: ReduceOp,
    element: impl Fn(usize, usize) -> T,
    combine: impl Fn(T, T) -> T,
) -> TestResult
where
    ReduceOp: Reduction<T>,
{
    const BLOCK: usize = 3;
    let size = comm.size_usize();
    let rank = comm.rank_usize();
    let len = BLOCK * size;
    let own = || Vec::from_iter((0..len).map(|index| element(rank, index)));
    let room = |len| vec![T::zeroed(); len];
    let of_first = |ranks| {
        Vec::from_iter((0..len).map(|index| (0..ranks).map(|rank| element(rank, index)).reduce(&combine).unwrap()))
    };
    let all = of_first(size);
    for mode in MODES {
        assert_eq!(run_in(comm, mode, Allreduce::new(own(), room(len), op))?, all);
        assert_eq!(run_in(comm, mode, Scan::new(own(), room(len), op))?, of_first(rank + 1));
        let at_root = run_in(comm, mode, Reduce::new(own(), room(len), op, comm.size() - 1))?;
        assert!(rank != size - 1 || at_root == all);
        let block = run_in(comm, mode, ReduceScatterBlock::new(own(), room(BLOCK), op))?;
        assert_eq!(block, all[BLOCK * rank..][..BLOCK]);
        // The last rank gets what the others do not.
        let mut counts = vec![1; size];
        counts[size - 1] = len - (size - 1);
        let part = run_in(comm, mode, ReduceScatter::new(own(), room(counts[rank]), &counts, op))?;
        assert_eq!(part, all[rank..][..counts[rank]]);
    }
    Ok(())
}

fn each<T: Copy, const N: usize>(combine: impl Fn(T, T) -> T) -> impl Fn([T; N], [T; N]) -> [T; N] {
    move |a, b| std::array::from_fn(|index| combine(a[index], b[index]))
}

fn arrays_match(comm: &Communicator) -> TestResult {
    let mixed = |rank: usize, index: usize, place: usize| (rank * 7 + index * 5 + place * 3) % 11;
    let floats = |rank, index| [0, 1, 2].map(|place| mixed(rank, index, place) as f64 - 4.0);
    matches_a_loop(comm, ReduceOp::Sum, floats, each(|a, b| a + b))?;
    matches_a_loop(comm, ReduceOp::Min, floats, each(f64::min))?;
    let nested = |rank, index| [[0, 1], [2, 3]].map(|row| row.map(|place| mixed(rank, index, place) as u8 * 25));
    matches_a_loop(comm, ReduceOp::Max, nested, each(each(u8::max)))?;
    let located = |rank, index| [0, 1].map(|place| Located::new(mixed(rank, index, place) as i32, rank));
    let greater = |a: Located<i32>, b: Located<i32>| if b.value() > a.value() { b } else { a };
    matches_a_loop(comm, ReduceOp::Max, located, each(greater))
}

#[cfg(feature = "num-complex")]
fn complex_numbers_match(comm: &Communicator) -> TestResult {
    use num_complex::Complex;
    // Small whole numbers, so that no order rounds.
    let double = |rank: usize, index: usize| Complex::new(rank as f64 + 1.0, index as f64 - 2.0);
    let single = |rank: usize, index: usize| Complex::new(index as f32 - 1.0, rank as f32 + 1.0);
    matches_a_loop(comm, ReduceOp::Sum, double, |a, b| a + b)?;
    matches_a_loop(comm, ReduceOp::Prod, double, |a, b| a * b)?;
    matches_a_loop(comm, ReduceOp::Sum, single, |a, b| a + b)?;
    matches_a_loop(comm, ReduceOp::Prod, |rank, index| [single(rank, index), single(rank, 0)], each(|a, b| a * b))?;
    assert_refused(comm.allreduce_scalar(double(0, 0), ReduceOp::Max), MpiErrorClass::Op, "Max is not for");
    Ok(())
}

fn all_match(comm: &Communicator) -> TestResult {
    #[cfg(feature = "num-complex")]
    complex_numbers_match(comm)?;
    arrays_match(comm)
}

#[test]
fn every_reduction_works_element_by_element_in_every_mode() {
    testing::run(&[1, 2, 3], |mpi| {
        let world = mpi.world();
        assert_refused(world.allreduce_scalar([1.0; 3], ReduceOp::BitwiseOr), MpiErrorClass::Op, "not for f64");
        all_match(&world)
    });
}

#[test]
fn and_where_the_numbers_are_too_many_for_an_int_although_the_arrays_are_not() {
    Job::on(&[2]).large_count_threshold(7).run(|mpi| all_match(&mpi.world()));
}

#[test]
fn and_through_shared_memory_on_one_node() {
    testing::run(&[2], |mpi| all_match(&mpi.world().accelerated()?));
}

#[test]
fn and_through_shared_memory_on_two_nodes() {
    Job::on(&[3]).assume_nodes(&[0, 0, 1]).run(|mpi| all_match(&mpi.world().accelerated()?));
}

#[test]
fn and_between_two_groups() {
    Job::on(&[3]).large_count_threshold(7).run(|mpi| {
        let world = mpi.world();
        let all = world.group()?;
        let inter = InterCommunicator::new(&world, &all.include(&[0])?, &all.include(&[1, 2])?)?.unwrap();
        let own = [[world.rank(), 1, 2]; 5];
        let mut sums = [[0; 3]; 5];
        inter.allreduce(&own, &mut sums, ReduceOp::Sum)?;
        assert_eq!(sums, [if world.rank() == 0 { [3, 2, 4] } else { [0, 1, 2] }; 5]);
        if world.rank() == 0 {
            inter.reduce(&[], &mut sums, ReduceOp::Max, Root::Local(0))?;
            assert_eq!(sums, [[2, 1, 2]; 5]);
        } else {
            inter.reduce(&own, &mut [], ReduceOp::Max, Root::Remote(0))?;
        }
        Ok(())
    });
}

#[cfg(feature = "num-complex")]
#[test]
fn a_rank_in_c_takes_part_with_its_own_complex_datatype() {
    use cobre_mpi::api;
    testing::run(&[2], |mpi| {
        let world = mpi.world();
        let mut product = num_complex::Complex::new(1.0, 2.0);
        if world.rank() == 0 {
            product = world.allreduce_scalar(product, ReduceOp::Prod)?;
        } else {
            let datatype = api::MPI_C_DOUBLE_COMPLEX;
            let address = (&raw mut product).cast();
            unsafe { api::MPI_Allreduce(api::MPI_IN_PLACE, address, 1, datatype, api::MPI_PROD, world.as_raw()) }?;
        }
        assert_eq!((product.re, product.im), (-3.0, 4.0));
        Ok(())
    });
}
