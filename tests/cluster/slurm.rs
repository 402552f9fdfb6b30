//! Under the real `srun` of `scripts/slurm`.

use std::env;

use cobre_mpi::rte::{Launcher, Runtime};
use cobre_mpi::slurm;
use cobre_mpi::testing::{self, Job};

#[test]
#[ignore = "needs scripts/slurm"]
fn under_slurm_the_run_time_knows_the_job() {
    testing::run(&[3], |mpi| {
        let world = mpi.world();
        let runtime = Runtime::new(&world)?;
        let job = env::var("SLURM_JOB_ID").unwrap();
        let step = env::var("SLURM_STEP_ID").unwrap();
        assert_eq!(runtime.name().to_string(), format!("[[{job},{step}],{}]", world.rank()));
        let info = runtime.info();
        assert_eq!((info.launcher, info.my_node_rank), (Some(Launcher::Slurm), world.rank() as usize));
        assert!(info.launcher_uri.as_ref().is_some_and(|uri| uri.starts_with("127.0.0.1:")), "{info:?}");

        assert_eq!(
            (slurm::local_rank(), slurm::local_size(), slurm::num_nodes()),
            (Some(world.rank()), Some(3), Some(1))
        );
        assert_eq!([slurm::node_name(), slurm::node_list()], [Some("localhost".into()), Some("localhost".into())]);
        assert_eq!(world.topology(mpi)?.slurm().map(|it| &it.job_id), Some(&job));
        Ok(())
    });
}

#[test]
#[ignore = "needs scripts/slurm"]
fn under_slurm_an_abort_ends_the_step() {
    Job::on(&[3]).expect_failure("out of water").run(|mpi| {
        if mpi.world().rank() == 1 {
            return Err("out of water".into());
        }
        Ok(mpi.world().barrier()?)
    });
}
