use std::collections::BTreeSet;

use cobre_mpi::backend::{Communicator, ReduceOp};
use cobre_mpi::halo::{IndexMap, NeighborhoodCommunicator, Partition, RowGatherer};
use cobre_mpi::rte::Runtime;
use cobre_mpi::{FerrompiBackend, handshake, testing};

#[test]
fn all_systems_work_on_one_group_while_the_others_do_something_else() {
    testing::run(&[5], |mpi| {
        let world = mpi.world();
        let group = handshake(&world, &[if world.rank() % 2 == 0 { "solver" } else { "io" }])?.remove(0);
        if world.rank() % 2 == 1 {
            let mut total = [0_u32];
            if group.rank() == 0 {
                world.recv(&mut total, 4, 0)?;
            }
            group.broadcast(&mut total, 0)?;
            assert_eq!(total, [100 + 102 + 104]);
            return Ok(());
        }
        let mut runtime = Runtime::new(&group)?;
        let backend = FerrompiBackend::from_communicator(group.clone())?;
        assert_eq!(Vec::from_iter(runtime.peers().iter().map(|peer| peer.vpid)), [0, 2, 4]);
        assert_eq!(runtime.info().my_local_rank, backend.rank());
        // The launcher numbers all five, and Open MPI 5's does so in an order of its own.
        let on_node = group.allgatherv_vec(&[runtime.info().my_node_rank])?;
        let distinct = BTreeSet::from_iter(on_node);
        assert!(distinct.len() == 3 && distinct.last().is_some_and(|last| (3..5).contains(last)), "{distinct:?}");
        runtime.store(runtime.name(), "row", backend.rank())?;
        runtime.modex()?;

        let next = runtime.peers()[(backend.rank() + 1) % 3];
        let map =
            IndexMap::new(&Partition::from_local_size(&group, 1)?, backend.rank(), &[runtime.fetch(next, "row")?])?;
        let mut ghost = [0];
        let mut total = [0];
        RowGatherer::new(NeighborhoodCommunicator::new(&group, &map)?, &map)?.gather(
            &[100 + runtime.name().vpid],
            1,
            &mut ghost,
        )?;
        assert_eq!(ghost, [100 + next.vpid]);
        backend.allreduce(&ghost, &mut total, ReduceOp::Sum)?;
        if world.rank() == 4 {
            world.send(&total, 1, 0)?;
        }
        Ok(())
    });
}

#[test]
fn checked_mode_on_only_one_of_two_programs_says_so() {
    if crate::role().is_some() {
        let mpi = cobre_mpi::Mpi::init().unwrap();
        return assert_eq!(mpi.world().size(), 2);
    }
    for switches in [["1", "0"], ["0", "1"]] {
        let program = |switch| [vec!["env".into(), format!("COBRE_MPI_CHECK={switch}")], crate::myself("any")].concat();
        let (job, command) = crate::side_by_side(&switches.map(|switch| (1, program(switch))));
        job.expect_output("If it is on in only one of them, their first collective hangs").run_program(command);
    }
}
