//! How many elements of an array a procedure uses. `versions/translations.txt` calls these functions by name.
//!
//! Each asks that this thread may call MPI, and that its arguments be as the procedure needs them.

use std::ffi::{c_int, c_void};

use super::generated::procedures::*;
use super::generated::types::*;
use crate::api::error::Error;

type Length = Result<c_int, Error>;

/// A negative length is the library's to refuse.
#[inline]
pub(super) fn length(count: impl Into<i64>) -> usize {
    count.into().try_into().unwrap_or(0)
}

unsafe fn ask(question: unsafe fn(MPI_Comm, *mut c_int) -> Result<(), Error>, comm: MPI_Comm) -> Length {
    let mut answer = 0;
    // SAFETY: the caller vouches for the communicator.
    unsafe { question(comm, &mut answer) }?;
    Ok(answer)
}

pub(super) unsafe fn size(comm: MPI_Comm) -> Length {
    // SAFETY: the caller vouches for the communicator.
    unsafe { ask(MPI_Comm_size, comm) }
}

/// The ranks that a collective exchanges with.
#[inline(never)]
pub(super) unsafe fn peers(comm: MPI_Comm) -> Length {
    // SAFETY: the caller vouches for the communicator.
    unsafe { if ask(MPI_Comm_test_inter, comm)? == 0 { size(comm) } else { ask(MPI_Comm_remote_size, comm) } }
}

pub(super) unsafe fn peers_unless_in_place(sendbuf: *const c_void, comm: MPI_Comm) -> Length {
    // SAFETY: the caller vouches for the communicator.
    if sendbuf == MPI_IN_PLACE { Ok(0) } else { unsafe { peers(comm) } }
}

/// `len` on the root, and 0 on the other ranks.
#[inline(never)]
pub(super) unsafe fn at_root(root: c_int, comm: MPI_Comm, len: c_int) -> Length {
    // SAFETY: the caller vouches for the communicator.
    let own_root = unsafe { if ask(MPI_Comm_test_inter, comm)? == 0 { ask(MPI_Comm_rank, comm)? } else { MPI_ROOT } };
    Ok(if root == own_root { len } else { 0 })
}

/// The processes that the root asks `MPI_Comm_spawn_multiple` for.
pub(super) unsafe fn spawned(root: c_int, comm: MPI_Comm, count: c_int, maxprocs: *const c_int) -> Length {
    // SAFETY: on the root there is a number for each of `count` commands.
    unsafe { Ok((0..length(at_root(root, comm, count)?)).map(|command| maxprocs.add(command).read()).sum()) }
}

#[inline]
pub(super) unsafe fn pointee(count: *const c_int) -> Length {
    // SAFETY: it is null, or the address of a count.
    Ok(unsafe { count.as_ref() }.copied().unwrap_or(0))
}

pub(super) unsafe fn sources(comm: MPI_Comm) -> Length {
    // SAFETY: the caller vouches for the communicator.
    Ok(unsafe { neighbors(comm) }?.sources)
}

pub(super) unsafe fn destinations(comm: MPI_Comm) -> Length {
    // SAFETY: the caller vouches for the communicator.
    Ok(unsafe { neighbors(comm) }?.destinations)
}

/// The greater of the numbers of sources and of destinations.
pub(super) unsafe fn degree(comm: MPI_Comm) -> Length {
    // SAFETY: the caller vouches for the communicator.
    let Neighbors { sources, destinations } = unsafe { neighbors(comm) }?;
    Ok(sources.max(destinations))
}

struct Neighbors {
    sources: c_int,
    destinations: c_int,
}

#[inline(never)]
unsafe fn neighbors(comm: MPI_Comm) -> Result<Neighbors, Error> {
    let mut sources = 0;
    // SAFETY: each question is for the topology that the communicator has.
    unsafe {
        match ask(MPI_Topo_test, comm)? {
            MPI_CART => sources = 2 * ask(MPI_Cartdim_get, comm)?,
            MPI_GRAPH => MPI_Graph_neighbors_count(comm, ask(MPI_Comm_rank, comm)?, &mut sources)?,
            MPI_DIST_GRAPH => {
                let mut destinations = 0;
                MPI_Dist_graph_neighbors_count(comm, &mut sources, &mut destinations, &mut 0)?;
                return Ok(Neighbors { sources, destinations });
            }
            _ => {}
        }
    }
    Ok(Neighbors { sources, destinations: sources })
}
