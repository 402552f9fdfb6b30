//! The routes of the collectives that take counts and displacements.

use std::ffi::c_int;
use std::mem::MaybeUninit;

use bytemuck::Pod;

use super::{Route, Steps, alltoallw, has_large_counts};
use crate::api;
use crate::base::blocks::{Blocks, prefix_displs};
use crate::base::scratch::Scratch;
use crate::comm::Communicator;
use crate::comm::checked::Mode;
use crate::data::Temporary;
use crate::engine::description::{Description, Special};
use crate::error::Result;
use crate::request::Kind;
use crate::request::call::{Arrays, RawCall};

/// Longer copies of the arrays go into [`Scratch`] memory.
const MOST_ON_THE_STACK: usize = 129;

#[inline(always)]
pub(super) fn choose(comm: &Communicator, description: &Description<'_>, mode: Mode) -> Route {
    match description.kind {
        _ if matches!(description.special, Special::Rows { .. }) => Route::Rows,
        Kind::Allgatherv if comm.size() == 1 && description.received.first_is_displaced() => Route::Lone,
        Kind::NeighborAlltoallv if alltoallw::confuses_neighbors(comm) => Route::Alltoallw,
        _ if can_be_lent(description, mode) => Route::Direct,
        _ => Route::Arrays,
    }
}

/// Whether MPI can read the caller's own arrays, which last only for the length of this call.
#[inline(always)]
pub(super) fn can_be_lent(description: &Description<'_>, mode: Mode) -> bool {
    mode == Mode::Blocking && description.sent.as_arrays().is_some() && description.received.as_arrays().is_some()
}

/// The named call with copies of the arrays, or where the counts may be too large for that, another call.
pub(super) unsafe fn converted(steps: &mut Steps<'_>, description: &Description<'_>) -> Result<()> {
    let Description { kind, sent, received, total, .. } = description;
    let limit = steps.conditions.int_limit;
    let are_ints = sent.are_ints() && received.are_ints();
    let is_large = match kind {
        Kind::ReduceScatter => *total > limit,
        _ => !are_ints && (*total > limit || !sent.fit_ints(limit) || !received.fit_ints(limit)),
    };
    // SAFETY: the caller makes the same promise.
    unsafe {
        match kind {
            _ if is_large && has_large_counts(steps.conditions.mode) => {
                with_copies(steps, description, true, |count| count as api::Count, |displ| displ as api::Displ)
            }
            // Every rank of an allgatherv knows the total, but not the others' displacements.
            Kind::Allgatherv if is_large && received.lengths().sum::<usize>() > limit => {
                alltoallw::in_place_of_allgatherv(steps, description)
            }
            Kind::Allgatherv if is_large => into_a_packed_copy(steps, description),
            // In the others no rank knows all the counts, so only their type can decide.
            _ if !are_ints
                && !matches!(kind, Kind::Allgatherv | Kind::ReduceScatter)
                && !has_large_counts(steps.conditions.mode) =>
            {
                alltoallw::in_place_of(steps, description)
            }
            _ => with_copies(steps, description, false, |count| count as c_int, |displ| displ as c_int),
        }
    }
}

unsafe fn with_copies<C: Pod, D: Pod>(
    steps: &mut Steps<'_>,
    description: &Description<'_>,
    is_large: bool,
    to_count: impl Fn(usize) -> C,
    to_displ: impl Fn(usize) -> D,
) -> Result<()> {
    let Description { sent, received, .. } = description;
    let first_received = sent.len();
    let block = |index| if index < first_received { sent.range(index) } else { received.range(index - first_received) };
    // The spare entry gives a buffer with no blocks a real address.
    let entries = first_received + received.len() + 1;
    let call = description.to_call(steps.comm);
    let with = |counts: *const C, displs: *const D| RawCall {
        is_large,
        sent: Arrays::new(counts, displs),
        received: Arrays::new(counts.wrapping_add(first_received), displs.wrapping_add(first_received)),
        ..call
    };
    if steps.conditions.mode == Mode::Blocking && entries <= MOST_ON_THE_STACK {
        let mut counts = [MaybeUninit::uninit(); MOST_ON_THE_STACK];
        let mut displs = [MaybeUninit::uninit(); MOST_ON_THE_STACK];
        for index in 0..entries {
            let block = block(index);
            counts[index].write(to_count(block.len()));
            displs[index].write(to_displ(block.start));
        }
        // SAFETY: the blocks are the description's, and the call is complete when it returns.
        return unsafe { steps.call(&with(counts.as_ptr().cast(), displs.as_ptr().cast())) };
    }
    let counts = Scratch::collect((0..entries).map(|index| to_count(block(index).len())));
    let displs = Scratch::collect((0..entries).map(|index| to_displ(block(index).start)));
    // SAFETY: the blocks are the description's, and the arrays are kept.
    unsafe { steps.call(&with(counts.as_ptr(), displs.as_ptr())) }?;
    steps.keep((counts, displs));
    Ok(())
}

/// For [`Defect::LoneAllgatherv`](crate::library::Defect::LoneAllgatherv).
pub(super) unsafe fn lone(steps: &mut Steps<'_>, description: &Description<'_>) -> Result<()> {
    let block = description.received.range(0);
    let counts = [block.len()];
    let at_start = Description { recv: description.part(description.recv, block), ..*description };
    // SAFETY: the block is where it was.
    unsafe { steps.take(&at_start.with_received(Blocks { counts: &counts, displs: &[0] })) }
}

/// For an allgatherv in which only this rank's displacements are too large. It makes the same call as its peers.
unsafe fn into_a_packed_copy(steps: &mut Steps<'_>, description: &Description<'_>) -> Result<()> {
    let counts = Vec::from_iter(description.received.lengths());
    let packed = Blocks { counts: &counts, displs: &prefix_displs(&counts) };
    let copy = Temporary::zeroed(description.element, counts.iter().sum::<usize>() * description.element.size);
    // Each block in `recv`, and in the copy.
    let places = Vec::from_iter((0..counts.len()).map(|rank| {
        let in_recv = description.part(description.recv, description.received.range(rank));
        (in_recv, description.part(copy.span, packed.range(rank)))
    }));
    if description.send.is_none() {
        let (in_recv, in_copy) = places[steps.comm.rank_usize()];
        // SAFETY: they are equally long, and the copy is kept.
        steps.before(move || unsafe { in_copy.copy_from(in_recv) });
    }
    // SAFETY: the packed blocks fill the copy.
    unsafe { steps.take(&Description { recv: copy.span, ..description.with_received(packed) }) }?;
    // SAFETY: as before the call.
    steps.after(move || places.iter().for_each(|(in_recv, in_copy)| unsafe { in_recv.copy_from(*in_copy) }));
    steps.keep(copy);
    Ok(())
}
