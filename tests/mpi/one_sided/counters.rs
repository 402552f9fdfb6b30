//! The counter and the mutex.

use std::time::Duration;
use std::{fs, thread};

use cobre_mpi::rma::{Counter, Mutex, Window};
use cobre_mpi::testing::{self, Job, TestResult};
use cobre_mpi::{Communicator, Error, ThreadLevel};

use super::on_two_nodes;
use crate::files::Folder;

fn each_ticket_is_drawn_once(world: &Communicator, tickets: u64) -> TestResult {
    let counter = Counter::new(world)?;
    let mut own = Vec::new();
    for _ in 0..tickets / world.size() as u64 {
        own.push(counter.next()?);
    }
    assert!(own.is_sorted());
    let mut all = world.allgatherv_vec(&own)?;
    all.sort();
    assert!(all == Vec::from_iter(0..tickets));
    Ok(())
}

/// Each rank adds 1 by a get and a put, which would lose some if two were ever inside at once.
fn the_mutex_keeps_ranks_apart(world: &Communicator, rounds: i32) -> TestResult {
    let mut window = Window::<i32>::allocate(world, 1)?;
    let mut mutex = Mutex::new(world)?;
    let last = world.size() - 1;
    window.passive(|epoch| {
        for _ in 0..rounds {
            let outcome = mutex.lock(|| {
                let mut total = [0];
                epoch.get(&mut total, last, 0)?;
                thread::yield_now();
                epoch.put(&[total[0] + 1], last, 0)?;
                Err::<(), _>(Error::InvalidBuffer)
            });
            assert_eq!(outcome, Err(Error::InvalidBuffer));
        }
        Ok(())
    })?;
    assert_eq!(window.local(), [if world.rank() == last { rounds * world.size() } else { 0 }]);
    Ok(())
}

#[test]
fn eight_ranks_draw_ten_thousand_tickets_and_take_turns() {
    for job in [Job::on(&[8]), on_two_nodes(8)] {
        job.run(|mpi| {
            each_ticket_is_drawn_once(&mpi.world(), 10_000)?;
            the_mutex_keeps_ranks_apart(&mpi.world(), 10)
        });
    }
}

#[test]
#[ignore = "needs scripts/hosts"]
fn across_hosts_ranks_draw_tickets_and_take_turns() {
    testing::run(&[6], |mpi| {
        each_ticket_is_drawn_once(&mpi.world(), 1200)?;
        the_mutex_keeps_ranks_apart(&mpi.world(), 5)
    });
}

#[test]
fn threads_draw_from_one_counter() {
    for job in [Job::on(&[2]), on_two_nodes(2)] {
        job.thread_level(ThreadLevel::Multiple).run(|mpi| {
            let counter = Counter::new(&mpi.world())?;
            let draw = || Vec::from_iter((0..100).map(|_| counter.next().unwrap()));
            let own = thread::scope(|s| [s.spawn(draw), s.spawn(draw)].map(|thread| thread.join().unwrap())).concat();
            let mut all = mpi.world().allgatherv_vec(&own)?;
            all.sort();
            assert_eq!(all, Vec::from_iter(0..400));
            Ok(())
        });
    }
}

#[test]
fn on_one_node_a_rank_draws_and_locks_while_the_owner_makes_no_call() {
    testing::run(&[2], |mpi| {
        let world = mpi.world();
        let folder = Folder::new(&world);
        let counter = Counter::new(&world)?;
        let mut mutex = Mutex::new(&world)?;
        let wait_for = |name| {
            while !folder.join(name).exists() {
                thread::sleep(Duration::from_millis(1));
            }
        };
        if world.rank() == 0 {
            fs::write(folder.join("computing"), "")?;
            wait_for("drawn");
            assert_eq!(counter.next()?, 1);
        } else {
            wait_for("computing");
            assert_eq!(mutex.lock(|| counter.next())?, 0);
            fs::write(folder.join("drawn"), "")?;
        }
        Ok(())
    });
}
