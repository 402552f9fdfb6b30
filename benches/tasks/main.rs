//! What `map` and `.await` cost. Run it with `scripts/bench tasks`, which also runs `pool.py` on the same tasks.

use std::env;
use std::time::{Duration, Instant};

use cobre_mpi::ops::{RecvFrom, SendLayout};
use cobre_mpi::{Communicator, Layout, Mpi, Result, ThreadLevel, library};
use rustix::time::{ClockId, clock_gettime};

const ROUNDS: usize = 5;
const EMPTY_TASKS: usize = 20_000;
const LONG_WAIT: Duration = Duration::from_secs(10);

/// In seconds: 200 tasks from 0.1 ms to 100 ms, whose mean is 14 ms. `pool.py` has the same.
fn uneven_tasks() -> Vec<f64> {
    (0..200).map(|index| 1e-4 * 1000_f64.powf(f64::from(index * 77 % 200) / 199.0)).collect()
}

fn processor_time(clock: ClockId) -> f64 {
    let time = clock_gettime(clock);
    time.tv_sec as f64 + time.tv_nsec as f64 * 1e-9
}

fn compute_for(seconds: f64) {
    let start = processor_time(ClockId::ThreadCPUTime);
    while processor_time(ClockId::ThreadCPUTime) - start < seconds {}
}

/// The median time in seconds.
fn time<T>(world: &Communicator, mut work: impl FnMut() -> Result<T>) -> Result<f64> {
    let mut times = Vec::new();
    for _ in 0..ROUNDS {
        world.barrier()?;
        let start = Instant::now();
        work()?;
        times.push(start.elapsed());
    }
    times.sort();
    Ok(times[ROUNDS / 2].as_secs_f64())
}

fn map(world: &Communicator) -> Result<()> {
    let anywhere = time(world, || world.map(0..EMPTY_TASKS, Ok))?;
    let is_root = world.rank() == 0;
    let elsewhere = time(world, || {
        world.map(0..EMPTY_TASKS, |task| {
            // The root then takes next to none.
            if is_root {
                std::thread::sleep(Duration::from_millis(20));
            }
            Ok(task)
        })
    })?;
    let uneven = time(world, || {
        world.map(uneven_tasks(), |seconds| {
            compute_for(seconds);
            Ok(())
        })
    })?;
    if is_root {
        let efficiency = uneven_tasks().iter().sum::<f64>() / (uneven * f64::from(world.size()));
        println!("map: an empty task takes {:.1} us", 1e6 * anywhere / EMPTY_TASKS as f64);
        println!("map: an empty task on another rank takes {:.1} us", 1e6 * elsewhere / EMPTY_TASKS as f64);
        println!("map: uneven tasks keep the two cores {:.1}% busy", 100.0 * efficiency);
    }
    Ok(())
}

fn long_wait(world: &Communicator) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().build().expect("a runtime");
    for way in [".await", "wait"] {
        world.barrier()?;
        if world.rank() == 1 {
            std::thread::sleep(LONG_WAIT);
            world.send(&[Mpi::wtime()], 0, 0)?;
            continue;
        }
        let start = processor_time(ClockId::ProcessCPUTime);
        let pending = world.start(RecvFrom::new(vec![0.0], 1, 0))?;
        let (sent, _) = if way == "wait" { pending.wait()? } else { runtime.block_on(pending.into_future())? };
        let late = Mpi::wtime() - sent[0];
        let used = processor_time(ClockId::ProcessCPUTime) - start;
        println!("{way}: {LONG_WAIT:?} take {used:.3} s of processor time, and end {:.2} ms late", 1e3 * late);
    }
    Ok(())
}

/// A long message moves in many small steps, each of which needs a test on both ranks.
fn long_message(world: &Communicator) -> Result<()> {
    const LEN: usize = 4 << 20;
    let runtime = tokio::runtime::Builder::new_current_thread().build().expect("a runtime");
    let layout = Layout::strided(0, LEN, 1, 2)?;
    for way in [".await", "wait"] {
        let data = vec![1.0; 2 * LEN];
        world.barrier()?;
        if world.rank() == 1 {
            std::thread::sleep(Duration::from_millis(500));
            let start = Instant::now();
            let pending = world.start(SendLayout::new(data, &layout, 0, 0))?;
            let _sent = if way == "wait" { pending.wait()? } else { runtime.block_on(pending.into_future())? };
            println!("{way}: 32 MiB, strided, after half a second's wait, take {:.1?}", start.elapsed());
        } else {
            let pending = world.start(RecvFrom::new(data, 1, 0))?;
            let _arrived = if way == "wait" { pending.wait()? } else { runtime.block_on(pending.into_future())? };
        }
    }
    Ok(())
}

fn main() -> Result<()> {
    // `cargo test --all-targets` runs benchmarks too, with no launcher and without this flag.
    if !env::args().any(|word| word == "--bench") {
        return Ok(());
    }
    Mpi::run(ThreadLevel::Funneled, |mpi| {
        let world = mpi.world();
        assert_eq!(world.size(), 2);
        if world.rank() == 0 {
            println!("{}", library::loaded());
        }
        map(&world)?;
        long_wait(&world)?;
        long_message(&world)
    })
}
