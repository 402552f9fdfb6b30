//! One rank fails while the others wait for it.

use std::time::Duration;
use std::{hint, panic, process, thread};

use cobre_mpi::library::{self, Vendor};
use cobre_mpi::testing::{Job, TestResult};
use cobre_mpi::{Mpi, ThreadLevel};

/// Recurses until it has used at least so many kibibytes of stack.
pub fn use_stack(kibibytes: usize) {
    let frame = [0_u8; 16 << 10];
    if kibibytes > 0 {
        use_stack(kibibytes.saturating_sub(16));
    }
    hint::black_box(&frame);
}

fn when_rank_1(status: i32, text: &str, fail: impl FnOnce() -> TestResult) {
    Job::on(&[3]).time_limit(Duration::from_secs(20)).expect_status(status).expect_output(text).run(|mpi| {
        let duplicate = mpi.world().duplicate()?;
        if duplicate.rank() == 1 {
            fail()?;
        }
        Ok(duplicate.barrier()?)
    });
}

#[test]
fn a_panic_ends_the_job_after_its_message() {
    when_rank_1(101, "the turbine seized", || panic!("the turbine seized"));
}

#[test]
fn a_panic_on_a_worker_thread_ends_the_job() {
    when_rank_1(101, "the worker gave up", || {
        thread::spawn(|| panic!("the worker gave up"));
        loop {
            thread::park();
        }
    });
}

#[test]
fn a_panic_ends_the_job_even_if_the_hook_was_replaced() {
    when_rank_1(101, "rank 1 of 3 ends the job: it panicked", || {
        panic::set_hook(Box::new(|_| ()));
        panic!()
    });
}

#[test]
fn so_does_one_on_a_worker_thread_and_the_new_hook_runs_first() {
    when_rank_1(101, "the second hook has run", || {
        panic::set_hook(Box::new(|_| ()));
        drop(panic::take_hook());
        panic::set_hook(Box::new(|_| eprintln!("the second hook has run")));
        assert!(thread::spawn(|| panic!()).join().is_err());
        Ok(())
    });
}

#[test]
fn a_stack_overflow_ends_the_job_with_rusts_message() {
    Job::on(&[2]).expect_failure("has overflowed its stack").run(|mpi| {
        if mpi.world().rank() == 1 {
            use_stack(usize::MAX);
        }
        Ok(mpi.world().barrier()?)
    });
}

#[test]
fn an_error_out_of_run_ends_the_job() {
    when_rank_1(1, "rank 1 of 3 ends the job: no inflow data", || Err("no inflow data".into()));
}

/// If a rank is in PMIx's barrier then, Open MPI's launcher hangs or crashes in some jobs, so this runs several.
#[test]
fn a_failure_while_some_ranks_finalise_and_others_work_keeps_its_status() {
    let jobs = if library::loaded().vendor() == Vendor::OpenMpi { 10 } else { 1 };
    Job::on(&vec![4; jobs]).expect_status(101).expect_output("the disk is full").run(|mpi| match mpi.world().rank() {
        0 => panic!("the disk is full"),
        2 => loop {
            thread::park();
        },
        _ => Ok(()),
    });
}

#[cfg(target_env = "gnu")]
#[test]
fn exiting_with_a_failure_ends_the_job() {
    when_rank_1(9, "exits with status 9", || process::exit(9));
    when_rank_1(1, "exits with status 256", || process::exit(256));
}

#[test]
fn exiting_on_a_worker_thread_is_never_taken_for_success() {
    when_rank_1(1, "cannot finalise MPI", || Ok(thread::spawn(|| process::exit(0)).join().map_err(|_| "a panic")?));
}

#[test]
fn a_job_of_one_rank_just_unwinds_or_returns() {
    Job::on(&[1]).run_uninitialized(|| {
        assert!(panic::catch_unwind(|| Mpi::run::<(), cobre_mpi::Error>(ThreadLevel::Single, |_| panic!())).is_err());
        assert!(Mpi::is_finalized());
        Ok(())
    });
    Job::on(&[1]).run_uninitialized(|| {
        let result: TestResult = Mpi::run(ThreadLevel::Single, |_| Err("alone".into()));
        assert_eq!(result.unwrap_err().to_string(), "alone");
        Ok(())
    });
}

#[test]
fn a_caught_panic_does_not_hide_another_threads() {
    when_rank_1(101, "rank 1 of 3 ends the job: it panicked", || {
        let caught = cobre_mpi::catch_panic(|| {
            let _ = thread::spawn(|| panic!("the writer has failed")).join();
            panic!("and so has the task")
        });
        assert!(caught.is_err());
        Ok(())
    });
}
