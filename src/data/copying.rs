//! The loops that copy strided data: for layouts, array exchanges and ndarray's views.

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
    pub(crate) fn packing(mut run: usize, levels: impl Iterator<Item = Level>) -> Self {
        let mut loops = Vec::new();
        let mut packed = run;
        for Level { count, stride } in levels.filter(|level| level.count != 1) {
            if loops.is_empty() && stride == run as isize {
                run *= count;
            } else {
                loops.push(Loop { count, from_stride: stride, to_stride: packed as isize });
            }
            packed *= count;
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
        unsafe { copy_all(self.run, &self.loops, from, to) }
    }

    /// Copies the first `bytes` at most.
    ///
    /// # Safety
    /// As for [`Self::copy`].
    pub(crate) unsafe fn copy_first(&self, mut bytes: usize, mut from: *const u8, mut to: *mut u8) {
        let mut loops = self.loops.clone();
        // Each loop makes its whole turns, and leaves the rest to the loops inside its next turn.
        while let Some(outermost) = loops.pop() {
            let turn = self.run * loops.iter().map(|each| each.count).product::<usize>();
            let count = bytes.checked_div(turn).unwrap_or(0).min(outermost.count);
            loops.push(Loop { count, ..outermost });
            // SAFETY: they are some of the runs.
            unsafe { copy_all(self.run, &loops, from, to) };
            loops.pop();
            if count == outermost.count || turn == 0 {
                return;
            }
            bytes -= count * turn;
            from = from.wrapping_offset(count as isize * outermost.from_stride);
            to = to.wrapping_offset(count as isize * outermost.to_stride);
        }
        // SAFETY: it is a part of one run.
        unsafe { ptr::copy_nonoverlapping(from, to, bytes.min(self.run)) }
    }
}

/// # Safety
/// As for [`Copying::copy`].
unsafe fn copy_all(run: usize, loops: &[Loop], mut from: *const u8, mut to: *mut u8) {
    // SAFETY: the caller vouches for all the runs.
    unsafe {
        match *loops {
            [] => ptr::copy_nonoverlapping(from, to, run),
            // With its length known, a short run is copied by one or two instructions.
            [only] => match run {
                4 => copy_runs(4, only, from, to),
                8 => copy_runs(8, only, from, to),
                16 => copy_runs(16, only, from, to),
                _ => copy_runs(run, only, from, to),
            },
            [ref inner @ .., outermost] => {
                for _ in 0..outermost.count {
                    copy_all(run, inner, from, to);
                    from = from.wrapping_offset(outermost.from_stride);
                    to = to.wrapping_offset(outermost.to_stride);
                }
            }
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
fn any_first_part_is_packed_and_unpacked_as_by_indexing() {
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
        let bytes = random.usize(..=places.len() + 1);
        // SAFETY: all the places lie in the arrays.
        unsafe {
            packing.copy(array.as_ptr().offset(first), packed.as_mut_ptr());
            packing.reversed().copy_first(bytes, packed.as_ptr(), unpacked.as_mut_ptr().offset(first));
        }
        assert_eq!(packed, Vec::from_iter(places.iter().map(|place| array[*place])));
        let mut expected = vec![0; array.len()];
        places.iter().take(bytes).for_each(|place| expected[*place] = array[*place]);
        assert_eq!(unpacked, expected);
    }
}
