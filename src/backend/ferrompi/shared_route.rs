//! The shared route: [slots](super::slots) in an MPI window.

use std::sync::atomic::{AtomicU64, Ordering, Ordering::Relaxed};
use std::{hint, thread};

use bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};

use super::slots::{Mismatch, Round, SLOTS_PER_RANK, Slot};
use crate::backend::communicator::{CommData, ReduceOp};
use crate::base::element::DatatypeTag;
use crate::comm::{Communicator, Turn};
use crate::error::{Error, MpiErrorClass, Result};
use crate::rma::SharedWindow;

/// Every rank reads every other rank's values, so longer reductions are left to MPI's trees.
pub(super) const MAX_BYTES: usize = 256;
const WORDS: usize = MAX_BYTES / size_of::<u64>();

/// A waiting rank polls this many times, which takes about a microsecond, before it yields its core.
const SPINS: u32 = 48;
/// A waiting rank yields this many times before it also calls MPI, which some libraries are slow to return from.
const YIELDS_WITHOUT_MPI: u32 = 8;

/// The label of a barrier. An allreduce has at least one element, so its label is never 0.
const BARRIER: u16 = 0;
/// From its high bits to its low, the label of an allreduce holds the length, the element type and the operation.
const LEN_SHIFT: u32 = 6;
const TYPE_SHIFT: u32 = 2;
const OP_MASK: u16 = (1 << TYPE_SHIFT) - 1;

/// A slot as it lies in the window. Processors fetch cache lines in pairs, hence the alignment of 128 bytes.
#[derive(Clone, Copy)]
#[repr(C, align(128))]
struct AlignedSlot<W> {
    /// It shares a cache line with the first seven words.
    stamp: W,
    /// There are enough words to fill the last 128 bytes, so that the struct has no padding.
    words: [W; (1 + WORDS).next_multiple_of(16) - 1],
}

// SAFETY: it holds nothing but integers, for which zero is valid.
unsafe impl Zeroable for AlignedSlot<u64> {}
// SAFETY: it holds nothing but integers, whose total size is a multiple of the alignment, so there is no padding.
unsafe impl Pod for AlignedSlot<u64> {}

impl Slot for AlignedSlot<AtomicU64> {
    #[inline(always)]
    fn stamp(&self, order: Ordering) -> u64 {
        self.stamp.load(order)
    }

    #[inline(always)]
    fn set_stamp(&self, stamp: u64, order: Ordering) {
        self.stamp.store(stamp, order);
    }

    #[inline(always)]
    fn word(&self, index: usize) -> u64 {
        self.words[index].load(Relaxed)
    }

    #[inline(always)]
    fn set_word(&self, index: usize, word: u64) {
        self.words[index].store(word, Relaxed);
    }
}

/// Barriers and small reductions among the ranks of one node.
pub(super) struct SharedRoute {
    /// Rank 0's part has every rank's slots.
    window: SharedWindow<[AlignedSlot<u64>; SLOTS_PER_RANK]>,
    /// A communicator to probe, so that MPI makes progress. No message is ever sent on it, since a probe that finds a
    /// message returns without making any.
    for_progress: Communicator,
    /// Only the thread that has the turn on the backend's communicator uses it.
    last_round: AtomicU64,
}

impl SharedRoute {
    /// Collective. It fails on all ranks or on none.
    pub(super) fn new(node: &Communicator) -> Result<Self> {
        let local_count = if node.rank() == 0 { node.size() as usize } else { 0 };
        let window = SharedWindow::allocate(node, local_count)?;
        Ok(Self { window, for_progress: node.duplicate()?, last_round: AtomicU64::new(0) })
    }

    /// `comm` is the one that the route was made on.
    pub(super) fn barrier(&self, comm: &Communicator) -> Result<()> {
        let turn = comm.begin_collective("barrier", |call| call)?;
        self.exchange(&turn, BARRIER, &mut [], |word, _| word)
    }

    /// Reduces `send` into `recv`, or `recv` in place if `send` is `None`. `given` is the caller's element type. Floats
    /// can only be summed.
    #[inline]
    pub(super) fn allreduce<T: CommData>(
        &self,
        turn: &Turn,
        send: Option<&[T]>,
        recv: &mut [T],
        op: ReduceOp,
        given: DatatypeTag,
    ) -> Result<()> {
        let mut words = [0; WORDS];
        let words = &mut words[..size_of_val(recv).div_ceil(size_of::<u64>())];
        cast_slice_mut(words)[..recv.len()].copy_from_slice(send.unwrap_or(recv));
        let label = (recv.len() as u16) << LEN_SHIFT | (given as u16) << TYPE_SHIFT | op as u16;
        self.exchange(turn, label, words, |a, b| combine(T::TAG, op, a, b))?;
        recv.copy_from_slice(&cast_slice(words)[..recv.len()]);
        Ok(())
    }

    /// Runs the next round, which replaces `words` with the combination of all ranks' words.
    #[inline(always)]
    fn exchange(&self, _: &Turn, label: u16, words: &mut [u64], combine: impl Fn(u64, u64) -> u64) -> Result<()> {
        let round = self.last_round.load(Relaxed) + 1;
        self.last_round.store(round, Relaxed);
        // SAFETY: the window lives as long as `self`, and every rank uses it through these atomics alone.
        let slots =
            unsafe { &*(self.window.address_of(0).as_ptr() as *const [[AlignedSlot<AtomicU64>; SLOTS_PER_RANK]]) };
        let rank = self.for_progress.rank() as usize;
        let mut polls = 0_u32;
        let pause = || {
            polls = polls.saturating_add(1);
            if polls <= SPINS { hint::spin_loop() } else { self.yield_core(polls - SPINS) }
        };
        let agreement = Round { rank, number: round, label }.run(slots, words, combine, pause);
        agreement.map_err(|other| mismatch_error(rank, label, other))
    }

    /// The rank that is late may need this core, or may be waiting for a nonblocking operation of this rank to make
    /// progress.
    #[cold]
    fn yield_core(&self, yields: u32) {
        if yields > YIELDS_WITHOUT_MPI {
            let _ = self.for_progress.iprobe::<u8>(Communicator::ANY_SOURCE, Communicator::ANY_TAG);
        }
        thread::yield_now();
    }
}

#[cold]
fn mismatch_error(rank: usize, label: u16, other: Mismatch) -> Error {
    let same_len = label >> LEN_SHIFT == other.label >> LEN_SHIFT;
    let same_op = label & OP_MASK == other.label & OP_MASK;
    let types = if same_len && same_op { " on another type" } else { "" };
    let own_call = describe_call(rank, label);
    let other_call = describe_call(other.rank, other.label);
    Error::invalid(MpiErrorClass::Arg, "the ranks disagree", format_args!("{own_call}, {other_call}{types}"))
}

fn describe_call(rank: usize, label: u16) -> String {
    if label == BARRIER {
        return format!("rank {rank} called barrier");
    }
    let ops = [ReduceOp::Sum, ReduceOp::Min, ReduceOp::Max, ReduceOp::BitwiseOr];
    let op = ops.into_iter().find(|op| *op as u16 == label & OP_MASK).expect("two bits name one of four operations");
    format!("rank {rank} called allreduce ({op:?} of {} elements)", label >> LEN_SHIFT)
}

/// Combines the elements that two words hold.
#[inline(always)]
fn combine(tag: DatatypeTag, op: ReduceOp, a: u64, b: u64) -> u64 {
    #[inline(always)]
    fn each<N: Pod>(a: u64, b: u64, combine: impl Fn(N, N) -> N) -> u64 {
        let mut result = [a];
        for (a, b) in cast_slice_mut(&mut result).iter_mut().zip(cast_slice(&[b])) {
            *a = combine(*a, *b);
        }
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
