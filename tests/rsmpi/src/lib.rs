//! Run it with `scripts/rsmpi-tests`.
#![cfg(test)]

use std::mem::{offset_of, transmute_copy};

use cobre_mpi::testing::Job;
use cobre_mpi::{Communicator, Mpi, ReduceOp, api};
use mpi::collective::SystemOperation;
use mpi::ffi;
use mpi::raw::{AsRaw, FromRaw};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator as _, CommunicatorCollectives};

#[test]
fn communicators_go_both_ways() {
    Job::on(&[3]).run_uninitialized(|| {
        let universe = mpi::initialize().unwrap();
        let ours = unsafe { Mpi::attach() }?.world();
        let theirs = universe.world().duplicate();
        assert_eq!(unsafe { Communicator::borrow_sys(theirs.as_raw()) }?.allreduce_scalar(1, ReduceOp::Sum)?, 3);
        assert!(ours.as_sys()? == universe.world().as_raw());

        let half = ours.split(ours.rank() % 2, 0)?.unwrap();
        let half = unsafe { SimpleCommunicator::from_raw(half.into_sys()?) };
        let mut size = 0;
        half.all_reduce_into(&1, &mut size, SystemOperation::sum());
        theirs.barrier();
        assert_eq!(size, 2 - ours.rank() % 2);
        Ok(())
    });
}

/// It stands for a crate that is built on rsmpi.
fn count_ranks(comm: &SimpleCommunicator) -> i32 {
    let mut ranks = 0;
    comm.all_reduce_into(&1, &mut ranks, SystemOperation::sum());
    ranks
}

#[test]
fn a_crate_on_rsmpi_is_lent_a_duplicate() {
    Job::on(&[1, 3]).run(|mpi| {
        let world = mpi.world();
        let handle = world.duplicate_with_fatal_errors()?.into_sys()?;
        // SAFETY: the handle is a live intracommunicator, and rsmpi now owns it.
        let theirs = unsafe { SimpleCommunicator::from_raw(handle) };
        let ranks = count_ranks(&theirs);
        drop(theirs);
        assert_eq!(ranks, world.allreduce_scalar(1, ReduceOp::Sum)?);
        Ok(())
    });
}

fn is_same<T: PartialEq, U>(ours: T, theirs: &U) -> bool {
    size_of::<T>() == size_of::<U>() && ours == unsafe { transmute_copy(theirs) }
}

#[test]
fn constants_and_layouts_are_mpi_syss() {
    macro_rules! same {
        (values: $($ours:ident $theirs:ident),*; types: $($type:ident),*; fields: $($field:ident),*) => {
            $(assert!(is_same(api::$ours, unsafe { &ffi::$theirs }), stringify!($ours));)*
            $(assert_eq!(std::alloc::Layout::new::<api::$type>(), std::alloc::Layout::new::<ffi::$type>(), stringify!($type));)*
            $(assert_eq!(offset_of!(api::MPI_Status, $field), offset_of!(ffi::MPI_Status, $field));)*
        };
    }
    same! {
        values: MPI_ANY_SOURCE RSMPI_ANY_SOURCE, MPI_ANY_TAG RSMPI_ANY_TAG, MPI_PROC_NULL RSMPI_PROC_NULL,
            MPI_UNDEFINED RSMPI_UNDEFINED, MPI_IDENT RSMPI_IDENT, MPI_CONGRUENT RSMPI_CONGRUENT,
            MPI_SIMILAR RSMPI_SIMILAR, MPI_UNEQUAL RSMPI_UNEQUAL, MPI_CART RSMPI_CART,
            MPI_DIST_GRAPH RSMPI_DIST_GRAPH, MPI_COMM_TYPE_SHARED RSMPI_COMM_TYPE_SHARED,
            MPI_COMM_NULL RSMPI_COMM_NULL, MPI_COMM_SELF RSMPI_COMM_SELF, MPI_COMM_WORLD RSMPI_COMM_WORLD,
            MPI_GROUP_EMPTY RSMPI_GROUP_EMPTY, MPI_INFO_NULL RSMPI_INFO_NULL,
            MPI_MESSAGE_NULL RSMPI_MESSAGE_NULL, MPI_REQUEST_NULL RSMPI_REQUEST_NULL,
            MPI_WIN_NULL RSMPI_WIN_NULL, MPI_DATATYPE_NULL RSMPI_DATATYPE_NULL,
            MPI_FLOAT RSMPI_FLOAT, MPI_DOUBLE RSMPI_DOUBLE, MPI_INT8_T RSMPI_INT8_T,
            MPI_INT16_T RSMPI_INT16_T, MPI_INT32_T RSMPI_INT32_T, MPI_INT64_T RSMPI_INT64_T,
            MPI_UINT8_T RSMPI_UINT8_T, MPI_UINT16_T RSMPI_UINT16_T, MPI_UINT32_T RSMPI_UINT32_T,
            MPI_UINT64_T RSMPI_UINT64_T, MPI_SUM RSMPI_SUM, MPI_PROD RSMPI_PROD,
            MPI_MAX RSMPI_MAX, MPI_MIN RSMPI_MIN, MPI_BAND RSMPI_BAND, MPI_BOR RSMPI_BOR,
            MPI_BXOR RSMPI_BXOR, MPI_LAND RSMPI_LAND, MPI_LOR RSMPI_LOR, MPI_LXOR RSMPI_LXOR,
            MPI_ERRORS_RETURN RSMPI_ERRORS_RETURN, MPI_ERRORS_ARE_FATAL RSMPI_ERRORS_ARE_FATAL,
            MPI_THREAD_SINGLE RSMPI_THREAD_SINGLE, MPI_THREAD_FUNNELED RSMPI_THREAD_FUNNELED,
            MPI_THREAD_SERIALIZED RSMPI_THREAD_SERIALIZED, MPI_THREAD_MULTIPLE RSMPI_THREAD_MULTIPLE,
            MPI_MAX_PROCESSOR_NAME RSMPI_MAX_PROCESSOR_NAME, MPI_STATUS_IGNORE RSMPI_STATUS_IGNORE;
        types: MPI_Status, MPI_Comm, MPI_Datatype, MPI_Errhandler, MPI_Group, MPI_Info, MPI_Message, MPI_Op, MPI_Request,
            MPI_Win, MPI_Aint, MPI_Count, MPI_Offset;
        fields: MPI_SOURCE, MPI_TAG, MPI_ERROR
    }
}
