//! Copying into and out of shared memory.

use std::mem::MaybeUninit;

use super::plain::{Plain, bytes_of, bytes_of_mut};

/// A byte of a buffer. One that is to be filled need not be initialised.
pub(crate) type Byte = MaybeUninit<u8>;

/// Does what `to.copy_from_slice(from)` does.
///
/// Above 2 KiB, glibc's `memcpy` is a `rep movsb`. On AMD processors that is much slower if the two
/// addresses lie at nearly the same place in their pages, which a slot and a long `Vec` usually do.
#[inline]
pub(crate) fn cached(from: &[Byte], to: &mut [Byte]) {
    const LONGEST_MEMCPY: usize = 2048;
    if from.len() <= LONGEST_MEMCPY { to.copy_from_slice(from) } else { by_vectors::<false>(from, to) }
}

/// Copies with non-temporal stores, which bypass the caches, where the processor has AVX.
pub(crate) fn streamed(from: &[Byte], to: &mut [Byte]) {
    by_vectors::<true>(from, to);
}

/// The way to fill a buffer of that many bytes.
#[inline]
pub(crate) fn for_buffer_of(bytes: usize) -> fn(&[Byte], &mut [Byte]) {
    // A buffer this long will not stay in a cache. glibc may wait until 200 MB before it streams.
    const SHORTEST_STREAMED: usize = 16 << 20;
    if bytes < SHORTEST_STREAMED { cached } else { streamed }
}

/// Copies a rank's block of a gathered buffer, in the way that suits its length.
pub(crate) fn block<T: Plain>(from: &[T], to: &mut [T]) {
    let copy = for_buffer_of(size_of_val(from));
    // SAFETY: only whole elements are written.
    copy(bytes_of(from), unsafe { bytes_of_mut(to) })
}

fn by_vectors<const STREAMS: bool>(from: &[Byte], to: &mut [Byte]) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx") {
        // SAFETY: the processor has AVX.
        return unsafe { with_avx::<STREAMS>(from, to) };
    }
    to.copy_from_slice(from);
}

/// It is assembly because a vector type cannot hold bytes that are not initialised.
#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx")]
fn with_avx<const STREAMS: bool>(from: &[Byte], to: &mut [Byte]) {
    use std::arch::asm;
    use std::arch::x86_64::{_mm_sfence, _mm256_zeroupper};
    const CACHE_LINE: usize = 64;

    assert_eq!(from.len(), to.len());
    let start = (to.as_ptr().addr().wrapping_neg() % CACHE_LINE).min(to.len());
    let (from_lines, from_tail) = from[start..].as_chunks::<CACHE_LINE>();
    let (to_head, to_rest) = to.split_at_mut(start);
    let (to_lines, to_tail) = to_rest.as_chunks_mut::<CACHE_LINE>();
    to_head.copy_from_slice(&from[..start]);
    for (to, from) in to_lines.iter_mut().zip(from_lines) {
        macro_rules! copy_line {
            ($store:literal) => {
                asm!(
                    "vmovups {low}, [{from}]",
                    "vmovups {high}, [{from} + 32]",
                    concat!($store, " [{to}], {low}"),
                    concat!($store, " [{to} + 32], {high}"),
                    from = in(reg) from,
                    to = in(reg) to,
                    low = out(ymm_reg) _,
                    high = out(ymm_reg) _,
                    options(nostack, preserves_flags),
                )
            };
        }
        // SAFETY: both are a cache line long, `to` is aligned to one, and the fence below comes before any use of it.
        unsafe { if STREAMS { copy_line!("vmovntps") } else { copy_line!("vmovaps") } }
    }
    // SSE code is slow while the upper halves of the registers are in use.
    _mm256_zeroupper();
    to_tail.copy_from_slice(from_tail);
    if STREAMS {
        // SAFETY: every x86-64 has it.
        #[allow(unused_unsafe, reason = "it is unsafe in our oldest Rust")]
        unsafe {
            _mm_sfence();
        }
    }
}

#[test]
fn both_ways_copy_all_bytes_and_no_more() {
    let from = Vec::from_iter((0..9000).map(|index: u32| (index % 251) as u8 + 1));
    let as_bytes = |numbers: &[u8]| Vec::from_iter(numbers.iter().copied().map(Byte::new));
    for copy in [cached, streamed] {
        for (start, len) in [(0, 0), (2, 9), (1, 2047), (3, 5000), (0, 8192), (5, 8213)] {
            let mut to = as_bytes(&vec![0; len + 32]);
            copy(&as_bytes(&from)[7..][..len], &mut to[start..][..len]);
            // SAFETY: all were initialised.
            let to = Vec::from_iter(to.into_iter().map(|byte| unsafe { byte.assume_init() }));
            assert!(to == [&vec![0; start][..], &from[7..][..len], &vec![0; 32 - start]].concat());
        }
    }
}
