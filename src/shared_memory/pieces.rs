//! Cutting a message into pieces, one for each round.

use std::iter;
use std::ops::Range;

/// Cuts `len` bytes into pieces of `step`. Even no bytes take a round.
#[inline]
pub(super) fn pieces(len: usize, step: usize) -> impl Iterator<Item = Range<usize>> {
    let after = move |piece: &Range<usize>| (piece.end < len).then(|| piece.end..len.min(piece.end + step));
    iter::successors(Some(0..len.min(step)), after)
}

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
