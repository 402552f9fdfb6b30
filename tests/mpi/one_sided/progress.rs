//! Loops that wait for another rank through a window, while that rank waits for this one to let MPI progress.

use std::sync::Barrier;
use std::thread;
use std::time::Duration;

use cobre_mpi::ops::RecvFrom;
use cobre_mpi::rma::{Counter, Mutex, Window};
use cobre_mpi::testing::Job;
use cobre_mpi::{Communicator, LockType, ReduceOp, Result, SharedWindow, ThreadLevel};

use super::on_two_nodes;

const LIMIT: Duration = Duration::from_secs(20);

/// Rank 1 sends a long message and then raises a flag, for which rank 0 polls before it waits for the message.
fn poll_past_a_send(world: &Communicator, mut is_raised_after: impl FnMut(bool) -> Result<bool>) -> Result<()> {
    let message = vec![7_u8; 1 << 20];
    if world.rank() == 1 {
        // By then the other rank has left its last MPI call.
        thread::sleep(Duration::from_millis(20));
        world.send(&message, 0, 0)?;
        is_raised_after(true)?;
    } else {
        let receiving = world.start(RecvFrom::new(vec![0_u8; message.len()], 1, 0))?;
        while !is_raised_after(false)? {}
        assert!(receiving.wait()?.0 == message);
    }
    world.barrier()
}

#[test]
fn polling_a_window_lets_a_peer_finish_its_send() {
    Job::on(&[2]).time_limit(LIMIT).run(|mpi| {
        let world = mpi.world();
        Window::<i32>::allocate(&world, 4)?.passive(|epoch| {
            let mut flag = [0];
            poll_past_a_send(&world, |raises| {
                if raises { epoch.put(&[1], 0, 0) } else { epoch.get(&mut flag, 0, 0) }?;
                Ok(flag == [1])
            })?;
            poll_past_a_send(&world, |raises| Ok(if raises { epoch.swap(1, 0, 1) } else { epoch.fetch(0, 1) }? == 1))?;
            poll_past_a_send(&world, |raises| Ok(epoch.fetch_and_op(raises.into(), 0, 2, ReduceOp::Max)? == 1))?;
            poll_past_a_send(&world, |raises| Ok(epoch.compare_and_swap(0, raises.into(), 0, 3)? == 1))
        })?;

        let mut shared = SharedWindow::<u8>::allocate(&world, 2)?;
        for index in 0..2 {
            poll_past_a_send(&world, |raises| {
                if raises {
                    shared.write_locked(|part| part[index] = 1)?;
                }
                let _one = (index == 0).then(|| shared.lock(LockType::Shared, 1)).transpose()?;
                let _all = (index == 1).then(|| shared.lock_all()).transpose()?;
                Ok(shared.remote_slice(1)?[index] == 1)
            })?;
        }
        Ok(())
    });
}

#[test]
fn polling_a_counter_lets_a_peer_finish_its_send() {
    Job::on(&[2]).time_limit(LIMIT).run(|mpi| {
        let world = mpi.world();
        let counter = Counter::new(&world)?;
        // A gap in the numbers shows that the other rank has drawn one.
        let mut own_draws = 0..;
        Ok(poll_past_a_send(&world, |_| Ok(Some(counter.next()?) != own_draws.next()))?)
    });
}

#[test]
fn a_thread_that_waits_for_a_mutex_lets_another_thread_release_one() {
    for job in [Job::on(&[2]), on_two_nodes(2)] {
        job.thread_level(ThreadLevel::Serialized).time_limit(LIMIT).run(|mpi| {
            let world = mpi.world();
            let mut held = Mutex::new(&world)?;
            let mut wanted = Mutex::new(&world)?;
            if world.rank() == 1 {
                std::mem::swap(&mut held, &mut wanted);
            }
            let both_are_held = Barrier::new(2);
            thread::scope(|threads| {
                threads.spawn(|| {
                    both_are_held.wait();
                    wanted.lock(|| Ok(())).unwrap();
                });
                held.lock(|| {
                    world.barrier()?;
                    both_are_held.wait();
                    // By then the other thread is waiting.
                    thread::sleep(Duration::from_millis(100));
                    Ok(())
                })
            })?;
            Ok(world.barrier()?)
        });
    }
}
