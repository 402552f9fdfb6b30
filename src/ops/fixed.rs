//! An alltoallv whose counts are checked and converted once, so that starting it allocates nothing.

use std::ffi::c_int;

use super::blocking::Blocking;
use super::form::post;
use super::{Buffer, BufferMut, Form, Operation, alltoallv, checks, neighbor_alltoallv};
use crate::blocks::{Blocks, prefix_displs};
use crate::library::Defect;
use crate::{Communicator, Pending, Plan, Result, Scope, datatype, request::Scoped};

/// The blocks of the send buffer, or those of the receive buffer.
#[derive(Clone, Debug)]
pub(crate) struct Side {
    pub(crate) sizes: Vec<usize>,
    /// With the total at the end.
    pub(crate) offsets: Vec<usize>,
}

impl Side {
    #[inline(always)]
    pub(crate) fn total(&self) -> usize {
        self.offsets.last().copied().unwrap_or(0)
    }
}

/// Packed blocks, for each rank or for each neighbour in a graph.
#[derive(Clone, Debug)]
pub(crate) struct FixedBlocks {
    /// It keeps the sizes and offsets as `int`s, side after side. They are used only if they fit.
    comm: Communicator,
    pub(crate) to_neighbors: bool,
    pub(crate) send: Side,
    pub(crate) recv: Side,
    /// The greatest total on any rank, which decides the route for all.
    pub(crate) longest: usize,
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
        let sizes = [send_sizes, recv_sizes];
        let graph = comm.neighbors().filter(|_| to_neighbors);
        let peers =
            graph.map_or([comm.size() as usize; 2], |graph| [graph.destinations().len(), graph.sources().len()]);
        let offsets = sizes.each_ref().map(|sizes| prefix_displs(&[sizes, &[0][..]].concat()));
        assert!((0..2).all(|side| sizes[side].len() == peers[side] && offsets[side][peers[side]] <= longest));
        let ints = (0..2).flat_map(|side| sizes[side].iter().chain(&offsets[side])).map(|each| *each as c_int);
        let comm = comm.keeping(ints.collect());
        let [send_sizes, recv_sizes] = sizes;
        let [send_offsets, recv_offsets] = offsets;
        let send = Side { sizes: send_sizes, offsets: send_offsets };
        let recv = Side { sizes: recv_sizes, offsets: recv_offsets };
        Self { comm, to_neighbors, send, recv, longest }
    }

    pub(crate) fn communicator(&self) -> &Communicator {
        &self.comm
    }

    #[inline(always)]
    fn started<B>(&self, buffers: B) -> Fixed<'_, B> {
        Fixed { buffers, blocks: self, must_block: !self.to_neighbors && Defect::StartedAlltoallv.is_present() }
    }

    #[inline(always)]
    pub(crate) fn start<S, R>(&self, send: S, recv: R) -> Result<Pending<(S, R)>>
    where
        S: Buffer + 'static,
        R: BufferMut<Item = S::Item> + 'static,
    {
        self.comm.start(self.started((send, recv)))
    }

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
        scope.start(&self.comm, self.started((send, recv)))
    }

    pub(crate) fn persistent<S, R>(&self, send: S, recv: R) -> Result<Plan<(S, R)>>
    where
        S: Buffer + 'static,
        R: BufferMut<Item = S::Item> + 'static,
    {
        self.comm.persistent(Fixed { buffers: (send, recv), blocks: self, must_block: false })
    }
}

/// It is posted only on its blocks' communicator, which keeps the arrays for as long as MPI may read them.
struct Fixed<'a, B> {
    buffers: B,
    blocks: &'a FixedBlocks,
    must_block: bool,
}

impl<S: Buffer, R: BufferMut<Item = S::Item>> Operation for Fixed<'_, (S, R)> {
    type Output = (S, R);
    const NAME: &'static str = "all_to_all_v";

    #[inline(always)]
    unsafe fn post<F: Form>(&mut self, comm: &Communicator, form: &mut F) -> Result<()> {
        let send = self.buffers.0.span();
        let recv = self.buffers.1.span();
        let blocks = self.blocks;
        checks::length(Self::NAME, "send", send.len, blocks.send.total())?;
        checks::length(Self::NAME, "recv", recv.len, blocks.recv.total())?;
        let datatype = datatype::of::<S::Item>()?;
        let must_block = self.must_block && !F::BLOCKS;
        if must_block || blocks.longest > F::int_limit() / size_of::<S::Item>() {
            let [sent, received] = [&blocks.send, &blocks.recv]
                .map(|side| Blocks { counts: &side.sizes[..], displs: &side.offsets[..side.sizes.len()] });
            // SAFETY: as for this function.
            return unsafe {
                match blocks.to_neighbors {
                    _ if F::HURRIED => Ok(()),
                    _ if must_block => self.post(comm, &mut Blocking::<false>::new(Self::NAME)),
                    true => neighbor_alltoallv::post_blocks(comm, form, (send, sent), (recv, received)),
                    false => alltoallv::post_blocks(comm, form, (send, sent), (recv, received)),
                }
            };
        }
        form.declare(|call| {
            match (call.blocks::<S::Item, i32>(), [&blocks.send.sizes, &blocks.recv.sizes], comm.neighbors()) {
                (call, [out, into], Some(graph)) if blocks.to_neighbors => {
                    call.between(graph, |slot| out[slot], |slot| into[slot])
                }
                (call, [out, into], _) => {
                    call.sends((0..).zip(out.iter().copied())).expects((0..).zip(into.iter().copied()))
                }
            }
        });
        let outs = blocks.send.sizes.len();
        let ins = blocks.recv.sizes.len();
        let [out, out_at, into, into_at] =
            [0, outs, 2 * outs + 1, 2 * outs + 1 + ins].map(|start| comm.kept()[start..].as_ptr());
        post!(
            form, comm, (send.source(), out, out_at, datatype, recv.target(), into, into_at, datatype),
            [MPI_Alltoallv, MPI_Ialltoallv, MPI_Alltoallv_init],
            if blocks.to_neighbors => [MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv, MPI_Neighbor_alltoallv_init]
        )
    }

    gives_back_its_buffers!();
}
