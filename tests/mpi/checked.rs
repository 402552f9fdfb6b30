//! Checked mode's errors. The sweeps of the collectives show that it lets right programs through.

use std::time::Duration;

use cobre_mpi::backend::Communicator as _;
use cobre_mpi::ops::{Allreduce, Barrier, Broadcast};
use cobre_mpi::testing::Job;
use cobre_mpi::{FerrompiBackend, Layout, Mpi, MpiErrorClass, ReduceOp::*};

use crate::assert_refused;

fn checked(ranks: usize) -> Job {
    Job::on(&[ranks]).env("COBRE_MPI_CHECK", " On ")
}

#[test]
fn a_blocking_mismatch_is_the_same_error_on_every_rank_and_the_next_call_works() {
    checked(3).run(|mpi| {
        let world = mpi.world();
        let odd = world.rank() == 1;
        let one = usize::from(odd);
        let line = world.cart_create(&[3], &[false], false)?.unwrap();
        let fails = |result: cobre_mpi::Result<()>, text| assert_refused(result, MpiErrorClass::Arg, text);
        let sum = || world.allreduce_scalar(1, Sum).map(drop);
        fails(if odd { sum() } else { world.barrier() }, "rank 0 called barrier, rank 1 called allreduce");
        fails(if odd { world.duplicate().map(drop) } else { sum() }, "rank 1 called duplicate");
        fails(if odd { world.persistent(Barrier).map(drop) } else { world.barrier() }, "rank 1 planned barrier");
        fails(
            world.broadcast(&mut [0_u8], world.rank()),
            "(1 × u8, root 0), rank 1 called broadcast (1 × u8, root 1), rank 2",
        );
        fails(
            world.allreduce_scalar(1, if odd { Max } else { Min }).map(drop),
            "rank 1 called allreduce (1 × i32, Max)",
        );
        fails(if odd { world.allreduce_scalar(1_f32, Sum).map(drop) } else { sum() }, "(1 × f32, Sum)");
        fails(
            if odd { world.broadcast(&mut [[0.0; 2]], 0) } else { world.broadcast(&mut [[0_i64; 2]], 0) },
            "[f64; 2] of 16 bytes",
        );
        fails(world.broadcast(&mut vec![0; 9 + 99_999 * (1 - one)], 0), "rank 1 called broadcast (9 × i32");
        fails(world.allgatherv(&[0], &mut [0; 4], &[1, 1, 1 + one as i32], &[0, 1, 2]), "counts [1, 1, 2]");
        fails(
            world.gatherv(&[0; 2][one..], &mut [0; 6], &[2; 3], &[0, 2, 4], 2),
            "rank 1 sends 1 to rank 2, which expects 2",
        );
        fails(
            line.neighbor_alltoall(&[0; 4][2 * one..], &mut [0; 4][2 * one..]),
            "rank 1 sends 1 to rank 0, which expects 2",
        );
        if let Some(ring) = world.cart_create(&[2], &[true], false)? {
            let swap = |counts| ring.neighbor_alltoallv(&[0; 4], &[1, 3], &[0, 1], &mut [0; 6], counts, &[0, 3]);
            fails(swap(&[1, 3]), "with counts that do not match");
            swap(&[3, 1])?;
        }
        fails(world.cart_create(&[3], &[odd], false).map(drop), "periods [true]");
        let faulty = world.broadcast(&mut [0], 5 * one as i32);
        let (class, text) = if odd {
            (MpiErrorClass::Root, "root is 5")
        } else {
            (MpiErrorClass::Arg, "rank 1 called broadcast with wrong")
        };
        assert_refused(faulty, class, text);
        assert_refused(world.start(Broadcast::new(vec![0], 7)), MpiErrorClass::Root, "root is 7");

        let backend = FerrompiBackend::from_communicator(world.clone())?;
        let sums = |len: usize, room: usize| {
            backend.allreduce(&vec![0.0; len], &mut vec![0.0; room], cobre_mpi::backend::ReduceOp::Sum)
        };
        assert!(sums(32 + one, 32 + one).unwrap_err().to_string().contains("33 × f64"));
        assert!(sums(4, 4 + one).is_err() && sums(4, 4).is_ok());
        assert!(if odd { backend.barrier() } else { backend.broadcast(&mut [0], 0) }.is_err());
        Ok(sum()?)
    });
}

#[test]
fn a_started_operation_never_blocks_and_aborts_on_a_mismatch() {
    for blocks in [false, true] {
        checked(2)
            .expect_failure(if blocks {
                "rank 0 started barrier, rank 1 called barrier"
            } else {
                "rank 0 started barrier, rank 1 started allreduce"
            })
            .run(|mpi| {
                let world = mpi.world();
                if world.rank() == 0 {
                    let mut pending = world.start(Barrier)?;
                    assert!(!pending.test()?);
                    world.send::<u8>(&[], 1, 0)?;
                    return Ok(pending.wait()?);
                }
                world.recv::<u8>(&mut [], 0, 0)?;
                let _ = if blocks {
                    world.barrier()
                } else {
                    world.start(Allreduce::in_place(vec![0], Sum))?.wait().map(drop)
                };
                unreachable!()
            });
    }
}

#[test]
fn a_waiting_rank_says_what_it_waits_in() {
    let job = checked(2)
        .expect_output("rank 1 of 2 has waited 100ms since it called recv (peer 0, tag any)")
        .expect_output("since it called barrier")
        .expect_output("wait for its barrier");
    job.env("COBRE_MPI_CHECK_TIMEOUT", "0.1 s").run(|mpi| {
        let world = mpi.world();
        let late = world.rank() == 0;
        let dawdle = || {
            if late {
                std::thread::sleep(Duration::from_millis(600));
            }
        };
        dawdle();
        if late {
            world.send::<u8>(&[], 1, 3)?
        } else {
            _ = world.recv::<u8>(&mut [], 0, -1)?
        }
        dawdle();
        world.barrier()?;
        dawdle();
        Ok(world.start(Barrier)?.wait()?)
    });
}

#[test]
fn a_long_message_is_not_written_past_a_short_buffer() {
    checked(2).run(|mpi| {
        let world = mpi.world();
        let long = [1_u8; 1 << 16];
        let mut room = vec![0_u8; 1 << 17];
        let peer = 1 - world.rank();
        let too_long =
            |result: cobre_mpi::Result<()>| assert_refused(result, MpiErrorClass::Truncate, "has 8192 bytes, but rank");
        too_long(world.sendrecv(&long, peer, 0, &mut room[..8192], peer, 0).map(drop));
        if peer == 1 {
            for data in [&long[..], &long, &[5]] {
                world.send(data, 1, 0)?;
            }
            return Ok(());
        }
        too_long(world.recv(&mut room[..8192], 0, 0).map(drop));
        too_long(world.recv_layout(&mut room, &Layout::strided(0, 2, 4096, 5000)?, 0, 0).map(drop));
        assert!(room.iter().all(|byte| *byte == 0));
        assert_eq!((world.recv(&mut room, -1, -1)?, room[0]), ((0, 0, 1), 5));
        Ok(())
    });
}

#[test]
fn mistyped_settings_are_named() {
    Job::without_launcher().run_uninitialized(|| {
        for (switch, timeout, text) in [
            ("maybe", "", "COBRE_MPI_CHECK: it is \"maybe\""),
            ("1", "-1", "positive number"),
            ("0", "soon", "\"soon\""),
        ] {
            unsafe {
                std::env::set_var("COBRE_MPI_CHECK", switch);
                std::env::set_var("COBRE_MPI_CHECK_TIMEOUT", timeout);
            }
            assert_refused(Mpi::init(), MpiErrorClass::Arg, text);
        }
        unsafe { std::env::set_var("COBRE_MPI_CHECK_TIMEOUT", "30 min") };
        Ok(Mpi::init().map(drop)?)
    });
}
