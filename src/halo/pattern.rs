//! Fixed patterns of counts between ranks.

use std::ops::Range;

use super::error::refused;
use super::index_map::IndexMap;
use crate::base::plain::Plain;
use crate::comm::Communicator;
use crate::diagnostics::as_one_call;
use crate::error::Result;
use crate::ops::{FixedBlocks, Report};
use crate::request::scope;

/// The contents of both kinds of [`CollectiveCommunicator`](super::CollectiveCommunicator). It is `pub` because the
/// trait that seals them mentions it, but other crates cannot name it.
#[derive(Clone, Debug)]
pub struct Pattern {
    pub(super) blocks: FixedBlocks,
    pub(super) send_peers: Vec<usize>,
    pub(super) recv_peers: Vec<usize>,
}

/// The ranks that have a block in a buffer, and the size of each one's block.
struct Peers {
    ranks: Vec<usize>,
    sizes: Vec<usize>,
}

impl Peers {
    /// Takes a size for every rank. In a neighbourhood, the ranks whose size is 0 are left out.
    #[inline]
    fn new(sizes: Vec<usize>, to_neighbors: bool) -> Self {
        let (ranks, sizes) = sizes.into_iter().enumerate().filter(|(_, size)| *size > 0 || !to_neighbors).unzip();
        Self { ranks, sizes }
    }

    #[inline]
    fn mpi_ranks(&self) -> Vec<i32> {
        self.ranks.iter().map(|rank| *rank as i32).collect()
    }
}

impl Pattern {
    /// The pattern that receives one element for each of the map's non-local indices. Collective.
    #[track_caller]
    #[inline]
    pub(super) fn from_index_map(comm: &Communicator, to_neighbors: bool, map: &IndexMap) -> Result<Self> {
        let _turn = comm.take_turn("halo pattern")?;
        let rank = comm.rank() as usize;
        let ranks = comm.size() as usize;
        let parts = map.partition.num_parts();
        // A rank whose map is wrong still makes the collective calls, so that all ranks fail together.
        let problem = if map.rank == rank && parts == ranks {
            None
        } else {
            Some(format!("the index map is for rank {} of {parts}, but this is {rank} of {ranks}", map.rank))
        };
        let recv_sizes = Vec::from_iter((0..ranks).map(|peer| map.remote_global_idxs(peer).len()));
        let mut send_sizes = vec![0; ranks];
        comm.alltoall(&recv_sizes, &mut send_sizes)?;
        let own_longest = map.non_local_size().max(send_sizes.iter().sum());
        let longest = check_maps(comm, "halo pattern", map, problem, own_longest)?;
        let send = Peers::new(send_sizes, to_neighbors);
        let recv = Peers::new(recv_sizes, to_neighbors);
        Self::new(comm, to_neighbors, send, recv, longest, 1)
    }

    #[track_caller]
    #[inline]
    pub(super) fn empty(comm: &Communicator, to_neighbors: bool) -> Result<Self> {
        let nothing = || Peers::new(vec![0; comm.size() as usize], to_neighbors);
        Self::new(comm, to_neighbors, nothing(), nothing(), 0, 1)
    }

    /// `longest` is the length of the longest send or receive buffer on any rank.
    #[track_caller]
    #[inline]
    fn new(
        comm: &Communicator,
        to_neighbors: bool,
        send: Peers,
        recv: Peers,
        longest: usize,
        columns: usize,
    ) -> Result<Self> {
        let comm = if to_neighbors {
            &comm.dist_graph_create_adjacent(&recv.mpi_ranks(), &send.mpi_ranks(), false)?
        } else {
            comm
        };
        let blocks = FixedBlocks::new(comm, to_neighbors, send.sizes, recv.sizes, longest, columns);
        Ok(Self { blocks, send_peers: send.ranks, recv_peers: recv.ranks })
    }

    #[track_caller]
    #[inline]
    pub(super) fn inverse(&self) -> Result<Self> {
        let blocks = &self.blocks;
        let send = Peers { ranks: self.recv_peers.clone(), sizes: blocks.recv.sizes.clone() };
        let recv = Peers { ranks: self.send_peers.clone(), sizes: blocks.send.sizes.clone() };
        Self::new(blocks.communicator(), blocks.to_neighbors, send, recv, blocks.longest, blocks.columns)
    }

    #[inline]
    pub(super) fn with_columns(&self, columns: usize) -> Result<Self> {
        let blocks = &self.blocks;
        // No size on any rank exceeds `longest`, so this one check covers them all, and all ranks fail alike.
        if columns == 0 || blocks.longest.checked_mul(columns).is_none() {
            return Err(refused("halo pattern", format_args!("rows cannot have {columns} columns")));
        }
        let send_sizes = blocks.send.sizes.iter().map(|size| size * columns).collect();
        let recv_sizes = blocks.recv.sizes.iter().map(|size| size * columns).collect();
        let longest = blocks.longest * columns;
        // It can overflow only in a pattern that moves nothing.
        let columns = blocks.columns.saturating_mul(columns);
        Ok(Self {
            blocks: FixedBlocks::new(
                blocks.communicator(),
                blocks.to_neighbors,
                send_sizes,
                recv_sizes,
                longest,
                columns,
            ),
            send_peers: self.send_peers.clone(),
            recv_peers: self.recv_peers.clone(),
        })
    }

    /// The blocks that are sent and are not empty, each with its rank.
    #[inline]
    pub(super) fn sent(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        with_ranks(&self.send_peers, &self.blocks.send.offsets)
    }

    #[inline]
    pub(super) fn received(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        with_ranks(&self.recv_peers, &self.blocks.recv.offsets)
    }

    /// The same buffers, in which the blocks of some ranks do not move.
    #[inline]
    pub(super) fn blocks_without(&self, is_left_out: &dyn Fn(usize) -> bool) -> FixedBlocks {
        let mut blocks = self.blocks.clone();
        for (side, peers) in [(&mut blocks.send, &self.send_peers), (&mut blocks.recv, &self.recv_peers)] {
            (0..peers.len()).filter(|index| is_left_out(peers[*index])).for_each(|index| side.leave_out(index));
        }
        blocks
    }

    #[track_caller]
    #[inline(always)]
    pub(super) fn exchange<T: Plain>(&self, send: &[T], recv: &mut [T]) -> Result<()> {
        as_one_call("all_to_all_v", move || scope(move |s| self.blocks.start_in(s, send, recv)?.wait().map(drop)))
    }
}

#[inline]
fn with_ranks(peers: &[usize], offsets: &[usize]) -> impl Iterator<Item = (usize, Range<usize>)> {
    let blocks = offsets.windows(2).map(|pair| pair[0]..pair[1]);
    peers.iter().copied().zip(blocks).filter(|(_, block)| !block.is_empty())
}

/// Fails on every rank if any rank has a `problem` with its map, or if the ranks' partitions differ. Otherwise it
/// returns the greatest `number` of any rank. Collective.
#[inline]
pub(super) fn check_maps(
    comm: &Communicator,
    operation: &str,
    map: &IndexMap,
    problem: Option<String>,
    number: usize,
) -> Result<usize> {
    let own = match problem {
        Some(problem) => Err(refused(operation, problem)),
        None => Ok(()),
    };
    let agreement =
        comm.agree(Report { has_failed: own.is_err(), must_match: map.partition.digest(), amount: number as u64 })?;
    agreement
        .outcome(own, |rank| refused(operation, format_args!("rank {rank} gave an index map that does not fit")))?;
    if agreement.mismatch.is_some() {
        return Err(refused(operation, "the ranks' partitions differ"));
    }
    Ok(agreement.greatest_amount as usize)
}
