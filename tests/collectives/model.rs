//! A collective as plain copies and folds between all ranks' buffers, in one process.

use std::fmt::Debug;
use std::ops::Range;

use cobre_mpi::ReduceOp::{self, *};
use cobre_mpi::library::Defect;
use fastrand::Rng;

use crate::run::Mode;
use Collective::*;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Collective {
    Barrier,
    Broadcast,
    Gather,
    Scatter,
    Allgather,
    Alltoall,
    Gatherv,
    Scatterv,
    Allgatherv,
    Alltoallv,
    Reduce,
    Allreduce,
    Scan,
    Exscan,
    ReduceScatterBlock,
    ReduceScatter,
}

impl Collective {
    pub fn reduces(self) -> bool {
        matches!(self, Reduce | Allreduce | Scan | Exscan | ReduceScatterBlock | ReduceScatter)
    }
}

/// Each collective, and whether it is in place.
#[rustfmt::skip]
pub const COLLECTIVES: [(Collective, bool); 25] = [
    (Barrier, true), (Broadcast, true), (Gather, false), (Gather, true), (Scatter, false), (Scatter, true),
    (Allgather, false), (Allgather, true), (Alltoall, false), (Alltoall, true), (Gatherv, false), (Scatterv, false),
    (Allgatherv, false), (Allgatherv, true), (Alltoallv, false), (Reduce, false), (Reduce, true), (Allreduce, false),
    (Allreduce, true), (Scan, false), (Scan, true), (Exscan, false), (Exscan, true), (ReduceScatterBlock, false),
    (ReduceScatter, false),
];

pub const REDUCTIONS: [ReduceOp; 10] =
    [Sum, Max, Min, Prod, BitwiseOr, BitwiseAnd, BitwiseXor, LogicalOr, LogicalAnd, LogicalXor];

#[derive(Debug)]
pub struct Case {
    pub collective: Collective,
    pub in_place: bool,
    pub mode: Mode,
    pub op: ReduceOp,
    /// Of a block; the most, where blocks differ.
    pub length: usize,
    pub root: usize,
    pub usize_counts: bool,
    pub size: usize,
    pub seed: u64,
}

#[derive(Clone, Copy)]
pub enum Buffer {
    Send,
    Recv,
}

/// One of a rank's buffers: its length, and the part that goes to or comes from each peer.
#[derive(Clone)]
pub struct Side {
    pub len: usize,
    pub parts: Vec<Range<usize>>,
}

impl Case {
    fn random(&self, keys: [usize; 3]) -> Rng {
        Rng::with_seed(keys.iter().fold(self.seed, |seed, key| seed * 64 + *key as u64))
    }

    /// The length of an uneven block, which is often empty.
    pub fn count(&self, from: usize, to: usize) -> usize {
        let mut random = self.random([0, from, to]);
        if random.u8(..4) == 0 { 0 } else { random.usize(..=self.length) }
    }

    /// What a rank sends, and what it receives. In place, both are in the second buffer.
    pub fn sides(&self, me: usize) -> (Side, Side) {
        let n = self.length;
        let ranks = 0..self.size;
        let at_root = me == self.root;
        let side = |len, part: &dyn Fn(usize) -> Range<usize>| Side { len, parts: ranks.clone().map(part).collect() };
        let whole = |len, with: &dyn Fn(usize) -> bool| side(len, &|peer| 0..if with(peer) { len } else { 0 });
        let to_all = |len| whole(len, &|_| true);
        let to_root = |len| whole(len, &|peer| peer == self.root);
        let blocks = side(n * self.size, &|peer| peer * n..(peer + 1) * n);
        let nothing = to_all(0);
        let if_root = |side| if at_root { side } else { nothing.clone() };
        let scattered = |key, count: &dyn Fn(usize) -> usize| {
            let mut random = self.random([key, me, 0]);
            let mut order = Vec::from_iter(ranks.clone());
            let mut side = nothing.clone();
            let widest_gap = random.usize(..2) * 7;
            random.shuffle(&mut order);
            for peer in order {
                let start = side.len + random.usize(..=widest_gap);
                side.len = start + count(peer);
                side.parts[peer] = start..side.len;
            }
            side
        };
        let own = |side: &Side, with: &dyn Fn(usize) -> bool| {
            let parts = ranks.clone().map(|peer| if with(peer) { side.parts[me].clone() } else { 0..0 });
            Side { len: side.len, parts: parts.collect() }
        };
        let uneven = |rank| self.count(rank, rank);
        match (self.collective, self.in_place) {
            (Barrier, _) => (nothing.clone(), nothing),
            (Broadcast, _) => (if_root(to_all(n)), to_root(n)),
            (Gather, true) if at_root => (own(&blocks, &|peer| peer == me), blocks),
            (Gather, true) => (to_root(n), whole(n, &|_| false)),
            (Gather, _) => (to_root(n), if_root(blocks)),
            (Scatter, true) if at_root => (blocks.clone(), own(&blocks, &|peer| peer == me)),
            (Scatter, _) => (if_root(blocks), to_root(n)),
            (Allgather, true) => (own(&blocks, &|_| true), blocks),
            (Allgather, _) => (to_all(n), blocks),
            (Alltoall, _) => (blocks.clone(), blocks),
            (Gatherv, _) => (to_root(uneven(me)), if_root(scattered(1, &uneven))),
            (Scatterv, _) => (if_root(scattered(1, &uneven)), to_root(uneven(me))),
            (Allgatherv, true) => (own(&scattered(1, &uneven), &|_| true), scattered(1, &uneven)),
            (Allgatherv, _) => (to_all(uneven(me)), scattered(1, &uneven)),
            (Alltoallv, _) => (scattered(1, &|to| self.count(me, to)), scattered(2, &|from| self.count(from, me))),
            (Reduce, _) => (to_root(n), whole(n, &|_| at_root)),
            (Allreduce, _) => (to_all(n), to_all(n)),
            (Scan, _) => (to_all(n), whole(n, &|from| from <= me)),
            (Exscan, _) => (to_all(n), whole(n, &|from| from < me)),
            (ReduceScatterBlock, _) => (blocks, to_all(n)),
            (ReduceScatter, _) => {
                let start = |rank| (0..rank).map(uneven).sum();
                (side(start(self.size), &|to| start(to)..start(to + 1)), to_all(uneven(me)))
            }
        }
    }

    /// What a rank's send buffer or receive buffer holds before a round.
    pub fn data<T: Element>(&self, rank: usize, buffer: Buffer, round: usize) -> Vec<T> {
        let (send, recv) = self.sides(rank);
        let (key, len) = match buffer {
            Buffer::Send => (3, send.len),
            Buffer::Recv => (4, recv.len),
        };
        let mut random = self.random([key, rank, round]);
        let small = self.op == Sum && size_of::<T>() <= 2 && Defect::NarrowSumSaturates.is_present();
        // Long buffers repeat, with a period that no block has.
        let period: Vec<T> = (0..len.min(1009)).map(|_| T::draw(&mut random, small)).collect();
        let mut data = period.repeat(len.div_ceil(1009));
        data.truncate(len);
        data
    }

    pub fn expected<T: Element>(&self, me: usize, round: usize) -> Vec<T> {
        let mut result = self.data::<T>(me, Buffer::Recv, round);
        let mut first = true;
        let sent_from = if self.in_place { Buffer::Recv } else { Buffer::Send };
        let (_, recv) = self.sides(me);
        if self.collective == Exscan && self.in_place && me == 0 {
            result.fill(T::identity(self.op));
        }
        for (from, part) in recv.parts.into_iter().enumerate() {
            if part.is_empty() {
                continue;
            }
            let source = self.data::<T>(from, sent_from, round);
            let source = &source[self.sides(from).0.parts[me].clone()];
            let target = &mut result[part];
            if first || !self.collective.reduces() {
                target.copy_from_slice(source);
            } else {
                for (a, b) in target.iter_mut().zip(source) {
                    *a = a.combine(*b, self.op);
                }
            }
            first = false;
        }
        result
    }
}

pub trait Element: bytemuck::Pod + PartialEq + Debug {
    /// `small` values have sums that fit any type.
    fn draw(random: &mut Rng, small: bool) -> Self;

    fn combine(self, _: Self, _: ReduceOp) -> Self {
        unreachable!()
    }

    fn identity(_: ReduceOp) -> Self {
        unreachable!()
    }

    fn suits(_: ReduceOp) -> bool {
        true
    }
}

impl Element for [u8; 3] {
    fn draw(random: &mut Rng, _: bool) -> Self {
        [(); 3].map(|()| random.u8(..))
    }
}

macro_rules! floats {
    ($($float:ty),*) => {$(
        impl Element for $float {
            /// Sums and products of these are exact in any order.
            fn draw(random: &mut Rng, _: bool) -> Self {
                Self::from(random.i8(-30..30)) / 4.0
            }

            fn combine(self, other: Self, op: ReduceOp) -> Self {
                match op {
                    Sum => self + other,
                    Max => self.max(other),
                    Min => self.min(other),
                    Prod => self * other,
                    _ => unreachable!("{op:?} is not for floats"),
                }
            }

            fn identity(op: ReduceOp) -> Self {
                match op {
                    Max => Self::NEG_INFINITY,
                    Min => Self::INFINITY,
                    Prod => 1.0,
                    _ => 0.0,
                }
            }

            fn suits(op: ReduceOp) -> bool {
                matches!(op, Sum | Max | Min | Prod)
            }
        }
    )*};
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl Element for $integer {
            fn draw(random: &mut Rng, small: bool) -> Self {
                (if random.u8(..4) == 0 { 0 } else if small { random.u64(..30) } else { random.u64(..) }) as Self
            }

            fn combine(self, other: Self, op: ReduceOp) -> Self {
                match op {
                    Sum => self.wrapping_add(other),
                    Max => self.max(other),
                    Min => self.min(other),
                    Prod => self.wrapping_mul(other),
                    BitwiseOr => self | other,
                    BitwiseAnd => self & other,
                    BitwiseXor => self ^ other,
                    LogicalOr => (self != 0 || other != 0).into(),
                    LogicalAnd => (self != 0 && other != 0).into(),
                    _ => ((self != 0) != (other != 0)).into(),
                }
            }

            fn identity(op: ReduceOp) -> Self {
                match op {
                    Max => Self::MIN,
                    Min => Self::MAX,
                    Prod | LogicalAnd => 1,
                    BitwiseAnd => !0,
                    _ => 0,
                }
            }
        }
    )*};
}

floats!(f32, f64);
integers!(i8, i16, i32, i64, isize, u8, u16, u32, u64, usize);
