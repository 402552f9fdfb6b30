//! The way round [`Defect::GroupTagClash`].
//!
//! Open MPI's `MPI_Comm_create_group` sends ordinary messages with the caller's tag. Messages with a negative tag match
//! no receive of a program's, not even one for any tag. Only the function behind the procedure takes such a tag.

use std::ffi::{c_int, c_void};
use std::mem;

use super::defects::Defect;
use super::identity::loaded;
use crate::api::{self, Abi, MPI_Comm, MPI_Group};

type CreateGroup = unsafe extern "C" fn(MPI_Comm, MPI_Group, c_int, *mut MPI_Comm) -> c_int;

/// `None` unless the library has the defect, and is a version whose function is known.
fn unchecked_function() -> Option<CreateGroup> {
    let is_known = api::abi() == Some(Abi::OpenMpi) && loaded().version().major <= 5;
    if !Defect::GroupTagClash.is_present() || !is_known {
        return None;
    }
    let address = api::address_of(c"ompi_comm_create_group")?;
    // SAFETY: the function has had this prototype since it was added.
    Some(unsafe { mem::transmute::<*mut c_void, CreateGroup>(address) })
}

/// `MPI_Comm_create_group`. `largest_tag` is the library's.
///
/// # Safety
/// As for that procedure. This process is in the group, and the tag is checked.
pub(crate) unsafe fn create_group(
    comm: MPI_Comm,
    group: MPI_Group,
    tag: c_int,
    largest_tag: c_int,
    new: *mut MPI_Comm,
) -> Result<(), api::Error> {
    let Some(create) = unchecked_function() else {
        // SAFETY: the caller vouches for the arguments.
        return unsafe { api::MPI_Comm_create_group(comm, group, tag, new) };
    };
    // The library's collectives count their tags down from -1, so these stay as far from there as a tag can be.
    let negative_tag = tag % (largest_tag / 2) - largest_tag;
    // SAFETY: the caller vouches for all that the procedure would have checked.
    match unsafe { create(api::own_handle(comm), api::own_handle(group), negative_tag, new) } {
        0 => Ok(()),
        _ => Err(api::Error::Mpi { procedure: "MPI_Comm_create_group", code: api::MPI_ERR_OTHER }),
    }
}
