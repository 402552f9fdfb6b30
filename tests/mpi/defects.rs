//! The right result for each entry of the defect table.

use cobre_mpi::library::{self, Defect};
use cobre_mpi::testing::{self, Job, Outcome};
use cobre_mpi::{Mpi, ReduceOp};

fn unsigned_extremes(mpi: &Mpi) -> Outcome {
    let world = mpi.world();
    macro_rules! check {
        ($($unsigned:ty),*) => {$({
            let large = <$unsigned>::MAX / 4 * 3;
            let (send, mut recv) = ([if world.rank() == 0 { large } else { 1 }; 70], [0; 70]);
            world.allreduce(&send, &mut recv, ReduceOp::Max)?;
            assert_eq!(recv, [large; 70]);
            world.allreduce(&send, &mut recv, ReduceOp::Min)?;
            assert_eq!(recv, [1; 70]);
        })*};
    }
    check!(u8, u16, u32, u64, usize);
    Ok(())
}

#[test]
fn unsigned_extremes_are_right() {
    testing::run(&[2], |mpi| {
        assert!(Defect::UnsignedMinMax.is_present() || library::loaded().to_string() != "MPICH 4.0.2");
        unsigned_extremes(mpi)
    });
    Job::on(&[3]).assume_defect(Defect::UnsignedMinMax).large_count_threshold(32).run(unsigned_extremes);
}

#[test]
fn empty_buffers_are_not_taken_for_in_place_or_for_each_other() {
    testing::run(&[2], |mpi| {
        let (world, mut empty) = (mpi.world(), Vec::<u8>::new());
        assert_eq!(empty.as_ptr().addr(), 1);
        world.broadcast(&mut empty, 0)?;
        world.allreduce(&Vec::new(), &mut empty, ReduceOp::Sum)?;
        Ok(world.allgatherv(&Vec::new(), &mut empty, &[0, 0], &[0, 0])?)
    });
}

#[test]
fn allgatherv_on_one_rank_heeds_the_displacement() {
    testing::run(&[1], |mpi| {
        let mut recv = [0; 4];
        mpi.world().allgatherv(&[5], &mut recv, &[1], &[2])?;
        assert_eq!(recv, [0, 0, 5, 0]);
        Ok(())
    });
}
