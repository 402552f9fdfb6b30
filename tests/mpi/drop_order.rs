//! `Mpi`, a communicator, a window and an active request, dropped in each of the 24 orders.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use cobre_mpi::ops::{Allreduce, SendTo};
use cobre_mpi::testing::{Job, TestResult};
use cobre_mpi::{Error, Mpi, ReduceOp, SharedWindow, api};

static REALLY_FINALIZED: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Object {
    Mpi,
    Communicator,
    Window,
    Request,
}

const OBJECTS: [Object; 4] = [Object::Mpi, Object::Communicator, Object::Window, Object::Request];

fn drop_in(order: [Object; 4]) -> TestResult {
    let mpi = Mpi::init()?;
    crate::lifecycle::watch(api::MPI_COMM_SELF, || REALLY_FINALIZED.store(true, SeqCst));
    let world = mpi.world();
    let node = world.split_shared()?;
    let mut window = SharedWindow::<i32>::allocate(&node, 1)?;
    window.local_slice_mut()[0] = 7;
    let request = node.start(Allreduce::in_place(vec![1; 50_000], ReduceOp::Sum))?;
    let mut mpi = Some(mpi);
    let mut node = Some(node);
    let mut window = Some(window);
    let mut request = Some(request);
    for next in order {
        match next {
            Object::Mpi => drop(mpi.take()),
            Object::Communicator => drop(node.take()),
            Object::Window => drop(window.take()),
            Object::Request => {
                // Half of the orders wait for the request, and half drop it while it is active.
                if matches!(order[0], Object::Mpi | Object::Communicator) {
                    assert_eq!(request.take().unwrap().wait()?, vec![2; 50_000]);
                } else {
                    drop(request.take());
                }
            }
        }
        if let Some(window) = &window {
            window.fence()?;
            assert_eq!(window.remote_slice(1 - world.rank())?, [7]);
        }
        let expected = if mpi.is_none() { Some(Error::Finalized) } else { None };
        assert_eq!((Mpi::is_finalized(), world.barrier().err()), (mpi.is_none(), expected));
        assert_eq!(REALLY_FINALIZED.load(SeqCst), mpi.is_none() && window.is_none() && request.is_none(), "{order:?}");
    }
    Ok(())
}

#[test]
fn every_order_is_safe_and_the_last_user_finalises() {
    for digits in 0..256_usize {
        // Each digit in base 4 picks an object.
        let order = [0, 2, 4, 6].map(|shift| OBJECTS[digits >> shift & 3]);
        if OBJECTS.iter().all(|object| order.contains(object)) {
            Job::on(&[2]).run_uninitialized(|| drop_in(order));
        }
    }
}

#[test]
fn a_claimed_message_can_be_received_or_dropped_after_mpi() {
    Job::on(&[1]).run_uninitialized(|| {
        let mpi = Mpi::init()?;
        let world = mpi.world();
        let sends = [0, 1].map(|tag| world.start(SendTo::new(vec![tag], 0, tag).synchronous()));
        let dropped = world.mprobe::<i32>(0, 0)?;
        let mut kept = world.mprobe(0, 1)?;
        let mut room = [9];
        drop((mpi, dropped));
        assert_eq!((kept.recv(&mut room)?.tag, room), (1, [1]));
        for send in sends {
            send?.wait()?;
        }
        Ok(())
    });
}
