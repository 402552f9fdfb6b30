//! Copying a rank's own block into a gathered buffer.

/// glibc copies lengths between these with `rep movsb`. On AMD processors that is several times slower if the two
/// addresses lie at nearly the same place in their pages, which blocks of even sizes often do.
const STRING_BYTES: std::ops::RangeInclusive<usize> = 1 << 11..=1 << 20;

#[inline]
pub(super) fn copy_block<T: bytemuck::Pod>(from: &[T], to: &mut [T]) {
    let (from, to): (&[u8], &mut [u8]) = (bytemuck::cast_slice(from), bytemuck::cast_slice_mut(to));
    if !STRING_BYTES.contains(&from.len()) {
        return to.copy_from_slice(from);
    }
    let piece = *STRING_BYTES.start();
    to.chunks_mut(piece).zip(from.chunks(piece)).for_each(|(to, from)| to.copy_from_slice(from));
}
