//! How the time of handling many requests grows with their number. Run it with `scripts/bench growth`.
//!
//! Each case runs on one rank with a few and with ten times as many, in turn. Linear growth is a ratio of about 10.

use std::env;
use std::time::{Duration, Instant};

use cobre_mpi::ops::{Broadcast, Operation, RecvFrom, RecvVec};
use cobre_mpi::{Communicator, Error, Layout, Mpi, PendingSet, Result, Status, Transfer, library, scope};

const FEW: usize = 3_000;
const MANY: usize = 30_000;
const ROUNDS: usize = 5;

/// Does something with that many requests, and gives the time of the part that matters.
type Case = fn(&Communicator, usize) -> Result<Duration>;

fn time<T>(work: impl FnOnce() -> Result<T>) -> Result<Duration> {
    let start = Instant::now();
    work()?;
    Ok(start.elapsed())
}

fn receives(world: &Communicator, count: usize) -> Result<PendingSet<usize, Vec<u8>>> {
    let mut set = PendingSet::new();
    for key in 0..count {
        set.insert(key, world.start(RecvFrom::new(vec![0], 0, 0))?);
    }
    Ok(set)
}

fn cancel_all(world: &Communicator, count: usize) -> Result<Duration> {
    let mut set = receives(world, count)?;
    time(|| set.cancel_all())
}

fn drop_a_set(world: &Communicator, count: usize) -> Result<Duration> {
    let set = receives(world, count)?;
    let start = Instant::now();
    drop(set);
    Ok(start.elapsed())
}

fn failing_scope(world: &Communicator, count: usize) -> Result<Duration> {
    let start = Instant::now();
    let failed = scope(|s| -> Result<()> {
        for _ in 0..count {
            s.start(world, RecvFrom::new(vec![0_u8], 0, 0))?;
        }
        Err(Error::InvalidBuffer)
    });
    assert_eq!(failed, Err(Error::InvalidBuffer));
    Ok(start.elapsed())
}

fn drain_by_wait_any(world: &Communicator, count: usize) -> Result<Duration> {
    let mut set = receives(world, count)?;
    for _ in 0..count {
        world.send(&[1_u8], 0, 0)?;
    }
    time(|| {
        while set.wait_any()?.is_some() {}
        Ok(())
    })
}

fn array_exchange(world: &Communicator, count: usize) -> Result<Duration> {
    let mut transfers = Vec::new();
    for index in 0..count {
        transfers.push(Transfer::recv(Layout::strided(index, 1, 1, 1)?, 0, index as i32));
        transfers.push(Transfer::send(Layout::strided(count + index, 1, 1, 1)?, 0, (count - 1 - index) as i32));
    }
    time(|| world.array_exchange(vec![0_u8; 2 * count], transfers))
}

/// Starts all the receives, then sends their messages, and then waits for each.
fn start_send_and_wait<O: Operation<Output = (Vec<u8>, Status)>>(
    world: &Communicator,
    count: usize,
    has_barrier: bool,
    receive: fn() -> O,
) -> Result<Duration> {
    time(|| {
        let started = (0..count).map(|_| world.start(receive())).collect::<Result<Vec<_>>>()?;
        if has_barrier {
            world.barrier()?;
        }
        (0..count).try_for_each(|_| world.bsend(&[1_u8], 0, 0))?;
        started.into_iter().try_for_each(|pending| pending.wait().map(drop))
    })
}

/// One `test_any` on rank 1, over collectives that rank 0 has not yet started.
fn test_any_over_collectives(world: &Communicator) -> Result<Duration> {
    let comm = world.duplicate()?;
    if world.rank() == 0 {
        world.barrier()?;
    }
    let mut set = PendingSet::new();
    for _ in 0..FEW {
        set.insert((), comm.start(Broadcast::new(vec![0_u8], 0))?);
    }
    let taken = time(|| set.test_any())?;
    if world.rank() != 0 {
        world.barrier()?;
    }
    set.wait_all()?;
    Ok(taken)
}

fn main() -> Result<()> {
    // `cargo test --all-targets` runs benchmarks too, with no launcher and without this flag.
    if !env::args().any(|word| word == "--bench") {
        return Ok(());
    }
    let mpi = Mpi::init()?;
    let world = mpi.world();
    assert_eq!(world.size(), 2);
    let test_any = test_any_over_collectives(&world)?;
    let alone = world.split(world.rank(), 0)?.expect("every rank has a colour");
    if world.rank() == 0 {
        return Ok(());
    }

    println!("{}\n{:<20}{FEW:>12}{MANY:>12}   ratio", library::loaded(), "requests");
    let cases: [(&str, Case); 8] = [
        ("cancel_all", cancel_all),
        ("dropping a set", drop_a_set),
        ("a failing scope", failing_scope),
        ("wait_any until empty", drain_by_wait_any),
        ("array_exchange", array_exchange),
        ("RecvFrom", |world, count| start_send_and_wait(world, count, false, || RecvFrom::new(vec![0], 0, 0))),
        ("RecvVec", |world, count| start_send_and_wait(world, count, false, || RecvVec::new(0, 0))),
        ("RecvVec and barrier", |world, count| start_send_and_wait(world, count, true, || RecvVec::new(0, 0))),
    ];
    for (name, case) in cases {
        let mut few = Duration::MAX;
        let mut many = Duration::MAX;
        for _ in 0..ROUNDS {
            few = few.min(case(&alone, FEW)?);
            many = many.min(case(&alone, MANY)?);
        }
        println!("{name:<20}{few:>12.2?}{many:>12.2?}{:>8.1}", many.div_duration_f64(few));
    }
    println!("One test_any over {FEW} collectives takes {test_any:.2?}");
    Ok(())
}
