use std::thread;

use cobre_mpi::backend::{BackendError, CommError, Communicator, TopologyProvider};
use cobre_mpi::testing::{self, Job};
use cobre_mpi::{FerrompiBackend, Mpi};

use crate::conformance;

#[test]
fn it_conforms_on_one_to_four_ranks() {
    for size in 1..=4 {
        Job::on(&[size]).run_uninitialized(|| {
            conformance::check(&FerrompiBackend::new()?, size);
            assert!(Mpi::is_finalized());
            Ok(())
        });
    }
}

#[test]
fn it_conforms_on_the_large_count_routes() {
    Job::on(&[3]).large_count_threshold(7).run_uninitialized(|| {
        conformance::check(&FerrompiBackend::new()?, 3);
        Ok(())
    });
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
        let (mpi, slurm) = (backend.topology().mpi.as_ref().unwrap(), backend.topology().slurm.as_ref().unwrap());
        assert_eq!((&*mpi.thread_level, &mpi.standard_version), ("Funneled", &Mpi::version()?));
        assert!(!mpi.library_version.contains('\n'));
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
