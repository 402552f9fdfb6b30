//! The run time's database, collectives and errors.

use std::cell::Cell;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fmt, io, mem, thread};

use cobre_mpi::rte::{HOSTNAME, Locality, ProcessName, Runtime, Value};
use cobre_mpi::testing::{self, Job, TestResult};
use cobre_mpi::{Error, FerrompiBackend, Mpi};

use crate::assert_says;

fn shares_values(mpi: &Mpi) -> TestResult {
    let mut runtime = Runtime::new(&mpi.world())?;
    let me = runtime.name();
    let peers = runtime.peers().to_vec();
    assert_eq!(peers.len(), mpi.world().size() as usize);
    let stranger = ProcessName { vpid: 99, ..me };
    runtime.store(stranger, "private", me.vpid)?;
    runtime.store(me, "text", format!("rank {} é", me.vpid))?;
    runtime.store(me, "", u64::MAX - u64::from(me.vpid))?;
    runtime.store(me, "float", 0.1)?;
    // The middle lengths lie on both sides of what fits the allgather.
    for (round, len) in (0..).zip([0, 10_000_000, 232, 233, 234, 235, 236, 0]) {
        let bytes = |peer: ProcessName| vec![round + peer.vpid as u8; if peer.vpid == 1 { 1 } else { len }];
        runtime.store(me, "bytes", bytes(me))?;
        runtime.modex()?;
        assert!(peers.iter().all(|peer| runtime.fetch::<&[u8]>(*peer, "bytes") == Ok(&bytes(*peer))));
    }
    runtime.modex()?;
    for &peer in &peers {
        assert_eq!(runtime.fetch::<String>(peer, "text")?, format!("rank {} é", peer.vpid));
        assert_eq!(runtime.fetch::<u64>(peer, "")?, u64::MAX - u64::from(peer.vpid));
        assert_eq!(
            (runtime.fetch::<f64>(peer, "float")?, runtime.fetch::<&str>(peer, HOSTNAME)?),
            (0.1, &*runtime.info().nodename)
        );
        assert!(matches!(runtime.fetch::<u8>(peer, "private"), Err(Error::NotFound(_))));
        let wrong = [
            runtime.fetch::<i64>(peer, "").err(),
            runtime.fetch::<f32>(peer, "float").err(),
            runtime.fetch::<Vec<u8>>(peer, "text").err(),
        ];
        assert!(wrong.iter().all(|error| matches!(error, Some(Error::WrongType(_)))));
    }
    assert_eq!(runtime.fetch::<&Value>(stranger, "private")?, &Value::Integer(me.vpid.into()));
    assert_says(runtime.fetch::<Locality>(me, "float"), "is the float 0.1");
    assert_says(runtime.store(me, HOSTNAME, "other"), "the run time's own key");
    assert_says(runtime.store(me, "float", vec![0; 1 << 28]), "the limit is 268435456");
    assert_eq!(runtime.fetch(me, "float"), Ok(0.1));

    let mut sent = [me];
    mpi.world().broadcast(&mut sent, 0)?;
    assert_eq!((sent[0], me.vpid), (ProcessName { vpid: 0, ..me }, mpi.world().rank() as u32));
    Ok(())
}

#[test]
fn a_repeated_modex_shares_empty_and_huge_values() {
    Job::without_launcher().run(shares_values);
    testing::run(&[3], shares_values);
}

#[test]
fn started_collectives_never_block_and_call_back_once() {
    testing::run(&[2], |mpi| {
        let world = mpi.world();
        let mut runtime = Runtime::new(&world)?;
        let me = runtime.name();
        let other = runtime.peers()[1 - world.rank() as usize];
        let calls = Cell::new(0);
        runtime.store(me, "long", vec![7; 1 << 20])?;
        for is_modex in [true, false] {
            if world.rank() == 1 {
                world.recv::<u8>(&mut [], 0, 0)?;
            }
            let mut started =
                if is_modex { runtime.start_modex()? } else { runtime.start_barrier()? }.on_completion(|done| {
                    assert_eq!(done.unwrap().fetch::<&[u8]>(other, "long").unwrap().len(), 1 << 20);
                    calls.set(calls.get() + 1);
                });
            if world.rank() == 0 {
                assert!(started.is_active());
                // Rank 1 starts and completes it while this rank is in other calls.
                world.send::<u8>(&[], 1, 0)?;
                world.recv::<u8>(&mut [], 1, 0)?;
                assert_eq!(calls.get(), 0);
            } else {
                while started.is_active() {}
                assert_eq!(calls.get(), 1);
                world.send::<u8>(&[], 0, 0)?;
            }
            started.wait()?;
            assert_eq!(calls.take(), 1);
        }
        // A modex that is dropped or forgotten is completed by the next one, or at the end.
        for key in ["dropped", "forgotten"] {
            runtime.store(me, key, vec![1; 1 << 20])?;
            let modex = runtime.start_modex()?;
            if key == "dropped" {
                drop(modex);
            } else {
                mem::forget(modex);
            }
        }
        assert!(runtime.fetch::<&[u8]>(other, "dropped")? == vec![1; 1 << 20]);
        Ok(runtime.barrier()?)
    });
}

#[test]
fn a_refused_modex_loses_nothing_and_a_blocking_one_matches_a_started_one() {
    testing::run(&[2], |mpi| {
        let mut runtime = Runtime::new(&mpi.world())?;
        runtime.store(runtime.name(), "long", vec![7; 1 << 20])?;
        let elsewhere = thread::scope(|threads| threads.spawn(|| runtime.modex()).join().unwrap());
        assert_eq!(elsewhere, Err(Error::ThreadLevelViolation));
        if runtime.name().vpid == 0 {
            let started = runtime.start_modex()?;
            mpi.world().barrier()?;
            started.wait()?;
        } else {
            runtime.modex()?;
            mpi.world().barrier()?;
        }
        assert_eq!(runtime.peers().len(), 2);
        for &peer in runtime.peers() {
            assert!(runtime.fetch::<&[u8]>(peer, "long")? == vec![7; 1 << 20]);
        }
        Ok(())
    });
}

#[test]
fn a_run_time_that_is_never_dropped_still_lets_the_other_ranks_end() {
    for late in [0, 1] {
        testing::run(&[3], |mpi| {
            let world = mpi.world();
            let mut runtime = Runtime::new(&world)?;
            runtime.store(runtime.name(), "long", vec![7; 1 << 20])?;
            if world.rank() == late {
                thread::sleep(Duration::from_millis(100));
            }
            let started = runtime.start_modex()?;
            if world.rank() == 0 {
                drop(started);
                mem::forget(runtime);
                return Ok(());
            }
            started.wait()?;
            assert!(runtime.fetch::<&[u8]>(runtime.peers()[0], "long")? == vec![7; 1 << 20]);
            Ok(())
        });
    }
}

#[test]
fn a_started_modex_can_be_completed_after_mpi_is_dropped() {
    Job::on(&[2]).run_uninitialized(|| {
        let mpi = Mpi::init()?;
        let mut runtime = Runtime::new(&mpi.world())?;
        let (me, other) = (runtime.name(), runtime.peers()[1 - mpi.world().rank() as usize]);
        assert_eq!(runtime.peers().len(), 2);
        // Rank 0 has no send that would keep MPI running.
        let len_of = |name: ProcessName| if name.vpid == 0 { 1 } else { 1 << 20 };
        runtime.store(me, "bytes", vec![7; len_of(me)])?;
        let started = runtime.start_modex()?;
        drop(mpi);
        started.wait()?;
        assert!(runtime.fetch::<&[u8]>(other, "bytes")? == vec![7; len_of(other)]);
        Ok(())
    });
}

#[test]
fn a_modex_goes_on_if_another_thread_drops_the_backend_during_its_wait() {
    Job::on(&[2]).run_uninitialized(|| {
        let backend = FerrompiBackend::new()?;
        let mut runtime = Runtime::new(backend.communicator())?;
        assert_eq!(runtime.peers().len(), 2);
        let late = runtime.peers()[1];
        if runtime.name() == late {
            thread::sleep(Duration::from_millis(300));
            runtime.store(late, "long", vec![7; 1 << 20])?;
            return Ok(runtime.modex()?);
        }
        let started = runtime.start_modex()?;
        let worker = thread::spawn(|| {
            thread::sleep(Duration::from_millis(100));
            drop(backend);
        });
        started.wait()?;
        worker.join().unwrap();
        assert!(runtime.fetch::<&[u8]>(late, "long")? == vec![7; 1 << 20]);
        Ok(())
    });
}

#[test]
fn a_refused_finalize_still_lets_the_other_ranks_end() {
    testing::run(&[2], |mpi| {
        let mut runtime = Runtime::new(&mpi.world())?;
        runtime.store(runtime.name(), "long", vec![7; 1 << 20])?;
        drop(runtime.start_modex()?);
        assert_eq!(thread::spawn(|| runtime.finalize()).join().unwrap(), Err(Error::ThreadLevelViolation));
        Ok(())
    });
}

#[test]
fn an_error_gets_past_a_run_time_at_any_thread_level() {
    Job::on(&[2]).thread_level(cobre_mpi::ThreadLevel::Multiple).expect_failure("has no \"absent\"").run(|mpi| {
        let runtime = Runtime::new(&mpi.world())?;
        if runtime.name().vpid == 0 {
            runtime.fetch::<u8>(runtime.name(), "absent")?;
        }
        Ok(runtime.barrier()?)
    });
}

#[test]
fn handlers_run_in_order_until_one_takes_the_error() {
    let logged = format!("],0] error: nobody's, in {} at line {}", file!(), line!() + 13);
    Job::on(&[1]).expect_output(&logged).run(|mpi| {
        let mut runtime = Runtime::new(&mpi.world())?;
        let seen = Arc::new(Mutex::new(Vec::new()));
        for index in 0..3 {
            let seen = Arc::clone(&seen);
            runtime.register_error_handler(move |error| {
                seen.lock().unwrap().push(index);
                index == 1 && error.is::<fmt::Error>()
            });
        }
        assert!(runtime.report_error(&fmt::Error));
        let untaken = io::Error::other("nobody's");
        assert!(!runtime.report_error(&untaken));
        assert_eq!(*seen.lock().unwrap(), [0, 1, 0, 1, 2]);
        Ok(())
    });
}

#[test]
fn abort_peers_checks_its_names_and_ends_the_whole_job() {
    Job::on(&[3]).expect_status(9).expect_output("],0] aborts [[WILDCARD],1]").run(|mpi| {
        let runtime = Runtime::new(&mpi.world())?;
        assert_says(runtime.abort_peers(&[], 9), "no process");
        assert_says(
            runtime.abort_peers(&[runtime.name(), ProcessName { vpid: 3, ..runtime.name() }], 9),
            "],3] is not one of",
        );
        runtime.barrier()?;
        if runtime.name().vpid == 0 {
            runtime.abort_peers(&[ProcessName { vpid: 1, ..ProcessName::WILDCARD }], 9)?;
        }
        Ok(runtime.barrier()?)
    });
}
