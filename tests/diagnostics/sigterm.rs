//! What a rank leaves behind when SIGTERM ends it.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;
use std::{fs, thread};

use cobre_mpi::testing::Job;
use serde_json::Value;

fn terminate(id: u32) {
    // SAFETY: it has no preconditions.
    assert_eq!(unsafe { libc::kill(id as i32, libc::SIGTERM) }, 0);
}

#[test]
fn each_rank_says_where_it_was_and_the_profile_and_the_trace_are_kept() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("run.json");
    let job = Job::on(&[2]).env("COBRE_MPI_PROFILE", "1").env("COBRE_MPI_TRACE", &path);
    let line = line!() + 12;
    job.expect_failure(&format!("s in recv at {}:{line}, with peer 1 and tag 9.", file!()))
        .expect_output("rank 1 of 2 is ended by SIGTERM outside MPI. Its last call was barrier at")
        .expect_output("profile of rank 0")
        .expect_output("profile of rank 1")
        .expect_output("\nbarrier        1      7 ")
        .run(|mpi| {
            let world = mpi.world();
            let ids = world.allgather_scalar(std::process::id())?;
            (0..7).try_for_each(|_| world.barrier())?;
            if world.rank() == 0 {
                // Nothing comes.
                world.recv(&mut [0], 1, 9)?;
            }
            thread::sleep(Duration::from_secs(1));
            ids.into_iter().for_each(terminate);
            loop {
                thread::park();
            }
        });
    let trace: Value = serde_json::from_str(&fs::read_to_string(path).unwrap()).unwrap();
    for process in [1, 2] {
        let events = trace["traceEvents"].as_array().unwrap().iter();
        assert_eq!(events.filter(|event| event["name"] == "barrier" && event["pid"] == process).count(), 7);
    }
}

#[test]
fn with_no_variable_set_it_says_so_too_and_never_ends_with_success() {
    let job = Job::on(&[1, 2]).env("COBRE_MPI_CHECK", "0");
    job.expect_failure("is ended by SIGTERM outside MPI. Its last call was init at").run(|_| {
        // SAFETY: it has no preconditions.
        unsafe { libc::raise(libc::SIGTERM) };
        Ok(())
    });
}

#[test]
fn a_handler_of_the_programs_has_the_signal_to_itself() {
    Job::on(&[2]).run(|mpi| {
        let has_come = Arc::new(AtomicBool::new(false));
        signal_hook::flag::register(libc::SIGTERM, has_come.clone())?;
        terminate(std::process::id());
        thread::sleep(Duration::from_millis(500));
        assert!(has_come.load(SeqCst));
        Ok(mpi.world().barrier()?)
    });
}

#[test]
fn a_forked_child_just_ends() {
    Job::on(&[1]).run(|_| {
        let mut status = 0;
        // SAFETY: the child makes only calls that are safe after a fork.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                libc::raise(libc::SIGTERM);
                libc::_exit(0);
            }
            libc::waitpid(child, &mut status, 0);
        }
        assert!(libc::WIFSIGNALED(status) && libc::WTERMSIG(status) == libc::SIGTERM);
        Ok(())
    });
}
