use cobre_mpi::{Communicator, MpiErrorClass, ReduceOp, api, library, testing};

#[test]
fn splits_group_by_colour_and_order_by_key() {
    testing::run(&[4], |mpi| {
        let world = mpi.world();
        let half = world.split(world.rank() % 2, -world.rank())?.unwrap();
        assert_eq!((half.size(), half.rank()), (2, 1 - world.rank() / 2));
        assert_eq!(half.allreduce_scalar(world.rank(), ReduceOp::Sum)?, 2 + 2 * (world.rank() % 2));

        let colour = [0, Communicator::UNDEFINED, -7, 0][world.rank() as usize];
        match world.split(colour, 0) {
            Ok(part) => assert_eq!(part.map(|part| part.size()), (colour == 0).then_some(2)),
            refused => crate::assert_refused(refused, MpiErrorClass::Arg, &format!("color is {colour}")),
        }
        let node = world.split_shared()?;
        assert_eq!((node.size(), node.rank()), (4, world.rank()));

        let topology = world.topology(mpi)?;
        assert_eq!((topology.hosts().len(), &topology.hosts()[0].ranks[..]), (1, &[0, 1, 2, 3][..]));
        assert_eq!(topology.library_version(), library::loaded().description());
        Ok(())
    });
}

#[test]
fn the_last_clone_frees_a_communicator() {
    testing::run(&[1], |mpi| {
        let world = mpi.world();
        // MPICH runs out after about 2,000.
        for _ in 0..20_000 {
            let original = world.duplicate()?;
            let (clone, id) = (original.clone(), original.raw_handle());
            drop(original);
            clone.barrier()?;
            assert!(clone.raw_handle() == id && id > world.raw_handle());
        }
        let duplicate = world.duplicate()?;
        let returned = unsafe { api::MPI_Bcast(std::ptr::null_mut(), 0, api::MPI_BYTE, 5, duplicate.as_raw()) };
        crate::assert_refused(returned.map_err(Into::into), MpiErrorClass::Root, "MPI_Bcast");
        Ok(())
    });
}
