//! The calls of the handshake. Other ranks run other implementations, so none may be added or changed.

use std::collections::HashMap;
use std::ffi::c_int;
use std::fmt::Display;

use crate::api::{self, MPI_Comm, MPI_INT};
use crate::{Error, MpiErrorClass, Result};

pub(super) const NAME: &str = "handshake";
const VERSION: c_int = 1;
const LONGEST_NAME: usize = 1 << 16;

fn refused(problem: impl Display) -> Error {
    Error::invalid(MpiErrorClass::Arg, NAME, problem)
}

pub(super) fn failed(error: api::Error) -> Error {
    Error::from_api(NAME, error)
}

/// Each name's position.
fn check<'a>(names: &[&'a [u8]]) -> Result<HashMap<&'a [u8], usize>> {
    let mut positions = HashMap::new();
    for (position, name) in names.iter().enumerate() {
        if name.len() > LONGEST_NAME {
            return Err(refused(format_args!("a name has {} bytes, but the limit is {LONGEST_NAME}", name.len())));
        }
        if name.contains(&0) || positions.insert(*name, position).is_some() {
            let fault = if name.contains(&0) { "holds a NUL" } else { "is given twice" };
            return Err(refused(format_args!("the name {:?} {fault}", String::from_utf8_lossy(name))));
        }
    }
    Ok(positions)
}

/// `split` makes the `MPI_Comm_split` with a colour and a key.
///
/// # Safety
/// A live communicator, on a thread that may call MPI.
pub(super) unsafe fn run<C>(
    comm: MPI_Comm,
    names: &[&[u8]],
    mut split: impl FnMut(c_int, c_int) -> Result<Option<C>>,
) -> Result<Vec<C>> {
    let mut is_inter = 0;
    let mut rank = 0;
    let mut size = 0;
    // SAFETY: here and below, as for this function, with buffers as they are described.
    unsafe {
        api::MPI_Comm_test_inter(comm, &mut is_inter).map_err(failed)?;
        api::MPI_Comm_rank(comm, &mut rank).and(api::MPI_Comm_size(comm, &mut size)).map_err(failed)?;
    }
    if is_inter != 0 {
        return Err(Error::invalid(MpiErrorClass::Comm, NAME, "it cannot be made on an intercommunicator"));
    }
    let least = |mut value: c_int| {
        // SAFETY: as above.
        let called =
            unsafe { api::MPI_Allreduce(api::MPI_IN_PLACE, (&raw mut value).cast(), 1, MPI_INT, api::MPI_MIN, comm) };
        called.map(|()| value).map_err(failed)
    };
    let version = least(VERSION)?;
    if version != VERSION {
        return Err(refused(format_args!("another rank speaks version {version}, but this one speaks {VERSION}")));
    }

    let positions = check(names);
    let mut groups = Vec::from_iter(positions.iter().flatten().map(|_| None));
    loop {
        let next = groups.iter().position(Option::is_none);
        let root = least(if next.is_some() { rank } else { size })?;
        if root == size {
            return positions.map(|_| groups.into_iter().flatten().collect());
        }
        let own = next.filter(|_| root == rank).map_or(&[][..], |next| names[next]);
        let mut len = own.len() as c_int;
        // SAFETY: as above.
        unsafe { api::MPI_Bcast((&raw mut len).cast(), 1, MPI_INT, root, comm) }.map_err(failed)?;
        if len as usize > LONGEST_NAME {
            return Err(refused(format_args!(
                "rank {root} announces a name of {len} bytes, but the limit is {LONGEST_NAME}"
            )));
        }
        // The spare byte gives an empty name a real address.
        let mut name = own.to_vec();
        name.resize(len as usize + 1, 0);
        // SAFETY: as above.
        unsafe { api::MPI_Bcast(name.as_mut_ptr().cast(), len, api::MPI_CHAR, root, comm) }.map_err(failed)?;
        let position = positions.as_ref().ok().and_then(|positions| positions.get(&name[..len as usize]));
        let group = split(position.map_or(api::MPI_UNDEFINED, |_| 0), rank)?;
        if let Some(position) = position {
            groups[*position] = group;
        }
    }
}
