//! The route of a v-collective on a library without large counts: an `MPI_Alltoallw` in which each block is one
//! element of a datatype that holds its offset.

use std::ffi::c_int;
use std::ops::Range;

use bytemuck::Pod;

use super::Span;
use super::form::{Form, post};
use crate::api::{self, MPI_Datatype};
use crate::datatype::Derived;
use crate::{Communicator, Result};

/// Each side is a buffer and the part of it for each peer.
///
/// # Safety
/// As for [`Operation::post`](super::Operation::post). The parts lie inside their buffers.
#[cold]
pub(super) unsafe fn post<T: Pod>(
    comm: &Communicator,
    form: &mut impl Form,
    (send, sent): (Span<T>, impl Fn(usize) -> Range<usize>),
    (recv, received): (Span<T>, impl Fn(usize) -> Range<usize>),
) -> Result<()> {
    let peers = 0..comm.size() as usize;
    let (out, into) = (Side::new::<T>(peers.clone().map(sent))?, Side::new::<T>(peers.clone().map(received))?);
    let zeros: Vec<c_int> = vec![0; peers.len()];
    let (out_counts, out_types, origin) = (out.counts.as_ptr(), out.types.as_ptr(), zeros.as_ptr());
    let (in_counts, in_types) = (into.counts.as_ptr(), into.types.as_ptr());
    post!(
        form,
        comm,
        (send.source(), out_counts, origin, out_types, recv.target(), in_counts, origin, in_types),
        [MPI_Alltoallw, MPI_Ialltoallw, MPI_Alltoallw_init]
    )?;
    form.keep((out, into, zeros));
    Ok(())
}

/// The parts of a side that deals with one peer only.
pub(super) fn only(peer: i32, len: usize) -> impl Fn(usize) -> Range<usize> {
    move |rank| if rank == peer as usize { 0..len } else { 0..0 }
}

#[derive(Default)]
struct Side {
    counts: Vec<c_int>,
    types: Vec<MPI_Datatype>,
    derived: Vec<Derived>,
}

impl Side {
    fn new<T: Pod>(parts: impl Iterator<Item = Range<usize>>) -> Result<Self> {
        let mut side = Self::default();
        for part in parts {
            let derived = (!part.is_empty()).then(|| Derived::elements::<T>(part.start, part.len())).transpose()?;
            side.counts.push(derived.is_some().into());
            side.types.push(derived.as_ref().map_or(api::MPI_BYTE, Derived::raw));
            side.derived.extend(derived);
        }
        Ok(side)
    }
}
