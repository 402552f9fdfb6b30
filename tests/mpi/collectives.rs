use cobre_mpi::ops::Allgatherv;
use cobre_mpi::testing::{self, Job, Outcome};
use cobre_mpi::{Error, Mpi, MpiErrorClass as Class, ReduceOp};

use crate::assert_refused;

fn agree_with_a_serial_model(mpi: &Mpi) -> Outcome {
    let world = mpi.world();
    let (me, size) = (world.rank() as usize, world.size() as usize);
    for seed in 0..12 {
        let mut shared = fastrand::Rng::with_seed(seed);
        let len = shared.usize(..14);
        let inputs: Vec<Vec<u16>> = (0..size).map(|_| (0..len).map(|_| shared.u16(..)).collect()).collect();
        let mut greatest = inputs[me].clone();
        world.allreduce_inplace(&mut greatest, ReduceOp::Max)?;
        assert!(greatest.iter().enumerate().all(|(i, max)| Some(*max) == inputs.iter().map(|input| input[i]).max()));

        let root = shared.usize(..size);
        let triples = |rank: usize| inputs[rank].iter().map(|&value| [value; 3]).collect::<Vec<_>>();
        let mut data = triples(me);
        world.broadcast(&mut data, root as i32)?;
        assert_eq!(data, triples(root));

        // Odd ranks leave gaps, so that only their displacements pass a lowered threshold.
        let counts: Vec<usize> = (0..size).map(|_| shared.usize(..=len.min(seed as usize))).collect();
        let (mut expected, mut displs) = (Vec::new(), vec![0; size]);
        for rank in (0..size).rev() {
            expected.extend(vec![[7; 3]; me % 2 * 6]);
            displs[rank] = expected.len();
            expected.extend(&triples(rank)[..counts[rank]]);
        }
        let (send, mut recv) = (&triples(me)[..counts[me]], vec![[7; 3]; expected.len()]);
        world.allgatherv_large(send, &mut recv, &counts, &displs)?;
        assert_eq!(recv, expected);
        recv.fill([7; 3]);
        recv[displs[me]..][..counts[me]].copy_from_slice(send);
        assert_eq!(world.run(Allgatherv::in_place(recv, &counts, &displs))?, expected);
    }
    Ok(())
}

#[test]
fn collectives_agree_with_a_serial_model() {
    testing::run(&[1, 2, 4], agree_with_a_serial_model);
    Job::on(&[1, 3]).large_count_threshold(5).run(agree_with_a_serial_model);
}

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
        Ok(world.barrier()?)
    });
}
