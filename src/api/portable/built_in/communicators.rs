//! Communicators, each of which has just the process.

use std::ffi::c_int;

use super::super::generated::types::*;
use super::super::handles::Handle;
use super::errors::{Code, Failure, failure};
use super::groups::has_the_process;
use super::state::{Communicator, Object, Topology, free, is, on, state};
use super::{attributes, mail};

/// Makes a communicator with its parent's error handler. Without a topology, the process is left out of it.
pub(super) unsafe fn construct(parent: MPI_Comm, topology: Option<Topology>, new: *mut MPI_Comm) -> Code {
    let mut state = state();
    let errors_are_fatal = state.communicator(parent)?.errors_are_fatal;
    new.write(MPI_COMM_NULL);
    if let Some(topology) = topology {
        state.last_context += 1;
        let communicator = Communicator::new(state.last_context, errors_are_fatal, topology);
        new.write(MPI_Comm::from_bits(state.insert(Object::Communicator(communicator))));
    }
    Ok(())
}

unsafe fn construct_if(is_a_member: bool, parent: MPI_Comm, new: *mut MPI_Comm) -> Code {
    construct(parent, is_a_member.then_some(Topology::None), new)
}

pub(super) fn topology_of(comm: MPI_Comm) -> Result<Topology, Failure> {
    Ok(state().communicator(comm)?.topology.clone())
}

pub(super) unsafe fn answer(comm: MPI_Comm, value: c_int, output: *mut c_int) -> Code {
    state().communicator(comm)?;
    output.write(value);
    Ok(())
}

exports!(
    MPI_Comm_rank,
    MPI_Comm_size,
    MPI_Comm_test_inter,
    MPI_Comm_compare,
    MPI_Comm_get_parent,
    MPI_Comm_dup,
    MPI_Comm_dup_with_info,
    MPI_Comm_split,
    MPI_Comm_split_type,
    MPI_Comm_create,
    MPI_Comm_create_group,
    MPI_Comm_free,
    MPI_Comm_set_errhandler,
    MPI_Comm_call_errhandler,
    MPI_Comm_toint,
    MPI_Comm_fromint,
);

unsafe extern "C" fn MPI_Comm_rank(comm: MPI_Comm, rank: *mut c_int) -> Code {
    answer(comm, 0, rank)
}

unsafe extern "C" fn MPI_Comm_size(comm: MPI_Comm, size: *mut c_int) -> Code {
    answer(comm, 1, size)
}

unsafe extern "C" fn MPI_Comm_test_inter(comm: MPI_Comm, flag: *mut c_int) -> Code {
    answer(comm, 0, flag)
}

unsafe extern "C" fn MPI_Comm_compare(one: MPI_Comm, other: MPI_Comm, result: *mut c_int) -> Code {
    on(one, &|_| answer(other, if is(one, other) { MPI_IDENT } else { MPI_CONGRUENT }, result))
}

unsafe extern "C" fn MPI_Comm_get_parent(parent: *mut MPI_Comm) -> Code {
    parent.write(MPI_COMM_NULL);
    Ok(())
}

unsafe extern "C" fn MPI_Comm_dup(comm: MPI_Comm, new: *mut MPI_Comm) -> Code {
    on(comm, &|_| {
        construct(comm, Some(topology_of(comm)?), new)?;
        attributes::copy_all(comm, new.read())
    })
}

unsafe extern "C" fn MPI_Comm_dup_with_info(comm: MPI_Comm, _: MPI_Info, new: *mut MPI_Comm) -> Code {
    MPI_Comm_dup(comm, new)
}

unsafe extern "C" fn MPI_Comm_split(comm: MPI_Comm, color: c_int, _: c_int, new: *mut MPI_Comm) -> Code {
    on(comm, &|_| match color {
        0.. | MPI_UNDEFINED => construct_if(color != MPI_UNDEFINED, comm, new),
        _ => Err(failure(MPI_ERR_ARG)),
    })
}

unsafe extern "C" fn MPI_Comm_split_type(
    comm: MPI_Comm,
    kind: c_int,
    _: c_int,
    _: MPI_Info,
    new: *mut MPI_Comm,
) -> Code {
    on(comm, &|_| construct_if(kind == MPI_COMM_TYPE_SHARED, comm, new))
}

unsafe extern "C" fn MPI_Comm_create(comm: MPI_Comm, group: MPI_Group, new: *mut MPI_Comm) -> Code {
    on(comm, &|_| construct_if(has_the_process(group)?, comm, new))
}

unsafe extern "C" fn MPI_Comm_create_group(comm: MPI_Comm, group: MPI_Group, _: c_int, new: *mut MPI_Comm) -> Code {
    MPI_Comm_create(comm, group, new)
}

unsafe extern "C" fn MPI_Comm_free(comm: *mut MPI_Comm) -> Code {
    on(comm.read(), &|context| {
        attributes::delete_all(comm.read())?;
        free(comm, MPI_ERR_COMM)?;
        mail::close(&mut state(), context);
        Ok(())
    })
}

extern "C" fn MPI_Comm_set_errhandler(comm: MPI_Comm, handler: MPI_Errhandler) -> Code {
    state().communicator(comm)?.errors_are_fatal = !is(handler, MPI_ERRORS_RETURN);
    Ok(())
}

extern "C" fn MPI_Comm_call_errhandler(comm: MPI_Comm, code: c_int) -> Code {
    let _ = on(comm, &|_| Failure::new(code).map_or(Ok(()), Err));
    Ok(())
}

extern "C" fn MPI_Comm_toint(comm: MPI_Comm) -> c_int {
    comm.bits() as c_int
}

extern "C" fn MPI_Comm_fromint(number: c_int) -> MPI_Comm {
    let comm = MPI_Comm::from_bits(number as usize);
    if state().communicator(comm).is_ok() { comm } else { MPI_COMM_NULL }
}
