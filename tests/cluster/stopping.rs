//! `should_stop` turns true on all ranks at once, and leaves them time to save their work. `scripts/slurm` runs these
//! under `srun` too.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::{Duration, Instant, SystemTime};
use std::{env, fs, process, thread};

use cobre_mpi::library::{self, Vendor};
use cobre_mpi::testing::{Job, TestResult};
use cobre_mpi::{Communicator, Mpi, ThreadLevel};
use libc::{SIGINT, SIGTERM, SIGUSR1, c_int};

/// The variable that has the id of the test's own process.
const TEST: &str = "PROCESS_OF_THE_TEST";

fn signal_self(signal: c_int) {
    assert_eq!(unsafe { libc::raise(signal) }, 0);
}

/// The launcher is the child of the test's process that has this job's folder.
fn signal_launcher(signal: c_int) {
    let parent = format!("PPid:\t{}\n", env::var(TEST).unwrap());
    let folder = env::var("COBRE_MPI_TEST_FOLDER").unwrap();
    let launcher = fs::read_dir("/proc").unwrap().flatten().find(|entry| {
        let has = |file, text: &str| {
            String::from_utf8_lossy(&fs::read(entry.path().join(file)).unwrap_or_default()).contains(text)
        };
        has("status", &parent) && has("environ", &folder)
    });
    let id = launcher.unwrap().file_name().to_str().unwrap().parse().unwrap();
    assert_eq!(unsafe { libc::kill(id, signal) }, 0);
}

/// Takes steps until it is time to stop, which must be at the same step on all ranks. It gives that step.
fn steps_until_stop(world: &Communicator, mut step: impl FnMut(usize)) -> cobre_mpi::Result<usize> {
    let mut steps = 0;
    while !world.should_stop()? {
        step(steps);
        steps += 1;
    }
    assert_eq!(world.allgather_scalar(steps)?, vec![steps; world.size_usize()]);
    assert!(world.should_stop()?);
    Ok(steps)
}

#[test]
fn a_signal_to_one_rank_stops_all_in_the_same_call() {
    for (signal, name) in [(SIGTERM, "SIGTERM"), (SIGUSR1, "SIGUSR1"), (SIGINT, "SIGINT")] {
        Job::on(&[3]).expect_output(&format!("the job is to stop, since it has had {name}")).run(|mpi| {
            let world = mpi.world();
            let step = |step| {
                if step == 6 && world.rank() == 2 {
                    signal_self(signal);
                }
            };
            assert_eq!(steps_until_stop(&world, step)?, 7);
            Ok(())
        });
    }
}

/// Rank 0 signals the launcher, and the ranks then take longer to save their work than Open MPI usually allows.
fn save_after_signal_to_launcher(mpi: &Mpi, signal: c_int) -> TestResult {
    let world = mpi.world();
    steps_until_stop(&world, |step| {
        if step == 3 && world.rank() == 0 {
            signal_launcher(signal);
        }
        thread::sleep(Duration::from_millis(10));
    })?;
    thread::sleep(Duration::from_secs(3));
    world.barrier()?;
    println!("the work is saved");
    Ok(())
}

fn with_launcher() -> Job {
    Job::on(&[2]).env(TEST, process::id().to_string())
}

#[test]
fn sigusr1_to_the_launcher_leaves_time_to_save() {
    with_launcher().expect_output("the work is saved").run(|mpi| save_after_signal_to_launcher(mpi, SIGUSR1));
}

#[test]
fn so_does_sigterm_unless_the_launcher_is_open_mpis_or_srun() {
    let kills =
        library::loaded().vendor() == Vendor::OpenMpi || env::var("MPIEXEC").is_ok_and(|it| it.contains("srun"));
    let job =
        if kills { with_launcher().expect_failure("") } else { with_launcher().expect_output("the work is saved") };
    job.run(|mpi| save_after_signal_to_launcher(mpi, SIGTERM));
}

#[test]
fn a_second_sigint_ends_the_job() {
    // With PMI-2, srun ends a job whose rank has been killed only if it is asked to.
    Job::on(&[2]).env("SLURM_KILL_BAD_EXIT", "1").expect_failure("the first is survived").run(|mpi| {
        let world = mpi.world();
        assert_eq!(steps_until_stop(&world, |_| signal_self(SIGINT))?, 1);
        if world.rank() == 1 {
            println!("the first is survived");
            signal_self(SIGINT);
        }
        Ok(world.barrier()?)
    });
}

#[test]
fn the_programs_own_handlers_still_run() {
    static HAS_RUN: AtomicBool = AtomicBool::new(false);
    extern "C" fn handler(_: c_int) {
        HAS_RUN.store(true, SeqCst);
    }
    Job::on(&[2]).run_uninitialized(|| {
        unsafe { libc::signal(SIGTERM, handler as extern "C" fn(c_int) as libc::sighandler_t) };
        Mpi::run(ThreadLevel::Funneled, |mpi| {
            let later = Arc::new(AtomicBool::new(false));
            steps_until_stop(&mpi.world(), |_| {
                signal_hook::flag::register(SIGTERM, later.clone()).unwrap();
                signal_self(SIGTERM);
            })?;
            assert!(HAS_RUN.load(SeqCst) && later.load(SeqCst));
            Ok(())
        })
    });
}

#[test]
fn the_deadline_allows_for_the_longest_gap_and_the_margin() {
    let in_an_hour = (SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() + 3600).to_string();
    let by_user = Job::on(&[2]).env("COBRE_MPI_TIME_LIMIT", " 1:00:00\r");
    // srun sets this variable itself, if it is recent enough.
    let by_slurm = Job::on(&[2]).env("SLURM_JOB_END_TIME", in_an_hour).env("COBRE_MPI_TIME_LIMIT", "2-00:00:00");
    for job in [by_user, by_slurm] {
        job.env("COBRE_MPI_STOP_MARGIN", "59m 57s").expect_output("its time limit is near").run(|mpi| {
            // Three seconds are left, so there is no time for a second step like the first.
            let steps = steps_until_stop(&mpi.world(), |_| thread::sleep(Duration::from_millis(1600)))?;
            assert!(steps <= 1);
            Ok(())
        });
    }
    Job::on(&[2]).env("COBRE_MPI_TIME_LIMIT", "90m").run(|mpi| {
        let start = Instant::now();
        while mpi.world().broadcast_scalar(start.elapsed() < Duration::from_millis(100), 0)? {
            assert!(!mpi.world().should_stop()?);
        }
        Ok(())
    });
}

#[test]
fn a_limit_that_is_no_time_is_refused_at_the_start() {
    let message = "COBRE_MPI_TIME_LIMIT is \"90\", but must be a time such as 90m";
    Job::on(&[2]).env("COBRE_MPI_TIME_LIMIT", "90").expect_failure(message).run(|_| Ok(()));
}

#[cfg(feature = "serde")]
#[test]
fn a_signal_to_a_rank_in_a_task_stops_a_map_and_loses_no_result() {
    Job::on(&[1, 3]).expect_output("since it has had SIGTERM").run(|mpi| {
        let world = mpi.world();
        let is_last = world.rank() == world.size() - 1;
        let mut begun = 0;
        let mut results = 0;
        let work = |task: u64| {
            begun += 1;
            if is_last && begun == 5 {
                signal_self(SIGTERM);
            }
            Ok(task)
        };
        let has_run_all = world.map_in_time(0.., work, |_, _| {
            results += 1;
            Ok(std::ops::ControlFlow::Continue(()))
        })?;
        assert!(!has_run_all && (!is_last || begun == 5));
        let [begun, results] = world.allreduce_scalar([begun, results], cobre_mpi::ReduceOp::Sum)?;
        assert_eq!(begun, results);
        Ok(())
    });
}
