//! One rank is killed or panics in the thick of things. The harness fails a job that leaves a process behind.

use std::thread;
use std::time::Duration;

use cobre_mpi::backend::{self, CommError, Communicator, SharedMemoryProvider, SharedRegion};
use cobre_mpi::ops::{Barrier, RecvFrom};
use cobre_mpi::testing::{Job, TestResult};
use cobre_mpi::{FerrompiBackend, Mpi, ReduceOp, SharedWindow, scope};

const LAST_WORDS: &str = "the fault strikes";

fn be_killed() {
    eprintln!("{LAST_WORDS}");
    unsafe { libc::raise(libc::SIGKILL) };
}

/// `body` never ends by itself. It is given what ends the first or the last rank, and does nothing on the others.
fn with_each_fault(body: impl Fn(&Mpi, fn()) -> TestResult) {
    for (victim, fault) in [(2, be_killed as fn()), (0, || panic!("{LAST_WORDS}"))] {
        let job = Job::on(&[3]).time_limit(Duration::from_secs(10)).expect_failure(LAST_WORDS);
        job.run(|mpi| body(mpi, if mpi.world().rank() == victim { fault } else { || () }));
    }
}

/// Strikes while the calling thread is inside its calls.
fn soon(fault: fn()) {
    thread::spawn(move || {
        thread::sleep(Duration::from_millis(100));
        fault();
    });
}

#[test]
fn during_a_collective_the_job_ends() {
    with_each_fault(|mpi, fault| {
        let world = mpi.world();
        let mut data = vec![0.0; 1 << 18];
        world.barrier()?;
        soon(fault);
        loop {
            world.allreduce_inplace(&mut data, ReduceOp::Sum)?;
        }
    });
}

#[test]
fn inside_an_accelerated_backend_the_job_ends() {
    with_each_fault(|mpi, fault| {
        let comm = FerrompiBackend::from_communicator(mpi.world())?;
        assert!(comm.is_accelerated());
        soon(fault);
        loop {
            comm.allreduce(&[1.0; 4], &mut [0.0; 4], backend::ReduceOp::Sum)?;
        }
    });
}

#[test]
fn inside_a_scope_the_job_ends() {
    with_each_fault(|mpi, fault| {
        let world = mpi.world();
        let mut never = [0; 8];
        Ok(scope(|s| {
            let arrival = s.start(&world, RecvFrom::new(&mut never, (world.rank() + 1) % 3, 0))?;
            s.start(&world, Barrier)?.wait()?;
            fault();
            arrival.wait().map(drop)
        })?)
    });
}

#[test]
fn with_a_window_alive_the_job_ends() {
    with_each_fault(|mpi, fault| {
        let mut window = SharedWindow::<u8>::allocate(&mpi.world(), 1 << 20)?;
        loop {
            window.write_locked(|_| fault())?;
            window.fence()?;
        }
    });
}

#[test]
#[ignore = "needs scripts/small-shm"]
fn in_64_mb_of_shared_memory_a_region_that_does_not_fit_is_an_error() {
    let shm = rustix::fs::statvfs("/dev/shm").unwrap();
    assert_eq!(shm.f_blocks * shm.f_frsize, 64 << 20);
    Job::on(&[2, 4]).run(|mpi| {
        let comm = FerrompiBackend::from_communicator(mpi.world())?;
        let fill = |megabytes: usize| -> Result<_, CommError> {
            let mut region = comm.create_shared_region::<u8>(megabytes << 20)?;
            region.update(|all| all.fill(7))?;
            assert_eq!(region.as_slice().len(), megabytes << 20);
            assert!(region.as_slice().iter().step_by(1024).all(|byte| *byte == 7));
            Ok(region)
        };
        assert!(matches!(fill(256), Err(CommError::AllocationFailed { .. })));
        // Regions that each fit are kept until one more does not, and then the library must still work.
        let mut kept = Vec::new();
        let mut refusal = None;
        for _ in 0..64 {
            match fill(2) {
                Ok(region) => kept.push(region),
                Err(error) => {
                    refusal = Some(error);
                    break;
                }
            }
        }
        assert!(matches!(refusal, Some(CommError::AllocationFailed { .. })), "{refusal:?}");
        assert!(!kept.is_empty());
        println!("{} MiB of regions fitted", 2 * kept.len());
        for len in [4, 1 << 10, 1 << 20] {
            let mut sums = vec![0; len];
            comm.allreduce(&vec![1; len], &mut sums, backend::ReduceOp::Sum)?;
            assert_eq!(sums, vec![comm.size(); len]);
        }
        Ok(())
    });
}
