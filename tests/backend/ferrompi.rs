use std::thread;

use cobre_mpi::backend::{BackendError, CommError, Communicator, SharedMemoryProvider, SharedRegion, TopologyProvider};
use cobre_mpi::ops::RecvFrom;
use cobre_mpi::testing::{self, Job};
use cobre_mpi::{FerrompiBackend, Mpi};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::conformance;

#[test]
fn it_conforms_and_finalises() {
    Job::on(&[2]).run_uninitialized(|| {
        conformance::check(&FerrompiBackend::new()?, 2);
        assert!(Mpi::is_finalized());
        Ok(())
    });
}

#[test]
fn it_conforms_in_checked_mode() {
    for nodes in [&[0][..], &[0, 1]] {
        Job::on(&[2]).assume_nodes(nodes).env("COBRE_MPI_CHECK", "1").run_uninitialized(|| {
            conformance::check(&FerrompiBackend::new()?, 2);
            Ok(())
        });
    }
}

#[test]
fn it_conforms_on_the_large_count_routes() {
    for (size, nodes) in [(2, &[0][..]), (3, &[0, 1])] {
        Job::on(&[size]).assume_nodes(nodes).large_count_threshold(7).run_uninitialized(|| {
            conformance::check(&FerrompiBackend::new()?, size);
            Ok(())
        });
    }
}

#[test]
fn it_conforms_on_part_of_the_world_and_leaves_mpi_running() {
    testing::run(&[3], |mpi| {
        let world = mpi.world();
        let part = world.split(world.rank() / 2, -world.rank())?.unwrap();
        conformance::check(&FerrompiBackend::from_communicator(part)?, if world.rank() < 2 { 2 } else { 1 });
        Ok(world.barrier()?)
    });
}

#[test]
fn it_describes_the_run() {
    let job =
        Job::on(&[2]).env("SLURM_JOB_ID", "77").env("SLURM_CPUS_PER_TASK", "1").env("I_MPI_HYDRA_BOOTSTRAP", "fork");
    job.env("HYDRA_RMK", "user").env("HYDRA_LAUNCHER", "fork").run_uninitialized(|| {
        let backend = FerrompiBackend::new()?;
        let mpi = backend.topology().mpi.as_ref().unwrap();
        let slurm = backend.topology().slurm.as_ref().unwrap();
        assert_eq!((&*mpi.thread_level, &mpi.standard_version), ("Funneled", &Mpi::version()?));
        assert!(!mpi.library_version.is_empty() && !mpi.library_version.contains('\n'));
        assert_eq!((&*slurm.job_id, slurm.cpus_per_task), ("77", Some(1)));
        assert_eq!(backend.topology().leader_hostname(), backend.communicator().processor_name()?);
        Ok(())
    });
}

#[test]
fn a_second_one_fails_and_another_thread_can_neither_use_nor_finalise_it() {
    Job::on(&[2]).run_uninitialized(|| {
        let backend = FerrompiBackend::new()?;
        assert!(matches!(FerrompiBackend::new(), Err(BackendError::InitializationFailed { backend, .. }) if backend == "mpi"));
        backend.barrier()?;
        let refused = thread::spawn(move || backend.barrier()).join().unwrap();
        assert!(matches!(refused, Err(CommError::CollectiveFailed { operation: "barrier", mpi_error_code: -1, .. })));
        assert!(Mpi::is_finalized());
        Ok(())
    });
}

#[test]
fn after_finalize_its_communicator_is_invalid() {
    Job::on(&[2]).run_uninitialized(|| {
        let backend = FerrompiBackend::from_communicator(Mpi::init()?.world());
        assert!(matches!(backend, Ok(ref backend) if backend.barrier() == Err(CommError::InvalidCommunicator)));
        Ok(())
    });
}

#[test]
fn abort_ends_every_rank_with_its_code() {
    Job::on(&[2]).expect_status(7).run_uninitialized(|| {
        let backend = FerrompiBackend::new()?;
        if backend.rank() == 1 {
            backend.abort(7);
        }
        Ok(backend.barrier()?)
    });
}

#[test]
fn a_region_outlives_its_backend() {
    Job::on(&[2]).run_uninitialized(|| {
        let backend = FerrompiBackend::new()?;
        let mut region = backend.create_shared_region::<u32>(1 << 20)?;
        region.update(|all| all.fill(3))?;
        drop(backend);
        assert!(region.as_slice() == vec![3; 1 << 20]);
        region.update(|all| all[9] = 4)?;
        assert_eq!(region.as_slice()[9], 4);
        Ok(())
    });
}

#[test]
fn a_region_that_one_node_cannot_hold_fails_on_all() {
    Job::on(&[3]).assume_nodes(&[0, 1, 1]).run(|mpi| {
        let backend = FerrompiBackend::from_communicator(mpi.world())?;
        if mpi.world().rank() == 2 {
            // Memory that ranks share is a file.
            setrlimit(Resource::Fsize, Rlimit { current: Some(1 << 20), ..getrlimit(Resource::Fsize) })?;
        }
        // The second is more than any machine has, but not more than it can address.
        for bytes in [1 << 21, 1 << 46] {
            let refused = backend.create_shared_region::<u8>(bytes);
            assert!(
                matches!(refused, Err(CommError::AllocationFailed { requested_bytes, .. }) if requested_bytes == bytes)
            );
        }
        assert_eq!(backend.create_shared_region::<u8>(1 << 19)?.as_slice().len(), 1 << 19);
        Ok(())
    });
}

#[test]
fn gathers_of_any_size_leave_the_callers_receives_and_other_backends_regions_alone() {
    testing::run(&[2], |mpi| {
        let world = mpi.world();
        let backend = FerrompiBackend::from_communicator(mpi.world())?;
        let any = cobre_mpi::Communicator::ANY_SOURCE;
        let mut waiting = world.start(RecvFrom::new(vec![0_u8; 9], any, any))?;
        for counts in [[0, 0], [5, 0], [3, 1 << 19], [1 << 20, 1 << 21]] {
            let send = vec![1 + backend.rank() as u8; counts[backend.rank()]];
            let mut recv = vec![0; counts[0] + counts[1]];
            backend.allgatherv(&send, &mut recv, &counts, &[counts[1], 0])?;
            assert!(recv == [vec![2; counts[1]], vec![1; counts[0]]].concat());
        }
        assert!(!waiting.test()?);

        let mut foreign = FerrompiBackend::from_communicator(mpi.world())?.create_shared_region::<u8>(2)?;
        let refused = backend.allgatherv_shared(&[1], &mut foreign, &[1, 1], &[0, 1]);
        assert!(refused.unwrap_err().to_string().contains("another backend"));
        Ok(())
    });
}

#[test]
fn an_error_gets_past_a_region_and_a_backend_to_its_abort() {
    Job::on(&[2]).expect_status(7).run_uninitialized(|| {
        let mpi = Mpi::init()?;
        let work = || -> testing::TestResult {
            let backend = FerrompiBackend::from_communicator(mpi.world().duplicate()?)?;
            let _region = backend.create_shared_region::<u8>(1)?;
            Ok(backend.broadcast(&mut [0], 1 + backend.rank())?)
        };
        let result = work();
        if result.is_err() {
            mpi.world().abort(7);
        }
        result
    });
}
