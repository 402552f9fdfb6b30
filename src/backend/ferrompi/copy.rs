//! Copying a rank's own block into a gathered buffer.

/// glibc copies lengths between these with `rep movsb`. On AMD processors that is several times slower if the two
/// addresses lie at nearly the same place in their pages, which blocks of even sizes often do.
const REP_MOVSB_BYTES: std::ops::RangeInclusive<usize> = 1 << 11..=1 << 20;

/// A block this long will not stay in a cache, so it is written past them. glibc may wait until 200 MB to do that.
#[cfg(target_arch = "x86_64")]
const STREAMED_BYTES: usize = 1 << 24;

/// Does what `to.copy_from_slice(from)` does, but avoids the lengths at which glibc's `memcpy` is slow.
#[inline]
pub(super) fn copy_block<T: bytemuck::Pod>(from: &[T], to: &mut [T]) {
    let from: &[u8] = bytemuck::cast_slice(from);
    let to: &mut [u8] = bytemuck::cast_slice_mut(to);
    #[cfg(target_arch = "x86_64")]
    if from.len() >= STREAMED_BYTES {
        return stream(from, to);
    }
    if !REP_MOVSB_BYTES.contains(&from.len()) {
        return to.copy_from_slice(from);
    }
    let piece = *REP_MOVSB_BYTES.start();
    for (to, from) in to.chunks_mut(piece).zip(from.chunks(piece)) {
        to.copy_from_slice(from);
    }
}

/// Copies with non-temporal stores, which bypass the caches.
#[cfg(target_arch = "x86_64")]
fn stream(from: &[u8], to: &mut [u8]) {
    use std::arch::x86_64::{__m128i, _mm_sfence, _mm_stream_si128};
    let (head, body, tail) = bytemuck::pod_align_to_mut::<u8, __m128i>(to);
    let (first, rest) = from.split_at(head.len());
    let (pieces, last) = rest.split_at(size_of_val(body));
    head.copy_from_slice(first);
    tail.copy_from_slice(last);
    for (place, piece) in body.iter_mut().zip(pieces.chunks_exact(size_of::<__m128i>())) {
        // SAFETY: `place` is an aligned, exclusive reference, and the fence below comes before any other use of it.
        unsafe { _mm_stream_si128(place, bytemuck::pod_read_unaligned(piece)) };
    }
    // SAFETY: every x86-64 processor has SSE.
    unsafe { _mm_sfence() };
}

#[test]
fn every_way_copies_all_bytes_and_no_more() {
    let from = Vec::from_iter((0..(1 << 24) + 99).map(|index: u32| (index % 251) as u8 + 1));
    for (start, len) in [(0, 0), (1, 2047), (3, 5000), (0, 1 << 24), (5, (1 << 24) + 21)] {
        let mut to = vec![0; len + 32];
        copy_block(&from[7..][..len], &mut to[start..][..len]);
        assert!(to == [&vec![0; start][..], &from[7..][..len], &vec![0; 32 - start]].concat());
    }
}
