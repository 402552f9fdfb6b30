//! The calls of the handshake. Other ranks run other implementations, so none may be added or changed.

use std::collections::HashMap;
use std::ffi::c_int;
use std::fmt::Display;

use crate::api::{self, MPI_Comm, MPI_INT};
use crate::error::{Error, MpiErrorClass, Result};

pub(super) const NAME: &str = "handshake";
const VERSION: c_int = 1;
const MAX_NAME_BYTES: usize = 1 << 16;

fn refused(problem: impl Display) -> Error {
    Error::invalid(MpiErrorClass::Arg, NAME, problem)
}

pub(super) fn failed(error: api::Error) -> Error {
    Error::from_api(NAME, error)
}

/// Checks the names, and returns each name's position among them.
fn check_names<'a>(names: &[&'a [u8]]) -> Result<HashMap<&'a [u8], usize>> {
    let mut positions = HashMap::new();
    for (position, name) in names.iter().enumerate() {
        if name.len() > MAX_NAME_BYTES {
            return Err(refused(format_args!("a name has {} bytes, but the limit is {MAX_NAME_BYTES}", name.len())));
        }
        if name.contains(&0) {
            return Err(refused(format_args!("the name {:?} holds a NUL", String::from_utf8_lossy(name))));
        }
        if positions.insert(*name, position).is_some() {
            return Err(refused(format_args!("the name {:?} is given twice", String::from_utf8_lossy(name))));
        }
    }
    Ok(positions)
}

/// Runs the handshake, and returns a communicator for each name. `split` calls `MPI_Comm_split` with a colour and a
/// key.
///
/// In each round, the lowest rank that still lacks a communicator broadcasts the name of the first one that it lacks,
/// and all ranks that gave that name split off together.
///
/// # Safety
/// `comm` is live, and this thread may call MPI.
pub(super) unsafe fn run<C>(
    comm: MPI_Comm,
    names: &[&[u8]],
    mut split: impl FnMut(c_int, c_int) -> Result<Option<C>>,
) -> Result<Vec<C>> {
    let mut is_inter = 0;
    let mut rank = 0;
    let mut size = 0;
    // SAFETY: the caller's communicator is live, and each result goes to an `int`.
    unsafe {
        api::MPI_Comm_test_inter(comm, &mut is_inter).map_err(failed)?;
        api::MPI_Comm_rank(comm, &mut rank).map_err(failed)?;
        api::MPI_Comm_size(comm, &mut size).map_err(failed)?;
    }
    if is_inter != 0 {
        return Err(Error::invalid(MpiErrorClass::Comm, NAME, "it cannot be made on an intercommunicator"));
    }
    let least = |mut value: c_int| -> Result<c_int> {
        // SAFETY: the communicator is live, and the buffer is one `int`.
        unsafe { api::MPI_Allreduce(api::MPI_IN_PLACE, (&raw mut value).cast(), 1, MPI_INT, api::MPI_MIN, comm) }
            .map_err(failed)?;
        Ok(value)
    };
    let version = least(VERSION)?;
    if version != VERSION {
        return Err(refused(format_args!("another rank speaks version {version}, but this one speaks {VERSION}")));
    }

    // A rank whose names are wrong takes part with none, and returns its error at the end.
    let (positions, checked) = match check_names(names) {
        Ok(positions) => (positions, Ok(())),
        Err(error) => (HashMap::new(), Err(error)),
    };
    let mut groups = Vec::from_iter((0..positions.len()).map(|_| None));
    loop {
        let next = groups.iter().position(Option::is_none);
        let root = least(if next.is_some() { rank } else { size })?;
        if root == size {
            checked?;
            return Ok(groups.into_iter().flatten().collect());
        }
        let own_name = match next {
            Some(next) if root == rank => names[next],
            _ => &[],
        };
        // SAFETY: the caller's communicator is live, and this thread may call MPI.
        let name = unsafe { broadcast_name(comm, own_name, root) }?;
        if let Some(&position) = positions.get(name.as_slice()) {
            groups[position] = split(0, rank)?;
        } else {
            split(api::MPI_UNDEFINED, rank)?;
        }
    }
}

/// Gives every rank the root's `own_name`: first its length, and then its bytes.
///
/// # Safety
/// `comm` is live, and this thread may call MPI.
unsafe fn broadcast_name(comm: MPI_Comm, own_name: &[u8], root: c_int) -> Result<Vec<u8>> {
    let mut len = own_name.len() as c_int;
    // SAFETY: the communicator is live, and the buffer is one `int`.
    unsafe { api::MPI_Bcast((&raw mut len).cast(), 1, MPI_INT, root, comm) }.map_err(failed)?;
    // The cast makes a negative length too long as well.
    if len as usize > MAX_NAME_BYTES {
        return Err(refused(format_args!(
            "rank {root} announces a name of {len} bytes, but the limit is {MAX_NAME_BYTES}"
        )));
    }
    // The spare byte gives an empty name a real address.
    let mut name = own_name.to_vec();
    name.resize(len as usize + 1, 0);
    // SAFETY: the communicator is live, and `name` has more than `len` bytes.
    unsafe { api::MPI_Bcast(name.as_mut_ptr().cast(), len, api::MPI_CHAR, root, comm) }.map_err(failed)?;
    name.truncate(len as usize);
    Ok(name)
}
