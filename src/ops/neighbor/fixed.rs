//! An alltoallv whose counts are checked and converted once. Its blocks are rows, which the ranks compare.

use std::ffi::c_int;
use std::sync::Arc;

use bytemuck::Pod;

use super::alltoallv::post_neighbor_alltoallv;
use super::rows::{self, RowCheck};
use crate::base::blocks::{Blocks, prefix_displs};
use crate::comm::{Communicator, Target};
use crate::data::{Buffer, BufferMut, Span, datatype};
use crate::error::Result;
use crate::library::Defect;
use crate::ops::collective::alltoallv::post_alltoallv;
use crate::ops::support::checks;
use crate::ops::support::macros::{gives_back_its_buffers, post};
use crate::request::operation::Operation;
use crate::request::{Mode, Pending, Plan, Posted, Scope, Scoped};

/// Packed blocks to send and to receive, for each rank or for each neighbour in a graph.
#[derive(Clone, Debug)]
pub(crate) struct FixedBlocks {
    comm: Communicator,
    arrays: Arc<IntArrays>,
    /// It keeps the arrays and the communicator alive for each request.
    target: Target,
    pub(crate) to_neighbors: bool,
    pub(crate) send: Side,
    pub(crate) recv: Side,
    /// The greatest total on any rank, which decides the route for all.
    pub(crate) longest: usize,
    /// The elements in a row.
    pub(crate) columns: usize,
    row_check: Arc<RowCheck>,
}

/// The blocks of one buffer.
#[derive(Clone, Debug)]
pub(crate) struct Side {
    pub(crate) sizes: Vec<usize>,
    /// Where each block starts, and then where the last one ends.
    pub(crate) offsets: Vec<usize>,
}

/// What MPI reads during an exchange.
#[derive(Debug)]
struct IntArrays {
    send: Ints,
    recv: Ints,
}

/// A [`Side`] as `int`s. They are used only if they fit.
#[derive(Debug)]
struct Ints {
    counts: Vec<c_int>,
    displs: Vec<c_int>,
}

impl Side {
    fn new(sizes: Vec<usize>) -> Self {
        let offsets = prefix_displs(&[&sizes[..], &[0]].concat());
        Self { sizes, offsets }
    }

    #[inline(always)]
    pub(crate) fn total(&self) -> usize {
        self.offsets.last().copied().unwrap_or(0)
    }

    fn blocks(&self) -> Blocks<'_, usize> {
        Blocks { counts: &self.sizes, displs: &self.offsets[..self.sizes.len()] }
    }

    /// `unit` is how many of what MPI counts make an element.
    fn to_ints(&self, unit: usize) -> Ints {
        let scaled = |number: &usize| (number * unit) as c_int;
        // The spare entry gives a side with no blocks a real address.
        let counts = self.sizes.iter().chain(&[0]).map(scaled).collect();
        Ints { counts, displs: self.offsets.iter().map(scaled).collect() }
    }
}

impl Ints {
    fn blocks(&self) -> Blocks<'_, c_int> {
        let len = self.counts.len() - 1;
        Blocks { counts: &self.counts[..len], displs: &self.displs[..len] }
    }
}

impl FixedBlocks {
    /// No rank sends anything to itself.
    pub(crate) fn new(
        comm: &Communicator,
        to_neighbors: bool,
        send_sizes: Vec<usize>,
        recv_sizes: Vec<usize>,
        longest: usize,
        columns: usize,
    ) -> Self {
        let row_check = Arc::new(RowCheck::new(comm, to_neighbors, &send_sizes, &recv_sizes));
        let send = Side::new(send_sizes);
        let recv = Side::new(recv_sizes);
        if to_neighbors && let Some(graph) = comm.neighbors() {
            assert!(send.sizes.len() == graph.destinations().len() && recv.sizes.len() == graph.sources().len());
        } else {
            assert!(send.sizes.len() == comm.size() as usize && recv.sizes.len() == comm.size() as usize);
        }
        assert!(send.total() <= longest && recv.total() <= longest);
        let arrays = Arc::new(IntArrays { send: send.to_ints(1), recv: recv.to_ints(1) });
        let target = comm.target().with_object(arrays.clone());
        Self { comm: comm.clone(), arrays, target, to_neighbors, send, recv, longest, columns, row_check }
    }

    #[inline(always)]
    pub(crate) fn communicator(&self) -> &Communicator {
        &self.comm
    }

    /// Posts the exchange of the blocks.
    ///
    /// # Safety
    /// The buffers are as long as the blocks, and the caller leaves them alone until the call is complete.
    unsafe fn post<T: Pod, M: Mode>(&self, mode: &mut M, send: Span<T>, recv: Span<T>) -> Posted<M> {
        let comm = &self.comm;
        if self.longest > M::int_limit() / size_of::<T>() {
            let sent = self.send.blocks();
            let received = self.recv.blocks();
            // SAFETY: the caller leaves the buffers alone.
            return unsafe {
                if self.to_neighbors {
                    post_neighbor_alltoallv(comm, mode, send, sent, recv, received)
                } else {
                    post_alltoallv(comm, mode, send, sent, recv, received)
                }
            };
        }
        if !self.to_neighbors && Defect::StartedAlltoallv.is_present() {
            let sent = self.send.to_ints(size_of::<T>());
            let received = self.recv.to_ints(size_of::<T>());
            // SAFETY: the caller leaves the buffers alone.
            return unsafe {
                post_alltoallv(comm, mode, send.in_bytes(), sent.blocks(), recv.in_bytes(), received.blocks())
            };
        }
        let datatype = datatype::of::<T>(mode.guard())?;
        mode.declare(|call| {
            call.blocks::<T, i32>();
            match comm.neighbors() {
                Some(graph) if self.to_neighbors => {
                    call.between(graph, |slot| self.send.sizes[slot], |slot| self.recv.sizes[slot])
                }
                _ => call.sends(self.send.blocks().by_rank()).expects(self.recv.blocks().by_rank()),
            }
        });
        let send_counts = self.arrays.send.counts.as_ptr();
        let send_displs = self.arrays.send.displs.as_ptr();
        let recv_counts = self.arrays.recv.counts.as_ptr();
        let recv_displs = self.arrays.recv.displs.as_ptr();
        post!(
            mode, comm,
            (send.source(), send_counts, send_displs, datatype, recv.target(), recv_counts, recv_displs, datatype),
            [MPI_Alltoallv, MPI_Ialltoallv, MPI_Alltoallv_init],
            if self.to_neighbors => [MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv, MPI_Neighbor_alltoallv_init]
        )
    }

    #[inline(always)]
    fn nonblocking<S, R>(&self, send: S, recv: R) -> Fixed<'_, (S, R)> {
        Fixed { buffers: (send, recv), blocks: self, checks_rows: true }
    }

    #[track_caller]
    #[inline(always)]
    pub(crate) fn start<S, R>(&self, send: S, recv: R) -> Result<Pending<(S, R)>>
    where
        S: Buffer + 'static,
        R: BufferMut<Item = S::Item> + 'static,
    {
        self.communicator().start(self.nonblocking(send, recv))
    }

    #[track_caller]
    #[inline(always)]
    pub(crate) fn start_in<'s, S, R>(
        &self,
        scope: &'s Scope<'s, '_>,
        send: S,
        recv: R,
    ) -> Result<Pending<(S, R), Scoped<'s>>>
    where
        S: Buffer + 's,
        R: BufferMut<Item = S::Item> + 's,
    {
        scope.start(self.communicator(), self.nonblocking(send, recv))
    }

    #[track_caller]
    pub(crate) fn persistent<S, R>(&self, send: S, recv: R) -> Result<Plan<(S, R)>>
    where
        S: Buffer + 'static,
        R: BufferMut<Item = S::Item> + 'static,
    {
        let _turn = self.comm.take_turn("all_to_all_v_init")?;
        rows::compare_among_all::<S::Item>(&self.comm, self.columns)?;
        self.comm.persistent(Fixed { buffers: (send, recv), blocks: self, checks_rows: false })
    }
}

/// It is posted only on its blocks' communicator.
struct Fixed<'a, B> {
    buffers: B,
    blocks: &'a FixedBlocks,
    /// A plan has compared its rows once and for all.
    checks_rows: bool,
}

impl<S: Buffer, R: BufferMut<Item = S::Item>> Operation for Fixed<'_, (S, R)> {
    type Output = (S, R);
    const NAME: &'static str = "all_to_all_v";

    #[inline(always)]
    unsafe fn post<M: Mode>(&mut self, comm: &Communicator, mode: &mut M) -> Posted<M> {
        let send = self.buffers.0.span();
        let recv = self.buffers.1.span();
        let blocks = self.blocks;
        checks::length(Self::NAME, "send", send.len, blocks.send.total())?;
        checks::length(Self::NAME, "recv", recv.len, blocks.recv.total())?;
        M::leave_fast_path()?;
        // SAFETY: the lengths are checked, and the caller leaves the buffers alone.
        unsafe { blocks.post(mode, send, recv) }?;
        if self.checks_rows {
            blocks.row_check.clone().post::<S::Item, M>(comm, mode, blocks.columns)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn target(&self, _: &Communicator) -> Target {
        self.blocks.target.share()
    }

    gives_back_its_buffers!();
}
