//! Messages and collectives that do not match, and what is left over at the end.

use std::mem;

use cobre_mpi::ops::{RecvFrom, SendTo};
use cobre_mpi::request::PendingSet;
use cobre_mpi::{Communicator, Error, MpiErrorClass, ReduceOp};

use crate::{checked, place, stderr_of};

#[track_caller]
fn message_of<T>(result: cobre_mpi::Result<T>, expected: MpiErrorClass) -> String {
    match result.err() {
        Some(Error::Mpi { class, message, .. }) if class == expected => message,
        other => panic!("expected {expected}, but got {other:?}"),
    }
}

#[test]
fn another_element_type_is_an_error_that_names_both_lines() {
    checked(2).run(|mpi| {
        let world = mpi.world();
        if world.rank() == 0 {
            for _ in 0..5 {
                world.send(&[1.5_f64, 2.5], 1, 4)?; // send
            }
            return Ok(());
        }
        let check = |result: cobre_mpi::Result<()>, received_at: String| {
            let expected =
                format!("rank 0 sent 2 × f64 at {}, but rank 1 receives i64 at {received_at}", place("send"));
            let message = message_of(result, MpiErrorClass::Type);
            assert!(message.contains(&expected), "{message}");
        };
        let result = world.recv(&mut [0_i64; 2], 0, 4); // recv
        check(result.map(drop), place("recv"));
        let pending = world.start(RecvFrom::new(vec![0_i64; 2], Communicator::ANY_SOURCE, 4))?; // start
        check(pending.wait().map(drop), place("start"));
        let mut plan = world.persistent(RecvFrom::new(vec![0_i64; 2], 0, Communicator::ANY_TAG))?; // plan
        check(plan.run().map(drop), place("plan"));
        let result = world.recv_vec::<i64>(0, 4); // recv_vec
        check(result.map(drop), place("recv_vec"));
        assert_eq!(world.recv_vec::<[f64; 2]>(0, 4)?.0, [[1.5, 2.5]]);
        Ok(())
    });
}

#[test]
fn random_messages_of_many_types_raise_no_false_alarm() {
    stderr_of(checked(3).env("COBRE_MPI_CHECK", "strict"), |mpi| {
        let world = mpi.world();
        let next = (world.rank() + 1) % 3;
        let previous = (world.rank() + 2) % 3;
        // All ranks draw the same list. A wildcard receive can only get the message that stands at its place in it.
        let mut random = fastrand::Rng::with_seed(17);
        for _ in 0..20 {
            let mut floats = PendingSet::new();
            let mut integers = PendingSet::new();
            for _ in 0..12 {
                let len = random.usize(0..3);
                let tag = random.i32(0..2);
                let source = if random.bool() { previous } else { Communicator::ANY_SOURCE };
                let wanted = if random.bool() { tag } else { Communicator::ANY_TAG };
                if random.bool() {
                    floats.insert((), world.start(RecvFrom::new(vec![0_f32; 2], source, wanted))?);
                    floats.insert((), world.start(SendTo::new(vec![1_f32; len], next, tag))?);
                } else {
                    integers.insert((), world.start(RecvFrom::new(vec![0_i32; 2], source, wanted))?);
                    integers.insert((), world.start(SendTo::new(vec![1_i32; len], next, tag))?);
                }
            }
            while !(floats.is_empty() && integers.is_empty()) {
                integers.test_some()?;
                floats.wait_any()?;
            }
        }
        Ok(())
    })
    .reports(0);
}

#[test]
fn a_collective_mismatch_names_each_ranks_line() {
    checked(2).run(|mpi| {
        let world = mpi.world();
        let result = if world.rank() == 0 {
            world.barrier() // barrier
        } else {
            world.allreduce(&[1], &mut [0], ReduceOp::Sum) // sum
        };
        let message = message_of(result, MpiErrorClass::Arg);
        assert!(message.contains(&place("barrier")) && message.contains(&place("sum")), "{message}");
        Ok(())
    });
}

#[test]
fn what_was_never_received_or_finished_is_listed_at_the_end() {
    stderr_of(checked(3), |mpi| {
        // Some libraries cannot finalise with a message left on the world itself.
        let world = mpi.world().duplicate()?;
        if world.rank() == 0 {
            for dest in [1, 2, 2] {
                world.send(&[1_u16], dest, 5)?; // send
            }
        } else {
            drop(world.start(RecvFrom::new(vec![0_u16], 0, 6))?); // dropped
        }
        Ok(())
    })
    .reports(1)
    .has("Messages that were never received: ranks 1-2: 3 messages of u16, sent at {send} from rank 0, tag 5")
    .has("Requests that were never finished: ranks 1-2: recv from {dropped}, dropped without a wait or a cancel");
}

#[test]
fn a_forgotten_request_is_listed_at_the_end() {
    stderr_of(checked(2), |mpi| {
        let world = mpi.world();
        if world.rank() == 0 {
            mem::forget(world.start(SendTo::new(vec![1_u16], 1, 6))?); // forgotten
        } else {
            world.recv(&mut [0_u16], 0, 6)?;
        }
        Ok(())
    })
    .has("rank 0: send from {forgotten}, never waited for");
}

#[test]
fn a_message_that_is_left_on_the_world_is_listed() {
    stderr_of(checked(1), |mpi| {
        mem::forget(mpi.world().start(SendTo::new(vec![1_u16], 0, 5))?); // send
        Ok(())
    })
    .has("never received: rank 0: 1 × u16, sent at {send} from rank 0, tag 5, on the world");
}
