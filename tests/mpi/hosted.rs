//! Inside a program that runs MPI itself. `tests/systems/examples.rs` has real hosts.

use std::ptr::null_mut;
use std::thread;

use cobre_mpi::api::{self, MPI_COMM_WORLD as WORLD};
use cobre_mpi::testing::{self, Job};
use cobre_mpi::{Communicator, Error, Mpi, MpiErrorClass, ReduceOp, ThreadLevel, UserOp};

use crate::assert_refused;

fn is_fatal(comm: api::MPI_Comm) -> bool {
    let mut handler = api::MPI_ERRORS_RETURN;
    unsafe { api::MPI_Comm_get_errhandler(comm, &mut handler) }.unwrap();
    handler == api::MPI_ERRORS_ARE_FATAL
}

fn attach_elsewhere() -> cobre_mpi::Result<Communicator> {
    thread::spawn(|| unsafe { Mpi::attach() }.map(|mpi| mpi.world())).join().unwrap()
}

#[test]
fn attaching_leaves_the_hosts_mpi_as_it_is() {
    Job::on(&[2]).run_uninitialized(|| unsafe {
        assert_eq!(Mpi::attach().err(), Some(Error::Finalized));
        api::MPI_Init_thread(null_mut(), null_mut(), api::MPI_THREAD_FUNNELED, &mut 0)?;
        assert_eq!(
            (Mpi::init().err(), attach_elsewhere().err()),
            (Some(Error::AlreadyInitialized), Some(Error::ThreadLevelViolation))
        );
        assert_eq!(Mpi::attach()?.thread_level(), ThreadLevel::Funneled);
        let world = Mpi::attach()?.world();
        let mut theirs = WORLD;
        let ours = world.duplicate()?;
        let op = UserOp::commutative(|a: &u8, b: &mut u8| *b ^= a)?;
        api::MPI_Comm_dup(WORLD, &mut theirs)?;
        assert_eq!(
            Communicator::borrow_raw(theirs)?.allreduce_scalar(200_u8 * world.rank() as u8, ReduceOp::Max)?,
            200
        );
        assert_eq!([WORLD, api::MPI_COMM_SELF, theirs, ours.as_raw()].map(is_fatal), [true, true, true, false]);
        api::MPI_Comm_free(&mut theirs)?;
        api::MPI_Finalize()?;
        assert_eq!(
            (ours.allreduce_scalar(1, &op), Mpi::attach().err()),
            (Err(Error::Finalized), Some(Error::Finalized))
        );
        Ok(())
    });
}

#[test]
fn another_thread_may_attach_first_where_the_level_allows() {
    Job::on(&[2]).run_uninitialized(|| unsafe {
        api::MPI_Init_thread(null_mut(), null_mut(), api::MPI_THREAD_MULTIPLE, &mut 0)?;
        assert_eq!(attach_elsewhere()?.allreduce_scalar(1, ReduceOp::Sum)?, 2);
        Ok(api::MPI_Finalize()?)
    });
}

#[test]
fn handles_change_hands() {
    testing::run(&[1], |mpi| unsafe {
        let world = mpi.world();
        // MPICH would run out if adopted ones were not freed.
        for _ in 0..5000 {
            let given = Communicator::adopt_raw(world.duplicate()?.into_raw()?)?.into_fortran()?;
            Communicator::borrow_fortran(given)?.barrier()?;
            Communicator::adopt_fortran(given)?.barrier()?;
        }
        let ring = world.cart_create(&[1], &[true], false)?.unwrap();
        assert_eq!(Communicator::borrow_fortran(ring.as_fortran()?)?.neighbors(), ring.neighbors());
        for not_ours in [world.clone(), (*ring).clone(), Communicator::borrow_raw(ring.as_raw())?] {
            assert_refused(not_ours.into_raw(), MpiErrorClass::Comm, "shared or borrowed");
        }
        assert_refused(Communicator::borrow_raw(api::MPI_COMM_NULL), MpiErrorClass::Comm, "MPI_COMM_NULL");
        assert_refused(Communicator::adopt_raw(WORLD), MpiErrorClass::Comm, "only be borrowed");
        drop(Mpi::attach()?);
        Ok(world.barrier()?)
    });
}
