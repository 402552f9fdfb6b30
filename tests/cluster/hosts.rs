//! Six ranks on the three hosts of `scripts/hosts`.

use cobre_mpi::backend::{self, Communicator, SharedMemoryProvider, SharedRegion, TopologyProvider};
use cobre_mpi::halo::{DenseCommunicator, IndexMap, NeighborhoodCommunicator, Partition, RowGatherer};
use cobre_mpi::rte::{HOSTNAME, Runtime};
use cobre_mpi::testing;
use cobre_mpi::{FerrompiBackend, SharedWindow};

const HOST_OF: [&str; 6] = ["host1", "host1", "host2", "host3", "host3", "host3"];

fn neighbours(rank: usize) -> Vec<usize> {
    (0..6).filter(|other| HOST_OF[*other] == HOST_OF[rank]).collect()
}

#[test]
#[ignore = "needs scripts/hosts"]
fn across_hosts_each_has_one_leader_and_one_region() {
    testing::run(&[6], |mpi| {
        let comm = FerrompiBackend::from_communicator(mpi.world())?;
        let rank = comm.rank();
        let leader = neighbours(comm.rank())[0];
        assert!(comm.is_accelerated());
        assert_eq!((comm.is_leader(), comm.split_local()?.size()), (rank == leader, neighbours(rank).len()));
        let mut region = comm.create_shared_region(3)?;
        region.update(|all| all.fill(rank))?;
        assert_eq!(region.as_slice(), [leader; 3]);

        let counts = [70_000, 0, 3, 1, 200_000, 5];
        let all = Vec::from_iter((0..6).flat_map(|rank| vec![rank; counts[rank]]));
        let mut region = comm.create_shared_region(all.len())?;
        comm.allgatherv_shared(&vec![rank; counts[rank]], &mut region, &counts, &backend::prefix_displs(&counts))?;
        assert!(region.as_slice() == all);
        Ok(())
    });
}

#[test]
#[ignore = "needs scripts/hosts"]
fn across_hosts_a_window_is_refused_on_every_rank() {
    testing::run(&[6], |mpi| {
        let world = mpi.world();
        let on_node = neighbours(world.rank() as usize).len();
        let refusal = SharedWindow::<f64>::allocate(&world, 1).err().ok_or("it was made")?.to_string();
        assert!(refusal.contains(&format!("only {on_node} of the 6 ranks are on this node")), "{refusal}");
        assert_eq!(SharedWindow::<f64>::allocate(&world.split_shared()?, 1)?.comm_size() as usize, on_node);
        Ok(())
    });
}

#[test]
#[ignore = "needs scripts/hosts"]
fn across_hosts_topology_and_locality_tell_who_is_where() {
    testing::run(&[6], |mpi| {
        let comm = FerrompiBackend::from_communicator(mpi.world())?;
        let runtime = Runtime::new(&mpi.world())?;
        let hosts = Vec::from_iter(comm.topology().hosts.iter().map(|host| (&*host.hostname, &*host.ranks)));
        assert_eq!(hosts, [("host1", &[0, 1][..]), ("host2", &[2]), ("host3", &[3, 4, 5])]);

        let info = runtime.info();
        let near = neighbours(comm.rank());
        let local_rank = comm.rank() - near[0];
        assert_eq!(
            (info.my_local_rank, info.my_node_rank, info.num_local_peers),
            (local_rank, local_rank, near.len() - 1)
        );
        let folders = mpi.world().allgatherv_parts(info.job_session_dir.path()?.as_os_str().as_encoded_bytes())?;
        assert_eq!(runtime.peers().len(), 6);
        for (rank, &peer) in runtime.peers().iter().enumerate() {
            assert_eq!(runtime.fetch::<&str>(peer, HOSTNAME)?, HOST_OF[rank]);
            assert_eq!(runtime.locality(peer)?.same_node, near.contains(&rank));
            assert_eq!(folders[rank] == folders[comm.rank()], near.contains(&rank));
            assert_eq!(peer.jobid, runtime.name().jobid);
        }
        Ok(())
    });
}

#[test]
#[ignore = "needs scripts/hosts"]
fn across_hosts_ghost_rows_arrive() {
    testing::run(&[6], |mpi| {
        let world = mpi.world();
        let rank = world.rank() as usize;
        let own = 10_000 * rank..10_000 * (rank + 1);
        let wanted = Vec::from_iter((rank..60_000).step_by(7).filter(|row| !own.contains(row)));
        let map = IndexMap::new(&Partition::uniform(6, 60_000), rank, &wanted)?;
        let dense = DenseCommunicator::new(&world, &map)?;
        let sparse = NeighborhoodCommunicator::new(&world, &map)?;
        for mut gatherer in [RowGatherer::new(dense, &map)?, RowGatherer::new(sparse, &map)?] {
            let mut ghosts = vec![0; wanted.len()];
            gatherer.gather(&Vec::from_iter(own.clone()), 1, &mut ghosts)?;
            assert!(ghosts == wanted);
        }
        Ok(())
    });
}
