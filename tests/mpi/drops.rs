//! A drop waits for no other rank, and neither does the next call on its behalf.

use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{fs, thread};

use cobre_mpi::backend::{SharedMemoryProvider, SharedRegion};
use cobre_mpi::ops::{Barrier, SendTo};
use cobre_mpi::testing::{self, Job};
use cobre_mpi::{FerrompiBackend, Mpi, ReduceOp, SharedWindow, ThreadLevel};
use rayon::prelude::*;

use crate::lifecycle::watch;
use crate::memory::kilobytes;

const MEGABYTE: usize = 1 << 20;

fn two_ranks(level: ThreadLevel) -> Job {
    Job::on(&[2]).thread_level(level).time_limit(Duration::from_secs(20))
}

#[test]
fn ranks_drop_windows_regions_and_backends_in_opposite_orders() {
    two_ranks(ThreadLevel::Funneled).run(|mpi| {
        let world = mpi.world();
        let mut objects = Vec::<Box<dyn Send>>::new();
        for len in [1, MEGABYTE] {
            let backend = FerrompiBackend::from_communicator(world.duplicate()?)?;
            objects.push(Box::new(SharedWindow::<u8>::allocate(&world, len)?));
            objects.push(Box::new(backend.create_shared_region::<u8>(len)?));
            objects.push(Box::new(backend));
        }
        if world.rank() == 1 {
            objects.reverse();
        }
        for object in objects {
            drop(object);
            assert_eq!(world.allreduce_scalar(1, ReduceOp::Sum)?, 2);
        }
        Ok(SharedWindow::<u8>::allocate(&world, 1)?.fence()?)
    });
}

#[test]
fn a_rank_drops_everything_while_its_peer_waits_for_a_message() {
    two_ranks(ThreadLevel::Funneled).run(|mpi| {
        let world = mpi.world();
        let comm = world.duplicate()?;
        let mut window = SharedWindow::<u8>::allocate(&comm, MEGABYTE)?;
        window.local_slice_mut().fill(7);
        window.fence()?;
        let plan = comm.persistent(Barrier)?;
        let backend = FerrompiBackend::from_communicator(comm.duplicate()?)?;
        if world.rank() == 0 {
            let barrier = comm.start(Barrier)?;
            drop((barrier, window, plan, backend, comm));
            return Ok(world.send(&[1], 1, 0)?);
        }
        world.recv(&mut [0], 0, 0)?;
        // The part of the rank that has dropped the window is still whole.
        assert_eq!(window.remote_slice(0)?, vec![7; MEGABYTE]);
        Ok(comm.start(Barrier)?.wait()?)
    });
}

#[test]
fn memory_is_flat_over_10_000_windows() {
    Job::on(&[2]).time_limit(Duration::from_secs(300)).run(|mpi| {
        let world = mpi.world();
        let rounds = |count| -> cobre_mpi::Result<_> {
            for _ in 0..count / 2 {
                let mut pair = [SharedWindow::<u8>::allocate(&world, 5000)?, SharedWindow::allocate(&world, 9)?];
                pair.swap(0, world.rank() as usize);
            }
            Ok((kilobytes("VmRSS:"), fs::read_to_string("/proc/self/maps").unwrap().lines().count()))
        };
        let (resident_before, mappings_before) = rounds(500)?;
        let (resident_after, mappings_after) = rounds(10_000)?;
        // A window that stayed would keep 10 kB and a mapping.
        assert!(resident_after < resident_before + 10_000, "from {resident_before} to {resident_after} kB");
        assert!(mappings_after < mappings_before + 10, "from {mappings_before} to {mappings_after} mappings");
        Ok(())
    });
}

#[test]
fn a_large_window_gives_its_memory_back_once_all_ranks_have_dropped_it() {
    testing::run(&[2], |mpi| {
        let world = mpi.world();
        let window = SharedWindow::<u8>::allocate(&world, 8 * MEGABYTE)?;
        let before = kilobytes("VmRSS:");
        drop(window);
        world.barrier()?;
        let after = kilobytes("VmRSS:");
        assert!(after + 4000 < before, "from {before} to {after} kB");
        Ok(())
    });
}

#[test]
fn an_error_ends_the_job_past_a_backend_at_every_thread_level() {
    for level in [ThreadLevel::Funneled, ThreadLevel::Serialized, ThreadLevel::Multiple] {
        two_ranks(level).expect_failure("ends the job: no inflow data").run(|mpi| {
            let _backend = FerrompiBackend::from_communicator(mpi.world())?;
            if mpi.world().rank() == 1 { Err("no inflow data".into()) } else { Ok(mpi.world().barrier()?) }
        });
    }
}

#[test]
fn a_send_that_a_worker_drops_finishes_in_the_background() {
    for level in [ThreadLevel::Funneled, ThreadLevel::Serialized, ThreadLevel::Multiple] {
        two_ranks(level).run(|mpi| {
            let world = mpi.world();
            let peer = 1 - world.rank();
            let data = Arc::<[u8]>::from(vec![world.rank() as u8; MEGABYTE]);
            let sending = world.start(SendTo::new(Arc::clone(&data), peer, 0))?;
            thread::spawn(move || drop(sending)).join().unwrap();
            assert_eq!(world.recv_vec::<u8>(peer, 0)?.0, vec![peer as u8; MEGABYTE]);
            // Later calls find it complete, and give its buffer up.
            while Arc::strong_count(&data) > 1 {
                world.iprobe::<u8>(peer, 0)?;
            }
            Ok(())
        });
    }
}

#[test]
fn a_dropped_send_arrives_even_if_its_rank_finalises_at_once() {
    testing::run(&[2], |mpi| {
        let world = mpi.world();
        if world.rank() == 0 {
            drop(world.start(SendTo::new(vec![3_u8; MEGABYTE], 1, 0))?);
        } else {
            thread::sleep(Duration::from_millis(300));
            assert_eq!(world.recv_vec::<u8>(0, 0)?.0, vec![3; MEGABYTE]);
        }
        Ok(())
    });
}

#[test]
fn workers_drop_a_region_at_different_times_during_barriers() {
    for level in [ThreadLevel::Funneled, ThreadLevel::Serialized, ThreadLevel::Multiple] {
        two_ranks(level).run(|mpi| {
            let world = mpi.world();
            let region = FerrompiBackend::from_communicator(world.duplicate()?)?.create_shared_region::<f64>(10)?;
            assert_eq!(region.as_slice(), [0.0; 10]);
            let delay = Duration::from_millis(50) * world.rank() as u32;
            let worker = thread::spawn(move || {
                thread::sleep(delay);
                drop(region);
            });
            while world.allreduce_scalar(i32::from(worker.is_finished()), ReduceOp::Min)? == 0 {
                world.barrier()?;
            }
            Ok(())
        });
    }
}

/// Leaves a thread that goes on writing a window, and calls `pause` in between.
fn leave_a_thread_in_a_window(mpi: &Mpi, len: usize, pause: fn()) -> testing::TestResult {
    let mut window = SharedWindow::<u8>::allocate(&mpi.world(), len)?;
    let (has_begun, begun) = mpsc::channel();
    thread::spawn(move || {
        has_begun.send(window.local_slice().len()).unwrap();
        loop {
            std::hint::black_box(window.local_slice_mut()).fill(0x41);
            pause();
        }
    });
    assert_eq!(begun.recv()?, len);
    Ok(())
}

#[test]
fn a_thread_that_may_use_a_window_as_the_process_exits_ends_the_job() {
    let job = two_ranks(ThreadLevel::Funneled).expect_failure("ends the job: it exits while a window is alive");
    job.run(|mpi| leave_a_thread_in_a_window(mpi, MEGABYTE, || thread::park_timeout(Duration::from_millis(20))));
}

#[test]
fn and_a_process_that_is_alone_leaves_mpi_unfinalised() {
    let job = Job::without_launcher().expect_output("leaves MPI unfinalised: it exits while a window is alive");
    job.run(|mpi| leave_a_thread_in_a_window(mpi, 32, thread::yield_now));
}

#[test]
fn an_idle_pool_and_a_window_that_is_never_dropped_let_the_job_succeed() {
    Job::on(&[1, 2]).expect_output("finalised").run(|mpi| {
        let window = Box::leak(Box::new(SharedWindow::<u8>::allocate(&mpi.world(), MEGABYTE)?));
        assert!(window.local_slice().par_iter().all(|byte| *byte == 0));
        watch(cobre_mpi::api::MPI_COMM_SELF, || println!("finalised"));
        Ok(())
    });
}

#[test]
fn what_was_dropped_is_freed_before_other_codes_callbacks() {
    Job::on(&[2]).expect_output("freed, finalised").run(|mpi| {
        watch(mpi.world().duplicate()?.as_raw(), || print!("freed, "));
        watch(cobre_mpi::api::MPI_COMM_SELF, || println!("finalised"));
        Ok(())
    });
}

#[test]
fn a_finalize_by_other_code_finishes_what_was_dropped() {
    Job::on(&[2]).run(|mpi| {
        let world = mpi.world();
        let message: Arc<[u8]> = vec![7; MEGABYTE].into();
        if world.rank() == 0 {
            drop(world.start(SendTo::new(Arc::clone(&message), 1, 0))?);
        } else {
            thread::sleep(Duration::from_millis(100));
            assert_eq!(world.recv_vec::<u8>(0, 0)?.0, *message);
        }
        unsafe { cobre_mpi::api::MPI_Finalize() }?;
        assert_eq!((Arc::strong_count(&message), world.barrier()), (1, Err(cobre_mpi::Error::Finalized)));
        Ok(())
    });
}
