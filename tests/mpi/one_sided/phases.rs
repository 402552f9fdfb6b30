//! Making windows, and the ways in which a phase can end.

use std::panic::{self, AssertUnwindSafe};
use std::time::Duration;
use std::{mem, thread};

use bytemuck::{Pod, Zeroable};
use cobre_mpi::MpiErrorClass::*;
use cobre_mpi::library::Defect;
use cobre_mpi::ops::Barrier;
use cobre_mpi::rma::{Counter, Mutex, Window};
use cobre_mpi::testing::{self, Job};
use cobre_mpi::{Communicator, Error, Mpi, ReduceOp, Result, SharedWindow};

use super::on_two_nodes;
use crate::assert_refused;

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C, align(128))]
struct Aligned([u64; 16]);

#[test]
fn parts_are_zeroed_and_aligned_and_every_call_stays_inside_them() {
    for job in [Job::on(&[3]), on_two_nodes(3)] {
        job.run(|mpi| {
            let world = mpi.world();
            let rank = world.rank();
            let mut aligned = Window::<Aligned>::allocate(&world, rank as usize)?;
            assert!(aligned.local().as_ptr().is_aligned());
            assert_eq!(aligned.local(), vec![Aligned::zeroed(); rank as usize]);
            assert_eq!([-1, 0, 2, 3].map(|rank| aligned.len_of(rank)), [None, Some(0), Some(2), None]);
            let own = [Aligned([rank as u64; 16])];
            aligned.fence(|epoch| if rank > 0 { epoch.put(&own, 2, rank as usize - 1) } else { Ok(()) })?;
            assert!(rank != 2 || aligned.local() == [Aligned([1; 16]), Aligned([2; 16])]);
            aligned.close()?;

            let mut window = Window::<f64>::allocate(&world, rank as usize)?;
            let mut room = [7.0];
            window.fence(|epoch| {
                assert_refused(
                    epoch.put(&[1.0], 0, 0),
                    Buffer,
                    "1 elements at offset 0 do not fit rank 0's part, which has 0",
                );
                assert_refused(epoch.put(&[1.0; 2], 2, 1), Buffer, "which has 2");
                assert_refused(epoch.put(&[1.0], 2, usize::MAX), Buffer, "which has 2");
                assert_refused(epoch.put(&[], 3, 0), Rank, "rank is 3, but there are 3 ranks");
                assert_refused(epoch.put(&[], -1, 0), Rank, "rank is -1");
                assert_refused(epoch.accumulate(&[1.0], 1, 0, ReduceOp::BitwiseOr), Op, "is for integers");
                epoch.put(&[], 2, 2)?;
                epoch.get(&mut room, Communicator::PROC_NULL, 5)
            })?;
            window.passive(|epoch| {
                assert_refused(epoch.get(&mut [0.0; 3], 2, 0), Buffer, "which has 2");
                assert_refused(epoch.compare_and_swap(0.0, 1.0, 1, 1), Buffer, "which has 1");
                assert_refused(epoch.fetch(Communicator::PROC_NULL, 0), Rank, "rank is -2");
                assert_refused(epoch.fetch_and_op(1.0, 1, 0, ReduceOp::LogicalOr), Op, "is for integers");
                Ok(())
            })?;
            assert_eq!((room, window.local()), ([7.0], &[0.0; 2][..rank as usize]));

            for len in [1 << 43, usize::MAX] {
                assert_refused(Window::<f64>::allocate(&world, if rank == 1 { len } else { 1 }), NoMem, "can spare");
            }
            Ok(())
        });
    }
}

#[derive(Clone, Copy)]
#[repr(C, align(65536))]
struct ManyPages([u8; 65536]);
unsafe impl Zeroable for ManyPages {}
unsafe impl Pod for ManyPages {}

/// Each process maps a window at an address of its own, and those agree only within a page.
#[test]
fn elements_that_are_aligned_to_more_than_a_page_are_copied() {
    testing::run(&[2], |mpi| {
        let world = mpi.world();
        let other = 1 - world.rank();
        let mut windows = Vec::new();
        for _ in 0..4 {
            let mut window = Window::<ManyPages>::allocate(&world, 1)?;
            let mut element = vec![ManyPages::zeroed()];
            element[0].0.fill(world.rank() as u8 + 1);
            window.fence(|epoch| epoch.put(&element, other, 0))?;
            assert!(window.local().as_ptr().is_aligned());
            assert!(window.local()[0].0.iter().all(|byte| *byte == other as u8 + 1));
            element[0].0.fill(0);
            window.passive(|epoch| epoch.get(&mut element, other, 0))?;
            assert!(element[0].0.iter().all(|byte| *byte == world.rank() as u8 + 1));
            windows.push(window);
        }
        Ok(())
    });
}

#[test]
fn a_wide_compare_and_swap_is_right_or_refused_where_windows_are_not_shared() {
    Job::on(&[2]).env("OMPI_MCA_osc", "^ucx,sm").run(|mpi| {
        let world = mpi.world();
        let mut window = Window::<u64>::allocate(&world, 1)?;
        match window.passive(|epoch| epoch.compare_and_swap(0, 5, 1 - world.rank(), 0)) {
            Err(Error::NotSupported(_)) => assert!(Defect::CompareAndSwapCrash.is_present()),
            old => assert_eq!((old?, window.local()), (0, &[5][..])),
        }
        Ok(())
    });
}

#[test]
fn after_an_error_on_one_rank_the_phase_is_complete_and_the_next_works() {
    testing::run(&[2], |mpi| {
        let world = mpi.world();
        let other = 1 - world.rank();
        let outcome = if world.rank() == 0 { Err(Error::InvalidBuffer) } else { Ok(()) };
        let mut window = Window::<i32>::allocate(&world, 50_000)?;
        let data = vec![world.rank() + 1; 50_000];
        assert_eq!(window.fence(|epoch| epoch.put(&data, other, 0).and(outcome.clone())), outcome);
        drop(data);
        assert!(window.local().iter().all(|value| *value == other + 1));
        assert_eq!(window.passive(|epoch| epoch.put(&[9], other, 0).and(outcome.clone())), outcome);
        assert_eq!(window.local()[0], 9);
        Ok(())
    });
}

#[test]
fn a_panic_completes_the_phase_of_one_rank_and_ends_a_job_of_several() {
    testing::run(&[1], |mpi| {
        let mut window = Window::<u8>::allocate(&mpi.world(), 50_000)?;
        let mut mutex = Mutex::new(&mpi.world())?;
        let caught = panic::catch_unwind(AssertUnwindSafe(|| {
            let data = vec![3; 50_000];
            window.fence(|epoch| epoch.put(&data, 0, 0).map(|()| panic!("in a fence")))
        }));
        assert!(caught.is_err() && window.local().iter().all(|value| *value == 3));
        let in_both = || window.passive(|_| mutex.lock(|| -> Result<()> { panic!("in a passive phase") }));
        assert!(panic::catch_unwind(AssertUnwindSafe(in_both)).is_err());
        assert_eq!(window.passive(|epoch| mutex.lock(|| epoch.fetch(0, 7)))?, 3);
        Ok(())
    });
    Job::on(&[2]).expect_failure("it panicked").run(|mpi| {
        let world = mpi.world();
        Ok(Window::<u8>::allocate(&world, 1)?.fence(|_| match world.rank() {
            // This passes the panic hook by.
            0 => panic::resume_unwind(Box::new(())),
            _ => world.recv(&mut [0], 0, 0).map(drop),
        })?)
    });
}

#[test]
fn forgetting_and_dropping_in_any_order_are_safe() {
    for job in [Job::on(&[2]), on_two_nodes(2)] {
        job.run_uninitialized(|| {
            let mpi = Mpi::init().unwrap();
            let world = mpi.world();
            let mut forgotten = Window::<i32>::allocate(&world, 1).unwrap();
            let mut room = [1];
            #[expect(forgetting_references)]
            forgotten.fence(|epoch| epoch.get(&mut room, 0, 0).map(|()| mem::forget(epoch))).unwrap();
            assert_eq!(room, [0]);
            mem::forget(forgotten);
            mem::forget(Counter::new(&world).unwrap());

            let kept = Window::<i32>::allocate(&world, 1).unwrap();
            let window = Window::<i32>::allocate(&world, 1 << 18).unwrap();
            let counter = Counter::new(&world).unwrap();
            if world.rank() == 0 {
                drop((window, counter));
                world.send(&[0], 1, 0).unwrap();
            } else {
                world.recv(&mut [0], 0, 0).unwrap();
                assert_eq!([counter.next(), counter.next()], [Ok(0), Ok(1)]);
                thread::spawn(|| drop((counter, window))).join().unwrap();
            }
            drop(mpi);
            assert_eq!(kept.local(), [0]);
            Ok(())
        });
    }
}

#[test]
fn a_rank_that_is_late_to_a_phase_sees_no_change_before_it_enters() {
    for job in [Job::on(&[2]), on_two_nodes(2)] {
        job.run(|mpi| {
            let world = mpi.world();
            let mut window = Window::<i32>::allocate(&world, 1)?;
            for round in 0..4 {
                if world.rank() == 0 {
                    thread::sleep(Duration::from_millis(30));
                    world.iprobe::<u8>(1, 0)?;
                    assert_eq!(std::hint::black_box(window.local()), [round]);
                }
                let next = [round + 1];
                let target = if world.rank() == 1 { 0 } else { Communicator::PROC_NULL };
                match round % 2 {
                    0 => window.fence(|epoch| epoch.put(&next, target, 0))?,
                    _ => window.passive(|epoch| epoch.put(&next, target, 0))?,
                }
            }
            Ok(())
        });
    }
}

#[test]
fn checked_mode_names_a_rank_that_is_in_another_collective() {
    let checked = || Job::on(&[2]).env("COBRE_MPI_CHECK", "1");
    checked().run(|mpi| {
        let world = mpi.world();
        let is_first = world.rank() == 0;
        let fails = |result: Result<()>, text| assert_refused(result, Arg, text);
        let made = if is_first {
            Window::<f32>::allocate(&world, 1).map(drop)
        } else {
            Window::<i32>::allocate(&world, 1).map(drop)
        };
        fails(made, "rank 0 called Window::allocate (f32), rank 1 called Window::allocate (i32)");
        fails(
            if is_first { Counter::new(&world).map(drop) } else { Mutex::new(&world).map(drop) },
            "rank 1 called Mutex::new",
        );
        let mut one = Window::<i32>::allocate(&world, 1)?;
        fails(if is_first { one.fence(|_| Ok(())) } else { one.passive(|_| Ok(())) }, "rank 1 called passive");
        fails(if is_first { one.close() } else { one.fence(|_| Ok(())) }, "rank 0 called Window::close");
        Ok(())
    });
    checked().expect_failure("deadlock: ranks 0-1").expect_output("rank 1: the end of fence at").run(|mpi| {
        let world = mpi.world();
        Ok(Window::<i32>::allocate(&world, 1)?.fence(|_| if world.rank() == 0 { world.barrier() } else { Ok(()) })?)
    });
}

#[test]
fn checked_mode_lets_ranks_start_a_barrier_on_different_sides_of_a_fence() {
    Job::on(&[2]).env("COBRE_MPI_CHECK", "1").run(|mpi| {
        let world = mpi.world();
        let around = |fence: &mut dyn FnMut() -> Result<()>| {
            let early = (world.rank() == 0).then(|| world.start(Barrier));
            fence()?;
            early.unwrap_or_else(|| world.start(Barrier))?.wait()
        };
        let mut window = Window::<i32>::allocate(&world, 1)?;
        let shared = SharedWindow::<i32>::allocate(&world, 1)?;
        around(&mut || window.fence(|_| Ok(())))?;
        around(&mut || window.passive(|_| Ok(())))?;
        Ok(around(&mut || shared.fence())?)
    });
}
