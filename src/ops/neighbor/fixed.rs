//! An alltoallv whose counts are checked once. Its blocks are rows, which the ranks compare.

use crate::base::blocks::{Blocks, prefix_displs};
use crate::base::digest;
use crate::comm::Communicator;
use crate::data::{Buffer, BufferMut, Element};
use crate::engine::{AnyBlocks, Description, Operation, Special, row_of};
use crate::error::{Error, MpiErrorClass, Result};
use crate::library::{self, Defect};
use crate::ops::support::{checks, gives_back_its_buffers};
use crate::request::{Kind, Pending, Plan, Scope, Scoped};

/// Packed blocks to send and to receive, for each rank or for each neighbour in a graph.
#[derive(Clone, Debug)]
pub(crate) struct FixedBlocks {
    comm: Communicator,
    pub(crate) to_neighbors: bool,
    pub(crate) send: Side,
    pub(crate) recv: Side,
    /// The greatest total on any rank, which decides the route for all.
    pub(crate) longest: usize,
    /// The elements in a row.
    pub(crate) columns: usize,
}

/// The blocks of one buffer.
#[derive(Clone, Debug)]
pub(crate) struct Side {
    pub(crate) sizes: Vec<usize>,
    /// Where each block starts, and then where the last one ends.
    pub(crate) offsets: Vec<usize>,
    /// The same two as `int`s. They are used only if they fit.
    int_sizes: Vec<i32>,
    int_offsets: Vec<i32>,
}

impl Side {
    #[inline]
    fn new(sizes: Vec<usize>) -> Self {
        let offsets = prefix_displs(&[&sizes[..], &[0]].concat());
        let to_ints = |numbers: &[usize]| numbers.iter().map(|number| *number as i32).collect();
        Self { int_sizes: to_ints(&sizes), int_offsets: to_ints(&offsets), sizes, offsets }
    }

    #[inline]
    pub(crate) fn total(&self) -> usize {
        self.offsets.last().copied().unwrap_or(0)
    }

    /// The block keeps its place in the buffer, but does not move.
    #[inline]
    pub(crate) fn leave_out(&mut self, index: usize) {
        self.sizes[index] = 0;
        self.int_sizes[index] = 0;
    }

    #[inline]
    fn blocks(&self, as_ints: bool) -> AnyBlocks<'_> {
        let len = self.sizes.len();
        if as_ints {
            Blocks { counts: &self.int_sizes, displs: &self.int_offsets[..len] }.into()
        } else {
            Blocks { counts: &self.sizes, displs: &self.offsets[..len] }.into()
        }
    }
}

impl FixedBlocks {
    /// No rank sends anything to itself.
    #[inline]
    pub(crate) fn new(
        comm: &Communicator,
        to_neighbors: bool,
        send_sizes: Vec<usize>,
        recv_sizes: Vec<usize>,
        longest: usize,
        columns: usize,
    ) -> Self {
        let send = Side::new(send_sizes);
        let recv = Side::new(recv_sizes);
        if to_neighbors && let Some(graph) = comm.neighbors() {
            assert!(send.sizes.len() == graph.destinations().len() && recv.sizes.len() == graph.sources().len());
        } else {
            assert!(send.sizes.len() == comm.size() as usize && recv.sizes.len() == comm.size() as usize);
        }
        assert!(send.total() <= longest && recv.total() <= longest);
        Self { comm: comm.clone(), to_neighbors, send, recv, longest, columns }
    }

    #[inline]
    pub(crate) fn communicator(&self) -> &Communicator {
        &self.comm
    }

    fn exchange<S, R, const TO_NEIGHBORS: bool>(
        &self,
        send: S,
        recv: R,
        checks_rows: bool,
    ) -> Fixed<'_, (S, R), TO_NEIGHBORS> {
        Fixed { buffers: (send, recv), blocks: self, checks_rows }
    }

    #[track_caller]
    pub(crate) fn start<S, R>(&self, send: S, recv: R) -> Result<Pending<(S, R)>>
    where
        S: Buffer + 'static,
        R: BufferMut<Item = S::Item> + 'static,
    {
        if self.to_neighbors {
            self.comm.start(self.exchange::<S, R, true>(send, recv, true))
        } else {
            self.comm.start(self.exchange::<S, R, false>(send, recv, true))
        }
    }

    #[track_caller]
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
        if self.to_neighbors {
            scope.start(&self.comm, self.exchange::<S, R, true>(send, recv, true))
        } else {
            scope.start(&self.comm, self.exchange::<S, R, false>(send, recv, true))
        }
    }

    #[track_caller]
    pub(crate) fn persistent<S, R>(&self, send: S, recv: R) -> Result<Plan<(S, R)>>
    where
        S: Buffer + 'static,
        R: BufferMut<Item = S::Item> + 'static,
    {
        let _turn = self.comm.take_turn("all_to_all_v_init")?;
        self.compare_rows(Element::of::<S::Item>())?;
        if self.to_neighbors {
            self.comm.persistent(self.exchange::<S, R, true>(send, recv, false))
        } else {
            self.comm.persistent(self.exchange::<S, R, false>(send, recv, false))
        }
    }

    /// Fails on every rank unless all have the same rows. Collective.
    #[track_caller]
    #[inline]
    fn compare_rows(&self, element: &Element) -> Result<()> {
        let columns = self.columns;
        let digest = digest::of_numbers(row_of(element, columns).map(|word| word as usize));
        self.comm.fail_unless_alike(Ok(()), digest, || {
            let problem =
                format_args!("the ranks' rows differ; this rank's have {columns} columns of {}", element.name());
            Error::invalid(MpiErrorClass::Type, "halo exchange", problem)
        })
    }
}

/// It is run only on its blocks' communicator.
struct Fixed<'a, B, const TO_NEIGHBORS: bool> {
    buffers: B,
    blocks: &'a FixedBlocks,
    /// A plan has compared its rows once and for all.
    checks_rows: bool,
}

impl<S: Buffer, R: BufferMut<Item = S::Item>, const TO_NEIGHBORS: bool> Operation for Fixed<'_, (S, R), TO_NEIGHBORS> {
    type Output = (S, R);
    const NAME: &'static str = "all_to_all_v";
    const KIND: Kind = if TO_NEIGHBORS { Kind::NeighborAlltoallv } else { Kind::Alltoallv };

    fn describe(&mut self, _: &Communicator) -> Result<Description<'_>> {
        let send = self.buffers.0.span();
        let recv = self.buffers.1.span();
        let blocks = self.blocks;
        checks::length(Self::NAME, "send", send.len, blocks.send.total())?;
        checks::length(Self::NAME, "recv", recv.len, blocks.recv.total())?;
        let element = Element::of::<S::Item>();
        let fits_ints = blocks.longest <= library::int_limit() / element.size;
        let sent = blocks.send.blocks(fits_ints);
        let received = blocks.recv.blocks(fits_ints);
        let description = if fits_ints && !TO_NEIGHBORS && Defect::StartedAlltoallv.is_present() {
            let in_bytes = Description::new(Self::KIND, Some(send.in_bytes()), recv.in_bytes(), 0)?;
            in_bytes.with_sent(sent.times(element.size)).with_received(received.times(element.size))
        } else {
            Description::new(Self::KIND, Some(send), recv, 0)?.with_sent(sent).with_received(received)
        };
        Ok(if self.checks_rows {
            description.with(Special::Rows { columns: blocks.columns, element })
        } else {
            description
        })
    }

    gives_back_its_buffers!();
}
