//! Numbers in a slot.

use crate::base::copy::Byte;

pub(super) const WORD: usize = size_of::<u64>();

#[inline(always)]
pub(super) fn put(room: &mut [Byte], index: usize, word: u64) {
    room[index * WORD..][..WORD].copy_from_slice(&word.to_ne_bytes().map(Byte::new));
}

/// # Safety
/// The word has been [put] there.
#[inline(always)]
pub(super) unsafe fn get(data: &[Byte], index: usize) -> u64 {
    // SAFETY: the bytes are inside, and the caller vouches that they are initialised.
    unsafe { data[index * WORD..][..WORD].as_ptr().cast::<u64>().read_unaligned() }
}
