//! The nonblocking receive of unknown length, and the calls that must make way for it.

use std::thread;
use std::time::Duration;

use cobre_mpi::ops::{Barrier, RecvFrom, RecvVec, SendTo};
use cobre_mpi::testing::{self, Job, TestResult};
use cobre_mpi::{
    Communicator, Error, InterCommunicator, MpiErrorClass, PendingSet, ReduceOp, SharedWindow, Status, ThreadLevel,
    scope,
};

use crate::assert_refused;

const ANY_SOURCE: i32 = Communicator::ANY_SOURCE;
const ANY_TAG: i32 = Communicator::ANY_TAG;
/// No library sends this many elements before their receive has begun.
const LONG: usize = 300_000;
const TCP_INTERFACE: &str = "OMPI_MCA_btl_tcp_if_include";

fn ring(world: &Communicator) -> (i32, i32) {
    ((world.rank() + world.size() - 1) % world.size(), (world.rank() + 1) % world.size())
}

fn passes_round_a_ring(world: &Communicator) -> TestResult {
    let (left, right) = ring(world);
    for len in [0, 1, LONG] {
        let own = vec![world.rank(); len];
        let expected = (vec![left; len], Status { source: left, tag: 5, count: len as i64 });
        // Every rank's send blocks until its neighbour, which is in a send too, has matched it.
        let arriving = world.start(RecvVec::new(left, 5))?;
        world.ssend(&own, right, 5)?;
        assert!(arriving.wait()? == expected);

        let in_a_scope = scope(|s| {
            let mut arriving = s.start(world, RecvVec::new(ANY_SOURCE, ANY_TAG))?;
            s.start(world, SendTo::new(&own, right, 5))?.wait()?;
            while !arriving.test()? {}
            arriving.wait()
        })?;
        assert!(in_a_scope == expected);

        world.bsend(&own, right, 5)?;
        assert!(world.run(RecvVec::new(left, 5))? == expected);
    }
    Ok(())
}

#[test]
fn a_message_of_any_length_arrives_alone_and_in_a_scope() {
    testing::run(&[1, 2, 3], |mpi| passes_round_a_ring(&mpi.world()));
}

#[test]
fn and_in_checked_mode_with_lengths_beyond_an_int() {
    let job = Job::on(&[2]).env("COBRE_MPI_CHECK", "1").large_count_threshold(1000);
    job.run(|mpi| passes_round_a_ring(&mpi.world()));
}

#[test]
fn a_set_gives_each_vector_back_beside_ordinary_sends_and_receives() {
    testing::run(&[1, 4], |mpi| {
        let world = mpi.world();
        let message = |from: i32, to: i32| vec![from; [0, 3, LONG][(from + to) as usize % 3]];
        for way in 0..4 {
            let mut set = PendingSet::new();
            for peer in 0..world.size() {
                set.insert(Some(peer), world.start(RecvVec::new(peer, 0))?);
                set.insert(None, world.start(RecvFrom::new(vec![0], peer, 1))?);
            }
            for peer in 0..world.size() {
                set.insert(None, world.start(SendTo::new(message(world.rank(), peer), peer, 0))?);
                set.insert(None, world.start(SendTo::new(vec![1], peer, 1))?);
            }
            let mut all = Vec::new();
            while !set.is_empty() {
                match way {
                    0 => all.extend(set.wait_any()?),
                    1 => all.extend(set.wait_some()?),
                    2 => all.extend(set.test_some()?),
                    _ => all.extend(set.wait_all()?),
                }
            }
            assert_eq!(all.len(), 4 * world.size_usize());
            for completed in all {
                let Some(peer) = completed.key else { continue };
                assert!(completed.buffer == message(peer, world.rank()));
                assert_eq!(
                    completed.status,
                    Some(Status { source: peer, tag: 0, count: completed.buffer.len() as i64 })
                );
            }
        }
        Ok(())
    });
}

#[test]
fn random_receives_get_the_messages_that_mpis_order_gives_them() {
    testing::run(&[2], |mpi| {
        let world = mpi.world();
        for seed in 0..40 {
            let mut random = fastrand::Rng::with_seed(seed);
            let tags = Vec::from_iter((0..8).map(|_| random.i32(0..3)));
            if world.rank() == 1 {
                if seed % 4 == 0 {
                    // Rank 0 starts all its receives, and enters its barrier, before any message has come.
                    world.recv::<u8>(&mut [], 0, 0)?;
                }
                for (number, tag) in tags.iter().enumerate() {
                    world.bsend(&vec![number; *random.choice(&[1, 20_000]).unwrap()], 0, *tag)?;
                }
                if seed % 2 == 0 {
                    world.barrier()?;
                }
            } else {
                let mut left = Vec::from_iter(tags.into_iter().enumerate());
                let mut started = Vec::new();
                while let Some(&(_, some_tag)) = random.choice(&left) {
                    let tag = if random.bool() { some_tag } else { ANY_TAG };
                    let source = if random.bool() { 1 } else { ANY_SOURCE };
                    let first = left.iter().position(|(_, sent)| tag == ANY_TAG || *sent == tag).unwrap();
                    let (due, due_tag) = left.remove(first);
                    match random.u8(if seed % 4 == 0 { 2..5 } else { 0..5 }) {
                        0 => assert_eq!(world.recv_vec::<usize>(source, tag)?.0[0], due),
                        1 => {
                            assert_eq!(world.probe::<usize>(source, tag)?.tag, due_tag);
                            let mut room = vec![0; 20_000];
                            world.recv(&mut room, source, tag)?;
                            assert_eq!(room[0], due);
                        }
                        2 => started.push((due, world.start(RecvFrom::new(vec![0; 20_000], source, tag))?)),
                        _ => started.push((due, world.start(RecvVec::<usize>::new(source, tag))?)),
                    }
                }
                if seed % 4 == 0 {
                    world.send::<u8>(&[], 1, 0)?;
                }
                if seed % 2 == 0 {
                    world.barrier()?;
                }
                random.shuffle(&mut started);
                for (due, pending) in started {
                    assert_eq!(pending.wait()?.0[0], due);
                }
            }
            world.start(Barrier)?.wait()?;
        }
        Ok(())
    });
}

#[test]
fn a_receive_of_any_tag_gets_the_first_message_even_if_a_later_receive_finds_the_second() {
    testing::run(&[2], |mpi| {
        let world = mpi.world();
        let other = world.duplicate()?;
        for _ in 0..100 {
            if world.rank() == 1 {
                world.recv::<u8>(&mut [], 0, 0)?;
                world.send(&[3], 0, 3)?;
                world.send(&[5], 0, 5)?;
                continue;
            }
            let first = world.start(RecvVec::<i32>::new(1, ANY_TAG))?;
            // Looking for these leaves time for both messages to come between the two probes.
            let _unrelated = Vec::from_iter((0..20).map(|tag| other.start(RecvVec::<u8>::new(1, tag))));
            let second = world.start(RecvVec::<i32>::new(1, 5))?;
            world.send::<u8>(&[], 1, 0)?;
            assert_eq!(first.wait()?.0, [3]);
            assert_eq!(second.wait()?.0, [5]);
        }
        Ok(())
    });
}

#[test]
fn every_call_that_waits_for_a_peer_lets_its_send_through() {
    testing::run(&[2], |mpi| {
        let world = mpi.world();
        let mut plan = world.persistent(RecvFrom::new(vec![0_u8], 1, 1))?;
        let mut waits: [&mut dyn FnMut() -> cobre_mpi::Result<()>; 6] = [
            &mut || world.recv(&mut [0_u8], 1, 1).map(drop),
            &mut || world.mprobe::<u8>(1, 1).map(drop),
            &mut || world.sendrecv(&[], Communicator::PROC_NULL, 0, &mut [0_u8], 1, 1).map(drop),
            &mut || world.start(RecvFrom::new(vec![0_u8], 1, 1))?.wait().map(drop),
            &mut || scope(|s| s.start(&world, RecvVec::<u8>::new(1, 1)).map(drop)),
            &mut || plan.run().map(drop),
        ];
        for wait in &mut waits {
            if world.rank() == 0 {
                let arriving = world.start(RecvVec::<u8>::new(1, 0))?;
                world.send::<u8>(&[], 1, 2)?;
                wait()?;
                assert_eq!(arriving.wait()?.0, [7]);
            } else {
                world.recv::<u8>(&mut [], 0, 2)?;
                world.ssend(&[7_u8], 0, 0)?;
                world.send(&[1_u8], 0, 1)?;
            }
        }
        Ok(())
    });
}

#[test]
fn and_so_does_every_blocking_collective() {
    let run = |job: Job| {
        job.run(|mpi| {
            let world = mpi.world();
            let accelerated = world.accelerated()?;
            let window = SharedWindow::<u8>::allocate(&world.split_shared()?, 1)?;
            let collectives: [&dyn Fn() -> cobre_mpi::Result<()>; 7] = [
                &|| world.barrier(),
                &|| world.allreduce_scalar(1, ReduceOp::Sum).map(drop),
                &|| accelerated.barrier(),
                &|| world.allgatherv_vec(&[1]).map(drop),
                &|| world.duplicate().map(drop),
                &|| world.create_group(&world.group()?, 0).map(drop),
                &|| window.fence().and_then(|()| world.barrier()),
            ];
            for collective in collectives {
                for len in [1250, LONG] {
                    if world.rank() == 0 {
                        let arriving = world.start(RecvVec::<u32>::new(1, 0))?;
                        world.send::<u8>(&[], 1, 2)?;
                        collective()?;
                        assert!(arriving.wait()?.0 == vec![7; len]);
                    } else {
                        world.recv::<u8>(&mut [], 0, 2)?;
                        // Otherwise rank 0 might find the message before it enters the collective.
                        thread::sleep(Duration::from_millis(5));
                        world.ssend(&vec![7_u32; len], 0, 0)?;
                        collective()?;
                    }
                }
            }
            Ok(())
        })
    };
    run(Job::on(&[2]));
    run(Job::on(&[2]).env("COBRE_MPI_CHECK", "1"));
    run(Job::on(&[2]).env("MPIR_CVAR_ODD_EVEN_CLIQUES", "1").env("OMPI_MCA_btl", "self,tcp").env(TCP_INTERFACE, "lo"));
}

#[test]
fn thousands_can_wait_at_once() {
    testing::run(&[2], |mpi| {
        let world = mpi.world();
        let tags = || (0..4000).map(|number| number % 1000);
        if world.rank() == 1 {
            world.barrier()?;
            return Ok(tags().zip(0..).try_for_each(|(tag, number)| world.send(&[number], 0, tag))?);
        }
        let started: cobre_mpi::Result<Vec<_>> = tags().map(|tag| world.start(RecvVec::<i32>::new(1, tag))).collect();
        world.barrier()?;
        for (pending, number) in started?.into_iter().zip(0..) {
            assert_eq!(pending.wait()?.0, [number]);
        }
        Ok(())
    });
}

#[test]
fn one_that_is_given_up_takes_no_message() {
    testing::run(&[1], |mpi| {
        let world = mpi.world();
        let start = || world.start(RecvVec::<u8>::new(0, 0));
        drop(start()?);
        assert_eq!(start()?.cancel()?, (vec![], None));
        let mut set = PendingSet::new();
        set.insert((), start()?);
        assert!(set.test_some()?.is_empty());
        assert_eq!(set.cancel_all()?[0].status, None);
        let failed = scope(|s| s.start(&world, RecvVec::<u8>::new(0, 0)).and(Err::<(), _>(Error::InvalidBuffer)));
        assert_eq!(failed, Err(Error::InvalidBuffer));
        world.bsend(&[1_u8], 0, 0)?;
        assert_eq!(world.start(RecvFrom::new(vec![0_u8], 0, 0))?.wait()?.0, [1]);

        // It is too late for one that has been matched.
        let matched = start()?;
        world.ssend(&[2_u8, 3], 0, 0)?;
        assert_eq!(matched.cancel()?, (vec![2, 3], Some(Status { source: 0, tag: 0, count: 2 })));
        let dropped = start()?;
        world.ssend(&vec![0_u8; LONG], 0, 0)?;
        drop(dropped);
        assert_eq!(world.recv_vec::<u8>(0, 0)?.0.len(), LONG);
        drop(world.start(RecvFrom::new(vec![0_u8], 0, 0))?);
        std::mem::forget(start()?);
        Ok(())
    });
}

#[test]
fn mistakes_are_errors() {
    testing::run(&[1], |mpi| {
        let world = mpi.world();
        assert_refused(world.start(RecvVec::<u8>::new(1, 0)), MpiErrorClass::Rank, "recv_vec: source is 1");
        assert_refused(world.start(RecvVec::<u8>::new(0, -7)), MpiErrorClass::Tag, "tag is -7");
        assert!(matches!(world.persistent(RecvVec::<u8>::new(0, 0)), Err(Error::NotSupported(_))));
        let (nothing, status) = world.start(RecvVec::<u8>::new(Communicator::PROC_NULL, 0))?.wait()?;
        assert_eq!((nothing.len(), status.source), (0, Communicator::PROC_NULL));

        let arriving = world.start(RecvVec::<u32>::new(0, 0))?;
        world.ssend(&[0_u8; 5], 0, 0)?;
        assert_refused(arriving.wait(), MpiErrorClass::Type, "not made of 4-byte elements");
        Ok(())
    });
}

#[test]
fn threads_and_two_groups_use_it_too() {
    Job::on(&[2]).thread_level(ThreadLevel::Multiple).run(|mpi| {
        let world = mpi.world();
        let all = world.group()?;
        let inter = InterCommunicator::new(&world, &all.include(&[0])?, &all.include(&[1])?)?.unwrap();
        thread::scope(|threads| {
            for tag in 0..3 {
                let inter = &inter;
                threads.spawn(move || {
                    for len in 0..30 {
                        let arriving = inter.start(RecvVec::<i32>::new(0, tag)).unwrap();
                        inter.ssend(&vec![tag; len], 0, tag).unwrap();
                        assert_eq!(arriving.wait().unwrap().0, vec![tag; len]);
                    }
                });
            }
        });
        Ok(())
    });
}
