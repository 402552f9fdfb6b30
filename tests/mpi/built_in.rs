//! The portable build's own library, for one process.
#![cfg(portable)]

use std::thread;
use std::time::Duration;

use cobre_mpi::library::{self, FoundBy, Vendor};
use cobre_mpi::ops::{RecvFrom, RecvVec, SendTo};
use cobre_mpi::testing::Job;
use cobre_mpi::{Mpi, PendingSet, Result, ThreadLevel, scope};

fn alone() -> Job {
    Job::without_launcher().env("COBRE_MPI_LIBRARY", " None ")
}

#[track_caller]
fn assert_cannot_end<T>(result: Result<T>) {
    let message = result.err().expect("it has succeeded").to_string();
    assert!(message.contains("would wait for ever"), "{message}");
}

#[test]
fn it_says_what_it_is_and_loads_nothing() {
    alone().run(|mpi| {
        let loaded = library::loaded();
        assert_eq!(
            (loaded.vendor(), loaded.found_by(), loaded.file()),
            (Vendor::BuiltIn, Some(FoundBy::Variable), None)
        );
        assert!(mpi.world().size() == 1 && !std::fs::read_to_string("/proc/self/maps")?.contains("libmpi"));
        Ok(())
    });
}

#[test]
fn a_receive_that_nothing_can_match_is_an_error() {
    alone().run(|mpi| {
        let world = mpi.world();
        // The second time, a receive of unknown length is waiting, so that all waits poll.
        for other in [None, Some(9)] {
            let other = other.map(|tag| world.start(RecvVec::<u8>::new(0, tag))).transpose()?;
            assert_cannot_end(world.recv(&mut [0], 0, 1));
            assert_cannot_end(world.recv_vec::<i32>(0, 1));
            assert_cannot_end(world.probe::<i32>(0, 1));
            assert_cannot_end(world.ssend(&[0], 0, 2));
            assert_cannot_end(world.start(RecvFrom::new(vec![0], 0, 1))?.wait());
            assert_cannot_end(world.start(RecvVec::<i32>::new(0, 1))?.wait());
            assert_cannot_end(world.persistent(RecvFrom::new(vec![0], 0, 1))?.run());
            assert_cannot_end(scope(|s| s.start(&world, RecvFrom::new(vec![0], 0, 1)).map(drop)));
            let mut set = PendingSet::new();
            set.insert((), world.start(RecvVec::<i32>::new(0, 1))?);
            assert_cannot_end(set.wait_all());

            world.start(SendTo::new(vec![7], 0, 1))?.wait()?;
            assert_eq!(world.recv_vec::<i32>(0, 1)?.0, [7]);
            if let Some(other) = other {
                world.ssend(&[8_u8], 0, 9)?;
                assert_eq!(other.wait()?.0, [8]);
            }
        }
        Ok(())
    });
}

#[test]
fn a_set_gives_the_receive_that_can_end_before_it_fails_an_older_one() {
    alone().run(|mpi| {
        let world = mpi.world();
        // The message goes to the first of these, and from each that is dropped to the next.
        let dropped = [(); 4].map(|()| world.start(RecvFrom::new(vec![0], 0, 1)).unwrap());
        let mut set = PendingSet::new();
        set.insert("never", world.start(RecvFrom::new(vec![0], 0, 2))?);
        set.insert("soon", world.start(RecvFrom::new(vec![0], 0, 1))?);
        world.send(&[7], 0, 1)?;
        drop(dropped);
        let first = set.wait_any()?.expect("the set has two receives");
        assert_eq!((first.key, first.buffer), ("soon", vec![7]));
        assert_cannot_end(set.wait_any());
        Ok(())
    });
}

#[test]
fn a_receive_waits_for_another_thread_as_long_as_that_could_send() {
    alone().run_uninitialized(|| {
        let mpi = Mpi::init_thread(ThreadLevel::Multiple)?;
        let world = mpi.world();
        let receive_with_and_without_a_sender = || {
            thread::scope(|s| {
                s.spawn(|| {
                    thread::sleep(Duration::from_millis(500));
                    world.send(&[7], 0, 0).unwrap();
                });
                assert_eq!(world.recv_vec::<i32>(0, 0).unwrap().0, [7]);
            });
            assert_cannot_end(world.recv(&mut [0], 0, 0));
        };
        receive_with_and_without_a_sender();

        // While a receive of unknown length is waiting, all waits poll.
        let unknown = world.start(RecvVec::<i32>::new(0, 1))?;
        receive_with_and_without_a_sender();
        assert_cannot_end(unknown.wait());
        Ok(())
    });
}
