//! What a rank says of a hang or a failure with checked mode off.

use std::time::Duration;
use std::{env, fs, thread};

use cobre_mpi::ops::{Barrier, RecvFrom, SendTo};
use cobre_mpi::rma::Window;
use cobre_mpi::testing::Job;
use cobre_mpi::{Communicator, Error, Layout, Mpi, ReduceOp, ThreadLevel, try_scope};

use crate::{PATH, place, stderr_of};

fn impatient(ranks: usize, timeout: &str) -> Job {
    Job::on(&[ranks]).env("COBRE_MPI_CHECK", "0").env("COBRE_MPI_CHECK_TIMEOUT", timeout)
}

/// Keeps the caller out of MPI until the ranks have printed all these texts.
fn sleep_until(texts: &[&str]) {
    let has_all = |printed: String| texts.iter().all(|text| printed.contains(text));
    while !has_all(fs::read_to_string(env::var(PATH).unwrap()).unwrap()) {
        thread::sleep(Duration::from_millis(20));
    }
}

#[test]
fn a_long_call_is_reported_once_and_the_job_goes_on() {
    stderr_of(impatient(4, "1500ms"), |mpi| {
        let world = mpi.world();
        let rank = world.rank();
        let pair = world.split(i32::from(rank >= 2), 0)?.unwrap(); // split
        world.barrier()?;
        world.barrier()?;
        if rank == 3 {
            sleep_until(&["rank 0 of", "rank 1 of", "rank 2 of"]);
            thread::sleep(Duration::from_secs(2));
            world.send(&[1], 1, 8)?;
        }
        if rank == 1 {
            world.recv(&mut [0], 3, 8)?; // recv
        }
        if rank >= 2 {
            let started = pair.start(Barrier)?;
            started.wait()?; // wait
        }
        world.allreduce(&[1], &mut [0], ReduceOp::Sum)?; // sum
        Ok(())
    })
    .reports(3)
    .has("rank 0 of 4 has waited 1.5s in allreduce at {sum}, on the world, after starting collective 3 there.")
    .has("there. The job goes on. COBRE_MPI_CHECK=1 tells more.")
    .has("rank 1 of 4 has waited 1.5s in recv at {recv}, with peer 3 and tag 8.")
    .has("rank 2 of 4 has waited 1.5s in wait at {wait}, for barrier, on the communicator from {split}, after")
    .has("starting collective 1 there.");
}

#[test]
fn every_thread_and_every_kind_of_wait_is_reported_under_the_users_name() {
    stderr_of(impatient(2, "1").thread_level(ThreadLevel::Multiple), |mpi| {
        let world = &mpi.world();
        let layout = &Layout::strided(0, 1, 1, 1)?;
        if world.rank() == 0 {
            sleep_until(&["tag 1.", "tag 2.", "any tag.", "tag 4.", "allgatherv_vec"]);
            for tag in [1, 2, 4] {
                world.send(&[1], 1, tag)?;
            }
            world.allgatherv_vec(&[1])?;
            return Ok(world.duplicate()?.barrier()?);
        }
        let nothing_comes = &mpi.comm_self();
        thread::scope(|threads| {
            threads.spawn(|| world.recv_vec::<i32>(0, 1).unwrap()); // vec
            threads.spawn(|| world.recv_layout(&mut [0], layout, 0, 2).unwrap()); // layout
            threads.spawn(|| nothing_comes.probe::<i32>(Communicator::ANY_SOURCE, Communicator::ANY_TAG).unwrap()); // any
            threads.spawn(|| cobre_mpi::scope(|s| s.start(world, RecvFrom::new(vec![0], 0, 4)).map(drop))); // scope
            world.allgatherv_vec(&[1])?; // gather
            nothing_comes.start(SendTo::new(vec![0], 0, 0)).map(drop)
        })?;
        nothing_comes.recv(&mut [0], 0, 0)?;
        Ok(world.duplicate()?.barrier()?)
    })
    .has("in recv_vec at {vec}, with peer 0 and tag 1.")
    .has("in recv_layout at {layout}, with peer 0 and tag 2.")
    .has("in probe at {any}, with any peer and any tag.")
    .has("in the end of scope at {scope}, for recv, with peer 0 and tag 4.")
    .has("in allgatherv_vec at {gather}");
}

#[test]
fn many_short_calls_and_long_work_are_no_long_call() {
    stderr_of(impatient(2, "2"), |mpi| {
        let world = mpi.world();
        for _ in 0..50 {
            if world.rank() == 1 {
                thread::sleep(Duration::from_millis(50));
            }
            world.barrier()?;
        }
        thread::sleep(Duration::from_millis(2500));
        Ok(())
    })
    .reports(0);
}

#[test]
#[ignore = "starts 32 ranks, so scripts/matrix runs it"]
fn of_many_ranks_that_hang_alike_few_speak_and_the_odd_one_does() {
    let printed = stderr_of(impatient(32, "20s").time_limit(Duration::from_secs(180)), |mpi| {
        let world = mpi.world();
        world.barrier()?;
        if world.rank() == 31 {
            sleep_until(&["rank 25 of", "rank 15 of", "rank 0 of"]);
            thread::sleep(Duration::from_secs(3));
            world.send(&[0], 25, 5)?;
        }
        if world.rank() == 25 {
            world.recv(&mut [0], 31, 5)?; // odd
        }
        Ok(world.barrier()?)
    });
    printed.has("rank 25 of 32 has waited 20s in recv at {odd}");
    assert_eq!(printed.0.matches("has waited 20s in barrier").count(), 17);
}

#[test]
fn a_rank_that_returns_early_says_that_it_waits() {
    let fail_later = |world: &Communicator| {
        if world.rank() == 0 {
            thread::sleep(Duration::from_secs(8));
            panic!("rank 1 never came");
        }
    };
    let job = Job::on(&[2]).env("COBRE_MPI_CHECK", "0");
    let job =
        job.expect_failure("rank 1 of 2 has waited 5s since it began to finalise MPI. It is waiting for the other");
    job.run_uninitialized(|| {
        let mpi = Mpi::init()?;
        fail_later(&mpi.world());
        mpi.world().send(&[0], 7, 0)?;
        Ok(())
    });
}

#[derive(Debug)]
#[expect(dead_code, reason = "the fields are only printed")]
enum Trouble {
    NoInflow { month: u8 },
    Mpi(Error),
}

impl From<Error> for Trouble {
    fn from(error: Error) -> Self {
        Self::Mpi(error)
    }
}

#[test]
fn a_scope_that_has_failed_and_cannot_finish_prints_its_error_and_ends_the_job() {
    let what = "whose ssend no rank has matched yet: NoInflow { month: 4 }";
    let job = Job::on(&[2]).env("COBRE_MPI_CHECK", "0").shorten_waits().expect_status(1).expect_output(what);
    let job =
        job.expect_output("rank 1 of 2 has waited 1s since it failed in a scope at tests/diagnostics/by_default.rs:");
    job.expect_output("rank 1 of 2 ends the job: it has waited 6s").run(|mpi| {
        let world = mpi.world();
        if world.rank() == 1 {
            let _: Result<(), _> = try_scope(|s| {
                s.start(&world, SendTo::new(vec![0_u8], 0, 0).synchronous())?;
                Err(Trouble::NoInflow { month: 4 })
            });
        }
        Ok(world.barrier()?)
    });
}

#[test]
fn so_does_a_phase() {
    let job = Job::on(&[2]).env("COBRE_MPI_CHECK", "0").shorten_waits().expect_status(1);
    job.expect_output("rank 1 of 2 ends the job: it has waited 6s").expect_output("together: no such cell").run(
        |mpi| {
            let world = mpi.world();
            let mut window = Window::<u8>::allocate(&world, 1)?;
            Ok(window.fence(|_| match world.rank() {
                0 => world.recv(&mut [0], 1, 0).map(drop),
                _ => Err(Error::NotFound("no such cell".into())),
            })?)
        },
    );
}

#[test]
fn an_error_prints_as_text_with_the_users_line() {
    Job::on(&[1]).run(|mpi| {
        let world = mpi.world();
        let check = |error: Error, place: String| assert_eq!(format!("{error:?}"), format!("{error}, at {place}"));
        let error = world.send(&[0], 7, 0).unwrap_err(); // rank
        check(error, place("rank"));
        let error = world.allreduce(&[0], &mut [0, 0], ReduceOp::Sum).unwrap_err(); // lengths
        check(error, place("lengths"));
        let sending = world.start(SendTo::new(vec![0; 2], 0, 0))?;
        let error = world.recv(&mut [0], 0, 0).unwrap_err(); // long
        check(error, place("long"));
        sending.wait()?;
        let error = cobre_mpi::io::File::open(&world, "/no/such/file").unwrap_err(); // file
        check(error, place("file"));
        assert_eq!(format!("{:?}", Error::NotFound("two\nlines".into())), "two\nlines");
        Ok(())
    });
}

#[test]
fn an_error_that_ends_the_job_names_its_line_or_the_last_call() {
    let line = line!() + 3;
    Job::on(&[2]).expect_failure(&format!("), at {}:{line}\n", file!())).run(|mpi| {
        mpi.world().barrier()?;
        Ok(mpi.world().send(&[0], 7, 0)?)
    });
    let line = line!() + 3;
    let expected = format!("no inflow\nIts last MPI call was barrier at {}:{line}", file!());
    Job::on(&[2]).expect_failure(&expected).run(|mpi| {
        mpi.world().barrier()?;
        Err("no inflow".into())
    });
}
