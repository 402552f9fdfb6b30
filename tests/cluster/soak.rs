//! Mixed operations from three threads at once, each result checked, for as long as asked.

use std::time::{Duration, Instant};
use std::{env, fs, thread};

use cobre_mpi::backend::{self, Communicator as _, SharedMemoryProvider, SharedRegion};
use cobre_mpi::ops::{Allreduce, Broadcast, RecvFrom, SendTo};
use cobre_mpi::testing::{Job, TestResult};
use cobre_mpi::{Communicator, FerrompiBackend, ReduceOp, ThreadLevel, UserOp, scope};

const RANKS: usize = 2;
const THREADS: u64 = 3;
/// Memory is read after each.
const PERIODS: usize = 20;
const PLANNED: usize = 16;

/// What a rank contributes.
fn values(seed: u64, rank: usize, len: usize) -> Vec<u64> {
    (0..len as u64).map(|index| seed + 3 * index + 1_000_003 * rank as u64).collect()
}

fn sums(seed: u64, len: usize) -> Vec<u64> {
    values(seed, 0, len).iter().zip(values(seed, 1, len)).map(|(first, second)| first + second).collect()
}

fn one_operation(backend: &FerrompiBackend, comm: &Communicator, random: &mut fastrand::Rng) -> TestResult {
    let rank = comm.rank() as usize;
    let other = 1 - comm.rank();
    let seed = random.u64(..1 << 40);
    let len = 1 + (random.usize(..1 << 14) >> random.u8(..14));
    let root = random.usize(..RANKS);
    let mut mine = values(seed, rank, len);
    let mut got = vec![0; len];
    let theirs = || values(seed, other as usize, len);
    let both = || [0, 1].map(|rank| values(seed, rank, len)).concat();
    let kind = random.u8(..10);
    let (got, right) = match kind {
        0 => {
            backend.allreduce(&mine, &mut got, backend::ReduceOp::Sum)?;
            (got, sums(seed, len))
        }
        1 => {
            comm.allreduce(&mine, &mut got, ReduceOp::Max)?;
            (got, values(seed, 1, len))
        }
        2 => (comm.start(Broadcast::new(mine, root as i32))?.wait()?, values(seed, root, len)),
        3 => (comm.allgatherv_vec(&mine)?, both()),
        4 => {
            scope(|s| {
                s.start(comm, RecvFrom::new(&mut got, other, 0))?;
                s.start(comm, SendTo::new(&mine, other, 0)).map(drop)
            })?;
            (got, theirs())
        }
        5 => {
            let sending = comm.start(SendTo::new(mine, other, 1))?;
            let (got, _) = comm.recv_vec(other, 1)?;
            sending.wait()?;
            (got, theirs())
        }
        6 => {
            comm.allreduce_inplace(&mut mine, &UserOp::commutative(|a: &u64, b: &mut u64| *b += a)?)?;
            (mine, sums(seed, len))
        }
        7 => {
            comm.start(RecvFrom::new(got, other, 2))?.cancel()?;
            (comm.alltoallv_vec(&[mine.clone(), mine].concat(), &[len; RANKS])?, both())
        }
        8 if random.u8(..20) == 0 => {
            let mut region = backend.create_shared_region(RANKS * len)?;
            backend.allgatherv_shared(&mine, &mut region, &[len; RANKS], &[0, len])?;
            (region.as_slice().into(), both())
        }
        9 if random.u8(..20) == 0 => (comm.duplicate()?.allgatherv_vec(&mine)?, both()),
        _ => {
            let mut all = vec![0; RANKS * len];
            backend.allgatherv(&mine, &mut all, &[len; RANKS], &[0, len])?;
            (all, both())
        }
    };
    assert!(got == right, "operation {kind} on {len} elements from seed {seed}");
    Ok(())
}

/// Leaves out the pages of files, whose eviction could hide a leak.
fn kibibytes_in_use() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let field = |name| status.split_once(name).unwrap().1.split_once("kB").unwrap().0.trim().parse::<u64>().unwrap();
    ["RssAnon:", "RssShmem:", "VmSwap:"].map(field).iter().sum()
}

/// Gives the number of operations, and the memory in use after each period.
fn work(comm: Communicator, seed: u64, time: Duration) -> Result<(u64, Vec<u64>), Box<dyn std::error::Error>> {
    let backend = FerrompiBackend::from_communicator(comm.duplicate()?)?;
    let mut random = fastrand::Rng::with_seed(seed);
    let mut plan = comm.persistent(Allreduce::in_place(vec![0; PLANNED], ReduceOp::Sum))?;
    let start = Instant::now();
    let mut count = 0;
    let mut memory = Vec::new();
    while memory.len() < PERIODS {
        one_operation(&backend, &comm, &mut random)?;
        plan.buffers()?.copy_from_slice(&values(count, comm.rank() as usize, PLANNED));
        assert_eq!(*plan.run()?, sums(count, PLANNED));
        count += 2;
        let is_due = start.elapsed() * PERIODS as u32 > time * (memory.len() as u32 + 1);
        if comm.allreduce_scalar(u8::from(is_due), ReduceOp::Max)? == 1 {
            memory.push(kibibytes_in_use());
        }
    }
    Ok((count, memory))
}

fn soak(time: Duration, judge: impl FnOnce(&[u64])) {
    Job::on(&[RANKS]).thread_level(ThreadLevel::Multiple).time_limit(time + Duration::from_secs(60)).run(|mpi| {
        assert_eq!(mpi.thread_level(), ThreadLevel::Multiple);
        let comms: Result<Vec<_>, _> = (0..THREADS).map(|_| mpi.world().duplicate()).collect();
        let threads = (0..).zip(comms?).map(|(seed, comm)| thread::spawn(move || work(comm, seed, time).unwrap()));
        let (counts, memory): (Vec<_>, Vec<_>) =
            Vec::from_iter(threads).into_iter().map(|it| it.join().unwrap()).unzip();
        println!("{} operations; KiB in use: {:?}", counts.iter().sum::<u64>(), memory[0]);
        judge(&memory[0]);
        Ok(())
    });
}

#[test]
fn threads_mix_operations_and_get_no_wrong_value() {
    soak(Duration::from_secs(1), |memory| assert_eq!(memory.len(), PERIODS));
}

#[test]
#[ignore = "takes ten minutes, or SOAK_SECONDS"]
fn over_a_long_soak_memory_is_flat() {
    let seconds = match env::var("SOAK_SECONDS") {
        Ok(text) => text.trim().parse().expect("SOAK_SECONDS is a number"),
        Err(_) => 600,
    };
    soak(Duration::from_secs(seconds), |memory| {
        // The first half lets the library fill its pools. The least of a quarter leaves out what is in use just then.
        let least = |quarter: usize| memory.chunks(PERIODS / 4).nth(quarter).unwrap().iter().min().unwrap();
        assert!(*least(3) < least(1) + 2048, "it grew from {} to {} KiB", least(1), least(3));
    });
}
