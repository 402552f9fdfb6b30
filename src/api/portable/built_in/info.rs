//! Info objects. No hint has any effect.

use std::ffi::{CStr, c_char, c_int};
use std::ptr;

use super::super::generated::types::*;
use super::super::handles::Handle;
use super::errors::{Code, Failure, failure, give_text};
use super::state::{Object, State, free, give, state};

type Pairs = Vec<(Vec<u8>, Vec<u8>)>;

fn pairs(state: &mut State, info: MPI_Info) -> Result<&mut Pairs, Failure> {
    match state.get(info.bits()) {
        Some(Object::Info(pairs)) => Ok(pairs),
        _ => Err(failure(MPI_ERR_INFO)),
    }
}

exports!(MPI_Info_create, MPI_Info_dup, MPI_Info_free, MPI_Info_set, MPI_Info_get);

unsafe extern "C" fn MPI_Info_create(new: *mut MPI_Info) -> Code {
    give(Object::Info(Vec::new()), new)
}

unsafe extern "C" fn MPI_Info_dup(info: MPI_Info, new: *mut MPI_Info) -> Code {
    let copy = pairs(&mut state(), info)?.clone();
    give(Object::Info(copy), new)
}

unsafe extern "C" fn MPI_Info_free(info: *mut MPI_Info) -> Code {
    free(info, MPI_ERR_INFO)
}

unsafe extern "C" fn MPI_Info_set(info: MPI_Info, key: *const c_char, value: *const c_char) -> Code {
    let key = CStr::from_ptr(key).to_bytes();
    let mut state = state();
    let pairs = pairs(&mut state, info)?;
    pairs.retain(|(own, _)| own != key);
    pairs.push((key.into(), CStr::from_ptr(value).to_bytes().into()));
    Ok(())
}

unsafe extern "C" fn MPI_Info_get(
    info: MPI_Info,
    key: *const c_char,
    room: c_int,
    text: *mut c_char,
    flag: *mut c_int,
) -> Code {
    let key = CStr::from_ptr(key).to_bytes();
    let mut state = state();
    let found = pairs(&mut state, info)?.iter().find(|(own, _)| own == key);
    flag.write(found.is_some().into());
    if let Some((_, value)) = found {
        give_text(&value[..value.len().min(room.max(0) as usize)], text, ptr::null_mut());
    }
    Ok(())
}
