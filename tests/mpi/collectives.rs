//! The collectives' checks. Their results are tested in `tests/collectives`.

use cobre_mpi::{Error, MpiErrorClass as Class, ReduceOp, testing};

use crate::assert_refused;

#[test]
fn bad_arguments_are_refused_with_their_numbers() {
    testing::run(&[2], |mpi| {
        let world = mpi.world();
        assert_eq!(world.allreduce(&[1, 2], &mut [0], ReduceOp::Sum), Err(Error::InvalidBuffer));
        assert_refused(
            world.allreduce_scalar(1.0, ReduceOp::LogicalOr),
            Class::Op,
            "LogicalOr is for integers, not for f64",
        );
        assert_refused(world.broadcast(&mut [0], 2), Class::Root, "broadcast: root is 2, but there are 2 ranks");
        assert_refused(world.broadcast(&mut [0], -1), Class::Root, "root is -1");

        let gather = |counts: &[i32], displs: &[i32]| world.allgatherv(&[0; 2], &mut [0; 4], counts, displs);
        assert_refused(gather(&[2], &[0, 2]), Class::Count, "allgatherv: for recv, there are 1 counts for 2 ranks");
        assert_refused(gather(&[2, 2], &[0, 2, 4]), Class::Count, "3 displacements for 2 ranks");
        assert_refused(gather(&[2, -1], &[0, 2]), Class::Count, "rank 1 has count -1");
        assert_refused(gather(&[2, 2], &[-2, 0]), Class::Count, "displacement -2");
        assert_refused(gather(&[2, 2], &[0, 3]), Class::Buffer, "rank 1's block ends at 5, but the buffer has 4");
        assert_refused(gather(&[2, 2], &[0, i32::MAX]), Class::Buffer, "ends at 2147483649");
        assert_refused(
            gather(&[2, 2], &[1, 0]),
            Class::Buffer,
            "rank 0's block starts at 1, before rank 1's ends at 2",
        );
        assert_refused(gather(&[1, 1], &[0, 1]), Class::Count, "send has 2 elements, but must have 1");

        let sum = ReduceOp::Sum;
        let me = world.rank();
        let mismatched = [
            world.reduce(&[0; 2], &mut [0], sum, 0),
            world.scan(&[0; 2], &mut [0], sum),
            world.exscan(&[0; 2], &mut [0], sum),
            world.alltoall(&[0; 2], &mut [0; 4]),
            world.alltoall(&[0; 3], &mut [0; 3]),
            world.reduce_scatter_block(&[0; 3], &mut [0], sum),
        ];
        assert_eq!(mismatched, [const { Err(Error::InvalidBuffer) }; 6]);
        assert_refused(
            world.gather(&[0; 2], &mut [0; 3], me),
            Class::Count,
            "recv has 3 elements, but must have at least 4",
        );
        assert_refused(world.scatter(&[0; 3], &mut [0; 2], me), Class::Count, "scatter: send has 3 elements");
        assert_refused(world.allgather(&[0; 2], &mut [0; 3]), Class::Count, "allgather: recv has 3 elements");
        assert_refused(world.gather_inplace(&mut [0; 3], me), Class::Count, "must have a multiple of 2");
        assert_refused(world.scatter_inplace(&mut [0; 3], me), Class::Count, "a multiple of 2");
        assert_refused(world.allgather_inplace(&mut [0; 3]), Class::Count, "a multiple of 2");
        assert_refused(world.alltoall_inplace(&mut [0; 3]), Class::Count, "a multiple of 2");
        assert_refused(world.gatherv(&[0], &mut [0; 2], &[1, 1], &[0, 0], me), Class::Buffer, "gatherv: for recv");
        assert_refused(world.gatherv_large(&[0; 2], &mut [0; 2], &[1, 1], &[0, 1], me), Class::Count, "send has 2");
        assert_refused(world.scatterv(&[0], &[1, 1], &[0, 1], &mut [0], me), Class::Buffer, "scatterv: for send");
        assert_refused(world.scatterv(&[0], &[1, 1], &[0, 0], &mut [], me), Class::Count, "recv has 0");
        let ones = &[1, 1];
        let twos = &[2, 2];
        let far = &[0, usize::MAX];
        assert_refused(
            world.alltoallv_large(&[0; 4], ones, far, &mut [0; 4], ones, &[0, 1]),
            Class::Buffer,
            "for send",
        );
        assert_refused(
            world.alltoallv_large(&[0; 4], twos, &[0, 2], &mut [0; 4], ones, &[0, 1]),
            Class::Count,
            "own block",
        );
        assert_refused(world.reduce_scatter(&[0; 3], &mut [0], &[1, 1], sum), Class::Count, "send has 3");
        assert_refused(world.reduce_scatter(&[0; 0], &mut [0], &[1, -1], sum), Class::Count, "count -1");
        assert_refused(world.reduce_scalar(0, sum, 2), Class::Root, "reduce: root is 2");
        Ok(world.barrier()?)
    });
}

#[test]
fn what_only_the_root_needs_may_be_empty_elsewhere_and_read_blocks_may_overlap() {
    testing::run(&[2], |mpi| {
        let world = mpi.world();
        let at_root = world.rank() == 1;
        let mut one = [9];
        let mut three = [9; 3];
        let (len, ints) = if at_root { (3, &[1, 1][..]) } else { (0, &[][..]) };
        world.scatterv(&[4, 5, 6][..len], ints, ints, &mut one, 1)?;
        world.gather(&one, &mut three[..len], 1)?;
        world.reduce(&[3], &mut one[..len / 3], ReduceOp::Sum, 1)?;
        assert_eq!((one, three), if at_root { ([6], [5, 5, 9]) } else { ([5], [9; 3]) });
        let scalars = [world.scan_scalar(2, ReduceOp::Sum)?, world.exscan_scalar(world.rank() + 7, ReduceOp::Sum)?];
        assert_eq!(scalars, if at_root { [4, 7] } else { [2, 0] });
        Ok(())
    });
}
