//! `cobre_mpi::testing` fails the tests that it should.

use std::time::Duration;
use std::{env, fs, panic, process, thread};

use cobre_mpi::testing::{self, Job};

/// What the harness says about a job that goes wrong. A rank never returns from its own job.
fn complaint(job: impl FnOnce() + panic::UnwindSafe) -> String {
    match panic::catch_unwind(job).unwrap_err().downcast::<String>() {
        Ok(message) => *message,
        Err(other) => panic::resume_unwind(other),
    }
}

#[test]
fn a_failing_rank_is_named_with_its_output() {
    let message = complaint(|| {
        testing::run(&[2], |mpi| {
            assert_eq!(mpi.world().rank(), 0, "only the first may pass");
            Ok(())
        })
    });
    let (_, output) = message.split_once("--- rank 1 (did not finish) ---").expect(&message);
    assert!(output.contains("only the first may pass"), "{message}");
}

#[test]
fn a_hung_job_is_killed_and_leaves_no_process() {
    let message = complaint(|| {
        Job::on(&[2]).time_limit(Duration::from_secs(4)).run(|_| {
            unsafe { libc::signal(libc::SIGTERM, libc::SIG_IGN) };
            println!("pid {}", process::id());
            loop {
                thread::park();
            }
        })
    });
    assert!(message.contains("was killed after 4s"), "{message}");
    let pids: Vec<&str> = message.lines().filter_map(|line| line.strip_prefix("pid ")).collect();
    assert_eq!(pids.len(), 2, "{message}");
    // A zombie has no command line.
    assert!(pids.iter().all(|pid| fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default().is_empty()));
}

#[test]
fn a_rank_that_leaves_early_fails_the_test() {
    let message = complaint(|| testing::run(&[1], |_| process::exit(0)));
    assert!(message.contains("only 0 rank(s) reached the end"), "{message}");
}

#[test]
fn a_rank_that_finalises_while_others_wait_is_pointed_out() {
    let message = complaint(|| {
        Job::on(&[2]).time_limit(Duration::from_secs(4)).run_uninitialized(|| {
            let mpi = cobre_mpi::Mpi::init()?;
            if mpi.world().rank() == 1 {
                drop(mpi);
            }
            // Rank 1 stays too, so that the report is the same whether or not `MPI_Finalize` waits for rank 0.
            loop {
                thread::park();
            }
        })
    });
    assert!(message.contains("rank 0 (did not finish)"), "{message}");
    assert!(message.contains("rank 1 (did not finish, but began to finalise MPI"), "{message}");
}

#[test]
fn an_abort_that_does_not_happen_fails_the_test() {
    let message = complaint(|| Job::on(&[1]).expect_failure("").run(|_| Ok(())));
    assert!(message.contains("the test expects a failure"), "{message}");
}

#[test]
fn mpiexec_overrides_the_launcher_and_a_wrong_world_size_is_noticed() {
    let test = "communicators::splits_group_by_colour_and_order_by_key";
    // A launcher that ignores the rank count.
    let launcher = r#"sh -c 'shift; exec "$@"'"#;
    let output =
        process::Command::new(env::current_exe().unwrap()).arg(test).env("MPIEXEC", launcher).output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("the job of 4 rank(s) had a world of 1"), "{report}");
}
