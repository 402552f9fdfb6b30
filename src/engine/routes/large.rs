//! Lengths that an `int` cannot hold: natively, or else as one derived datatype or in pieces.

use super::{Steps, has_large_counts};
use crate::api;
use crate::base::pieces::pieces;
use crate::data::Derived;
use crate::engine::description::Description;
use crate::error::Result;
use crate::request::call::RawCall;

/// The most elements in one call. A reduction's limit is on its count, and any other's on its bytes.
#[inline]
pub(super) fn most_elements(description: &Description<'_>, limit: usize) -> usize {
    if description.kind.is_reduction() { limit } else { (limit / description.element.size).max(1) }
}

/// The `_c` procedure, or else the named one with a datatype that stands for a whole block.
pub(super) unsafe fn large_count(steps: &mut Steps<'_>, description: &Description<'_>) -> Result<()> {
    let Description { count, datatype, element, .. } = *description;
    if has_large_counts(steps.conditions.mode) {
        // SAFETY: the call is the description's.
        return unsafe { steps.call(&RawCall { is_large: true, ..description.to_call(steps.comm) }) };
    }
    // A receive may count its elements' bytes.
    let size = if datatype == api::MPI_UINT8_T { 1 } else { element.size };
    let whole = Derived::run(steps.guard, datatype, size, 0..count)?;
    // SAFETY: the call moves the same bytes, and the datatype is kept.
    unsafe { steps.call(&RawCall { count: 1, datatype: whole.raw(), ..description.to_call(steps.comm) }) }?;
    steps.keep(whole);
    Ok(())
}

/// For a broadcast, or a reduction that goes element by element.
pub(super) unsafe fn in_pieces(steps: &mut Steps<'_>, description: &Description<'_>) -> Result<()> {
    for range in pieces(description.count, most_elements(description, steps.conditions.int_limit)) {
        let piece = Description {
            send: description.send.map(|send| description.part(send, range.clone())),
            recv: description.part(description.recv, range.clone()),
            count: range.len(),
            total: range.len(),
            ..*description
        };
        // SAFETY: the piece lies in the buffers.
        unsafe { steps.take(&piece) }?;
    }
    Ok(())
}
