//! An alltoallv whose counts are checked and converted once, so that starting it allocates nothing.

use std::ffi::c_int;
use std::sync::Arc;

use super::alltoallv::post_neighbor_alltoallv;
use crate::base::blocks::{Blocks, prefix_displs};
use crate::comm::{Communicator, Target};
use crate::data::{Buffer, BufferMut, datatype};
use crate::error::{Error, Result};
use crate::library::Defect;
use crate::ops::collective::alltoallv::post_alltoallv;
use crate::ops::support::checks;
use crate::ops::support::macros::{gives_back_its_buffers, post};
use crate::request::operation::Operation;
use crate::request::{Blocking, Mode, Pending, Plan, Posted, Scope, Scoped};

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

    fn to_ints(&self) -> Ints {
        // The spare entry gives a side with no blocks a real address.
        let counts = self.sizes.iter().chain(&[0]).map(|size| *size as c_int).collect();
        Ints { counts, displs: self.offsets.iter().map(|offset| *offset as c_int).collect() }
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
    ) -> Self {
        let send = Side::new(send_sizes);
        let recv = Side::new(recv_sizes);
        if to_neighbors && let Some(graph) = comm.neighbors() {
            assert!(send.sizes.len() == graph.destinations().len() && recv.sizes.len() == graph.sources().len());
        } else {
            assert!(send.sizes.len() == comm.size() as usize && recv.sizes.len() == comm.size() as usize);
        }
        assert!(send.total() <= longest && recv.total() <= longest);
        let arrays = Arc::new(IntArrays { send: send.to_ints(), recv: recv.to_ints() });
        let target = comm.target().with_object(arrays.clone());
        Self { comm: comm.clone(), arrays, target, to_neighbors, send, recv, longest }
    }

    #[inline(always)]
    pub(crate) fn communicator(&self) -> &Communicator {
        &self.comm
    }

    #[inline(always)]
    fn nonblocking<S, R>(&self, send: S, recv: R) -> Fixed<'_, (S, R)> {
        let must_block = !self.to_neighbors && Defect::StartedAlltoallv.is_present();
        Fixed { buffers: (send, recv), blocks: self, must_block }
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
        self.communicator().persistent(Fixed { buffers: (send, recv), blocks: self, must_block: false })
    }
}

/// It is posted only on its blocks' communicator.
struct Fixed<'a, B> {
    buffers: B,
    blocks: &'a FixedBlocks,
    must_block: bool,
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
        let datatype = datatype::of::<S::Item>(mode.guard())?;
        if self.must_block && !M::IS_BLOCKING {
            M::leave_fast_path()?;
            // SAFETY: the buffers are left alone during this call, which completes the exchange.
            return Ok(unsafe { self.post(comm, &mut Blocking::<Error>::new(mode.guard(), Self::NAME)) }?);
        }
        if blocks.longest > M::int_limit() / size_of::<S::Item>() {
            M::leave_fast_path()?;
            let sent = blocks.send.blocks();
            let received = blocks.recv.blocks();
            // SAFETY: the caller leaves the buffers alone.
            return unsafe {
                if blocks.to_neighbors {
                    post_neighbor_alltoallv(comm, mode, send, sent, recv, received)
                } else {
                    post_alltoallv(comm, mode, send, sent, recv, received)
                }
            };
        }
        mode.declare(|call| {
            call.blocks::<S::Item, i32>();
            match comm.neighbors() {
                Some(graph) if blocks.to_neighbors => {
                    call.between(graph, |slot| blocks.send.sizes[slot], |slot| blocks.recv.sizes[slot])
                }
                _ => call.sends(blocks.send.blocks().by_rank()).expects(blocks.recv.blocks().by_rank()),
            }
        });
        let send_counts = blocks.arrays.send.counts.as_ptr();
        let send_displs = blocks.arrays.send.displs.as_ptr();
        let recv_counts = blocks.arrays.recv.counts.as_ptr();
        let recv_displs = blocks.arrays.recv.displs.as_ptr();
        post!(
            mode, comm,
            (send.source(), send_counts, send_displs, datatype, recv.target(), recv_counts, recv_displs, datatype),
            [MPI_Alltoallv, MPI_Ialltoallv, MPI_Alltoallv_init],
            if blocks.to_neighbors => [MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv, MPI_Neighbor_alltoallv_init]
        )
    }

    #[inline(always)]
    fn target(&self, _: &Communicator) -> Target {
        self.blocks.target.share()
    }

    gives_back_its_buffers!();
}
