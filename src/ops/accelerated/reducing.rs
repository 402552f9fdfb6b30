//! The accelerated reductions.

use std::mem;

use bytemuck::Pod;

use super::call::Call;
use super::{Accelerated, LONGEST_BETWEEN_NODES};
use crate::base::copy::{self, Byte};
use crate::base::pieces::pieces;
use crate::comm::Nodes;
use crate::data::{Buffer, Combiner, Operands, RawBuffer, Span};
use crate::error::Result;
use crate::ops::reduction::allreduce::Allreduce;
use crate::ops::reduction::reduce::Reduce;
use crate::shared_memory::{Buffers, CHUNK, CHUNK_ALIGNMENT, Fold, LEADER, Receivers};

/// The arguments of a reduction on this rank, as scalars, so that arrays on one rank match their elements on another.
#[derive(Clone, Copy)]
pub(crate) struct Reducing<'a, T> {
    pub(crate) input: Span<T>,
    pub(crate) result: Target<T>,
    pub(crate) combiner: &'a Combiner,
}

/// Where a rank's result goes.
#[derive(Clone, Copy)]
pub(crate) enum Target<T> {
    Nowhere,
    InPlace,
    Into(Span<T>),
}

impl<'a, T: Pod> Reducing<'a, T> {
    /// `send` is `None` in place.
    pub(crate) fn new<E: Pod>(send: Option<Span<E>>, recv: Span<E>, receives: bool, combiner: &'a Combiner) -> Self {
        let send = send.map(Span::flattened);
        let recv = recv.flattened();
        let result = match send {
            _ if !receives => Target::Nowhere,
            None => Target::InPlace,
            Some(_) => Target::Into(recv),
        };
        Self { input: send.unwrap_or(recv), result, combiner }
    }

    fn result(self) -> Option<Span<T>> {
        match self.result {
            Target::Nowhere => None,
            Target::InPlace => Some(self.input),
            Target::Into(result) => Some(result),
        }
    }

    /// # Safety
    /// The input is initialised, the result is as long, and nothing else uses them while the buffers live.
    unsafe fn buffers<'b>(self) -> Buffers<'b> {
        // SAFETY: the caller vouches for both.
        unsafe {
            match self.result {
                Target::Nowhere => Buffers::InputOnly(self.input.bytes()),
                Target::InPlace => Buffers::InPlace(self.input.bytes_mut()),
                Target::Into(result) => Buffers::Separate(self.input.bytes(), result.bytes_mut()),
            }
        }
    }
}

const fn fits_a_chunk<T>() -> bool {
    size_of::<T>() <= CHUNK && align_of::<T>() <= CHUNK_ALIGNMENT
}

impl Accelerated<'_> {
    /// Whether a reduction is accelerated. Between nodes, each node's values are combined first, which may change
    /// their order. An allreduce gives 0 as its root.
    pub(crate) fn takes_reduction<T>(&mut self, reducing: Reducing<'_, T>, root: usize) -> Result<bool> {
        let Reducing { input, combiner, .. } = reducing;
        let suits =
            self.nodes.is_none_or(|nodes| fits_a_chunk::<T>() && (combiner.commutes() || nodes.are_consecutive));
        self.takes(Call::reducing::<T>(self.collective, input.len, combiner).with_root(root), suits)
    }

    /// # Safety
    /// The arguments are checked, the combiner is for `T`, and nothing else uses the buffers.
    pub(crate) unsafe fn allreduce<T: Pod>(mut self, reducing: Reducing<'_, T>) -> Result<()> {
        let call = Call::reducing::<T>(self.collective, reducing.input.len, reducing.combiner);
        let Some(nodes) = self.nodes else {
            // SAFETY: the caller vouches for the arguments.
            return unsafe { self.reduce_on_node(call, reducing, Receivers::All) };
        };
        let result = reducing.result().expect("every rank of an allreduce receives");
        let target = if nodes.leaders.is_some() { reducing.result } else { Target::Nowhere };
        // SAFETY: the caller vouches for the arguments, and each step has ended before the next uses the result.
        unsafe {
            self.reduce_on_node(call, Reducing { result: target, ..reducing }, Receivers::One(LEADER))?;
            if let Some(leaders) = &nodes.leaders {
                leaders.run(Allreduce::in_place(RawBuffer::from_span(result), reducing.combiner))?;
            }
            self.on_node(call, |member, label| member.broadcast(label, LEADER, result.bytes_mut()))
        }
    }

    /// # Safety
    /// As for [`Self::allreduce`].
    pub(crate) unsafe fn reduce<T: Pod>(mut self, reducing: Reducing<'_, T>, root: usize) -> Result<()> {
        let call = Call::reducing::<T>(self.collective, reducing.input.len, reducing.combiner).with_root(root);
        // SAFETY: the caller vouches for the arguments.
        unsafe {
            match self.nodes {
                None => self.reduce_on_node(call, reducing, Receivers::One(root)),
                Some(nodes) => self.reduce_between(nodes, call, reducing, root),
            }
        }
    }

    /// The leaders have no buffer of the caller's to work in, so they take a piece at a time into one of their own.
    ///
    /// # Safety
    /// As for [`Self::allreduce`].
    unsafe fn reduce_between<T: Pod>(
        &mut self,
        nodes: &Nodes,
        call: Call,
        reducing: Reducing<'_, T>,
        root: usize,
    ) -> Result<()> {
        let root = nodes.place_of(root);
        let len = reducing.input.len;
        let step = LONGEST_BETWEEN_NODES / size_of::<T>();
        let mut partial = bytemuck::zeroed_vec::<T>(len.min(step));
        for range in pieces(len, step) {
            let mut partial = &mut partial[..range.len()];
            let result = if nodes.leaders.is_some() { Target::Into(partial.span()) } else { Target::Nowhere };
            let piece = Reducing { input: reducing.input.part(range.clone()), result, ..reducing };
            // SAFETY: a part of the caller's input, and a buffer of ours that is as long.
            unsafe { self.reduce_on_node(call, piece, Receivers::One(LEADER)) }?;
            if let Some(leaders) = &nodes.leaders {
                leaders.run(Reduce::in_place(&mut *partial, reducing.combiner, root.node as i32))?;
            }
            if root.node == nodes.own && root.rank_in_node != LEADER {
                // SAFETY: the buffer is ours, and the leader's is initialised.
                let bytes = unsafe { partial.span().bytes_mut() };
                self.on_node(call, |member, label| member.broadcast(label, LEADER, bytes))?;
            }
            if let Some(result) = reducing.result() {
                // SAFETY: the two are equally long, and the caller vouches for the result.
                unsafe { result.part(range).copy_from(partial.span()) };
            }
        }
        Ok(())
    }

    /// # Safety
    /// As for [`Self::allreduce`].
    unsafe fn reduce_on_node<T: Pod>(&mut self, call: Call, reducing: Reducing<'_, T>, to: Receivers) -> Result<()> {
        // SAFETY: a member gives a fold only whole, aligned elements that some rank has written.
        let combine = |earlier: &[Byte], later: &[Byte], result: &mut [Byte]| unsafe {
            reducing.combiner.combine(Operands { earlier, later, result }, size_of::<T>());
        };
        let fold = Fold { element_size: size_of::<T>(), combine: &combine };
        // SAFETY: the caller vouches for the buffers.
        let buffers = unsafe { reducing.buffers() };
        if fits_a_chunk::<T>() {
            return self.on_node(call, |member, label| member.reduce(label, buffers, to, &fold));
        }
        let mut room = bytemuck::zeroed_vec::<T>(3);
        // SAFETY: the elements are ours, and get only the bytes of other elements.
        let room = unsafe { room.span().bytes_mut() };
        self.reduce_large_elements(call, buffers, &fold, room)
    }

    /// The ranks of one node broadcast each element in turn, and all combine them in `room`, which holds three.
    fn reduce_large_elements(
        &mut self,
        call: Call,
        mut buffers: Buffers<'_>,
        fold: &Fold<'_>,
        room: &mut [Byte],
    ) -> Result<()> {
        let size = fold.element_size;
        let (mut total, rest) = room.split_at_mut(size);
        let (mut next_total, arrived) = rest.split_at_mut(size);
        // A broadcast's root may not notice that the ranks disagree.
        self.on_node(call, |member, label| member.barrier(label))?;
        for start in (0..buffers.input().len()).step_by(size) {
            for rank in 0..self.size {
                if rank == self.rank {
                    copy::cached(&buffers.input()[start..][..size], arrived);
                }
                self.on_node(call, |member, label| member.broadcast(label, rank, arrived))?;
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
