//! How long the pieces of a message are. Each takes a round.

use std::ops::Range;

/// The step where some ranks only write and others only read. They work at the same time only if there are several
/// pieces, so all but short messages have four at least.
#[inline]
pub(super) fn one_way_step(len: usize, chunk: usize) -> usize {
    if len <= chunk / 8 { len } else { chunk.min(len.div_ceil(4)) }
}

/// In such a round every rank must wait for all. Otherwise one could miss a disagreement, and go on to further rounds
/// that the others take for their next call.
#[inline]
pub(super) fn is_first_of_several(piece: &Range<usize>, len: usize) -> bool {
    piece.start == 0 && piece.end < len
}
