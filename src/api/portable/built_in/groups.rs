//! Groups. There are only two: the empty one, and that of the process.

use std::ffi::c_int;

use super::super::generated::types::*;
use super::super::handles::Handle;
use super::errors::{Code, Failure, failure};
use super::state::{is, on};

/// The handle of the process's group. It is neither predefined nor in the table of objects.
const WHOLE: usize = 1024;

pub(super) fn has_the_process(group: MPI_Group) -> Result<bool, Failure> {
    match group.bits() {
        WHOLE => Ok(true),
        _ if is(group, MPI_GROUP_EMPTY) => Ok(false),
        _ => Err(failure(MPI_ERR_GROUP)),
    }
}

unsafe fn give(has_the_process: bool, group: *mut MPI_Group) -> Code {
    group.write(if has_the_process { MPI_Group::from_bits(WHOLE) } else { MPI_GROUP_EMPTY });
    Ok(())
}

/// Whether a list of distinct ranks of the group has the process.
unsafe fn is_listed(group: MPI_Group, count: c_int, ranks: *const c_int) -> Result<bool, Failure> {
    match count {
        0 => Ok(false),
        1 if has_the_process(group)? && ranks.read() == 0 => Ok(true),
        _ => Err(failure(MPI_ERR_RANK)),
    }
}

exports!(
    MPI_Comm_group,
    MPI_Group_size,
    MPI_Group_rank,
    MPI_Group_incl,
    MPI_Group_excl,
    MPI_Group_union,
    MPI_Group_intersection,
    MPI_Group_difference,
    MPI_Group_compare,
    MPI_Group_translate_ranks,
    MPI_Group_free,
);

unsafe extern "C" fn MPI_Comm_group(comm: MPI_Comm, group: *mut MPI_Group) -> Code {
    on(comm, &|_| give(true, group))
}

unsafe extern "C" fn MPI_Group_size(group: MPI_Group, size: *mut c_int) -> Code {
    size.write(has_the_process(group)?.into());
    Ok(())
}

unsafe extern "C" fn MPI_Group_rank(group: MPI_Group, rank: *mut c_int) -> Code {
    rank.write(if has_the_process(group)? { 0 } else { MPI_UNDEFINED });
    Ok(())
}

unsafe extern "C" fn MPI_Group_incl(group: MPI_Group, count: c_int, ranks: *const c_int, new: *mut MPI_Group) -> Code {
    give(is_listed(group, count, ranks)?, new)
}

unsafe extern "C" fn MPI_Group_excl(group: MPI_Group, count: c_int, ranks: *const c_int, new: *mut MPI_Group) -> Code {
    give(has_the_process(group)? & !is_listed(group, count, ranks)?, new)
}

unsafe extern "C" fn MPI_Group_union(one: MPI_Group, other: MPI_Group, new: *mut MPI_Group) -> Code {
    give(has_the_process(one)? | has_the_process(other)?, new)
}

unsafe extern "C" fn MPI_Group_intersection(one: MPI_Group, other: MPI_Group, new: *mut MPI_Group) -> Code {
    give(has_the_process(one)? & has_the_process(other)?, new)
}

unsafe extern "C" fn MPI_Group_difference(one: MPI_Group, other: MPI_Group, new: *mut MPI_Group) -> Code {
    give(has_the_process(one)? & !has_the_process(other)?, new)
}

unsafe extern "C" fn MPI_Group_compare(one: MPI_Group, other: MPI_Group, result: *mut c_int) -> Code {
    result.write(if has_the_process(one)? == has_the_process(other)? { MPI_IDENT } else { MPI_UNEQUAL });
    Ok(())
}

unsafe extern "C" fn MPI_Group_translate_ranks(
    from: MPI_Group,
    count: c_int,
    ranks: *const c_int,
    to: MPI_Group,
    translated: *mut c_int,
) -> Code {
    for index in 0..count.max(0) as usize {
        if ranks.add(index).read() == MPI_PROC_NULL {
            translated.add(index).write(MPI_PROC_NULL);
        } else {
            is_listed(from, 1, ranks.add(index))?;
            MPI_Group_rank(to, translated.add(index))?;
        }
    }
    Ok(())
}

unsafe extern "C" fn MPI_Group_free(group: *mut MPI_Group) -> Code {
    group.write(MPI_GROUP_NULL);
    Ok(())
}
