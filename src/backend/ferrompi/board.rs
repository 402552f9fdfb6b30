//! The shared route: [slots](super::slots) in an MPI window.

use std::sync::atomic::{AtomicU64, Ordering, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};
use std::{hint, thread};

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};

use super::slots::{Slot, TURNS, Turn};
use crate::backend::{CommData, ReduceOp};
use crate::lifecycle::Pass;
use crate::{Communicator, DatatypeTag, Error, MpiErrorClass, Result, SharedWindow};

/// Every rank reads every other's values, so longer ones are left to MPI's trees.
pub(super) const MOST_BYTES: usize = 256;
const WORDS: usize = MOST_BYTES / size_of::<u64>();

/// A waiting rank looks this many times before it gives up its core, which takes about a microsecond.
const SPINS: u32 = 48;
/// It gives up its core this many times before it also calls MPI, which some libraries are slow to return from.
const QUIET_YIELDS: u32 = 8;

const BARRIER: u16 = 0;
/// In the order of [`ReduceOp`].
const OPS: [ReduceOp; 4] = [ReduceOp::Sum, ReduceOp::Min, ReduceOp::Max, ReduceOp::BitwiseOr];

/// The stamp shares a cache line with the first seven words. Processors fetch lines in pairs, hence 128.
#[derive(Clone, Copy)]
#[repr(C, align(128))]
struct Lines<W>([W; (1 + WORDS).next_multiple_of(16)]);

// SAFETY: nothing but integers, whose size is a multiple of the alignment.
unsafe impl Zeroable for Lines<u64> {}
// SAFETY: as above.
unsafe impl Pod for Lines<u64> {}

impl Slot for Lines<AtomicU64> {
    #[inline(always)]
    fn stamp(&self, order: Ordering) -> u64 {
        self.0[0].load(order)
    }

    #[inline(always)]
    fn set_stamp(&self, stamp: u64, order: Ordering) {
        self.0[0].store(stamp, order);
    }

    #[inline(always)]
    fn word(&self, index: usize) -> u64 {
        self.0[1 + index].load(Relaxed)
    }

    #[inline(always)]
    fn set_word(&self, index: usize, word: u64) {
        self.0[1 + index].store(word, Relaxed);
    }
}

pub(super) struct Board {
    /// Rank 0's part has every rank's slots.
    window: SharedWindow<[Lines<u64>; TURNS]>,
    /// No message is ever sent here. A probe that finds one would return without helping any other along.
    silent: Communicator,
    last_round: Mutex<u64>,
}

impl Board {
    /// Collective. It fails on all ranks or on none.
    pub(super) fn new(node: &Communicator) -> Result<Self> {
        let window =
            SharedWindow::allocate_freeing_lazily(node, if node.rank() == 0 { node.size() as usize } else { 0 })?;
        Ok(Self { window, silent: node.duplicate()?, last_round: Mutex::new(0) })
    }

    pub(super) fn barrier(&self) -> Result<()> {
        self.exchange(BARRIER, &mut [], |word, _| word)
    }

    /// `send` is `None` in place. Floats can only be summed.
    #[inline]
    pub(super) fn allreduce<T: CommData>(
        &self,
        send: Option<&[T]>,
        recv: &mut [T],
        op: ReduceOp,
        given: DatatypeTag,
    ) -> Result<()> {
        let mut words = [0; WORDS];
        let words = &mut words[..size_of_val(recv).div_ceil(size_of::<u64>())];
        cast_slice_mut(words)[..recv.len()].copy_from_slice(send.unwrap_or(recv));
        let label = (recv.len() as u16) << 6 | (given as u16) << 2 | op as u16;
        self.exchange(label, words, |a, b| combine(T::TAG, op, a, b))?;
        recv.copy_from_slice(&cast_slice(words)[..recv.len()]);
        Ok(())
    }

    #[inline(always)]
    fn exchange(&self, label: u16, words: &mut [u64], combine: impl Fn(u64, u64) -> u64) -> Result<()> {
        let _pass = Pass::to_begin()?;
        let mut round = self.last_round.lock().unwrap_or_else(PoisonError::into_inner);
        *round += 1;
        // SAFETY: the window lives as long as `self`, and every rank uses it through these atomics alone.
        let slots = unsafe { &*(self.window.address_of(0).as_ptr() as *const [[Lines<AtomicU64>; TURNS]]) };
        let rank = self.silent.rank() as usize;
        let mut looks = 0_u32;
        let pause = || {
            looks = looks.saturating_add(1);
            if looks <= SPINS { hint::spin_loop() } else { self.stand_back(looks - SPINS) }
        };
        let agreement = Turn { rank, round: *round, label }.take(slots, words, combine, pause);
        agreement.map_err(|other| mismatch((rank, label), other))
    }

    /// The rank that is late may need this core, or be waiting for an operation that this rank has started.
    #[cold]
    fn stand_back(&self, times: u32) {
        if times > QUIET_YIELDS {
            let _ = self.silent.iprobe::<u8>(Communicator::ANY_SOURCE, Communicator::ANY_TAG);
        }
        thread::yield_now();
    }
}

#[cold]
fn mismatch(own: (usize, u16), other: (usize, u16)) -> Error {
    let describe = |(rank, label): (usize, u16)| match label {
        BARRIER => format!("rank {rank} called barrier"),
        _ => format!("rank {rank} called allreduce ({:?} of {} elements)", OPS[usize::from(label % 4)], label >> 6),
    };
    let types = if own.1 ^ other.1 < 1 << 6 && own.1 % 4 == other.1 % 4 { " on another type" } else { "" };
    Error::invalid(
        MpiErrorClass::Arg,
        "the ranks disagree",
        format_args!("{}, {}{types}", describe(own), describe(other)),
    )
}

/// Combines the elements that two words hold.
#[inline(always)]
fn combine(tag: DatatypeTag, op: ReduceOp, a: u64, b: u64) -> u64 {
    #[inline(always)]
    fn each<N: Pod>(a: u64, b: u64, combine: impl Fn(N, N) -> N) -> u64 {
        let mut result = [a];
        cast_slice_mut(&mut result).iter_mut().zip(cast_slice(&[b])).for_each(|(a, b)| *a = combine(*a, *b));
        result[0]
    }
    macro_rules! by_type {
        ($($tag:ident $integer:ty),*) => {
            match (tag, op) {
                (_, ReduceOp::BitwiseOr) => a | b,
                (DatatypeTag::F32, _) => each::<f32>(a, b, |a, b| a + b),
                (DatatypeTag::F64, _) => each::<f64>(a, b, |a, b| a + b),
                $(
                    (DatatypeTag::$tag, ReduceOp::Sum) => each(a, b, <$integer>::wrapping_add),
                    (DatatypeTag::$tag, ReduceOp::Min) => each(a, b, <$integer>::min),
                    (DatatypeTag::$tag, ReduceOp::Max) => each(a, b, <$integer>::max),
                )*
            }
        };
    }
    by_type!(I8 i8, I16 i16, I32 i32, I64 i64, U8 u8, U16 u16, U32 u32, U64 u64)
}
