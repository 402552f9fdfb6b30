//! Awaiting requests.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Duration;

use cobre_mpi::ops::{Allreduce, RecvFrom, RecvVec, SendTo};
use cobre_mpi::testing::{self, Job};
use cobre_mpi::{MpiErrorClass, ReduceOp, ThreadLevel};
use tokio::runtime::Builder;
use tokio::time::{sleep, timeout};

use crate::assert_refused;

/// The least that an executor can be.
fn block_on<T>(future: impl IntoFuture<Output = T>) -> T {
    struct Unpark(Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    let mut future = pin!(future.into_future());
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return output;
        }
        thread::park();
    }
}

#[test]
fn any_executor_gets_the_output_or_the_error() {
    testing::run(&[1, 2], |mpi| {
        let world = mpi.world();
        // Rank 0 waits for long enough to need the timer.
        thread::sleep(Duration::from_millis(100) * world.rank() as u32);
        assert_eq!(block_on(world.start(Allreduce::in_place(vec![1], ReduceOp::Sum))?)?, [world.size()]);
        world.bsend(&[0_u8; 3], world.rank(), 0)?;
        assert_refused(block_on(world.start(RecvVec::<u16>::new(world.rank(), 0))?), MpiErrorClass::Type, "2-byte");
        Ok(())
    });
}

#[test]
fn a_timer_runs_beside_a_wait_and_a_future_that_times_out_can_be_kept_or_dropped() {
    testing::run(&[2], |mpi| {
        let world = mpi.world();
        let peer = 1 - world.rank();
        let moment = Duration::from_millis(20);
        Builder::new_current_thread().enable_time().build()?.block_on(async {
            let mut kept = world.start(RecvFrom::new(vec![0], peer, 0))?.into_future();
            assert!(timeout(moment, &mut kept).await.is_err());
            assert!(timeout(moment, world.start(RecvFrom::new(vec![0], peer, 1))?).await.is_err());
            assert!(timeout(moment, world.start(SendTo::new(vec![5; 300_000], peer, 2).synchronous())?).await.is_err());
            world.barrier()?;

            // The message is sent only once the timer has fired, on the thread that is waiting for it.
            let (arrived, sent) = tokio::join!(kept, async {
                sleep(moment).await;
                world.start(SendTo::new(vec![world.rank()], peer, 0))?.await
            });
            assert_eq!((arrived?.0, sent?), (vec![peer], vec![world.rank()]));
            // The dropped receive has taken nothing, and the dropped send still arrives.
            world.bsend(&[1], peer, 1)?;
            assert_eq!(world.start(RecvVec::<i32>::new(peer, 1))?.await?.0, [1]);
            assert!(world.start(RecvVec::<i32>::new(peer, 2))?.await?.0 == [5; 300_000]);
            Ok(())
        })
    });
}

#[test]
fn tasks_on_several_threads_await_their_own_messages() {
    Job::on(&[2]).thread_level(ThreadLevel::Serialized).run(|mpi| {
        let runtime = Builder::new_multi_thread().worker_threads(2).build()?;
        let exchange = |tag: i32| {
            let world = mpi.world();
            runtime.spawn(async move {
                let peer = 1 - world.rank();
                let arriving = world.start(RecvVec::<i32>::new(peer, tag))?;
                world.start(SendTo::new(vec![tag; 2000 * tag as usize], peer, tag))?.await?;
                arriving.await
            })
        };
        for (tag, task) in (0..).zip(Vec::from_iter((0..20).map(exchange))) {
            assert!(runtime.block_on(task)??.0 == vec![tag; 2000 * tag as usize]);
        }
        Ok(())
    });
}
