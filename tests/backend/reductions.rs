//! The MPI backend's reductions, accelerated and not.

use std::thread;
use std::time::{Duration, Instant};

use cobre_mpi::backend::{CommData, CommError, Communicator, ReduceOp, SharedMemoryProvider};
use cobre_mpi::ops::{Allreduce, RecvFrom, SendTo};
use cobre_mpi::testing::{self, Job};
use cobre_mpi::{FerrompiBackend, ThreadLevel};

use crate::conformance;

#[test]
fn it_conforms_on_one_to_four_ranks_accelerated_or_not_and_checks_its_thread() {
    for setting in ["", "0"] {
        Job::on(&[1, 2, 3, 4]).env("COBRE_MPI_ACCELERATE", setting).run(|mpi| {
            let backend = FerrompiBackend::from_communicator(mpi.world())?;
            assert_eq!(backend.is_accelerated(), setting.is_empty() && backend.size() > 1);
            let elsewhere = || [backend.barrier(), backend.allreduce(&[0.0; 4], &mut [0.0; 4], ReduceOp::Sum)];
            for refused in thread::scope(|threads| threads.spawn(elsewhere).join().unwrap()) {
                assert!(matches!(refused, Err(CommError::CollectiveFailed { mpi_error_code: -1, .. })));
            }
            conformance::check(&backend, mpi.world().size() as usize);
            Ok(())
        });
    }
}

#[test]
fn on_several_nodes_it_conforms() {
    for nodes in [&[0, 1][..], &[5, 5, 5, 2], &[0, 1, 2, 0]] {
        Job::on(&[4]).assume_nodes(nodes).run_uninitialized(|| {
            let backend = FerrompiBackend::new()?;
            let neighbours = (0..4).filter(|rank| nodes[rank % nodes.len()] == nodes[backend.rank() % nodes.len()]);
            assert_eq!(backend.split_local()?.size(), neighbours.count());
            assert!(backend.is_accelerated());
            conformance::check(&backend, 4);
            Ok(())
        });
    }
}

#[test]
#[ignore = "needs scripts/hosts"]
fn across_hosts_it_conforms() {
    testing::run(&[3, 6], |mpi| {
        let backend = FerrompiBackend::from_communicator(mpi.world())?;
        assert!(backend.split_local()?.size() < backend.size());
        conformance::check(&backend, mpi.world().size() as usize);
        Ok(())
    });
}

fn adds_up(backend: &FerrompiBackend) -> Result<(), CommError> {
    let mut sums = [0.0; 4];
    backend.allreduce(&[1.0; 4], &mut sums, ReduceOp::Sum)?;
    assert_eq!(sums, [backend.size() as f64; 4]);
    Ok(())
}

#[test]
fn a_waiting_rank_completes_what_its_peer_waits_for() {
    let job = Job::on(&[2]).time_limit(Duration::from_secs(30));
    // Without a single copy between processes, a long message needs its sender's help all the way.
    let job = job.env("OMPI_MCA_btl_vader_single_copy_mechanism", "none").env("OMPI_MCA_smsc", "^cma");
    job.run(|mpi| {
        let world = mpi.world();
        let backend = FerrompiBackend::from_communicator(mpi.world())?;
        let long = || vec![1_u8; 1 << 23];
        let mut send = long();
        let mut recv = long();
        let mut sums = long();
        if world.rank() == 1 {
            // A message that nobody receives yet must not distract the waiting rank.
            world.send(&[0], 0, 9)?;
            thread::sleep(Duration::from_millis(50));
            world.recv(&mut recv, 0, 0)?;
            world.ssend(&send, 0, 0)?;
            world.start(Allreduce::in_place(sums, cobre_mpi::ReduceOp::Sum))?.wait()?;
            return Ok(adds_up(&backend)?);
        }
        cobre_mpi::try_scope(|s| -> testing::TestResult {
            s.start(&world, SendTo::new(&mut send, 1, 0))?;
            s.start(&world, RecvFrom::new(&mut recv, 1, 0))?;
            s.start(&world, Allreduce::in_place(&mut sums, cobre_mpi::ReduceOp::Sum))?;
            Ok(adds_up(&backend)?)
        })?;
        assert!(sums.iter().all(|sum| *sum == 2));
        Ok(world.recv(&mut [0], 1, 9).map(drop)?)
    });
}

#[test]
fn different_calls_fail_on_every_rank_and_the_next_works() {
    Job::on(&[3]).thread_level(ThreadLevel::Serialized).run(|mpi| {
        let backend = FerrompiBackend::from_communicator(mpi.world())?;
        let usual = || backend.allreduce(&[1_i64; 2], &mut [0; 2], ReduceOp::Sum);
        let odd_ones: [(&dyn Fn() -> _, _); 4] = [
            (&|| backend.barrier(), "rank 1 called barrier"),
            (&|| backend.allreduce(&[1_i64; 3], &mut [0; 3], ReduceOp::Sum), "rank 1 called allreduce (3 × i64, Sum)"),
            (&|| backend.allreduce(&[1_i64; 2], &mut [0; 2], ReduceOp::Max), "rank 1 called allreduce (2 × i64, Max)"),
            (&|| backend.allreduce(&[1.0; 2], &mut [0.0; 2], ReduceOp::Sum), "rank 1 called allreduce (2 × f64, Sum)"),
        ];
        for (odd, text) in odd_ones {
            let message = if backend.rank() == 1 { odd() } else { usual() }.unwrap_err().to_string();
            assert!(message.contains(text), "{message}");
            thread::scope(|threads| threads.spawn(|| adds_up(&backend)).join().unwrap())?;
        }
        let float_and_integer = if backend.rank() == 1 {
            backend.allreduce(&[1.0_f64], &mut [0.0], ReduceOp::Max)
        } else {
            backend.allreduce(&[1_i64], &mut [0], ReduceOp::Max)
        };
        assert!(float_and_integer.unwrap_err().to_string().contains("rank 1 called allreduce (1 × f64, Max)"));
        Ok(())
    });
}

/// One reduction, held to a fold in rank order. `seed` is the same on all ranks.
fn agrees<T: CommData>(
    comm: &FerrompiBackend,
    seed: u64,
    len: usize,
    op: ReduceOp,
    make: fn(u64) -> T,
    fold: fn(T, T) -> T,
) {
    let value =
        |rank: usize, index: usize| make((seed ^ (rank << 32 | index) as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15));
    let mut send = Vec::with_capacity(len);
    let mut recv = vec![T::default(); len];
    send.extend((0..len).map(|index| value(comm.rank(), index)));
    comm.allreduce(&send, &mut recv, op).unwrap();
    for (index, found) in recv.iter().enumerate() {
        let expected = (1..comm.size()).fold(value(0, index), |sum, rank| fold(sum, value(rank, index)));
        assert!(bytemuck::bytes_of(found) == bytemuck::bytes_of(&expected), "{op:?} of {len}, seed {seed}");
    }
}

fn mixed_round(comm: &FerrompiBackend, shared: &mut fastrand::Rng) {
    use ReduceOp::*;
    let seed = shared.u64(..);
    let usual_len = shared.usize(1..=8);
    let mut len = |width: usize| if shared.u8(..32) == 0 { shared.usize(1..=256 / width) } else { usual_len };
    macro_rules! integer {
        ($type:ty) => {{
            let ops: [(_, fn(_, _) -> _); 4] =
                [(Sum, <$type>::wrapping_add), (Min, Ord::min), (Max, Ord::max), (BitwiseOr, |a, b| a | b)];
            let (op, fold) = ops[(seed >> 60) as usize % 4];
            agrees(comm, seed, len(size_of::<$type>()), op, |bits| bits.rotate_left(20) as $type, fold)
        }};
    }
    // Of many magnitudes, so that the order of a sum shows.
    let float = |bits: u64| (bits as i64 >> (bits >> 40 & 31)) as f64 / 3.0;
    match seed % 16 {
        0 => integer!(i8),
        1 => integer!(u8),
        2 => integer!(i16),
        3 => integer!(u16),
        4 => integer!(i32),
        5 => integer!(u32),
        6 => integer!(i64),
        7 => integer!(u64),
        8 => agrees(comm, seed, len(4), Sum, |bits| bits as i64 as f32 / 3.0, |a, b| a + b),
        9 => agrees(comm, seed, len(4), Max, |bits| bits as i64 as f32, f32::max),
        10 => agrees(comm, seed, len(8), Min, float, f64::min),
        // Too long for the slots, so MPI takes a turn between two of theirs.
        11 if (seed >> 4).is_multiple_of(256) => agrees(comm, seed, 33, Sum, |bits| bits, u64::wrapping_add),
        11 | 12 => comm.barrier().unwrap(),
        _ => agrees(comm, seed, len(8), Sum, float, |a, b| a + b),
    }
}

#[test]
fn mixed_rounds_with_delays_give_the_bits_of_a_fold_in_rank_order() {
    mixed_rounds_with_delays(20_000);
}

#[test]
#[ignore = "slow, so scripts/matrix runs it"]
fn and_so_do_a_million() {
    mixed_rounds_with_delays(1_000_000);
}

fn mixed_rounds_with_delays(rounds: usize) {
    Job::on(&[2, 3]).time_limit(Duration::from_secs(240)).run(|mpi| {
        let backend = FerrompiBackend::from_communicator(mpi.world())?;
        let mut shared = fastrand::Rng::with_seed(1);
        let mut own = fastrand::Rng::with_seed(2 + backend.rank() as u64);
        for _ in 0..rounds {
            match own.u16(..4096) {
                0 => thread::sleep(Duration::from_micros(own.u64(..300))),
                1..64 => {
                    let end = Instant::now() + Duration::from_nanos(own.u64(..10_000));
                    while Instant::now() < end {}
                }
                _ => {}
            }
            mixed_round(&backend, &mut shared);
        }
        Ok(())
    });
}
