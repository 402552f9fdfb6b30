//! Several threads in collectives on one communicator.

use std::thread;

use cobre_mpi::backend::{self, Communicator as _};
use cobre_mpi::ops::Allreduce;
use cobre_mpi::testing::Job;
use cobre_mpi::{Communicator, FerrompiBackend, ReduceOp, SharedWindow, ThreadLevel};

/// Repeats `call` on the main thread and on another at once.
fn on_two_threads(rounds: usize, call: impl Fn() + Sync) {
    let repeat = || {
        for _ in 0..rounds {
            call();
        }
    };
    thread::scope(|threads| {
        threads.spawn(repeat);
        repeat();
    });
}

fn at_both_levels(test: impl Fn(Communicator)) {
    for level in [ThreadLevel::Serialized, ThreadLevel::Multiple] {
        for check in ["0", "1"] {
            Job::on(&[2]).thread_level(level).env("COBRE_MPI_CHECK", check).run(|mpi| {
                test(mpi.world());
                Ok(())
            });
        }
    }
}

#[test]
fn threads_take_turns_in_collectives() {
    at_both_levels(|world| {
        on_two_threads(2000, || assert_eq!(world.allreduce_scalar(1, ReduceOp::Sum), Ok(2)));
        on_two_threads(200, || {
            let sum = world.start(Allreduce::in_place(vec![1], ReduceOp::Sum)).unwrap();
            assert_eq!(sum.wait().unwrap(), [2]);
        });
        let backend = FerrompiBackend::from_communicator(world).unwrap();
        on_two_threads(500, || {
            let mut all = [0.0; 4];
            backend.allreduce(&[1.0; 4], &mut all, backend::ReduceOp::Sum).unwrap();
            assert_eq!(all, [2.0; 4]);
        });
    });
}

#[test]
fn the_steps_of_two_threads_calls_do_not_interleave() {
    at_both_levels(|world| {
        let own = vec![world.rank(); 1 + world.rank() as usize];
        let is_root = world.rank() == 0;
        on_two_threads(300, || assert_eq!(world.allgatherv_vec(&own).unwrap(), [0, 1, 1]));
        on_two_threads(300, || assert_eq!(world.gatherv_vec(&own, 0).unwrap().len(), if is_root { 3 } else { 0 }));
        on_two_threads(300, || assert_eq!(world.scatterv_vec(&[0, 1, 1], &[1, 2], 0).unwrap(), own));
        on_two_threads(300, || assert_eq!(world.alltoallv_vec(&[0, 1, 1], &[1, 2]).unwrap().len(), 2 * own.len()));
        on_two_threads(300, || {
            let mut data = own.clone();
            world.broadcast_vec(&mut data, 1).unwrap();
            assert_eq!(data, [1, 1]);
        });
        on_two_threads(20, || assert_eq!(world.split(0, 0).unwrap().unwrap().size(), 2));
        on_two_threads(20, || assert_eq!(SharedWindow::<u8>::allocate(&world, 3).unwrap().local_slice(), [0; 3]));
        on_two_threads(5, || assert_eq!(cobre_mpi::handshake(&world, &["a", "b"]).unwrap().len(), 2));
        on_two_threads(5, || assert_eq!(cobre_mpi::rte::Runtime::new(&world).unwrap().peers().len(), 2));
    });
}

#[test]
fn threads_reduce_on_a_duplicate_each() {
    Job::on(&[2]).thread_level(ThreadLevel::Multiple).run(|mpi| {
        let world = mpi.world();
        let reduce = |comm: Communicator, term: i64| {
            for len in [1, 100, 3000, 100_000] {
                let mut sums = vec![0; len];
                for root in (0..comm.size()).cycle().take(24) {
                    comm.reduce(&vec![term; len], &mut sums, ReduceOp::Sum, root).unwrap();
                    assert!(comm.rank() != root || sums == vec![term * i64::from(comm.size()); len]);
                }
            }
        };
        let first = world.duplicate()?;
        let second = world.duplicate()?;
        thread::scope(|threads| {
            threads.spawn(|| reduce(first, 1));
            reduce(second, 10);
        });
        Ok(())
    });
}
