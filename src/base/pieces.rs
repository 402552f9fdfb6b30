//! Cutting a long buffer into pieces.

use std::iter;
use std::ops::Range;

/// Cuts `0..len` into pieces of at most `step`. There is always at least one piece.
#[inline]
pub(crate) fn pieces(len: usize, step: usize) -> impl Iterator<Item = Range<usize>> {
    let after = move |piece: &Range<usize>| (piece.end < len).then(|| piece.end..len.min(piece.end + step));
    iter::successors(Some(0..len.min(step)), after)
}
