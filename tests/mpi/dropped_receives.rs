//! A receive that is dropped or cancelled loses no message, and a communicator's messages reach no later one.

use std::collections::VecDeque;
use std::thread;
use std::time::Duration;

use cobre_mpi::ops::{RecvFrom, RecvLayout, RecvMatched, RecvVec, SendTo};
use cobre_mpi::testing::{self, Job, TestResult};
use cobre_mpi::{
    ArrayExchange, Communicator, Error, Layout, Mpi, MpiErrorClass, Pending, PendingSet, Result, Status, ThreadLevel,
    Transfer, api, scope,
};

use crate::assert_refused;

const ANY_SOURCE: i32 = Communicator::ANY_SOURCE;
const ANY_TAG: i32 = Communicator::ANY_TAG;
/// No library sends this many elements before their receive has begun.
const LONG: usize = 40_000;

/// MPICH's family then treats the even and the odd ranks as two nodes.
fn on_two_nodes() -> Job {
    Job::on(&[2]).env("MPIR_CVAR_ODD_EVEN_CLIQUES", "1")
}

/// Lets a receive that has been started get its message, and keeps that from the program.
fn send_now(world: &Communicator, message: &[u32], tag: i32) -> Result<()> {
    if world.rank() == 1 {
        world.ssend(message, 0, tag)?;
    }
    world.barrier()
}

type Dropping<'a> = &'a dyn Fn(&Communicator, i32, &dyn Fn() -> Result<()>) -> Result<()>;
type Receiving<'a> = &'a dyn Fn(&Communicator) -> Result<(Vec<u32>, Status)>;

/// Each starts a receive from that source, calls the closure, and drops the receive.
const WAYS_TO_DROP: [Dropping<'_>; 8] = [
    &|world, source, then| {
        let _dropped = world.start(RecvFrom::new(vec![0_u32; LONG], source, 4))?;
        then()
    },
    &|world, source, then| {
        let _dropped = world.start(RecvVec::<u8>::new(source, ANY_TAG))?.into_future();
        then()
    },
    &|world, source, then| {
        let layout = Layout::strided(1, LONG, 1, 2)?;
        let _dropped = world.start(RecvLayout::new(vec![0_u32; 2 * LONG], &layout, source, 4))?;
        then()
    },
    &|world, source, then| {
        let mut dropped = world.persistent(RecvFrom::new(vec![0_u32; LONG], source, 4))?;
        dropped.start()?;
        then()
    },
    &|world, source, then| {
        let mut set = PendingSet::new();
        set.insert((), world.start(RecvFrom::new(vec![0_u32; LONG], source, 4))?);
        then()
    },
    &|world, _, then| {
        // The set finds both complete, and gives back only the first.
        let mut set = PendingSet::new();
        set.insert(0, world.start(RecvFrom::new(vec![0_u32], 0, 9))?);
        set.insert(1, world.start(RecvFrom::new(vec![0_u32; LONG], 1, 4))?);
        world.ssend(&[0_u32], 0, 9)?;
        then()?;
        assert_eq!(set.wait_any()?.map(|completed| completed.key), Some(0));
        Ok(())
    },
    &|world, source, then| {
        let mut room = vec![0_u32; LONG];
        let failed = scope(|s| {
            s.start(world, RecvFrom::new(&mut room, source, 4))?;
            then()?;
            Err::<(), _>(Error::InvalidBuffer)
        });
        assert_eq!(failed, Err(Error::InvalidBuffer));
        Ok(())
    },
    &|world, source, then| {
        let mut message = world.mprobe::<u32>(source, 4)?;
        let _dropped = world.start(RecvMatched::new(vec![0; LONG], &mut message))?;
        then()
    },
];

fn filled((mut buffer, status): (Vec<u32>, Status)) -> (Vec<u32>, Status) {
    buffer.truncate(status.count as usize);
    (buffer, status)
}

const WAYS_TO_RECEIVE: [Receiving<'_>; 8] = [
    &|world| world.run(RecvFrom::new(vec![0; LONG], 1, 4)).map(filled),
    &|world| world.start(RecvFrom::new(vec![0; LONG], ANY_SOURCE, ANY_TAG))?.wait().map(filled),
    &|world| world.start(RecvVec::new(1, ANY_TAG))?.wait(),
    &|world| {
        let probed = world.probe::<u32>(ANY_SOURCE, 4)?;
        Ok((world.recv_vec(1, 4)?.0, probed))
    },
    &|world| {
        let mut message = world.mprobe(1, 4)?;
        world.start(RecvMatched::new(vec![0; LONG], &mut message))?.wait().map(filled)
    },
    &|world| {
        let mut plan = world.persistent(RecvFrom::new(vec![0; LONG], 1, 4))?;
        plan.start()?;
        plan.into_buffers().map(filled)
    },
    &|world| {
        let layout = Layout::strided(0, LONG, 1, 3)?;
        let (array, status) = world.start(RecvLayout::new(vec![0; 3 * LONG], &layout, 1, 4))?.wait()?;
        Ok(filled((array.into_iter().step_by(3).collect(), status)))
    },
    &|world| {
        let mut set = PendingSet::new();
        set.insert((), world.start(RecvFrom::new(vec![0; LONG], 1, 4))?);
        let completed = set.wait_any()?.unwrap();
        Ok(filled((completed.buffer, completed.status.unwrap())))
    },
];

fn every_receive_gets_the_message_of_every_dropped_one(world: &Communicator) -> TestResult {
    let mut random = fastrand::Rng::with_seed(1);
    for (row, start_and_drop) in WAYS_TO_DROP.into_iter().enumerate() {
        for (column, receive) in WAYS_TO_RECEIVE.into_iter().enumerate() {
            let len = random.choice([0, 3, LONG]).unwrap();
            let source = random.choice([1, ANY_SOURCE]).unwrap();
            let message = Vec::from_iter((0..len).map(|_| random.u32(..)));
            if world.rank() == 1 {
                send_now(world, &message, 4)?;
                world.send(&[7_u32], 0, 4)?;
                continue;
            }
            start_and_drop(world, source, &|| send_now(world, &[], 4))?;
            let (received, status) = receive(world)?;
            let case = format!("way {row} to drop a receive from {source}, and way {column} to receive");
            assert_eq!(status, Status { source: 1, tag: 4, count: len as i64 }, "{case}");
            assert!(received == message, "{case}");
            assert_eq!(receive(world)?.0, [7]);
        }
    }
    Ok(())
}

#[test]
fn the_next_receive_of_any_kind_gets_the_message_of_a_dropped_one() {
    for job in [Job::on(&[2]), on_two_nodes(), Job::on(&[2]).env("COBRE_MPI_CHECK", "1").large_count_threshold(1000)] {
        job.run(|mpi| every_receive_gets_the_message_of_every_dropped_one(&mpi.world()));
    }
}

/// Rank 1 numbers its messages for each of two tags. Rank 0 keeps some receives going, and drops and cancels at random.
fn random_drops_lose_nothing(world: &Communicator, seed: u64) -> TestResult {
    const MESSAGES: u32 = 30;
    let mut random = fastrand::Rng::with_seed(seed);
    if world.rank() == 1 {
        let mut tags = [[0; MESSAGES as usize], [1; MESSAGES as usize]].concat();
        random.shuffle(&mut tags);
        let mut sent = [0, 0];
        for tag in tags {
            world.send(&vec![sent[tag]; random.choice([1, 2000, LONG]).unwrap()], 0, tag as i32)?;
            sent[tag] += 1;
        }
        return Ok(world.barrier()?);
    }
    let mut started = [VecDeque::new(), VecDeque::new()];
    let mut received = [0, 0];
    while received != [MESSAGES; 2] {
        let tag = random.usize(0..2);
        let source = random.choice([1, ANY_SOURCE]).unwrap();
        let queue = &mut started[tag];
        let mut got = None;
        match random.u8(0..7) {
            0 if queue.len() < 4 => queue.push_back(world.start(RecvFrom::new(vec![0; LONG], source, tag as i32))?),
            1 if queue.len() < 4 => queue.push_back(world.start(RecvVec::new(source, tag as i32))?),
            2 if !queue.is_empty() => drop(queue.remove(random.usize(0..queue.len()))),
            3 if queue.is_empty() => got = world.try_recv_vec(source, tag as i32)?,
            4 if queue.is_empty() => {
                let (buffer, status) = world.start(RecvFrom::new(vec![0; LONG], source, tag as i32))?.cancel()?;
                got = status.map(|status| (buffer, status));
            }
            _ if queue.front_mut().map(Pending::test).transpose()? == Some(true) => {
                got = queue.pop_front().map(Pending::wait).transpose()?;
            }
            _ => {}
        }
        if let Some((values, status)) = got.map(filled) {
            assert_eq!((status.source, status.tag), (1, tag as i32));
            assert!(values.iter().all(|value| *value == received[tag]), "seed {seed}: {} for {received:?}", values[0]);
            received[tag] += 1;
        }
    }
    drop(started);
    Ok(world.barrier()?)
}

#[test]
fn messages_come_once_and_in_order_whatever_is_dropped_or_cancelled() {
    for job in [Job::on(&[2]), on_two_nodes()] {
        job.run(|mpi| (0..25).try_for_each(|seed| random_drops_lose_nothing(&mpi.world(), seed)));
    }
}

#[test]
#[ignore = "needs scripts/hosts"]
fn across_hosts_messages_come_once_and_in_order_whatever_is_dropped_or_cancelled() {
    testing::run(&[3], |mpi| {
        // Ranks 0 and 1 share a host.
        let color = if mpi.world().rank() == 1 { Communicator::UNDEFINED } else { 0 };
        let Some(pair) = mpi.world().split(color, 0)? else { return Ok(()) };
        every_receive_gets_the_message_of_every_dropped_one(&pair)?;
        (0..25).try_for_each(|seed| random_drops_lose_nothing(&pair, seed))
    });
}

#[test]
fn a_select_over_two_receives_gets_every_message() {
    testing::run(&[2], |mpi| {
        let world = mpi.world();
        if world.rank() == 1 {
            return Ok((0..200).try_for_each(|number| world.send(&[number], 0, number % 2))?);
        }
        tokio::runtime::Builder::new_current_thread().build()?.block_on(async {
            let mut next = [0, 1];
            for _ in 0..200 {
                let (values, status) = tokio::select! {
                    even = world.start(RecvFrom::new(vec![0], 1, 0))? => even?,
                    odd = world.start(RecvVec::<i32>::new(1, 1))? => odd?,
                };
                assert_eq!(values, [next[status.tag as usize]]);
                next[status.tag as usize] += 2;
            }
            Ok(())
        })
    });
}

#[test]
fn a_cancelled_receive_from_any_source_loses_no_message_from_another_node() {
    on_two_nodes().run(|mpi| {
        let world = mpi.world();
        for len in [1, 3000, 10 * LONG] {
            for meets_in_between in [false, true] {
                if world.rank() == 1 {
                    world.bsend(&vec![5_u32; len], 0, 0)?;
                    world.barrier()?;
                    if meets_in_between {
                        world.barrier()?;
                    }
                    continue;
                }
                world.barrier()?;
                world.probe::<u32>(1, 0)?;
                let pending = world.start(RecvFrom::new(vec![0_u32; len], ANY_SOURCE, 0))?;
                if meets_in_between {
                    world.barrier()?;
                }
                let (buffer, status) = pending.cancel()?;
                let message = if status.is_some() { buffer } else { world.recv_vec(1, 0)?.0 };
                assert!(message == vec![5; len]);
            }
        }
        // A short receive that has lived through a collective does not cut a later message short.
        let listening = world.start(RecvFrom::new(vec![0_u32], ANY_SOURCE, ANY_TAG))?;
        world.barrier()?;
        assert_eq!(listening.cancel()?.1, None);
        world.barrier()?;
        world.bsend(&vec![6_u32; LONG], 1 - world.rank(), 3)?;
        assert!(world.recv_vec::<u32>(1 - world.rank(), 3)?.0 == vec![6; LONG]);
        Ok(())
    });
}

#[test]
fn a_message_that_the_program_has_seen_is_not_given_again_and_a_lost_one_is_an_error() {
    testing::run(&[1], |mpi| {
        let world = mpi.world();
        let mut seen = world.start(RecvFrom::new(vec![0_u8], 0, 0))?;
        world.ssend(&[1_u8], 0, 0)?;
        while !seen.test()? {}
        drop(seen);
        assert_eq!(world.iprobe::<u8>(0, 0)?, None);

        let too_short = world.start(RecvFrom::new(vec![0_u8], 0, 0))?;
        // Some libraries tell a sender on the same rank too.
        let _ = world.ssend(&[1_u8, 2], 0, 0);
        drop(too_short);
        assert_refused(world.recv(&mut [0_u8; 2], 0, 0), MpiErrorClass::Truncate, "was lost to an earlier receive");
        assert_eq!(world.iprobe::<u8>(0, 0)?, None);

        // One that nothing takes does not keep MPI from ending.
        let dropped = world.start(RecvFrom::new(vec![0_u8], 0, 0))?;
        world.ssend(&[1_u8], 0, 0)?;
        drop(dropped);
        Ok(())
    });
}

#[test]
fn receives_that_were_already_pending_keep_the_messages_in_order() {
    testing::run(&[1], |mpi| {
        let world = mpi.world();
        let start = || world.start(RecvFrom::new(vec![0_u8], 0, 0));
        let (dropped, cancelled) = (start()?, start()?);
        world.ssend(&[1_u8], 0, 0)?;
        world.ssend(&[2_u8], 0, 0)?;
        drop(dropped);
        assert_eq!(cancelled.cancel()?.1, None);

        let mut first = world.mprobe::<u8>(0, 0)?;
        assert_eq!(world.recv_vec::<u8>(0, 0)?.0, [2]);
        let pending = start()?;
        drop(world.start(RecvMatched::new(vec![0], &mut first))?);
        assert_eq!(pending.wait()?.0, [1]);
        Ok(())
    });
}

#[test]
fn an_exchange_that_is_dropped_leaves_all_its_rounds_messages() {
    testing::run(&[2], |mpi| {
        let world = mpi.world();
        if world.rank() == 1 {
            return Ok(send_now(&world, &[3], 0)?);
        }
        let face = |tag| Layout::strided(tag as usize, 1, 1, 1).map(|layout| Transfer::recv(layout, 1, tag));
        let mut exchange = world.array_exchange(vec![0_u32; 2], vec![face(0)?, face(1)?])?;
        exchange.start()?;
        send_now(&world, &[], 0)?;
        // The test finds one face of the two.
        assert!(!exchange.test()?);
        drop(exchange);
        assert_eq!(world.recv_vec::<u32>(1, 0)?.0, [3]);
        Ok(())
    });
}

/// Starts a round in which rank 0 sends itself 3 and then 4, with tag 5.
fn round_of_own_messages(comm: &Communicator) -> Result<ArrayExchange<u32>> {
    let element = |index| Layout::strided(index, 1, 1, 1);
    let transfers = vec![
        Transfer::send(element(0)?, 0, 5),
        Transfer::send(element(1)?, 0, 5),
        Transfer::recv(element(2)?, 0, 5),
        Transfer::recv(element(3)?, 0, 5),
    ];
    let mut exchange = comm.array_exchange(vec![3, 4, 0, 0], transfers)?;
    exchange.start()?;
    Ok(exchange)
}

#[test]
fn an_exchange_that_is_dropped_on_any_thread_leaves_its_own_messages() {
    testing::run(&[1], |mpi| {
        let comm = mpi.world().duplicate()?;
        for (is_borrowed, may_call_mpi) in [(false, false), (false, true), (true, false), (true, true)] {
            // SAFETY: `comm` outlives it.
            let used = if is_borrowed { unsafe { Communicator::borrow_raw(comm.as_raw()) }? } else { comm.clone() };
            let values = (round_of_own_messages(&used)?, used);
            if may_call_mpi {
                drop(values);
            } else {
                thread::spawn(|| drop(values)).join().unwrap();
            }
            assert_eq!(comm.recv_vec::<u32>(0, 5)?.0, [3]);
            assert_eq!(comm.recv_vec::<u32>(0, 5)?.0, [4]);
        }
        Ok(())
    });
}

#[test]
fn a_deferred_drop_sends_nothing_on_a_borrowed_communicator_that_has_been_freed() {
    testing::run(&[1], |mpi| {
        let world = mpi.world();
        let mut raw = world.duplicate_with_fatal_errors()?.into_raw()?;
        // SAFETY: what uses the handle is dropped before it is freed, and the new one is ours to give away.
        let next = unsafe {
            let exchange = round_of_own_messages(&Communicator::borrow_raw(raw)?)?;
            // Borrowing it again must not replace the attribute that tells of its end.
            drop(Communicator::borrow_raw(raw)?);
            thread::spawn(|| drop(exchange)).join().unwrap();
            api::MPI_Comm_free(&mut raw)?;
            // Most libraries give this one the same handle.
            api::MPI_Comm_dup(world.as_raw(), &mut raw)?;
            Communicator::adopt_raw(raw)?
        };
        let seven = next.start(SendTo::new(vec![7_u32], 0, 5))?;
        assert_eq!(next.recv_vec::<u32>(0, 5)?.0, [7]);
        seven.wait()?;
        Ok(())
    });
}

#[test]
fn finalising_does_not_wait_for_a_dropped_send_to_oneself_on_a_borrowed_communicator() {
    Job::on(&[1]).run_uninitialized(|| {
        let mpi = Mpi::init()?;
        let world = mpi.world();
        assert_eq!(world.size(), 1);
        let mut freed = world.duplicate()?.into_raw()?;
        // SAFETY: what uses the duplicate is dropped before that is freed.
        unsafe {
            for raw in [world.as_raw(), freed] {
                drop(Communicator::borrow_raw(raw)?.start(SendTo::new(vec![1_u64; LONG], 0, 5))?);
            }
            api::MPI_Comm_free(&mut freed)?;
        }
        drop(mpi);
        assert!(Mpi::is_finalized());
        Ok(())
    });
}

#[test]
fn a_staged_receive_that_is_being_waited_for_gets_the_message_that_another_thread_gives_up() {
    let job = Job::on(&[2]).env("COBRE_MPI_DEFECTS", "SilentTruncation");
    job.run_uninitialized(|| {
        let mpi = Mpi::init_thread(ThreadLevel::Multiple)?;
        let world = mpi.world();
        assert_eq!(world.size(), 2);
        for second in [&[2_u32][..], &[2, 2]] {
            if world.rank() == 1 {
                world.ssend(&[1_u32], 0, 0)?;
                world.recv::<u8>(&mut [], 0, 1)?;
                world.send(second, 0, 0)?;
                continue;
            }
            let dropped = world.start(RecvFrom::new(vec![0_u32], 1, 0))?;
            let kept = world.start(RecvFrom::new(vec![0_u32], 1, 0))?;
            thread::scope(|s| {
                s.spawn(|| {
                    // The result is the same if the wait has not begun by then.
                    thread::sleep(Duration::from_millis(200));
                    drop(dropped);
                    world.send::<u8>(&[], 1, 1).unwrap();
                });
                assert_eq!(kept.wait().unwrap().0, [1]);
            });
            let mut buffer = [0_u32];
            let next = world.recv(&mut buffer, 1, 0);
            if second.len() == 1 {
                assert_eq!((next?, buffer), ((1, 0, 1), [2]));
            } else {
                assert_refused(next, MpiErrorClass::Truncate, "");
            }
        }
        Ok(())
    });
}

#[test]
fn a_message_that_is_never_received_reaches_no_later_communicator() {
    testing::run(&[2], |mpi| {
        let world = mpi.world();
        // More rounds than MPICH has communicators.
        for round in 0..2500 {
            let duplicate = world.duplicate()?;
            let comes_after_the_drop = round % 2 == 0;
            if world.rank() == 1 {
                duplicate.send(&[round], 0, 0)?;
                world.recv::<u8>(&mut [], 0, 0)?;
                duplicate.send(&[-1], 0, 0)?;
                world.send::<u8>(&[], 0, 0)?;
                continue;
            }
            assert_eq!(duplicate.recv_vec::<i32>(1, 0)?.0, [round]);
            drop(duplicate.start(RecvFrom::new(vec![0], 1, 0))?);
            let _kept = if comes_after_the_drop {
                drop(duplicate);
                None
            } else {
                Some(duplicate)
            };
            world.send::<u8>(&[], 1, 0)?;
            world.recv::<u8>(&mut [], 1, 0)?;
        }
        #[cfg(feature = "serde")]
        for (result, expected) in world.map(1..=6, |x: i32| Ok(x * 10))?.into_iter().zip([10, 20, 30, 40, 50, 60]) {
            assert_eq!(result?, expected);
        }
        Ok(())
    });
}
