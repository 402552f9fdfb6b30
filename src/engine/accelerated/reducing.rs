//! The accelerated reductions. Each asks of its caller what `Accelerated::run` does.

use std::mem;

use super::{Accelerated, LONGEST_BETWEEN_NODES};
use crate::base::copy::{self, Byte};
use crate::base::pieces::pieces;
use crate::comm::Nodes;
use crate::data::{Combiner, Element, Operands, Span, Temporary};
use crate::engine::description::Description;
use crate::error::Result;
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
        let element = description.element;
        let combiner = Combiner::new(description.op)?;
        // SAFETY: a member gives a fold only whole, aligned elements that some rank has written.
        let combine = |earlier: &[Byte], later: &[Byte], result: &mut [Byte]| unsafe {
            combiner.combine(Operands { earlier, later, result }, element.size);
        };
        let fold = Fold { element_size: element.size, combine: &combine };
        if fits_a_chunk(element) {
            return self.on_node(|member, label| member.reduce(label, buffers, to, &fold));
        }
        let room = Temporary::zeroed(element, 3 * element.size);
        // SAFETY: the elements are ours, and get only the bytes of other elements.
        self.reduce_large_elements(buffers, &fold, unsafe { room.span.bytes_mut() })
    }

    /// The ranks of one node broadcast each element in turn, and all combine them in `room`, which holds three.
    fn reduce_large_elements(&mut self, mut buffers: Buffers<'_>, fold: &Fold<'_>, room: &mut [Byte]) -> Result<()> {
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
                } else {
                    (fold.combine)(total, arrived, next_total);
                    mem::swap(&mut total, &mut next_total);
                }
            }
            if let Some(result) = buffers.result() {
                copy::cached(total, &mut result[start..][..size]);
            }
        }
        Ok(())
    }
}
