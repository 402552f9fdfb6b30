//! Which boxes of cells a rank sends and receives. Each rank works its own out alone, axis by axis.

use std::array;
use std::collections::BTreeMap;

use super::split::{Split, digits};

/// A box within a rank's array, whose indices count the ghosts too.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Part<const N: usize> {
    pub(super) start: [usize; N],
    pub(super) lens: [usize; N],
}

impl<const N: usize> Part<N> {
    pub(super) fn cells(&self) -> usize {
        self.lens.iter().product()
    }

    /// The first cell of each row.
    #[inline(always)]
    pub(super) fn rows(self) -> impl Iterator<Item = [usize; N]> {
        let mut next = (self.cells() > 0).then_some(self.start);
        std::iter::from_fn(
            #[inline(always)]
            move || {
                let row = next.take()?;
                let mut following = row;
                for axis in (0..N - 1).rev() {
                    following[axis] += 1;
                    if following[axis] < self.start[axis] + self.lens[axis] {
                        next = Some(following);
                        break;
                    }
                    following[axis] = self.start[axis];
                }
                Some(row)
            },
        )
    }
}

/// How far apart the cells are along each axis, in an array with those dimensions.
#[inline(always)]
pub(super) fn strides<const N: usize>(dims: [usize; N]) -> [usize; N] {
    let mut strides = [1; N];
    for axis in (0..N - 1).rev() {
        strides[axis] = strides[axis + 1] * dims[axis + 1];
    }
    strides
}

#[inline(always)]
pub(super) fn offset<const N: usize>(cell: [usize; N], strides: [usize; N]) -> usize {
    (0..N).map(|axis| cell[axis] * strides[axis]).sum()
}

/// For each rank, this one included, the parts in the order in which they travel. None is empty.
pub(super) type Parts<const N: usize> = BTreeMap<usize, Vec<Part<N>>>;

#[derive(Default)]
pub(super) struct Plan<const N: usize> {
    pub(super) sends: Parts<N>,
    pub(super) receives: Parts<N>,
}

/// What a part is along one axis: some indices of this rank's array, and the other end's coordinate.
#[derive(Clone, Copy)]
struct Stretch {
    peer: usize,
    start: usize,
    len: usize,
    /// Whether the receiver has them as ghosts along this axis.
    is_ghost: bool,
}

impl<const N: usize> Plan<N> {
    /// From the owners to the ghosts. A rank with no cells has none.
    pub(super) fn of_ghosts(split: &Split<N>, rank: usize) -> Self {
        let has_cells = split.box_of(rank).iter().all(|range| !range.is_empty());
        let Some(own) = split.coordinates(rank).filter(|_| has_cells) else { return Self::default() };
        let received =
            array::from_fn(|axis| Vec::from_iter(sources(split, axis, own[axis]).into_iter().map(|(at, _)| at)));
        let sent = array::from_fn(|axis| {
            // A rank has ghosts of this one's cells just if this one has some of that one's.
            let mut peers = Vec::from_iter(received[axis].iter().map(|stretch: &Stretch| stretch.peer));
            peers.sort_unstable();
            peers.dedup();
            let mut sent = Vec::new();
            for peer in peers {
                let wanted = sources(split, axis, peer).into_iter().filter(|(at, _)| at.peer == own[axis]);
                sent.extend(wanted.map(|(at, start)| Stretch { peer, start, ..at }));
            }
            sent
        });
        let most_ghost_axes = if split.has_corners { N } else { 1 };
        let is_wanted = |ghost_axes| (1..=most_ghost_axes).contains(&ghost_axes);
        Self { sends: parts(split, sent, is_wanted), receives: parts(split, received, is_wanted) }
    }

    /// From one split to another of the same shape.
    pub(super) fn between(from: &Split<N>, to: &Split<N>, rank: usize) -> Self {
        Self { sends: overlaps(from, rank, to), receives: overlaps(to, rank, from) }
    }

    pub(super) fn reversed(self) -> Self {
        Self { sends: self.receives, receives: self.sends }
    }
}

/// Who owns each index along an axis of the array at that coordinate, and where each stretch begins in its owner's array.
fn sources<const N: usize>(split: &Split<N>, axis: usize, coordinate: usize) -> Vec<(Stretch, usize)> {
    let total = split.shape[axis];
    let width = split.ghosts[axis];
    let own = split.share(axis, coordinate);
    let (below, above) =
        if split.periodic[axis] { (width, width) } else { (width.min(own.start), width.min(total - own.end)) };
    let ghosts = |mut start: usize, mut index: usize, mut left: usize| {
        let mut stretches = Vec::new();
        while left > 0 {
            index %= total;
            let peer = split.coordinate_of(axis, index);
            let theirs = split.share(axis, peer);
            let len = left.min(theirs.end - index);
            stretches.push((Stretch { peer, start, len, is_ghost: true }, width + index - theirs.start));
            start += len;
            index += len;
            left -= len;
        }
        stretches
    };
    [
        ghosts(width - below, own.start + total - below % total, below),
        vec![(Stretch { peer: coordinate, start: width, len: own.len(), is_ghost: false }, width)],
        ghosts(width + own.len(), own.end, above),
    ]
    .concat()
}

/// The parts of a rank's box in one split that each rank has in another.
fn overlaps<const N: usize>(split: &Split<N>, rank: usize, other: &Split<N>) -> Parts<N> {
    let own = split.box_of(rank);
    let stretches = array::from_fn(|axis| {
        let mut stretches = Vec::new();
        let mut index = own[axis].start;
        while index < own[axis].end {
            let peer = other.coordinate_of(axis, index);
            let len = other.share(axis, peer).end.min(own[axis].end) - index;
            stretches.push(Stretch { peer, start: split.ghosts[axis] + index - own[axis].start, len, is_ghost: false });
            index += len;
        }
        stretches
    });
    parts(other, stretches, |_| true)
}

/// Takes a stretch of each axis in every way, the last axis running fastest. `is_wanted` is told how many are of ghosts.
fn parts<const N: usize>(
    peers: &Split<N>,
    stretches: [Vec<Stretch>; N],
    is_wanted: impl Fn(usize) -> bool,
) -> Parts<N> {
    let counts = stretches.each_ref().map(Vec::len);
    let mut parts = Parts::new();
    for number in 0..counts.iter().product() {
        let choice = digits(number, counts);
        let chosen: [Stretch; N] = array::from_fn(|axis| stretches[axis][choice[axis]]);
        if is_wanted(chosen.iter().filter(|stretch| stretch.is_ghost).count()) {
            let part = Part { start: chosen.map(|stretch| stretch.start), lens: chosen.map(|stretch| stretch.len) };
            parts.entry(peers.rank_at(chosen.map(|stretch| stretch.peer))).or_default().push(part);
        }
    }
    parts
}

#[test]
fn on_4096_ranks_a_plan_has_one_part_for_each_neighbour_however_many_cells_there_are() {
    for side in [64, 1 << 20] {
        let cube = Split { shape: [side; 3], ranks: [16; 3], periodic: [true; 3], ghosts: [2; 3], has_corners: true };
        let pencils = |ranks| Split { ranks, ..cube };
        let plans_of = |rank| {
            [
                Plan::of_ghosts(&Split { has_corners: false, ..cube }, rank),
                Plan::of_ghosts(&cube, rank),
                Plan::between(&pencils([64, 64, 1]), &pencils([64, 1, 64]), rank),
            ]
        };
        for rank in [0, 1234, 4095] {
            for (index, (plan, neighbours)) in plans_of(rank).into_iter().zip([6, 26, 64]).enumerate() {
                for parts in [&plan.sends, &plan.receives] {
                    assert_eq!(Vec::from_iter(parts.values().map(Vec::len)), vec![1; neighbours]);
                }
                for (peer, sent) in plan.sends {
                    assert_eq!(plans_of(peer)[index].receives[&rank][0].lens, sent[0].lens);
                }
            }
        }
    }
}
