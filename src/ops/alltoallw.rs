//! The route of a v-collective on a library without large counts: an `MPI_Alltoallw` in which each block is one
//! element of a datatype that holds its offset.

use std::ffi::c_int;
use std::ops::Range;

use bytemuck::Pod;

use super::Span;
use super::form::{Form, post};
use crate::api::{self, MPI_Datatype};
use crate::datatype::Derived;
use crate::library::Defect;
use crate::{Communicator, Neighbors, Result};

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
    post_sides(comm, form, [Side::for_ranks(comm, send, &sent)?, Side::for_ranks(comm, recv, &received)?], false)
}

/// Like [`post()`], with a part for each neighbour.
#[cold]
pub(super) unsafe fn post_to_neighbors<T: Pod>(
    (comm, neighbors): (&Communicator, &Neighbors),
    form: &mut impl Form,
    (send, sent): (Span<T>, impl Fn(usize) -> Range<usize>),
    (recv, received): (Span<T>, impl Fn(usize) -> Range<usize>),
) -> Result<()> {
    let directly = !(confuses(neighbors) || Defect::NeighborDegrees.is_present());
    let out = Side::for_neighbors(comm, directly, (neighbors.destinations(), false), send, &sent)?;
    let into = Side::for_neighbors(comm, directly, (neighbors.sources(), neighbors.repeat()), recv, &received)?;
    post_sides(comm, form, [out, into], directly)
}

/// Whether the library may mix up the blocks of these neighbours.
pub(super) fn confuses(neighbors: &Neighbors) -> bool {
    neighbors.repeat() && Defect::RepeatedNeighbor.is_present()
}

fn post_sides<T: Pod>(
    comm: &Communicator,
    form: &mut impl Form,
    mut sides: [Side<T>; 2],
    to_neighbors: bool,
) -> Result<()> {
    // For `Defect::TypesPastTheEnd`.
    let degree = comm.neighbors().map_or(0, |neighbors| neighbors.sources().len().max(neighbors.destinations().len()));
    sides.iter_mut().for_each(|side| side.types.resize(side.types.len().max(degree), api::MPI_BYTE));
    let [(send, out_counts, out_types), (recv, in_counts, in_types)] =
        sides.each_ref().map(|side| (side.buffer, side.counts.as_ptr(), side.types.as_ptr()));
    // Zeros of either width.
    let zeros: Vec<api::MPI_Aint> = vec![0; sides[0].counts.len().max(sides[1].counts.len())];
    let origin = zeros.as_ptr();
    post!(
        form, comm, (send.source(), out_counts, origin.cast(), out_types, recv.target(), in_counts, origin.cast(), in_types),
        [MPI_Alltoallw, MPI_Ialltoallw, MPI_Alltoallw_init],
        if to_neighbors => [MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw, MPI_Neighbor_alltoallw_init]
    )?;
    form.keep((sides, zeros));
    Ok(())
}

/// The parts of a side that deals with one peer only.
pub(super) fn only(peer: i32, len: usize) -> impl Fn(usize) -> Range<usize> {
    move |rank| if rank == peer as usize { 0..len } else { 0..0 }
}

struct Side<T> {
    buffer: Span<T>,
    counts: Vec<c_int>,
    types: Vec<MPI_Datatype>,
    _derived: Vec<Option<Derived>>,
}

/// Not generic, so that a side is compiled once for each element type and not for each operation and form.
type Parts<'a> = &'a dyn Fn(usize) -> Range<usize>;

impl<T: Pod> Side<T> {
    fn for_ranks(comm: &Communicator, buffer: Span<T>, part: Parts<'_>) -> Result<Self> {
        Self::new(buffer, comm.size() as usize, |peer| [part(peer)])
    }

    /// Unless `directly`, one message holds all blocks for a rank. `flip` is for the receiving side of a grid, where
    /// what leaves by one side of a dimension arrives by the other.
    fn for_neighbors(
        comm: &Communicator,
        directly: bool,
        (ranks, flip): (&[i32], bool),
        buffer: Span<T>,
        part: Parts<'_>,
    ) -> Result<Self> {
        if directly {
            return Self::new(buffer, ranks.len(), |slot| [part(slot)]);
        }
        let slots = (0..ranks.len()).map(|slot| slot ^ usize::from(flip));
        let of_peer = |peer| slots.clone().filter(move |slot| ranks[*slot] == peer as i32).map(part);
        Self::new(buffer, comm.size() as usize, of_peer)
    }

    fn new<P: IntoIterator<Item = Range<usize>>>(
        buffer: Span<T>,
        peers: usize,
        parts: impl Fn(usize) -> P,
    ) -> Result<Self> {
        let derived = (0..peers).map(|peer| Derived::parts::<T>(parts(peer))).collect::<Result<Vec<_>>>()?;
        let counts = derived.iter().map(|each| each.is_some().into()).collect();
        let types = derived.iter().map(|each| each.as_ref().map_or(api::MPI_BYTE, Derived::raw)).collect();
        Ok(Self { buffer, counts, types, _derived: derived })
    }
}
