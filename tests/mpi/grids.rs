use cobre_mpi::{CartesianCommunicator, Communicator, MpiErrorClass, api, dims_create, testing};

use crate::assert_refused;

/// Every descending list of `count` factors, none above `most`.
fn shapes(number: i32, count: usize, most: i32) -> Vec<Vec<i32>> {
    if count == 0 {
        return if number == 1 { vec![vec![]] } else { vec![] };
    }
    let firsts = (1..=most.min(number)).filter(|first| number % first == 0);
    firsts
        .flat_map(|first| {
            shapes(number / first, count - 1, first).into_iter().map(move |rest| [vec![first], rest].concat())
        })
        .collect()
}

#[test]
fn dims_create_gives_the_first_of_all_shapes() {
    let made = |ranks, dims: &[i32]| {
        let mut dims = dims.to_vec();
        dims_create(ranks, &mut dims).map(|()| dims)
    };
    for ranks in 1..=500 {
        for count in 1..=4 {
            assert_eq!(made(ranks, &vec![0; count]).ok(), shapes(ranks, count, ranks).into_iter().min());
        }
    }
    assert_eq!(made(6, &[0, 3, 0]), Ok(vec![2, 3, 1]));
    assert_eq!(made(i32::MAX, &[0, 0]), Ok(vec![i32::MAX, 1]));
    assert_eq!(made(2_095_133_040, &[0; 40]).unwrap()[..7], [19, 17, 13, 11, 7, 5, 3]);
    for (ranks, dims) in [(7, &[0, 3][..]), (6, &[2]), (0, &[0]), (-4, &[0]), (4, &[-2, 0]), (i32::MIN, &[-1])] {
        assert_refused(made(ranks, dims), MpiErrorClass::Dims, "make no grid");
    }
}

fn agrees_with_the_library(grid: &CartesianCommunicator) -> cobre_mpi::Result<()> {
    let raw = grid.as_raw();
    let count = grid.dims().len();
    for rank in 0..grid.size() {
        let mut coords = vec![0; count];
        unsafe { api::MPI_Cart_coords(raw, rank, count as i32, coords.as_mut_ptr()) }?;
        assert_eq!((grid.rank_at(&coords), grid.coords_of(rank)), (Some(rank), Some(coords)));
    }
    for dimension in 0..count {
        for steps in -7..=7 {
            let mut source = 0;
            let mut dest = 0;
            unsafe { api::MPI_Cart_shift(raw, dimension as i32, steps, &mut source, &mut dest) }?;
            let ours = Communicator::rank_from_raw;
            assert_eq!(grid.shift(dimension, steps)?, (ours(source), ours(dest)));
        }
    }
    Ok(())
}

#[test]
fn a_grid_knows_its_places_and_refuses_what_it_lacks() {
    testing::run(&[6], |mpi| {
        let world = mpi.world();
        let me = world.rank();
        let grid = world.cart_create(&[2, 3], &[false, true], false)?.unwrap();
        assert_eq!((grid.coords(), grid.coords_of(6)), (vec![me / 3, me % 3], None));
        assert_eq!([&[1, -1][..], &[2, 0], &[0]].map(|coords| grid.rank_at(coords)), [Some(5), None, None]);
        assert_eq!(grid.shift(1, i32::MIN)?, grid.shift(1, 1)?);
        let row = grid.sub(&[false, true])?;
        assert_eq!((row.dims(), row.periods(), row.rank()), (&[3][..], &[true][..], me % 3));
        assert_eq!(grid.duplicate()?.as_cartesian().unwrap().dims(), [2, 3]);
        assert!(world.neighbors().is_none() && grid.split(0, 0)?.unwrap().as_cartesian().is_none());
        let smaller = world.cart_create(&[2, 1, 2], &[true, true, false], true)?;
        assert_eq!(world.allreduce_scalar(i32::from(smaller.is_some()), cobre_mpi::ReduceOp::Sum)?, 4);
        agrees_with_the_library(&grid)?;
        agrees_with_the_library(&row)?;
        if let Some(smaller) = &smaller {
            agrees_with_the_library(smaller)?;
        }

        for dims in [&[][..], &[7], &[0, 2], &[-2, -3], &[1 << 16, 1 << 16]] {
            assert_refused(
                world.cart_create(dims, &vec![false; dims.len()], false),
                MpiErrorClass::Dims,
                "fit 6 ranks",
            );
        }
        assert_refused(world.cart_create(&[6], &[], false), MpiErrorClass::Dims, "0 entries for 1");
        assert_refused(grid.shift(2, 1), MpiErrorClass::Dims, "dimension is 2");
        assert_refused(grid.sub(&[false; 2]), MpiErrorClass::Dims, "no dimension");
        Ok(())
    });
}

#[test]
fn special_ranks_and_tags_are_converted_between_the_layers() {
    testing::run(&[1], |mpi| {
        let line = mpi.world().cart_create(&[1], &[false], false)?.unwrap();
        let mut source = 0;
        unsafe { api::MPI_Cart_shift(line.as_raw(), 0, 1, &mut source, &mut 0) }?;
        assert_eq!(line.recv(&mut [0], Communicator::rank_from_raw(source), 0)?, (Communicator::PROC_NULL, -1, 0));

        let ours = [Communicator::PROC_NULL, Communicator::ANY_SOURCE, 0, 7];
        let raw = [api::MPI_PROC_NULL, api::MPI_ANY_SOURCE, 0, 7];
        assert_eq!((ours.map(Communicator::rank_to_raw), raw.map(Communicator::rank_from_raw)), (raw, ours));
        let ours = [Communicator::ANY_TAG, 7];
        let raw = [api::MPI_ANY_TAG, 7];
        assert_eq!((ours.map(Communicator::tag_to_raw), raw.map(Communicator::tag_from_raw)), (raw, ours));
        Ok(())
    });
}
