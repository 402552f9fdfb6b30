use cobre_mpi::{Communicator, Info, MpiErrorClass, ReduceOp, api, library, testing};

#[test]
fn splits_group_by_colour_and_order_by_key() {
    testing::run(&[4], |mpi| {
        let world = mpi.world();
        let half = world.split(world.rank() % 2, -world.rank())?.unwrap();
        assert_eq!((half.size(), half.rank()), (2, 1 - world.rank() / 2));
        assert_eq!(half.allreduce_scalar(world.rank(), ReduceOp::Sum)?, 2 + 2 * (world.rank() % 2));

        let colour = [0, Communicator::UNDEFINED, -7, 0][world.rank() as usize];
        let part = world.split(colour, 0);
        match colour {
            0 => assert_eq!(part?.map(|part| part.size()), Some(2)),
            Communicator::UNDEFINED => assert!(part?.is_none()),
            _ => crate::assert_refused(part, MpiErrorClass::Arg, "color is -7"),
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
            let clone = original.clone();
            let id = original.raw_handle();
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

#[test]
fn info_keeps_text_and_refuses_what_a_library_could_not_hold() {
    testing::run(&[1], |_| {
        let info = Info::new()?;
        let longest_key = "k".repeat(35);
        let longest_value = "é".repeat(127) + "v";
        for (key, value) in [("key", "old"), ("key", "new value"), (&longest_key, &longest_value)] {
            info.set(key, value)?;
            assert_eq!(info.get(key)?.as_deref(), Some(value));
        }
        assert_eq!((info.get("absent")?, Info::null().raw_handle()), (None, -1));
        crate::assert_refused(info.set(&"k".repeat(5000), "v"), MpiErrorClass::Info, "the key has 5000 bytes");
        crate::assert_refused(info.set("key", ""), MpiErrorClass::Info, "the value has 0 bytes");
        assert!(info.set("a\0b", "v").is_err() && Info::null().get("key").is_err());
        Ok(())
    });
}
