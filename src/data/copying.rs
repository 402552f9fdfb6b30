//! The loops that copy strided data: for layouts, array exchanges and ndarray's views.

use std::ops::Range;
use std::ptr;

/// `count` copies of something in an array, each `stride` bytes after the one before.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Level {
    pub(crate) count: usize,
    pub(crate) stride: isize,
}

/// The same on both sides of a copy.
#[derive(Clone, Copy, Debug)]
struct Loop {
    count: usize,
    from_stride: isize,
    to_stride: isize,
}

/// Nested loops that copy runs of bytes, which need be neither aligned nor initialised.
#[derive(Clone, Debug)]
pub(crate) struct Copying {
    run: usize,
    /// From the inside out.
    loops: Vec<Loop>,
}

impl Copying {
    /// From an array with these levels, the innermost first, to a buffer in which the runs follow each other.
    pub(crate) fn packing(run: usize, levels: impl Iterator<Item = Level>) -> Self {
        let mut packed = run;
        let with_packed_stride = levels.map(|level| {
            let stride = packed as isize;
            packed *= level.count;
            (level, stride)
        });
        Self::between(run, with_packed_stride)
    }

    /// From an array with these levels, the innermost first, to one that has the stride beside each.
    pub(crate) fn between(mut run: usize, levels: impl Iterator<Item = (Level, isize)>) -> Self {
        let mut loops = Vec::new();
        for (Level { count, stride }, to_stride) in levels.filter(|(level, _)| level.count != 1) {
            if loops.is_empty() && stride == run as isize && to_stride == stride {
                run *= count;
            } else {
                loops.push(Loop { count, from_stride: stride, to_stride });
            }
        }
        Self { run, loops }
    }

    pub(crate) fn reversed(&self) -> Self {
        let reverse = |each: &Loop| Loop { from_stride: each.to_stride, to_stride: each.from_stride, ..*each };
        Self { run: self.run, loops: self.loops.iter().map(reverse).collect() }
    }

    /// This packing and then that unpacking, with no buffer between them, if the two have the same runs.
    #[inline]
    pub(crate) fn then(&self, unpacking: &Self) -> Option<Self> {
        let pairs = || self.loops.iter().zip(&unpacking.loops);
        let has_same_loops = self.loops.len() == unpacking.loops.len() && pairs().all(|(a, b)| a.count == b.count);
        let loops = pairs().map(|(first, second)| Loop { to_stride: second.to_stride, ..*first });
        (self.run == unpacking.run && has_same_loops).then(|| Self { run: self.run, loops: loops.collect() })
    }

    /// # Safety
    /// The addresses are those of the first runs. All the runs can be read or written, and none overlaps another.
    pub(crate) unsafe fn copy(&self, from: *const u8, to: *mut u8) {
        // SAFETY: the caller makes the same promise.
        unsafe {
            match *self.loops {
                [] => ptr::copy_nonoverlapping(from, to, self.run),
                [ref inner @ .., outermost] => copy_turns(self.run, inner, outermost, from, to),
            }
        }
    }

    /// How many bytes it copies.
    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.run * self.loops.iter().map(|each| each.count).product::<usize>()
    }

    /// Copies only these of the bytes, as far as there are any, counted in the order of the loops.
    ///
    /// # Safety
    /// As for [`Self::copy`], but only those bytes need be there.
    pub(crate) unsafe fn copy_part(&self, Range { start, end }: Range<usize>, from: *const u8, to: *mut u8) {
        let len = self.len();
        // SAFETY: the caller makes the same promise.
        unsafe { copy_part(self.run, &self.loops, len, start..end.min(len), from, to) }
    }
}

/// `len` is that of all the loops' runs, and the part lies within it.
///
/// # Safety
/// As for [`Copying::copy_part`].
unsafe fn copy_part(run: usize, loops: &[Loop], len: usize, part: Range<usize>, from: *const u8, to: *mut u8) {
    if part.is_empty() {
        return;
    }
    // SAFETY: the caller vouches for the part.
    unsafe {
        let [ref inner @ .., outermost] = *loops else {
            return ptr::copy_nonoverlapping(from.wrapping_add(part.start), to.wrapping_add(part.start), part.len());
        };
        let turn_len = len / outermost.count;
        let mut done = part.start;
        // The end of a turn, whole turns, and the start of a turn.
        while done < part.end {
            let turn = (done / turn_len) as isize;
            let from = from.wrapping_offset(turn * outermost.from_stride);
            let to = to.wrapping_offset(turn * outermost.to_stride);
            let start = done % turn_len;
            let count = (part.end - done) / turn_len;
            if start == 0 && count > 0 {
                copy_turns(run, inner, Loop { count, ..outermost }, from, to);
                done += count * turn_len;
            } else {
                let end = turn_len.min(start + part.end - done);
                copy_part(run, inner, turn_len, start..end, from, to);
                done += end - start;
            }
        }
    }
}

/// # Safety
/// As for [`Copying::copy`].
unsafe fn copy_turns(run: usize, inner: &[Loop], outermost: Loop, mut from: *const u8, mut to: *mut u8) {
    // SAFETY: the caller vouches for all the runs.
    unsafe {
        let [ref innermost @ .., next] = *inner else {
            // With its length known, a short run is copied by one or two instructions.
            return match run {
                4 => copy_runs(4, outermost, from, to),
                8 => copy_runs(8, outermost, from, to),
                16 => copy_runs(16, outermost, from, to),
                _ => copy_runs(run, outermost, from, to),
            };
        };
        for _ in 0..outermost.count {
            copy_turns(run, innermost, next, from, to);
            from = from.wrapping_offset(outermost.from_stride);
            to = to.wrapping_offset(outermost.to_stride);
        }
    }
}

/// # Safety
/// As for [`Copying::copy`].
#[inline(always)]
unsafe fn copy_runs(run: usize, Loop { count, from_stride, to_stride }: Loop, from: *const u8, to: *mut u8) {
    for index in 0..count as isize {
        // SAFETY: the caller vouches for all the runs.
        unsafe { ptr::copy_nonoverlapping(from.offset(index * from_stride), to.offset(index * to_stride), run) };
    }
}

#[test]
fn any_part_is_packed_and_unpacked_as_by_indexing() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..500 {
        // The array has 4 × 4 × 4 elements, and each axis is taken in part, forwards or backwards.
        let size = [1, 3, 4, 8, 16][random.usize(..5)];
        let mut offsets = Vec::from_iter(0..size as isize);
        let mut levels = Vec::new();
        let mut first = 0;
        for axis in 0..random.u32(..4) {
            let step = (size << (2 * axis)) as isize;
            let level = Level { count: random.usize(..=4), stride: if random.bool() { step } else { -step } };
            first += if level.stride < 0 { 3 * step } else { 0 };
            let shifted = |turn: isize| Vec::from_iter(offsets.iter().map(|offset| offset + turn * level.stride));
            offsets = (0..level.count as isize).flat_map(shifted).collect();
            levels.push(level);
        }
        let places = Vec::from_iter(offsets.iter().map(|offset| (first + offset) as usize));
        let packing = Copying::packing(size, levels.into_iter());
        let array = Vec::from_iter((0..64 * size).map(|_| random.u8(1..)));
        let mut packed = vec![0; places.len()];
        let mut unpacked = vec![0; array.len()];
        let end = random.usize(..=places.len() + 1);
        let start = random.usize(..=end);
        // SAFETY: all the places lie in the arrays.
        unsafe {
            packing.copy(array.as_ptr().offset(first), packed.as_mut_ptr());
            packing.reversed().copy_part(start..end, packed.as_ptr(), unpacked.as_mut_ptr().offset(first));
        }
        assert_eq!(packed, Vec::from_iter(places.iter().map(|place| array[*place])));
        let mut expected = vec![0; array.len()];
        places.iter().take(end).skip(start).for_each(|place| expected[*place] = array[*place]);
        assert_eq!(unpacked, expected);
    }
}
