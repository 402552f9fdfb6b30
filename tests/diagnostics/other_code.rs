//! Right programs in which some calls, or some ranks, are not the diagnostics' to see.
#![allow(clippy::undocumented_unsafe_blocks)]

use std::ffi::{c_int, c_void};
use std::time::Duration;
use std::{env, ptr, thread};

use cobre_mpi::api::{self, MPI_COMM_WORLD, MPI_DOUBLE};
use cobre_mpi::ops::SendTo;
use cobre_mpi::testing::{Job, TestResult};
use cobre_mpi::{Communicator, Mpi};

use crate::{checked, stderr_of};

fn send_as_c_does(dest: c_int, tag: c_int) {
    unsafe { api::MPI_Send([1.5].as_ptr().cast(), 1, MPI_DOUBLE, dest, tag, MPI_COMM_WORLD) }.unwrap();
}

#[test]
fn messages_to_and_from_c_code_raise_no_alarm() {
    stderr_of(checked(2), |mpi| {
        let world = mpi.world();
        if world.rank() == 0 {
            send_as_c_does(1, 0);
            let room = &mut [0.0_f64];
            unsafe {
                api::MPI_Recv(room.as_mut_ptr().cast(), 1, MPI_DOUBLE, 1, 0, MPI_COMM_WORLD, api::MPI_STATUS_IGNORE)
            }?;
            world.send(&[1_f64], 1, 0)?;
            world.send(&[1_i64], 1, 0)?;
        } else {
            world.recv(&mut [0_f64], 0, 0)?;
            world.send(&[1_f64], 0, 0)?;
            world.recv(&mut [0_f64], 0, 0)?;
            world.recv(&mut [0_i64], 0, 0)?;
        }
        Ok(())
    })
    .reports(0);
}

#[test]
fn a_library_can_still_send_from_its_callback_in_finalize() {
    unsafe extern "C" fn say_goodbye(_: api::MPI_Comm, _: c_int, _: *mut c_void, _: *mut c_void) -> c_int {
        send_as_c_does(1, 0);
        api::MPI_SUCCESS
    }
    checked(2).env("COBRE_MPI_PROFILE", "1").expect_output("profile of ranks 0-1").run(|mpi| {
        let world = mpi.world();
        if world.rank() == 1 {
            world.recv(&mut [0_f64], 0, 0)?;
            return Ok(());
        }
        let mut key = 0;
        unsafe {
            api::MPI_Comm_create_keyval(api::MPI_COMM_NULL_COPY_FN, Some(say_goodbye), &mut key, ptr::null_mut())?;
            api::MPI_Comm_set_attr(api::MPI_COMM_SELF, key, ptr::null_mut())?;
        }
        Ok(())
    });
}

#[test]
fn a_dropped_send_to_oneself_on_a_freed_communicator_is_no_deadlock() {
    let printed = stderr_of(checked(2), |mpi| {
        let world = mpi.world();
        let comm = world.duplicate()?;
        let long = vec![1_u64; 1 << 17];
        if world.rank() == 0 {
            let borrowed = unsafe { Communicator::borrow_raw(comm.as_raw()) }?;
            drop(borrowed.start(SendTo::new(long.clone(), 0, 5))?);
        }
        unsafe { api::MPI_Comm_free(&mut comm.into_raw()?) }?;
        if world.rank() == 0 {
            world.bsend(&long, 1, 6)?;
        } else {
            // Rank 0 waits in finalising meanwhile, for its buffered send alone.
            thread::sleep(Duration::from_secs(1));
            assert_eq!(world.recv_vec::<u64>(0, 6)?.0, long);
        }
        Ok(())
    });
    assert!(!printed.0.contains("never waited for"));
}

/// Runs `body` with a profile on one rank only.
fn profiling_only(rank: &str, body: impl FnOnce(&Communicator) -> TestResult) -> TestResult {
    let own = ["OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK"].iter().find_map(|name| env::var(name).ok()).unwrap();
    if own == rank {
        unsafe { env::set_var("COBRE_MPI_PROFILE", "1") };
    }
    let mpi = Mpi::init()?;
    body(&mpi.world())
}

#[test]
fn a_variable_on_rank_0_only_gives_a_warning_and_its_own_profile() {
    let job = Job::on(&[2]).expect_output("reports cover only rank 0").expect_output("profile of rank 0");
    job.run_uninitialized(|| profiling_only("0", |world| Ok(world.barrier()?)));
}

#[test]
fn a_variable_on_another_rank_only_gives_a_warning_and_no_hang() {
    Job::on(&[2])
        .expect_failure("rank 1 reports by itself")
        .expect_output("both have come this far")
        .run_uninitialized(|| {
            profiling_only("1", |world| {
                world.barrier()?;
                // Some libraries cannot finalise with the message that is left for rank 0.
                panic!("both have come this far");
            })
        });
}

#[test]
fn the_job_ends_if_a_wildcard_takes_the_diagnostics_message() {
    Job::on(&[2]).expect_failure("a message that was meant for the reports").run_uninitialized(|| {
        profiling_only("1", |world| {
            if world.rank() == 0 {
                world.recv(&mut [0], Communicator::ANY_SOURCE, Communicator::ANY_TAG)?;
            }
            Ok(world.barrier()?)
        })
    });
}
