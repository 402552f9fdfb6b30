//! Carries a plan out, for elements of one size.

use std::ops::AddAssign;

use super::plan::{Part, Plan, offset, strides};
use crate::base::copy::Byte;
use crate::base::plain::Plain;
use crate::comm::Communicator;
use crate::data::{Copying, Level};
use crate::error::Result;
use crate::lifecycle::CallGuard;
use crate::ops::Report;
use crate::ops::p2p::planned::{Link, PlannedExchange};

/// A redistribution goes in rounds of this many bytes, so that what is packed is still in a cache when it is unpacked.
const SHORTEST_ROUND: usize = 256 << 10;
/// With many peers the rounds are longer, so that their messages are not short.
const SHORTEST_MESSAGE: usize = 32 << 10;
/// A rank has two slots and two buffers for a round. With this many rounds, they take no more than its cells do.
const FEWEST_LONGER_ROUNDS: usize = 4;

/// A part, with the loops that pack or unpack it.
struct Packed<const N: usize> {
    part: Part<N>,
    /// The offset of its first cell, in bytes.
    first: usize,
    bytes: usize,
    copying: Copying,
}

/// A part that this rank sends to itself.
struct Copied<const N: usize> {
    from: Packed<N>,
    to: Packed<N>,
    copying: Copying,
}

/// The arrays that a plan moves cells between.
#[derive(Clone, Copy)]
pub(super) struct Arrays<const N: usize> {
    pub(super) element_size: usize,
    pub(super) from_dims: [usize; N],
    pub(super) to_dims: [usize; N],
}

/// How much a round moves.
#[derive(Clone, Copy)]
pub(super) enum Rounds {
    /// All the parts, of up to that many arrays.
    Whole { most_fields: usize },
    /// A piece of each peer's one part.
    InPieces,
}

pub(super) struct Mover<const N: usize> {
    pub(super) exchange: PlannedExchange,
    arrays: Arrays<N>,
    /// The parts of each link.
    outgoing: Vec<Vec<Packed<N>>>,
    incoming: Vec<Vec<Packed<N>>>,
    own: Vec<Copied<N>>,
    rounds: usize,
}

impl<const N: usize> Mover<N> {
    /// Collective.
    ///
    /// # Safety
    /// Each rank's plan is its own for the same splits, and fits the arrays. All give the same element size and rounds.
    /// The communicator carries no other messages during a round.
    #[track_caller]
    pub(super) unsafe fn new(
        comm: &Communicator,
        mut plan: Plan<N>,
        arrays: Arrays<N>,
        rounds: Rounds,
    ) -> Result<Self> {
        let Arrays { element_size, from_dims, to_dims } = arrays;
        let levels = |part: &Part<N>, dims| {
            let lens = part.lens;
            (0..N)
                .rev()
                .map(move |axis| Level { count: lens[axis], stride: (strides(dims)[axis] * element_size) as isize })
        };
        let sent = |part: Part<N>, dims| Packed {
            first: offset(part.start, strides(dims)) * element_size,
            bytes: part.cells() * element_size,
            copying: Copying::packing(element_size, levels(&part, dims)),
            part,
        };
        let received = |part, dims| {
            let packed = sent(part, dims);
            Packed { copying: packed.copying.reversed(), ..packed }
        };
        let [own_sends, own_receives] =
            [&mut plan.sends, &mut plan.receives].map(|parts| parts.remove(&comm.rank_usize()).unwrap_or_default());
        let own = Vec::from_iter(own_sends.into_iter().zip(own_receives).map(|(from, to)| {
            let to_strides = levels(&to, to_dims).map(|level| level.stride);
            let copying = Copying::between(element_size, levels(&from, from_dims).zip(to_strides));
            Copied { from: sent(from, from_dims), to: received(to, to_dims), copying }
        }));

        let bytes_of = |parts: &Vec<Part<N>>| parts.iter().map(Part::cells).sum::<usize>() * element_size;
        let (rounds, most_fields) = match rounds {
            Rounds::Whole { most_fields } => (1, most_fields),
            Rounds::InPieces => {
                let needed =
                    [&plan.sends, &plan.receives].map(|all| rounds_for(all.values().map(bytes_of).sum(), all.len()));
                let amount = needed[0].max(needed[1]) as u64;
                (comm.agree(Report { amount, ..Report::default() })?.greatest_amount as usize, 1)
            }
        };
        let [sends, receives] = [&plan.sends, &plan.receives].map(|all| {
            Vec::from_iter(all.iter().map(|(&peer, parts)| Link { peer, bytes: bytes_of(parts).div_ceil(rounds) }))
        });
        Ok(Self {
            // SAFETY: the plans match, and the caller vouches for the communicator.
            exchange: unsafe { PlannedExchange::new(comm, &sends, &receives, most_fields) }?,
            arrays,
            outgoing: plan
                .sends
                .into_values()
                .map(|all| all.into_iter().map(|part| sent(part, from_dims)).collect())
                .collect(),
            incoming: plan
                .receives
                .into_values()
                .map(|all| all.into_iter().map(|part| received(part, to_dims)).collect())
                .collect(),
            own,
            rounds,
        })
    }

    /// Starts a [whole](Rounds::Whole) round, and packs all that it sends.
    ///
    /// # Safety
    /// The fields are such arrays as the plan's, and nothing writes them now.
    #[track_caller]
    pub(super) unsafe fn start(&mut self, guard: &CallGuard, fields: &[*mut u8]) -> Result<()> {
        self.exchange.start(guard, fields.len(), &mut |link, mut room| {
            for field in fields {
                for Packed { first, bytes, copying, .. } in &self.outgoing[link] {
                    let place = room.split_off_mut(..*bytes).expect("the link has all its parts");
                    // SAFETY: the part lies in the array, and the place is as long.
                    unsafe { copying.copy(field.add(*first), place.as_mut_ptr().cast()) };
                }
            }
        })
    }

    /// Fills the ghosts that are copies of this rank's own cells.
    ///
    /// # Safety
    /// The fields are such arrays as the plan's, and nothing else uses them now.
    pub(super) unsafe fn copy_own(&self, fields: &[*mut u8]) {
        for field in fields {
            for Copied { from, to, copying } in &self.own {
                // SAFETY: the parts lie in the array, and one is of ghosts and the other is not.
                unsafe { copying.copy(field.add(from.first), field.add(to.first)) };
            }
        }
    }

    /// Ends the round, and puts what has arrived in its places.
    ///
    /// # Safety
    /// As for [`Self::copy_own`]. The round was started with as many fields.
    #[track_caller]
    pub(super) unsafe fn finish(&mut self, guard: &CallGuard, fields: &[*mut u8]) -> Result<()> {
        self.exchange.finish(guard, &mut |link, mut packed| {
            for field in fields {
                for Packed { first, bytes, copying, .. } in &self.incoming[link] {
                    let place = packed.split_off(..*bytes).expect("the link has all its parts");
                    // SAFETY: the part lies in the array, and the place is as long.
                    unsafe { copying.copy(place.as_ptr().cast(), field.add(*first)) };
                }
            }
        })
    }

    /// Ends a round of one field, and adds each part to its place: this rank's own first, and then in rank order.
    #[track_caller]
    pub(super) fn finish_by_adding<T: Plain + AddAssign>(&mut self, guard: &CallGuard, cells: &mut [T]) -> Result<()> {
        let strides = strides(self.arrays.to_dims);
        let rows = |part: Part<N>| part.rows().map(move |row| offset(row, strides));
        for Copied { from, to, .. } in &self.own {
            for (from_row, to_row) in rows(from.part).zip(rows(to.part)) {
                for index in 0..to.part.lens[N - 1] {
                    let ghost = cells[from_row + index];
                    cells[to_row + index] += ghost;
                }
            }
        }
        self.exchange.finish(guard, &mut |link, packed: &[Byte]| {
            let mut ghosts = packed.chunks_exact(size_of::<T>());
            for Packed { part, .. } in &self.incoming[link] {
                for row in rows(*part) {
                    for (cell, ghost) in cells[row..][..part.lens[N - 1]].iter_mut().zip(&mut ghosts) {
                        // SAFETY: the sender has packed that many bytes, and any are a `T`.
                        *cell += unsafe { ghost.as_ptr().cast::<T>().read_unaligned() };
                    }
                }
            }
        })
    }

    /// Makes all the rounds of a move [in pieces](Rounds::InPieces).
    ///
    /// # Safety
    /// These are two such arrays as the plan's. Nothing writes `from` or uses `to` now.
    #[track_caller]
    pub(super) unsafe fn move_in_pieces(&mut self, guard: &CallGuard, from: *const u8, to: *mut u8) -> Result<()> {
        for round in 0..self.rounds {
            let piece_of =
                |bytes: usize| round * bytes.div_ceil(self.rounds)..(round + 1) * bytes.div_ceil(self.rounds);
            // SAFETY: the parts lie in their arrays, and a link has a piece of its one part.
            unsafe {
                self.exchange.start(guard, 1, &mut |link, room| {
                    let Packed { first, bytes, copying, .. } = &self.outgoing[link][0];
                    let piece = piece_of(*bytes);
                    copying.copy_part(
                        piece.clone(),
                        from.add(*first),
                        room.as_mut_ptr().wrapping_sub(piece.start).cast(),
                    );
                })?;
                for own in &self.own {
                    own.copying.copy_part(piece_of(own.to.bytes), from.add(own.from.first), to.add(own.to.first));
                }
                self.exchange.finish(guard, &mut |link, packed| {
                    let Packed { first, bytes, copying, .. } = &self.incoming[link][0];
                    let piece = piece_of(*bytes);
                    copying.copy_part(piece.clone(), packed.as_ptr().wrapping_sub(piece.start).cast(), to.add(*first));
                })?;
            }
        }
        Ok(())
    }
}

/// How many rounds a rank needs to send or receive that many bytes, with that many peers.
fn rounds_for(bytes: usize, peers: usize) -> usize {
    let longer = (peers * SHORTEST_MESSAGE).min(bytes / FEWEST_LONGER_ROUNDS);
    bytes.div_ceil(SHORTEST_ROUND.max(longer)).max(1)
}
