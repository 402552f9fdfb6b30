//! A wait that can still end is reported once, and the job goes on.

use std::time::{Duration, Instant};
use std::{env, fs, thread};

use cobre_mpi::ops::RecvFrom;
use cobre_mpi::rte::Runtime;
use cobre_mpi::testing::Job;
use cobre_mpi::{Communicator, Layout, ThreadLevel, Transfer};

use crate::{PATH, checked, stderr_of};

/// Well over the time that it takes to be sure of a deadlock, and over the timeout.
const LONG: Duration = Duration::from_millis(1200);

fn impatient(ranks: usize) -> Job {
    checked(ranks).env("COBRE_MPI_CHECK_TIMEOUT", "0.8")
}

/// Keeps the caller out of MPI until one report has all these texts, and then long enough to see that it is the last.
fn sleep_through_the_report_of(texts: &[&str]) {
    let reports = || {
        let printed = fs::read_to_string(env::var(PATH).unwrap()).unwrap();
        printed.split("cobre-mpi: ").filter(|report| texts.iter().all(|text| report.contains(text))).count()
    };
    while reports() == 0 {
        thread::sleep(Duration::from_millis(20));
    }
    thread::sleep(LONG);
    assert_eq!(reports(), 1);
}

#[test]
fn a_slow_rank_does_not_end_the_job() {
    stderr_of(impatient(5), |mpi| {
        let world = mpi.world();
        world.barrier()?; // first
        match world.rank() {
            // Ranks 0 and 1 wait for each other, but rank 0 would take a message from rank 3 too.
            0 => {
                world.recv(&mut [0], Communicator::ANY_SOURCE, 0)?; // any
                world.send(&[0], 1, 0)?;
            }
            1 => drop(world.recv(&mut [0], 0, 0)?),
            2 => {
                let mut pending = world.start(RecvFrom::new(vec![0], 3, 0))?;
                while !pending.test()? {} // test
            }
            4 => while world.try_recv_vec::<i32>(3, 6)?.is_none() {}, // probe
            _ => {
                sleep_through_the_report_of(&["rank 0: recv", "rank 1: recv", "rank 2: test", "rank 4: try_recv_vec"]);
                world.send(&[0], 4, 6)?;
                world.send(&[0], 0, 0)?;
                world.send(&[0], 2, 0)?;
            }
        }
        Ok(world.barrier()?)
    })
    .has("rank 0: recv at {any} from any rank, tag 0")
    .has("rank 2: test at {test}, again and again")
    .has("rank 4: try_recv_vec at {probe}, again and again from rank 3, tag 6")
    .has("Outside MPI: rank 3:")
    .has("since barrier at {first}")
    .has("No deadlock is certain, so the job goes on.");
}

#[test]
fn a_thread_that_may_still_send_keeps_the_job_alive() {
    stderr_of(impatient(2).thread_level(ThreadLevel::Multiple), |mpi| {
        let world = mpi.world();
        let other = 1 - world.rank();
        thread::scope(|threads| {
            threads.spawn(|| {
                sleep_through_the_report_of(&["0 -> 1 -> 0"]);
                world.send(&[1], other, 0).unwrap();
            });
            world.recv(&mut [0], other, 0)
        })?;
        Ok(())
    })
    .has("0 -> 1 -> 0 Other threads of ranks 0-1 may still make calls, so the job goes on.");
}

#[test]
fn ranks_that_keep_sending_are_not_stuck_while_another_waits_for_them() {
    stderr_of(checked(3), |mpi| {
        let world = mpi.world();
        let start = Instant::now();
        let mut is_over = [0_u8];
        while world.rank() < 2 && is_over == [0] {
            if world.rank() == 0 {
                world.ssend(&[u8::from(start.elapsed() > LONG)], 1, 0)?;
                world.recv(&mut is_over, 1, 0)?;
            } else {
                world.recv(&mut is_over, 0, 0)?;
                world.ssend(&is_over, 0, 0)?;
            }
        }
        Ok(world.barrier()?)
    })
    .reports(0);
}

#[test]
fn a_loop_on_a_call_that_tests_several_requests_is_reported() {
    stderr_of(impatient(3), |mpi| {
        let world = mpi.world();
        let runtime = Runtime::new(&world)?;
        match world.rank() {
            0 => {
                let receive = Transfer::recv(Layout::subarray(&[2], &[0..1; 1])?, 2, 7);
                let mut exchange = world.array_exchange(vec![0, 0], vec![receive])?;
                exchange.start()?;
                while !exchange.test()? {} // exchange
                assert_eq!(exchange.wait()?, [5, 0]);
                runtime.barrier()?;
            }
            1 => {
                let mut barrier = runtime.start_barrier()?;
                while barrier.is_active() {} // barrier
                barrier.wait()?;
            }
            _ => {
                thread::sleep(LONG);
                world.send(&[5], 0, 7)?;
                runtime.barrier()?;
            }
        }
        Ok(())
    })
    .reports(1)
    .has("rank 0: ArrayExchange::test at {exchange}, again and again")
    .has("from rank 2, tag 7")
    .has("rank 1: Runtime::barrier at {barrier}, again and again")
    .has("not yet called by ranks 0, 2");
}

#[test]
fn a_loop_on_a_blocking_call_that_tests_inside_is_no_wait() {
    stderr_of(impatient(2), |mpi| {
        let world = mpi.world();
        // Rank 1 comes late to each exchange, so rank 0 tests in vain in all of them, for two timeouts in all.
        for _ in 0..100 {
            if world.rank() == 1 {
                thread::sleep(Duration::from_millis(20));
            }
            assert_eq!(world.sparse_exchange([(1 - world.rank(), vec![1])])?.len(), 1);
        }
        Ok(())
    })
    .reports(0);
}

#[test]
fn a_rank_that_answers_the_leader_still_gives_the_warnings_of_its_own() {
    checked(2).expect_failure("rank 1 of 2 has waited 5s since it left the program").run(|mpi| {
        if mpi.world().rank() == 1 {
            std::process::exit(0);
        }
        thread::sleep(Duration::from_secs(8));
        Err("rank 1 never came".into())
    });
}
