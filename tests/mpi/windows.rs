use std::time::Duration;
use std::{mem, thread};

use cobre_mpi::ops::{RecvFrom, SendTo};
use cobre_mpi::testing::{self, Job};
use cobre_mpi::{Error, LockType, MpiErrorClass as Class, SharedWindow};

use crate::assert_refused;

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C, align(256))]
struct Aligned([u8; 256]);
unsafe impl bytemuck::Zeroable for Aligned {}
unsafe impl bytemuck::Pod for Aligned {}

#[test]
fn parts_are_zeroed_aligned_and_seen_by_all_after_a_fence() {
    testing::run(&[1, 3], |mpi| {
        let world = mpi.world();
        for counts in [[3, 0, 5], [0, 1, 0], [0, 0, 0], [3, 0, 5]] {
            let me = world.rank() as u8;
            let count = counts[world.rank() as usize];
            let mut bytes = SharedWindow::<u8>::allocate(&world, count)?;
            let mut aligned = SharedWindow::<Aligned>::allocate(&world, count)?;
            assert_eq!(
                (bytes.local_slice(), aligned.local_slice()),
                (&vec![0; count][..], &vec![Aligned([0; 256]); count][..])
            );
            bytes.local_slice_mut().fill(me + 1);
            aligned.local_slice_mut().fill(Aligned([me + 1; 256]));
            bytes.fence()?;
            aligned.fence()?;
            for (rank, count) in (0..world.size()).zip(counts) {
                assert_eq!(bytes.remote_slice(rank)?, vec![rank as u8 + 1; count]);
                assert_eq!(aligned.remote_slice(rank)?, vec![Aligned([rank as u8 + 1; 256]); count]);
                assert!(aligned.remote_slice(rank)?.as_ptr().is_aligned());
            }
            assert_refused(bytes.remote_slice(-1), Class::Rank, "remote_slice: rank is -1");
        }
        Ok(())
    });
}

#[test]
fn an_exclusive_lock_keeps_readers_from_seeing_half_a_write() {
    testing::run(&[2], |mpi| {
        let world = mpi.world();
        let mut window = SharedWindow::<u64>::allocate(&world, 2)?;
        let mut value = 0;
        while value < 20 {
            if world.rank() == 0 {
                value += 1;
                window.write_locked(|part| {
                    part[0] = value;
                    thread::sleep(Duration::from_millis(1));
                    part[1] = value;
                })?;
            } else {
                let _guard = window.lock(LockType::Shared, 0)?;
                value = window.remote_slice(0)?[0];
                assert_eq!(window.remote_slice(0)?[1], value);
            }
        }
        Ok(())
    });
}

#[test]
fn clashing_locks_are_refused_and_forgotten_ones_are_undone() {
    testing::run(&[2], |mpi| {
        let world = mpi.world();
        let me = world.rank();
        let window = SharedWindow::<f32>::allocate(&world, 1)?;
        window.fence()?;
        let guard = window.lock(LockType::Exclusive, me)?;
        assert_refused(window.lock(LockType::Shared, me), Class::Win, "lock: this process is still in Lock");
        assert_refused(window.lock_all(), Class::Win, "lock_all: ");
        assert_refused(window.fence(), Class::Win, "fence: ");
        assert_refused(window.lock(LockType::Shared, 2), Class::Rank, "rank is 2, but there are 2 ranks");
        let flush_and_drop = move || {
            let flushed = guard.flush();
            drop(guard);
            flushed
        };
        let refused = thread::scope(|threads| threads.spawn(flush_and_drop).join().unwrap());
        assert_eq!(refused, Err(Error::ThreadLevelViolation));
        window.fence()?;
        let all = window.lock_all()?;
        all.flush(1 - me)?;
        all.flush_all()?;
        mem::forget(all);
        Ok(())
    });
}

#[test]
fn an_error_out_of_run_ends_the_job_past_a_window_a_scope_and_an_unmatched_send() {
    Job::on(&[2]).time_limit(Duration::from_secs(20)).expect_failure("no inflow data").run(|mpi| {
        let node = mpi.world().split_shared()?;
        let _sending = node.start(SendTo::new(vec![0], 1 - node.rank(), 0).synchronous())?;
        cobre_mpi::try_scope(|s| {
            s.start(&node, RecvFrom::new(vec![0], -1, 1))?;
            let window = SharedWindow::<f64>::allocate(&node, 1)?;
            let _guard = window.lock_all()?;
            if node.rank() == 1 { Err("no inflow data".into()) } else { Ok(node.barrier()?) }
        })
    });
}
