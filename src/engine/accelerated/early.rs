//! The first collectives of a communicator that was made from an accelerated one.
//!
//! Getting shared memory takes as long as hundreds of short calls gain, and many such communicators make only a few. So
//! the library makes the first calls, and the results are those that shared memory would give.

use std::sync::atomic::Ordering::Relaxed;

use super::reducing::{block_len, fill_missing_result, fits_a_chunk, terms, with_fold};
use crate::base::element::DatatypeTag;
use crate::comm::Communicator;
use crate::comm::acceleration::Acceleration;
use crate::data::Temporary;
use crate::engine::description::Description;
use crate::engine::signature::Summary;
use crate::engine::submit;
use crate::error::Result;
use crate::request::{Kind, Label};
use crate::shared_memory::Scratch;

const EARLY_CALLS: u32 = 64;
/// A call gets shared memory at once if all ranks know that together they give it more bytes than this.
const MOST_BYTES: usize = 256 << 10;

pub(super) enum Route {
    Library,
    /// A reduction whose order matters.
    Gathered,
    SharedMemory,
}

/// It counts the call, and all ranks get the same answer.
pub(super) fn choose(comm: &Communicator, acceleration: &Acceleration, description: &Description<'_>) -> Route {
    let Summary { kind, count, element_size, .. } = Summary::of(description);
    let is_long = !kind.has_local_counts() && (count * element_size).saturating_mul(comm.size_usize()) > MOST_BYTES;
    let is_exact = !matches!(description.op.numbers, None | Some(DatatypeTag::F32 | DatatypeTag::F64));
    if acceleration.early_calls.fetch_add(1, Relaxed) >= EARLY_CALLS || is_long {
        Route::SharedMemory
    } else if !kind.is_reduction() || is_exact {
        Route::Library
    } else if acceleration.is_within_a_node && fits_a_chunk(description.element) {
        Route::Gathered
    } else {
        Route::SharedMemory
    }
}

/// Gathers all ranks' values with the library, and combines them in rank order.
///
/// # Safety
/// The description is for `comm`, and nothing else uses its buffers.
pub(super) unsafe fn reduce_gathered(
    comm: &Communicator,
    operation: &'static Label,
    description: &Description<'_>,
) -> Result<()> {
    let Description { kind, send, recv, element, .. } = *description;
    let rank = comm.rank_usize();
    let input = send.unwrap_or(recv);
    let all = Temporary::zeroed(element, input.len * comm.size_usize());
    let is_scattered = matches!(kind, Kind::ReduceScatter | Kind::ReduceScatterBlock);
    let start = if is_scattered { (0..rank).map(|earlier| block_len(description, earlier)).sum() } else { 0 };
    let terms = terms(description, rank, comm.size_usize());
    // SAFETY: `all` has aligned room for each rank's input, and the gather has ended before it is read.
    unsafe {
        submit::run(
            &comm.plain(),
            operation,
            Ok(&Description::new(Kind::Allgather, Some(input), all.span, input.len)?),
        )?;
        if terms == 0 {
            fill_missing_result(description);
            return Ok(());
        }
        let values = |rank: usize| &all.span.bytes()[rank * input.len + start..][..recv.len];
        with_fold(description, |fold| {
            fold.all(terms, values, recv.bytes_mut(), &mut Scratch::default());
            Ok(())
        })
    }
}
