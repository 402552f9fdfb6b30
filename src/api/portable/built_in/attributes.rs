//! Communicators' attributes. Their callbacks may call MPI, so they run without the lock.

use std::ffi::{c_int, c_void};
use std::ptr;

use super::super::generated::types::*;
use super::errors::{Code, Failure, failure};
use super::state::{Key, Object, on, state};

fn key(number: c_int) -> Result<Key, Failure> {
    match state().get(number as usize) {
        Some(Object::Key(key)) => Ok(*key),
        _ => Err(failure(MPI_ERR_KEYVAL)),
    }
}

fn from_callback(code: c_int) -> Code {
    Failure::new(code).map_or(Ok(()), Err)
}

/// Gives a duplicate the attributes that their callbacks let it have.
pub(super) unsafe fn copy_all(from: MPI_Comm, to: MPI_Comm) -> Code {
    let attributes = state().communicator(from)?.attributes.clone();
    for (number, value) in attributes {
        let Key { copy: Some(copy), extra, .. } = key(number)? else { continue };
        let mut new = ptr::null_mut::<c_void>();
        let mut is_copied = 0;
        from_callback(copy(from, number, extra, value, (&raw mut new).cast(), &mut is_copied))?;
        if is_copied != 0 {
            state().communicator(to)?.attributes.push((number, new));
        }
    }
    Ok(())
}

/// The latest goes first.
pub(super) unsafe fn delete_all(comm: MPI_Comm) -> Code {
    loop {
        let Some(&(number, _)) = state().communicator(comm)?.attributes.last() else { return Ok(()) };
        delete(comm, number)?;
    }
}

unsafe fn delete(comm: MPI_Comm, number: c_int) -> Code {
    let Key { delete, extra, .. } = key(number)?;
    let removed = state().communicator(comm)?.attributes.extract_if(.., |(own, _)| *own == number).next();
    match (removed, delete) {
        (Some((_, value)), Some(delete)) => from_callback(delete(comm, number, value, extra)),
        _ => Ok(()),
    }
}

exports!(MPI_Comm_create_keyval, MPI_Comm_free_keyval, MPI_Comm_set_attr, MPI_Comm_get_attr, MPI_Comm_delete_attr);

unsafe extern "C" fn MPI_Comm_create_keyval(
    copy: MPI_Comm_copy_attr_function,
    delete: MPI_Comm_delete_attr_function,
    number: *mut c_int,
    extra: *mut c_void,
) -> Code {
    number.write(state().insert(Object::Key(Key { copy, delete, extra })) as c_int);
    Ok(())
}

/// The key itself stays, since attributes may still have it.
unsafe extern "C" fn MPI_Comm_free_keyval(number: *mut c_int) -> Code {
    number.write(MPI_KEYVAL_INVALID);
    Ok(())
}

unsafe extern "C" fn MPI_Comm_set_attr(comm: MPI_Comm, number: c_int, value: *mut c_void) -> Code {
    on(comm, &|_| {
        delete(comm, number)?;
        state().communicator(comm)?.attributes.push((number, value));
        Ok(())
    })
}

unsafe extern "C" fn MPI_Comm_get_attr(
    comm: MPI_Comm,
    number: c_int,
    value: *mut *const c_int,
    flag: *mut c_int,
) -> Code {
    static LARGEST_TAG: c_int = c_int::MAX;
    on(comm, &|_| {
        let own = state().communicator(comm)?.attributes.iter().find(|(own, _)| *own == number).copied();
        let found = if number == MPI_TAG_UB { Some(&raw const LARGEST_TAG) } else { own.map(|(_, value)| value as _) };
        flag.write(found.is_some().into());
        found.inspect(|found| value.write(*found));
        Ok(())
    })
}

unsafe extern "C" fn MPI_Comm_delete_attr(comm: MPI_Comm, number: c_int) -> Code {
    on(comm, &|_| delete(comm, number))
}
