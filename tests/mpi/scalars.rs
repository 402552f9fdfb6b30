//! The calls for one value, and a rank's place among the others.

use cobre_mpi::ops::SendTo;
use cobre_mpi::{ExactSum, Located, MpiErrorClass, ReduceOp, testing};

use crate::assert_refused;

#[test]
fn one_value_is_broadcast_and_gathered() {
    testing::run(&[1, 3], |mpi| {
        let world = mpi.world();
        let last = world.size() - 1;
        let squares = Vec::from_iter((0..world.size()).map(|rank| rank * rank));
        assert_eq!(world.broadcast_scalar([world.rank(), 7], last)?, [last, 7]);
        assert_eq!(world.allgather_scalar(world.rank().pow(2))?, squares);
        assert_eq!(
            world.gather_scalar(world.rank().pow(2), last)?,
            if world.rank() == last { squares } else { vec![] }
        );
        assert_refused(world.broadcast_scalar(0, last + 1), MpiErrorClass::Root, "root is");
        assert_refused(world.gather_scalar(0, -1), MpiErrorClass::Root, "root is -1");
        Ok(())
    });
}

#[test]
fn an_exclusive_scan_gives_rank_0_the_identity() {
    testing::run(&[1, 3], |mpi| {
        let world = mpi.world();
        let me = world.rank_usize();
        assert_eq!(world.exscan_scalar(me + 5, ReduceOp::Sum)?, [0, 5, 11][me]);
        assert_eq!(world.exscan_scalar([[3_i8; 2]; 2], ReduceOp::Prod)?, [[[1, 3, 9][me]; 2]; 2]);
        assert_eq!(world.exscan_scalar(2.0, ReduceOp::Max)?, [f64::NEG_INFINITY, 2.0, 2.0][me]);
        assert_eq!(world.exscan_scalar(6_u16, ReduceOp::BitwiseAnd)?, [0xFFFF, 6, 6][me]);
        let least = world.exscan_scalar(Located::new(7, me), ReduceOp::Min)?;
        assert_eq!(least, if me == 0 { Located::new(i32::MAX, usize::MAX) } else { Located::new(7, 0) });
        let mut sum = ExactSum::default();
        sum.add(1.5);
        assert_eq!(world.exscan_scalar(sum, ReduceOp::Sum)?.value(), [0.0, 1.5, 3.0][me]);
        #[cfg(feature = "num-complex")]
        {
            let i = num_complex::Complex64::I;
            assert_eq!(world.exscan_scalar(i, ReduceOp::Prod)?, [-i * i, i, i * i][me]);
            assert_eq!(world.exscan_scalar(i, ReduceOp::Sum)?, i * me as f64);
        }
        assert_refused(world.exscan_scalar(1.0, ReduceOp::BitwiseOr), MpiErrorClass::Op, "not for f64");
        Ok(())
    });
}

#[test]
fn any_and_all_are_right_for_every_pattern_of_flags() {
    testing::run(&[1, 3], |mpi| {
        let world = mpi.world();
        let all_set = (1 << world.size()) - 1;
        for flags in 0..=all_set {
            let own = flags >> world.rank() & 1 == 1;
            assert_eq!((world.any(own)?, world.all(own)?), (flags != 0, flags == all_set));
        }
        Ok(())
    });
}

#[test]
fn the_shares_follow_each_other_and_differ_by_one_at_most() {
    testing::run(&[1, 3, 4], |mpi| {
        let world = mpi.world();
        assert_eq!([world.rank_usize(), world.size_usize()], [world.rank(), world.size()].map(|each| each as usize));
        for total in [0, 1, 2, 10, 12, usize::MAX] {
            let share = world.share_of(total);
            assert_eq!(world.offset_and_total(share.len())?, (share.start, total));
            let lengths = world.allgather_scalar(share.len())?;
            assert!(lengths.is_sorted_by(|a, b| a >= b) && lengths[0] - lengths[lengths.len() - 1] <= 1);
        }
        if world.size() > 1 {
            assert_refused(world.offset_and_total(usize::MAX), MpiErrorClass::Count, "add up to more than");
        }
        Ok(())
    });
}

#[test]
fn comm_self_has_this_rank_alone() {
    testing::run(&[2], |mpi| {
        let own = mpi.world().rank();
        let alone = mpi.comm_self();
        assert_eq!((alone.rank(), alone.size()), (0, 1));
        assert_eq!(alone.duplicate()?.allreduce_scalar(own, ReduceOp::Sum)?, own);
        alone.bsend(&[own], 0, 0)?;
        assert_eq!(mpi.comm_self().recv_vec::<i32>(0, 0)?.0, [own]);
        // Nothing receives this one, and MPI still ends.
        drop(alone.start(SendTo::new(vec![0_u8; 1 << 20], 0, 1))?);
        Ok(())
    });
}
