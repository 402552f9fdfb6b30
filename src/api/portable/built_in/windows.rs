//! Windows. Each operation is complete at once, so there is nothing to synchronise.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::{Mutex, PoisonError};

use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous, munmap};

use super::super::generated::types::*;
use super::super::handles::Handle;
use super::arithmetic::combine;
use super::datatypes::{Buffer, length, size_of_element};
use super::errors::{Code, Failure, failure};
use super::state::{Object, Window, free, give, on, state};

/// It makes the operations of several threads atomic.
static ATOMICS: Mutex<()> = Mutex::new(());

fn window(handle: MPI_Win) -> Result<Window, Failure> {
    match state().get(handle.bits()) {
        Some(Object::Window(window)) => Ok(*window),
        _ => Err(failure(MPI_ERR_WIN)),
    }
}

/// Runs `body` on the address of an operation's target, unless that is the null rank.
unsafe fn at(rank: c_int, displacement: MPI_Aint, handle: MPI_Win, body: &dyn Fn(*mut u8) -> Code) -> Code {
    let Window { base, unit, .. } = window(handle)?;
    let _alone = ATOMICS.lock().unwrap_or_else(PoisonError::into_inner);
    match rank {
        0 => body(base.wrapping_offset(displacement * unit as isize)),
        MPI_PROC_NULL => Ok(()),
        _ => Err(failure(MPI_ERR_RANK)),
    }
}

/// Defines the procedures that synchronise.
macro_rules! with_nothing_to_do {
    ($($name:ident($($type:ty),*);)*) => {$(
        extern "C" fn $name($(_: $type,)* handle: MPI_Win) -> Code {
            window(handle).map(drop)
        }
    )*};
}

with_nothing_to_do! {
    MPI_Win_fence(c_int);
    MPI_Win_lock(c_int, c_int, c_int);
    MPI_Win_lock_all(c_int);
    MPI_Win_unlock(c_int);
    MPI_Win_unlock_all();
    MPI_Win_flush(c_int);
    MPI_Win_flush_all();
    MPI_Win_sync();
}

exports!(
    MPI_Win_create,
    MPI_Win_allocate,
    MPI_Win_allocate_shared,
    MPI_Win_shared_query,
    MPI_Win_set_errhandler,
    MPI_Win_free,
    MPI_Win_fence,
    MPI_Win_lock,
    MPI_Win_lock_all,
    MPI_Win_unlock,
    MPI_Win_unlock_all,
    MPI_Win_flush,
    MPI_Win_flush_all,
    MPI_Win_sync,
    MPI_Put,
    MPI_Get,
    MPI_Accumulate,
    MPI_Fetch_and_op,
    MPI_Compare_and_swap,
);

unsafe extern "C" fn MPI_Win_create(
    base: *mut u8,
    bytes: usize,
    unit: c_int,
    _: MPI_Info,
    comm: MPI_Comm,
    new: *mut MPI_Win,
) -> Code {
    on(comm, &|_| give(Object::Window(Window { base, bytes, unit, is_mapped: false }), new))
}

unsafe extern "C" fn MPI_Win_allocate(
    bytes: usize,
    unit: c_int,
    _: MPI_Info,
    comm: MPI_Comm,
    base: *mut *mut c_void,
    new: *mut MPI_Win,
) -> Code {
    on(comm, &|_| {
        let access = ProtFlags::READ | ProtFlags::WRITE;
        let mapped = mmap_anonymous(null_mut(), bytes.max(1), access, MapFlags::PRIVATE);
        base.write(mapped.map_err(|_| failure(MPI_ERR_NO_MEM))?);
        give(Object::Window(Window { base: base.read().cast(), bytes, unit, is_mapped: true }), new)
    })
}

unsafe extern "C" fn MPI_Win_allocate_shared(
    bytes: usize,
    unit: c_int,
    hints: MPI_Info,
    comm: MPI_Comm,
    base: *mut *mut c_void,
    new: *mut MPI_Win,
) -> Code {
    MPI_Win_allocate(bytes, unit, hints, comm, base, new)
}

unsafe extern "C" fn MPI_Win_shared_query(
    handle: MPI_Win,
    _: c_int,
    bytes: *mut usize,
    unit: *mut c_int,
    base: *mut *mut u8,
) -> Code {
    let window = window(handle)?;
    bytes.write(window.bytes);
    unit.write(window.unit);
    base.write(window.base);
    Ok(())
}

/// A window's errors are always returned.
extern "C" fn MPI_Win_set_errhandler(handle: MPI_Win, _: MPI_Errhandler) -> Code {
    window(handle).map(drop)
}

unsafe extern "C" fn MPI_Win_free(handle: *mut MPI_Win) -> Code {
    let Window { base, bytes, is_mapped, .. } = window(handle.read())?;
    if is_mapped {
        let _ = munmap(base.cast(), bytes.max(1));
    }
    free(handle, MPI_ERR_WIN)
}

unsafe extern "C" fn MPI_Put(
    data: *const c_void,
    count: c_int,
    datatype: MPI_Datatype,
    rank: c_int,
    displacement: MPI_Aint,
    target_count: c_int,
    target_type: MPI_Datatype,
    handle: MPI_Win,
) -> Code {
    at(rank, displacement, handle, &|target| {
        Buffer::new(data, count, datatype)?.copy_to(&Buffer::new(target.cast(), target_count, target_type)?)
    })
}

unsafe extern "C" fn MPI_Get(
    room: *mut c_void,
    count: c_int,
    datatype: MPI_Datatype,
    rank: c_int,
    displacement: MPI_Aint,
    target_count: c_int,
    target_type: MPI_Datatype,
    handle: MPI_Win,
) -> Code {
    at(rank, displacement, handle, &|target| {
        Buffer::new(target.cast(), target_count, target_type)?.copy_to(&Buffer::new(room, count, datatype)?)
    })
}

/// It takes only predefined datatypes.
unsafe extern "C" fn MPI_Accumulate(
    data: *const u8,
    count: c_int,
    datatype: MPI_Datatype,
    rank: c_int,
    displacement: MPI_Aint,
    _: c_int,
    target_type: MPI_Datatype,
    op: MPI_Op,
    handle: MPI_Win,
) -> Code {
    if datatype.bits() != target_type.bits() {
        return Err(failure(MPI_ERR_TYPE));
    }
    at(rank, displacement, handle, &|target| combine(data, target, length(count)?, datatype, op))
}

unsafe extern "C" fn MPI_Fetch_and_op(
    data: *const u8,
    result: *mut u8,
    datatype: MPI_Datatype,
    rank: c_int,
    displacement: MPI_Aint,
    op: MPI_Op,
    handle: MPI_Win,
) -> Code {
    at(rank, displacement, handle, &|target| {
        result.copy_from(target, size_of_element(datatype)?);
        combine(data, target, 1, datatype, op)
    })
}

unsafe extern "C" fn MPI_Compare_and_swap(
    new: *const u8,
    expected: *const u8,
    result: *mut u8,
    datatype: MPI_Datatype,
    rank: c_int,
    displacement: MPI_Aint,
    handle: MPI_Win,
) -> Code {
    at(rank, displacement, handle, &|target| {
        let size = size_of_element(datatype)?;
        let is_expected = (0..size).all(|index| target.add(index).read() == expected.add(index).read());
        result.copy_from(target, size);
        if is_expected {
            target.copy_from(new, size);
        }
        Ok(())
    })
}
