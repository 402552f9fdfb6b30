//! A deadlock that is certain ends the job, with one report.

use std::thread;
use std::time::Duration;

use cobre_mpi::ops::{Barrier, RecvFrom};
use cobre_mpi::request::PendingSet;
use cobre_mpi::rte::Runtime;
use cobre_mpi::testing::Job;
use cobre_mpi::{Communicator, ReduceOp};

use crate::{checked, stderr_of};

/// The usual timeout for long waits never comes.
fn deadlocked(ranks: usize) -> Job {
    checked(ranks).env("COBRE_MPI_CHECK_TIMEOUT", "600").expect_failure("")
}

#[test]
fn two_receives_that_wait_for_each_other_are_named_with_a_rank_outside_mpi() {
    stderr_of(deadlocked(3), |mpi| {
        let world = mpi.world();
        world.barrier()?; // barrier
        if world.rank() == 2 {
            thread::sleep(Duration::from_secs(600));
        }
        world.recv(&mut [0.0], 1 - world.rank(), 7)?; // recv
        Ok(())
    })
    .reports(1)
    .has("deadlock: ranks 0-1 of 3 can never go on")
    .has("Waiting: ranks 0-1: recv at {recv} from ranks 1, 0 in turn, tag 7, on the world, for")
    .has("Outside MPI: rank 2: for")
    .has("since barrier at {barrier}")
    .has("waits for the next: 0 -> 1 -> 0");
}

#[test]
fn a_message_with_another_tag_or_communicator_is_pointed_out() {
    stderr_of(deadlocked(3), |mpi| {
        let world = mpi.world();
        let copy = world.duplicate()?; // made
        match world.rank() {
            0 => {
                world.send(&[1.5; 3], 1, 8)?; // wrong tag
                copy.send(&[1_u8], 2, 7)?; // wrong communicator
            }
            _ => drop(world.recv(&mut [0.0; 3], 0, 7)?), // recv
        }
        Ok(())
    })
    .reports(1)
    .has("rank 0: finalize not yet called by ranks 1-2")
    .has("rank 1: 3 × f64, sent at {wrong tag} from rank 0, tag 8, on the world")
    .has("Only the tag differs: the receive at {recv} takes tag 7.")
    .has("rank 2: 1 × u8, sent at {wrong communicator} from rank 0, tag 7, on the communicator made by duplicate at {made}")
    .has("Only the communicator differs: the receive at {recv} is on the world.");
}

#[test]
fn the_report_of_32_ranks_fits_a_screen() {
    let printed = stderr_of(deadlocked(32).time_limit(Duration::from_secs(240)), |mpi| {
        let world = mpi.world();
        let rank = world.rank();
        if rank < 30 {
            world.ssend(&[rank], (rank + 1) % 30, rank)?; // ssend
        }
        world.barrier()?; // barrier
        Ok(())
    });
    printed
        .reports(1)
        .has("deadlock: ranks 0-31 of 32")
        .has("ranks 30-31: barrier at {barrier} not yet called by ranks 0-29")
        .has("ranks 0-29: ssend at {ssend}")
        .has("0 -> 1 -> 2 -> 3 -> 4 -> 5 -> ... -> 29 -> 0");
    // The library may add lines of its own about the abort.
    let report = printed.0.lines().skip_while(|line| !line.contains("deadlock"));
    let report = Vec::from_iter(report.take_while(|line| !line.starts_with("Cycle")));
    assert!(report.len() < 24 && report.iter().all(|line| line.chars().count() <= 120));
}

#[test]
fn an_accelerated_collective_that_one_rank_never_calls_is_a_deadlock() {
    stderr_of(deadlocked(3).env("COBRE_MPI_ACCELERATE", "1"), |mpi| {
        let world = mpi.world();
        assert_eq!(world.allreduce_scalar(1, ReduceOp::Sum)?, 3);
        if world.rank() == 1 {
            world.probe::<u8>(Communicator::ANY_SOURCE, Communicator::ANY_TAG)?; // probe
        }
        world.allreduce_scalar(1, ReduceOp::Sum)?; // sum
        Ok(())
    })
    .has("rank 1: probe at {probe} from any rank, any tag")
    .has("ranks 0, 2: allreduce at {sum} not yet called by rank 1");
}

#[test]
fn a_wait_names_the_line_that_started_its_request() {
    stderr_of(deadlocked(4), |mpi| {
        let world = mpi.world();
        let backwards = world.split(0, -world.rank())?.unwrap(); // split
        match world.rank() {
            0 => {
                let pending = backwards.start(RecvFrom::new(vec![0_u8], 2, 1))?; // start
                pending.wait()?; // wait
            }
            1 => {
                let mut plan = world.persistent(RecvFrom::new(vec![0_u8], 2, 2))?; // plan
                plan.start()?;
                plan.wait()?; // round
            }
            2 => {
                let mut set = PendingSet::new();
                for source in [0, 3] {
                    set.insert(source, world.start(RecvFrom::new(vec![0_u8], source, 3))?); // several
                }
                set.wait_any()?; // any
            }
            _ => cobre_mpi::scope(|s| s.start(&world, Barrier).map(drop))?, // scope
        }
        Ok(())
    })
    .has("deadlock: ranks 0-3 of 4")
    .has("rank 0: wait at {wait} for the recv from {start}")
    .has("from rank 1 (given as rank 2), tag 1, on the communicator made by split at {split}")
    .has("at {round} for the recv from {plan} from rank 2, tag 2")
    .has("wait_any at {any} for any of several, such as the recv from {several}")
    .has("rank 3: the end of scope at {scope} for the barrier from {scope}");
}

#[test]
fn a_wildcard_that_has_taken_a_message_is_no_way_out() {
    stderr_of(deadlocked(4), |mpi| {
        let world = mpi.world();
        let pair = world.split(world.rank() / 2, 0)?.unwrap();
        if pair.rank() == 1 {
            pair.ssend(&[1], 0, 0)?;
            if world.rank() == 3 {
                pair.ssend(&[1], 0, 1)?; // second send
            }
            return Ok(pair.barrier()?);
        }
        let _first = pair.start(RecvFrom::new(vec![0], Communicator::ANY_SOURCE, Communicator::ANY_TAG))?;
        if world.rank() == 0 {
            pair.recv(&mut [0], 1, 0)?; // second receive
        }
        Ok(pair.barrier()?)
    })
    .has("deadlock: ranks 0-3 of 4")
    .has("rank 0: recv at {second receive}")
    .has("rank 2: 1 × i32, sent at {second send}");
}

#[test]
fn a_rank_that_finishes_a_modex_while_it_finalises_is_still_seen_to_wait() {
    stderr_of(deadlocked(2), |mpi| {
        let world = mpi.world();
        let mut runtime = Runtime::new(&world)?;
        if world.rank() == 0 {
            drop(runtime.start_modex()?);
            drop(world.start(Barrier)?); // dropped
            return Ok(());
        }
        // Rank 0 is then finalising when it starts to receive this.
        thread::sleep(Duration::from_millis(200));
        runtime.store(runtime.name(), "long", vec![7; 1 << 20])?;
        runtime.modex()?;
        world.recv(&mut [0], 0, 0)?;
        Ok(())
    })
    .has("deadlock: ranks 0-1 of 2")
    .has("for the dropped barrier from {dropped}");
}

#[test]
fn strict_mode_stops_sends_that_work_only_while_they_are_short() {
    stderr_of(deadlocked(2).env("COBRE_MPI_CHECK", " Strict "), |mpi| {
        let world = mpi.world();
        let other = 1 - world.rank();
        world.send(&[1_u8], other, 0)?; // send
        world.recv(&mut [0_u8], other, 0)?;
        Ok(())
    })
    .has("ranks 0-1: send at {send} to ranks 1, 0 in turn, tag 0")
    .has("In strict mode a send waits for its receive");
}

#[test]
#[ignore = "needs scripts/hosts"]
fn across_hosts_there_is_still_one_report() {
    stderr_of(deadlocked(3), |mpi| {
        let world = mpi.world();
        assert!(world.split_shared()?.size() < 3);
        world.recv(&mut [0], (world.rank() + 1) % 3, 0)?; // recv
        Ok(())
    })
    .reports(1)
    .has("ranks 0-2: recv at {recv} from the next rank");
}
