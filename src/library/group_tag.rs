//! The way round [`Defect::GroupTagClash`].
//!
//! Open MPI's `MPI_Comm_create_group` sends ordinary messages with the caller's tag, which a receive of the program's
//! can take. A duplicate would keep them apart, but making one needs all ranks, and those outside the group make no call.
//!
//! So the members join in pairs, then in fours, and so on. `MPI_Intercomm_create` takes a negative tag there, which
//! matches no receive of a program's, not even one for any tag. It also waits for both sides before it asks for a
//! context, so a member that waits for a late one does not keep other threads from making communicators.

use std::ffi::c_int;

use super::defects::Defect;
use super::identity::{Vendor, loaded};
use crate::api::{self, MPI_Comm, MPI_Group};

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
    // Another family that is only assumed to have the defect refuses a negative tag.
    if !Defect::GroupTagClash.is_present() || loaded().vendor() != Vendor::OpenMpi {
        // SAFETY: the caller vouches for the arguments.
        return unsafe { api::MPI_Comm_create_group(comm, group, tag, new) };
    }
    // The library's collectives count their tags down from -1, so these stay as far from there as a tag can be.
    let negative_tag = tag % (largest_tag / 2) - largest_tag;
    // SAFETY: the caller vouches for the arguments, and each leader is a rank of `comm`.
    unsafe {
        let mut own_rank = 0;
        api::MPI_Group_rank(group, &mut own_rank)?;
        let members = ranks_in(comm, group)?;
        let mut joined = create_alone(comm, group, own_rank, tag)?;
        let mut width = 1;
        while width < members.len() {
            // This member's block of `width` members has joined, and now joins the one beside it.
            let block = own_rank as usize / width;
            if let Some(&other_leader) = members.get((block ^ 1) * width) {
                let mut both = api::MPI_COMM_NULL;
                api::MPI_Intercomm_create(joined, 0, comm, other_leader, negative_tag, &mut both)?;
                api::MPI_Comm_free(&mut joined)?;
                api::MPI_Intercomm_merge(both, (block % 2) as c_int, &mut joined)?;
                api::MPI_Comm_free(&mut both)?;
            }
            width *= 2;
        }
        *new = joined;
    }
    Ok(())
}

/// The rank in `comm` of each member. Both handles must be live.
unsafe fn ranks_in(comm: MPI_Comm, group: MPI_Group) -> Result<Vec<c_int>, api::Error> {
    let mut size = 0;
    let mut all = api::MPI_GROUP_NULL;
    // SAFETY: live handles, and room for a rank for each member.
    unsafe {
        api::MPI_Group_size(group, &mut size)?;
        let in_group = Vec::from_iter(0..size);
        let mut in_comm = in_group.clone();
        api::MPI_Comm_group(comm, &mut all)?;
        api::MPI_Group_translate_ranks(group, size, in_group.as_ptr(), all, in_comm.as_mut_ptr())?;
        api::MPI_Group_free(&mut all)?;
        Ok(in_comm)
    }
}

/// A communicator of this process alone, which takes no message to make. Both handles must be live.
unsafe fn create_alone(comm: MPI_Comm, group: MPI_Group, own_rank: c_int, tag: c_int) -> Result<MPI_Comm, api::Error> {
    let mut alone = api::MPI_GROUP_NULL;
    let mut made = api::MPI_COMM_NULL;
    // SAFETY: live handles, and a group of this process.
    unsafe {
        api::MPI_Group_incl(group, 1, &own_rank, &mut alone)?;
        api::MPI_Comm_create_group(comm, alone, tag, &mut made)?;
        api::MPI_Group_free(&mut alone)?;
    }
    Ok(made)
}
