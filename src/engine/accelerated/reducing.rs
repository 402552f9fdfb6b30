//! The accelerated reductions. Each asks of its caller what `Accelerated::run` does.

use std::mem;

use super::{Accelerated, LONGEST_BETWEEN_NODES};
use crate::base::copy::{self, Byte};
use crate::base::pieces::pieces;
use crate::comm::Nodes;
use crate::data::{Combiner, Element, Operands, Span, Temporary};
use crate::engine::description::{Description, Special};
use crate::error::Result;
use crate::request::Kind;
use crate::shared_memory::{Buffers, CHUNK, CHUNK_ALIGNMENT, Fold, LEADER, Receivers};

pub(super) fn fits_a_chunk(element: &Element) -> bool {
    element.size <= CHUNK && element.align <= CHUNK_ALIGNMENT
}

/// This rank's input, and where its result goes if it `receives` one.
///
/// # Safety
/// The input is initialised, and nothing else uses the description's buffers while the result lives.
#[inline]
unsafe fn buffers<'a>(Description { send, recv, .. }: &Description<'_>, receives: bool) -> Buffers<'a> {
    // SAFETY: the caller vouches for both.
    unsafe {
        if receives {
            Buffers::new(send.map(|send| send.bytes()), recv.bytes_mut())
        } else {
            Buffers::InputOnly(send.unwrap_or(*recv).bytes())
        }
    }
}

/// The same reduction in place in `data`, for the leaders. No rank in C takes part in that.
fn in_place<'a>(description: &Description<'a>, data: Span<u8>) -> Description<'a> {
    let count = data.len / description.element.size;
    let op = description.op.without_stand_in();
    Description { send: None, recv: data, count, total: count, op, ..*description }
}

/// Gives `work` the description's way to combine two ranks' values.
///
/// # Safety
/// `work` gives the fold only whole, aligned elements that some rank has written.
#[inline]
pub(super) unsafe fn with_fold(
    description: &Description<'_>,
    work: impl FnOnce(&Fold<'_>) -> Result<()>,
) -> Result<()> {
    let element_size = description.element.size;
    let combiner = Combiner::new(description.op)?;
    // SAFETY: the caller vouches for the operands.
    let combine = |earlier: &[Byte], later: &[Byte], result: &mut [Byte]| unsafe {
        combiner.combine(Operands { earlier, later, result }, element_size);
    };
    work(&Fold { element_size, combine: &combine })
}

/// How many ranks' values, from the first, make a rank's result.
pub(super) fn terms(description: &Description<'_>, rank: usize, size: usize) -> usize {
    match description.kind {
        Kind::Scan => rank + 1,
        Kind::Exscan => rank,
        Kind::Reduce if rank != description.peer as usize => 0,
        _ => size,
    }
}

/// The bytes of a rank's block in a reduce-scatter.
pub(super) fn block_len(description: &Description<'_>, rank: usize) -> usize {
    let is_uneven = description.kind == Kind::ReduceScatter;
    description.element.size * if is_uneven { description.received.range(rank).len() } else { description.count }
}

/// Ends an exclusive scan in place on the first rank.
///
/// # Safety
/// Nothing else uses the description's buffers.
pub(super) unsafe fn fill_missing_result(description: &Description<'_>) {
    if let (Special::NoResult(fill_with_identity), None, Some(op)) =
        (description.special, description.send, description.op.name)
    {
        // SAFETY: the caller vouches for the buffer.
        unsafe { fill_with_identity(op, description.recv) };
    }
}

impl Accelerated<'_> {
    #[inline]
    pub(super) unsafe fn allreduce(&mut self, description: &Description<'_>) -> Result<()> {
        // SAFETY: each step has ended before the next uses the result.
        unsafe {
            let Some(nodes) = self.nodes else {
                return self.reduce_on_node(description, buffers(description, true), Receivers::All);
            };
            self.reduce_on_node(description, buffers(description, nodes.leaders.is_some()), Receivers::One(LEADER))?;
            self.between(nodes, in_place(description, description.recv))?;
            self.on_node(|member, label| member.broadcast(label, LEADER, description.recv.bytes_mut()))
        }
    }

    pub(super) unsafe fn reduce(&mut self, description: &Description<'_>) -> Result<()> {
        let root = description.peer as usize;
        // SAFETY: the caller vouches for the buffers.
        unsafe {
            match self.nodes {
                None => self.reduce_on_node(description, buffers(description, self.rank == root), Receivers::One(root)),
                Some(nodes) => self.reduce_between(nodes, description, root),
            }
        }
    }

    /// The leaders have no buffer of the caller's to work in, so they take a piece at a time into one of their own.
    unsafe fn reduce_between(&mut self, nodes: &Nodes, description: &Description<'_>, root: usize) -> Result<()> {
        let Description { send, recv, element, .. } = *description;
        let is_root = self.rank == root;
        let root = nodes.place_of(root);
        let input = send.unwrap_or(recv);
        let step = LONGEST_BETWEEN_NODES / element.size * element.size;
        let room = Temporary::zeroed(element, input.len.min(step));
        for range in pieces(input.len, step) {
            let partial = room.span.part(0..range.len());
            let piece = Description { send: Some(input.part(range.clone())), recv: partial, ..*description };
            // SAFETY: a part of the caller's input, and a buffer of ours that is as long. Each step has ended before the
            // next uses that.
            unsafe {
                self.reduce_on_node(description, buffers(&piece, nodes.leaders.is_some()), Receivers::One(LEADER))?;
                let mut of_leaders = in_place(description, partial).with_root(root.node as i32);
                if root.node != nodes.own {
                    of_leaders.send = Some(partial);
                    of_leaders.recv = Span::UNUSED;
                }
                self.between(nodes, of_leaders)?;
                if root.node == nodes.own && root.rank_in_node != LEADER {
                    self.on_node(|member, label| member.broadcast(label, LEADER, partial.bytes_mut()))?;
                }
                if is_root {
                    recv.part(range).copy_from(partial);
                }
            }
        }
        Ok(())
    }

    /// # Safety
    /// The buffers hold elements of the description's reduction.
    #[inline]
    unsafe fn reduce_on_node(
        &mut self,
        description: &Description<'_>,
        buffers: Buffers<'_>,
        to: Receivers,
    ) -> Result<()> {
        let reduce = |fold: &Fold<'_>| {
            if fits_a_chunk(description.element) {
                self.on_node(|member, label| member.reduce(label, buffers, to, fold))
            } else {
                self.reduce_large_elements(description.element, buffers, self.size, fold)
            }
        };
        // SAFETY: the caller vouches for the elements, and a member keeps them whole and aligned.
        unsafe { with_fold(description, reduce) }
    }

    pub(super) unsafe fn scan(&mut self, description: &Description<'_>) -> Result<()> {
        // SAFETY: the caller vouches for the buffers.
        let buffers = unsafe { buffers(description, true) };
        let scan = |fold: &Fold<'_>| {
            if fits_a_chunk(description.element) {
                self.on_node(|member, label| member.scan(label, buffers, description.kind == Kind::Exscan, fold))
            } else {
                let terms = terms(description, self.rank, self.size);
                self.reduce_large_elements(description.element, buffers, terms, fold)
            }
        };
        // SAFETY: a member keeps the elements whole and aligned, and has finished with them when it returns.
        unsafe {
            with_fold(description, scan)?;
            fill_missing_result(description);
        }
        Ok(())
    }

    pub(super) unsafe fn reduce_scatter(&mut self, description: &Description<'_>) -> Result<()> {
        let send = description.send.expect("a reduce-scatter is never in place");
        let block_len = |rank| block_len(description, rank);
        // SAFETY: the caller vouches for the buffers, and a member keeps the elements whole and aligned.
        unsafe {
            if fits_a_chunk(description.element) && self.member.has_room_for_each_rank(description.element.size) {
                let input = send.bytes();
                let result = description.recv.bytes_mut();
                return with_fold(description, |fold| {
                    self.on_node(|member, label| member.reduce_scatter(label, input, result, &block_len, fold))
                });
            }
            // A rank that only sends may not notice that the ranks disagree.
            self.on_node(|member, label| member.barrier(label))?;
            let mut start = 0;
            for root in 0..self.size {
                let block = Description { send: Some(send.part(start..start + block_len(root))), ..*description };
                self.reduce_on_node(description, buffers(&block, root == self.rank), Receivers::One(root))?;
                start += block_len(root);
            }
        }
        Ok(())
    }

    /// The ranks of one node broadcast each element in turn, and each combines those of the first `terms` ranks.
    fn reduce_large_elements(
        &mut self,
        element: &Element,
        mut buffers: Buffers<'_>,
        terms: usize,
        fold: &Fold<'_>,
    ) -> Result<()> {
        let memory = Temporary::zeroed(element, 3 * element.size);
        // SAFETY: the elements are ours, and get only the bytes of other elements.
        let room = unsafe { memory.span.bytes_mut() };
        let size = fold.element_size;
        let (mut total, rest) = room.split_at_mut(size);
        let (mut next_total, arrived) = rest.split_at_mut(size);
        // A broadcast's root may not notice that the ranks disagree.
        self.on_node(|member, label| member.barrier(label))?;
        for start in (0..buffers.input().len()).step_by(size) {
            for rank in 0..self.size {
                if rank == self.rank {
                    copy::cached(&buffers.input()[start..][..size], arrived);
                }
                self.on_node(|member, label| member.broadcast(label, rank, arrived))?;
                if rank == 0 {
                    copy::cached(arrived, total);
                } else if rank < terms {
                    (fold.combine)(total, arrived, next_total);
                    mem::swap(&mut total, &mut next_total);
                }
            }
            if let Some(result) = buffers.result().filter(|_| terms > 0) {
                copy::cached(total, &mut result[start..][..size]);
            }
        }
        Ok(())
    }
}
