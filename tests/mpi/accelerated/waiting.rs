//! Ranks that are late, that disagree, or that have several threads.

use std::thread;
use std::time::Duration;

use cobre_mpi::ops::{RecvFrom, SendTo};
use cobre_mpi::testing::{self, Job};
use cobre_mpi::{MpiErrorClass, ReduceOp, Result, ThreadLevel, UserOp, scope};

use crate::assert_refused;

#[test]
fn a_rank_that_waits_in_a_barrier_keeps_its_long_send_moving() {
    let job = Job::on(&[2, 3]).time_limit(Duration::from_secs(30));
    // Without a single copy between processes, a long message needs its sender's help all the way.
    let job = job.env("OMPI_MCA_btl_vader_single_copy_mechanism", "none").env("OMPI_MCA_smsc", "^cma");
    job.run(|mpi| {
        let fast = mpi.world().accelerated()?;
        let mut message = vec![fast.rank() as u8 + 1; 1 << 23];
        if fast.rank() == 1 {
            fast.recv(&mut message, 0, 0)?;
            assert!(message.ends_with(&[1; 9]));
        }
        Ok(scope(|s| {
            if fast.rank() == 0 {
                s.start(&fast, SendTo::new(&message, 1, 0))?;
            }
            fast.barrier()
        })?)
    });
}

#[test]
fn and_so_does_a_rank_that_never_has_to_wait() {
    let job = Job::on(&[2]).time_limit(Duration::from_secs(30));
    let job = job.env("OMPI_MCA_btl_vader_single_copy_mechanism", "none").env("OMPI_MCA_smsc", "^cma");
    job.run(|mpi| {
        let fast = mpi.world().accelerated()?;
        if fast.rank() == 0 {
            let sending = fast.start(SendTo::new(vec![1_u8; 1 << 22], 1, 0))?;
            while fast.allreduce_scalar(0_u8, ReduceOp::Max)? == 0 {
                thread::sleep(Duration::from_millis(5));
            }
            return Ok(sending.wait().map(drop)?);
        }
        let mut receiving = fast.start(RecvFrom::new(vec![0_u8; 1 << 22], 0, 0))?;
        while fast.allreduce_scalar(u8::from(receiving.test()?), ReduceOp::Max)? == 0 {}
        assert!(receiving.wait()?.0.ends_with(&[1; 9]));
        Ok(())
    });
}

#[test]
fn ranks_that_disagree_get_an_error_that_says_how_and_no_buffer_changes() {
    testing::run(&[2, 4], |mpi| {
        let fast = mpi.world().accelerated()?;
        let size = fast.size() as usize;
        let is_odd = fast.rank() == 1;
        let len = |usual: usize, odd: usize| if is_odd { odd } else { usual };
        let mut memory = vec![fast.rank() as u8; 4 << 20];
        let mut check = |text: &str, call: &dyn Fn(&mut [u8]) -> Result<()>| -> Result<()> {
            assert_refused(call(&mut memory), MpiErrorClass::Arg, text);
            assert!(memory == vec![fast.rank() as u8; memory.len()]);
            assert_eq!(fast.allreduce_scalar(1, ReduceOp::Sum)?, size);
            Ok(())
        };
        check("rank 1 called broadcast (8 bytes, root 0)", &|data| fast.broadcast(&mut data[..len(1 << 20, 8)], 0))?;
        check("rank 1 called broadcast (1048576 bytes, root 1)", &|data| {
            fast.broadcast(&mut data[..1 << 20], is_odd.into())
        })?;
        check("rank 1 called allreduce (3000000 × u8, Sum)", &|data| {
            fast.allreduce_inplace(&mut data[..len(5, 3_000_000)], ReduceOp::Sum)
        })?;
        check("rank 1 called allgather (0 bytes)", &|data| {
            fast.allgather_inplace(&mut data[..len(100_000 * size, 0)])
        })?;
        check("rank 1 called barrier", &|data| if is_odd { fast.barrier() } else { fast.alltoall_inplace(data) })?;
        // On four ranks, only the short one suits the shared memory.
        let short = format!("rank 1 called alltoall ({} bytes)", 8 / size);
        check(&short, &|data| fast.alltoall_inplace(&mut data[..len(4 << 20, 8)]))?;
        check("with other counts", &|data| {
            let mut counts = vec![0; size];
            counts[len(0, 1)] = 9;
            fast.run(cobre_mpi::ops::Allgatherv::in_place(data, &counts, &vec![0; size])).map(drop)
        })?;
        Ok(())
    });
}

#[test]
fn two_threads_in_one_communicators_collectives_take_turns() {
    Job::on(&[2, 3]).thread_level(ThreadLevel::Multiple).run(|mpi| {
        // A duplicate gets its memory in whichever call comes first.
        let fast = mpi.world().accelerated()?.duplicate()?;
        let add_up = || {
            for _ in 0..100 {
                let mut ones = vec![1_u32; 20_000];
                fast.allreduce_inplace(&mut ones, ReduceOp::Sum).unwrap();
                assert!(ones == vec![fast.size() as u32; ones.len()]);
            }
        };
        thread::scope(|threads| {
            threads.spawn(add_up);
            add_up();
        });
        Ok(())
    });
}

#[test]
fn a_closure_cannot_call_mpi_and_its_panic_ends_the_job() {
    Job::on(&[2]).expect_failure("the closure gives up").run(|mpi| {
        let fast = mpi.world().accelerated()?;
        let same = fast.clone();
        let op = UserOp::commutative(move |_: &u8, _: &mut u8| {
            assert!(same.barrier().is_err());
            panic!("the closure gives up");
        })?;
        Ok(fast.reduce_scalar(1, &op, 0).and_then(|_| fast.barrier())?)
    });
}

#[test]
fn checked_mode_still_names_a_mismatch_first() {
    Job::on(&[2]).env("COBRE_MPI_CHECK", "1").env("COBRE_MPI_ACCELERATE", "1").run(|mpi| {
        let world = mpi.world();
        assert!(world.is_accelerated());
        // The root of a short broadcast would not notice this by itself.
        let error = world.broadcast(&mut [0_u8; 8][..4 + world.rank() as usize], 0).unwrap_err().to_string();
        assert!(error.contains("4 × u8") && error.contains("5 × u8"), "{error}");
        Ok(())
    });
}
