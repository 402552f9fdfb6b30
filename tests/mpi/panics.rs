//! Panics that are caught, and those that still end the job.

use std::thread;

use cobre_mpi::ops::{RecvFrom, RecvVec, SendTo};
use cobre_mpi::rma::Window;
use cobre_mpi::testing::{self, Job};
use cobre_mpi::{Error, ReduceOp, catch_panic, scope};

#[test]
fn a_caught_panic_is_an_error_and_the_job_goes_on() {
    testing::run(&[1, 2], |mpi| {
        let world = mpi.world();
        assert_eq!(catch_panic(|| 5), Ok(5));
        assert_eq!(catch_panic::<()>(|| panic!("plain")), Err(Error::Panicked("plain".into())));
        assert!(catch_panic::<()>(|| std::panic::panic_any(5)).is_err());
        let nested = catch_panic::<()>(|| panic!("{}", catch_panic::<()>(|| panic!("inner")).unwrap_err()));
        assert_eq!(nested, Err(Error::Panicked("panicked: inner".into())));
        assert_eq!(world.allreduce_scalar(1, ReduceOp::Sum)?, world.size());
        Ok(())
    });
}

#[test]
fn what_it_drops_is_cancelled_or_goes_on_in_the_background() {
    testing::run(&[2], |mpi| {
        let world = mpi.world();
        let peer = 1 - world.rank();
        let mut room = [0];
        let caught = catch_panic(|| {
            let _duplicate = world.duplicate()?;
            let _sending = world.start(SendTo::new(vec![7; 100_000], peer, 0))?;
            let _arriving = world.start(RecvVec::<i32>::new(peer, 1))?;
            scope::<()>(|s| {
                s.start(&world, RecvFrom::new(&mut room, peer, 2))?;
                panic!("with requests under way")
            })
        });
        assert!(caught.is_err());
        world.barrier()?;
        assert!(world.recv_vec::<i32>(peer, 0)?.0 == [7; 100_000]);
        for tag in [1, 2] {
            world.sendrecv(&[tag], peer, tag, &mut room, peer, tag)?;
            assert_eq!(room, [tag]);
        }
        Ok(())
    });
}

#[test]
fn a_scope_does_not_wait_for_a_send_on_comm_self_that_nothing_will_receive() {
    testing::run(&[2], |mpi| {
        let alone = mpi.comm_self();
        let caught = catch_panic(|| {
            scope::<()>(|s| {
                s.start(&alone, SendTo::new(&[1], 0, 0).synchronous())?;
                panic!("before the receive")
            })
        });
        assert!(caught.is_err() && alone.iprobe::<i32>(0, 0)?.is_none());
        Ok(())
    });
}

#[test]
fn a_later_panic_ends_the_job() {
    Job::on(&[2]).expect_failure("ends the job: it panicked").run(|mpi| {
        assert!(catch_panic(|| panic!("first")).is_err());
        assert_ne!(mpi.world().rank(), 1);
        Ok(mpi.world().barrier()?)
    });
}

#[test]
fn so_does_one_that_drops_a_window() {
    Job::on(&[2]).expect_failure("ends the job: it panicked").run(|mpi| {
        let world = mpi.world();
        let window = Window::<u8>::allocate(&world, 1)?;
        let _ = catch_panic(|| {
            let _window = window;
            assert_ne!(world.rank(), 1);
        });
        Ok(world.barrier()?)
    });
}

#[test]
fn and_another_threads_that_does_not_reach_the_catch() {
    for work_goes_on in [false, true] {
        Job::on(&[2]).expect_failure("ends the job: it panicked").run(|mpi| {
            let world = mpi.world();
            if world.rank() == 1 {
                catch_panic(|| {
                    assert!(thread::spawn(|| panic!("elsewhere")).join().is_err());
                    if work_goes_on {
                        loop {
                            thread::park();
                        }
                    }
                })?;
            }
            Ok(world.barrier()?)
        });
    }
}
