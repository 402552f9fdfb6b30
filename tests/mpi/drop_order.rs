//! `Mpi`, a communicator, a window and an active request, dropped in each of the 24 orders.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use cobre_mpi::ops::{Allreduce, SendTo};
use cobre_mpi::testing::{Job, TestResult};
use cobre_mpi::{Error, Mpi, ReduceOp, SharedWindow, api};

static REALLY_FINALIZED: AtomicBool = AtomicBool::new(false);

fn drop_in(order: [usize; 4]) -> TestResult {
    let mpi = Mpi::init()?;
    crate::lifecycle::watch(api::MPI_COMM_SELF, || REALLY_FINALIZED.store(true, SeqCst));
    let world = mpi.world();
    let node = mpi.world().split_shared()?;
    let mut window = SharedWindow::<i32>::allocate(&node, 1)?;
    window.local_slice_mut()[0] = 7;
    let request = node.start(Allreduce::in_place(vec![1; 50_000], ReduceOp::Sum))?;
    let mut mpi = Some(mpi);
    let mut node = Some(node);
    let mut window = Some(window);
    let mut request = Some(request);
    for next in order {
        match next {
            0 => drop(mpi.take()),
            1 => drop(node.take()),
            2 => drop(window.take()),
            _ if order[0] < 2 => assert_eq!(request.take().unwrap().wait()?, vec![2; 50_000]),
            _ => drop(request.take()),
        }
        if let Some(window) = &window {
            window.fence()?;
            assert_eq!(window.remote_slice(1 - world.rank())?, [7]);
        }
        assert_eq!(
            (Mpi::is_finalized(), world.barrier().err()),
            (mpi.is_none(), mpi.is_none().then_some(Error::Finalized))
        );
        assert_eq!(REALLY_FINALIZED.load(SeqCst), mpi.is_none() && window.is_none() && request.is_none(), "{order:?}");
    }
    Ok(())
}

#[test]
fn every_order_is_safe_and_the_last_user_finalises() {
    let all = (0..256).map(|digits: usize| [0, 2, 4, 6].map(|shift| digits >> shift & 3));
    for order in all.filter(|order| (0..4).all(|thing| order.contains(&thing))) {
        Job::on(&[2]).run_uninitialized(|| drop_in(order));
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
        Ok(sends.into_iter().try_for_each(|send| send?.wait().map(drop))?)
    });
}
