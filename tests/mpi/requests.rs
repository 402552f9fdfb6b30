//! Scopes, owned requests, sets and plans: cancelled, dropped, forgotten and unwound through.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::{mem, panic, thread};

use cobre_mpi::ops::{Allgatherv, Allreduce, Barrier, RecvFrom, SendTo};
use cobre_mpi::testing::{self, Job, TestResult};
use cobre_mpi::{Error, MpiErrorClass, PendingSet, ReduceOp, ThreadLevel, scope, try_scope};

use crate::assert_refused;

/// Too long for any library to send before it is received.
const LONG: usize = 1 << 20;

#[test]
fn a_scope_completes_what_was_dropped_or_forgotten() {
    testing::run(&[2], |mpi| {
        let world = mpi.world();
        let peer = 1 - world.rank();
        let mut dropped = vec![9; LONG];
        let mut forgotten = [9];
        let mut gathered = [9; 2];
        let mine = [world.rank()];
        let shared: Arc<[i32]> = vec![world.rank(); LONG].into();
        scope(|s| {
            // It cannot have waited: nothing has been sent yet.
            drop(s.start(&world, RecvFrom::new(&mut dropped, peer, 0))?);
            mem::forget(s.start(&world, RecvFrom::new(&mut forgotten, peer, 1))?);
            let duplicate = world.duplicate()?;
            s.start(&duplicate, Allgatherv::new(&mine, &mut gathered, &[1; 2], &[peer + world.rank(), 0]))?;
            s.start(&world, SendTo::new(Arc::clone(&shared), peer, 0))?;
            s.start(&world, SendTo::new(&mine, peer, 1)).map(mem::forget)
        })?;
        assert_eq!((dropped == vec![peer; LONG], forgotten, gathered), (true, [peer], [1, 0]));
        assert_eq!(Arc::strong_count(&shared), 1);
        Ok(())
    });
}

#[test]
fn a_scope_that_fails_cancels_its_receives_and_keeps_the_callers_error() {
    testing::run(&[2], |mpi| {
        let world = mpi.world();
        let peer = 1 - world.rank();
        let mut untouched = [9];
        let failed: TestResult = try_scope(|s| {
            s.start(&world, RecvFrom::new(&mut untouched, peer, 0))?;
            s.start(&world, Barrier)?;
            Ok("x".parse::<i32>().map(drop)?)
        });
        assert!(failed.unwrap_err().is::<std::num::ParseIntError>());
        world.barrier()?;
        let mut later = [9];
        world.sendrecv(&[4], peer, 0, &mut later, peer, 0)?;
        assert_eq!((untouched, later), ([9], [4]));
        Ok(())
    });
}

#[test]
fn one_rank_unwinds_through_unmatched_requests() {
    testing::run(&[1], |mpi| {
        let world = mpi.world();
        let mut untouched = [9];
        let long = vec![1; LONG];
        let unwound = panic::catch_unwind(panic::AssertUnwindSafe(|| {
            let _owned = world.start(SendTo::new(long.clone(), 0, 2).synchronous())?;
            scope::<()>(|s| {
                let _arriving = s.start(&world, RecvFrom::new(&mut untouched, 0, 0))?;
                mem::forget(s.start(&world, SendTo::new(&long, 0, 1).synchronous())?);
                panic!("on purpose")
            })
        }));
        assert!(unwound.is_err());
        world.sendrecv(&[4], 0, 0, &mut [0], 0, 0)?;
        assert_eq!((untouched, world.iprobe::<u8>(-1, -1)?), ([9], None));
        Ok(())
    });
}

#[test]
fn unwinding_through_a_scope_ends_a_job_of_several_ranks() {
    Job::on(&[2]).expect_failure("it panicked").run(|mpi| {
        let world = mpi.world();
        // This way of panicking calls no hook.
        let body = || {
            scope(|s| {
                s.start(&world, SendTo::new(&[1], 1 - world.rank(), 0).synchronous())?;
                if world.rank() == 1 { panic::resume_unwind(Box::new(())) } else { Ok(()) }
            })
        };
        Ok(panic::catch_unwind(panic::AssertUnwindSafe(body)).unwrap_or(Ok(()))?)
    });
}

#[test]
fn cancelling_or_dropping_a_receive_loses_no_message() {
    testing::run(&[1], |mpi| {
        let world = mpi.world();
        let receive = || RecvFrom::new(vec![9], 0, 0);
        assert_eq!(world.start(receive())?.cancel()?, (vec![9], None));
        drop(world.start(receive())?);
        let mut plan = world.persistent(receive())?;
        plan.start()?;
        assert!(plan.is_active() && !plan.test()?);
        assert_refused(plan.start(), MpiErrorClass::Request, "recv: the plan's round is under way");
        assert_refused(plan.buffers(), MpiErrorClass::Request, "under way");
        assert_eq!((plan.cancel()?, plan.is_active()), (None, false));

        plan.start()?;
        world.send(&[4], 0, 0)?;
        assert_eq!(plan.wait()?.0, [4]);
        plan.start()?;
        drop(plan);
        let matched = world.start(receive())?;
        world.ssend(&[5], 0, 0)?;
        let (buffer, status) = matched.cancel()?;
        assert_eq!((buffer, status.map(|status| status.count)), (vec![5], Some(1)));
        Ok(())
    });
}

#[test]
fn forgotten_requests_keep_their_buffers_and_let_the_job_end() {
    testing::run(&[2], |mpi| {
        let world = mpi.world();
        let peer = 1 - world.rank();
        let duplicate = world.duplicate()?;
        mem::forget(duplicate.start(RecvFrom::new(vec![0_u8; LONG], peer, 0))?);
        mem::forget(world.start(RecvFrom::new(vec![0], peer, 77))?);
        mem::forget(world.persistent(Allreduce::in_place(vec![0], ReduceOp::Sum))?);
        let bystander = vec![0_u8; LONG];
        duplicate.ssend(&vec![1_u8; LONG], peer, 0)?;
        drop(duplicate);
        world.barrier()?;
        assert!(bystander.iter().all(|byte| *byte == 0));
        Ok(())
    });
}

#[test]
fn a_forbidden_thread_cannot_wait_and_its_drop_is_carried_out_later() {
    testing::run(&[1], |mpi| {
        let world = mpi.world();
        let data: Arc<[i32]> = [1].into();
        let arriving = world.start(RecvFrom::new(vec![9], 0, 0))?;
        let mut plan = world.persistent(SendTo::new(Arc::clone(&data), -2, 0))?;
        let elsewhere = world.clone();
        let refusals = thread::spawn(move || {
            let scoped = scope(|s| s.start(&elsewhere, Barrier).map(drop));
            [arriving.wait().err(), plan.start().err(), scoped.err()]
        });
        assert_eq!(refusals.join().unwrap(), [const { Some(Error::ThreadLevelViolation) }; 3]);
        assert_eq!(Arc::strong_count(&data), 2);
        let mut later = [9];
        world.sendrecv(&[4], 0, 0, &mut later, 0, 0)?;
        assert_eq!((later, Arc::strong_count(&data)), ([4], 1));
        Ok(())
    });
}

#[test]
fn under_multiple_a_request_may_end_on_another_thread() {
    Job::on(&[2]).thread_level(ThreadLevel::Multiple).run(|mpi| {
        let world = mpi.world();
        let peer = 1 - world.rank();
        let arriving = world.start(RecvFrom::new(vec![9], peer, 0))?;
        let waiter = thread::spawn(move || arriving.wait());
        world.send(&[4], peer, 0)?;
        assert_eq!(waiter.join().unwrap()?.0, [4]);
        Ok(())
    });
}

#[test]
fn a_set_gives_back_each_key_with_its_buffer() {
    Job::on(&[2]).large_count_threshold(2).run(|mpi| {
        let world = mpi.world();
        let peer = 1 - world.rank();
        let mut set = PendingSet::new();
        for tag in 0..6 {
            set.insert(tag, world.start(RecvFrom::new(vec![9; 4], peer, tag))?);
        }
        assert!(set.test_any()?.is_none());
        world.barrier()?;
        let mut sent = world.start(SendTo::new(vec![3; 3], peer, 3))?;
        while !sent.test()? {}
        set.insert(-1, sent);
        set.insert(-2, world.start(Allreduce::in_place(vec![1; 5], ReduceOp::Sum))?);
        let mut firsts = [set.wait_any()?, set.wait_any()?, set.wait_any()?].map(Option::unwrap);
        firsts.sort_by_key(|done| done.key);
        let firsts = firsts.map(|done| (done.key, done.buffer, done.status.map(|status| (status.tag, status.count))));
        assert_eq!(firsts, [(-2, vec![2; 5], None), (-1, vec![3; 3], None), (3, vec![3, 3, 3, 9], Some((3, 3)))]);

        world.barrier()?;
        for (tag, len) in [(0, 1), (1, 5), (2, 1), (4, 1), (5, 1)] {
            world.send(&vec![tag; len], peer, tag)?;
        }
        let mut keys = BTreeSet::new();
        let mut errors = 0;
        while !set.is_empty() {
            let result = if keys.is_empty() { set.wait_some() } else { set.wait_all() };
            match result {
                Ok(completed) => {
                    for done in completed {
                        assert_eq!(done.buffer[0], done.key);
                        keys.insert(done.key);
                    }
                }
                failed => {
                    assert_refused(failed, MpiErrorClass::Truncate, "recv: ");
                    errors += 1;
                }
            }
        }
        assert_eq!((Vec::from_iter(keys), errors, set.wait_any()?.is_none()), (vec![0, 2, 4, 5], 1, true));
        Ok(())
    });
}

#[test]
fn there_is_no_limit_of_ours_on_live_requests() {
    testing::run(&[1], |mpi| {
        let world = mpi.world();
        let mut arrived = vec![0; 40_000];
        let sent = Vec::from_iter(0..arrived.len());
        scope(|s| {
            let mut set = PendingSet::new();
            for (key, room) in arrived.chunks_mut(1).enumerate() {
                set.insert(key, s.start(&world, RecvFrom::new(room, 0, 0))?);
            }
            for value in sent.chunks(1) {
                s.start(&world, SendTo::new(value, 0, 0))?;
            }
            let mut completed = set.wait_all()?;
            assert_eq!(completed.len(), 40_000);
            completed.sort_by_key(|done| done.key);
            for (key, done) in completed.iter().enumerate() {
                assert_eq!((done.key, &*done.buffer), (key, &[key][..]));
            }
            Ok(())
        })?;
        assert!(arrived == sent);
        Ok(())
    });
}

#[test]
fn a_long_lived_scope_lets_go_of_what_is_finished() {
    testing::run(&[1], |mpi| {
        let world = mpi.world();
        let data: Arc<[u8]> = [1].into();
        Ok(scope(|s| {
            for _ in 0..2000 {
                s.start(&world, SendTo::new(Arc::clone(&data), 0, 0))?;
                assert!(Arc::strong_count(&data) < 64);
                world.recv(&mut [0_u8], 0, 0)?;
            }
            Ok(())
        })?)
    });
}

#[test]
fn a_set_keeps_the_keys_of_several_failures_and_can_be_cancelled() {
    testing::run(&[2], |mpi| {
        let world = mpi.world();
        let mut set = PendingSet::new();
        if world.rank() == 1 {
            for tag in 0..3 {
                set.insert(tag, world.start(RecvFrom::new(vec![9], 0, tag))?);
            }
        }
        world.barrier()?;
        if world.rank() == 0 {
            for tag in 0..2 {
                world.send(&[1, 2], 1, tag)?;
            }
        }
        world.barrier()?;
        if world.rank() == 1 {
            for _ in 0..2 {
                assert_refused(set.wait_any(), MpiErrorClass::Truncate, "recv: ");
            }
            assert_eq!(BTreeSet::from_iter(set.take_failed().into_iter().map(|(key, _)| key)), [0, 1].into());
            let rest: Vec<_> = set.cancel_all()?.into_iter().map(|done| (done.key, done.buffer, done.status)).collect();
            assert_eq!(rest, [(2, vec![9], None)]);
        }
        Ok(())
    });
}

#[test]
fn a_failing_scope_on_one_rank_spares_other_messages() {
    testing::run(&[1], |mpi| {
        let world = mpi.world();
        let earlier = world.start(SendTo::new(vec![4], 0, 1))?;
        let failed = scope::<()>(|s| {
            s.start(&world, SendTo::new(&[5], 0, 2).synchronous())?;
            Err(Error::InvalidBuffer)
        });
        assert_eq!((failed, world.recv(&mut [0], 0, -1)?), (Err(Error::InvalidBuffer), (0, 1, 1)));
        Ok(earlier.wait().map(drop)?)
    });
}
