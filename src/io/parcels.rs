//! Carrying an array's elements between the ranks, with one parcel for each pair.

use std::ops::Range;
use std::{iter, mem};

use super::subarray::Subarray;
use crate::base::plain::Plain;
use crate::comm::Communicator;
use crate::error::Result;

/// Where the elements that go to or come from each rank lie in a slice.
pub(super) struct Side<'a> {
    pub(super) numbers: &'a [Range<usize>],
    /// The array in which a rank's numbers count.
    pub(super) place: &'a dyn Fn(usize) -> &'a Subarray,
    /// The index in that array of the slice's first element.
    pub(super) first: usize,
}

impl Side<'_> {
    #[inline]
    fn runs(&self, rank: usize) -> impl Iterator<Item = Range<usize>> {
        (self.place)(rank).runs(self.numbers[rank].clone()).map(|run| run.start - self.first..run.end - self.first)
    }

    /// The counts and displacements of the parcels, one after another. That for the `own` rank is not sent.
    #[inline]
    fn counts(&self, own: usize) -> (Vec<i32>, Vec<i32>) {
        let mut counts = Vec::from_iter(self.numbers.iter().map(|numbers| numbers.len() as i32));
        counts[own] = 0;
        let displs = counts.iter().scan(0, |end, count| Some(mem::replace(end, *end + count))).collect();
        (counts, displs)
    }
}

/// The packed elements of a round. The vectors are kept from round to round.
pub(super) struct Parcels<T> {
    outgoing: Vec<T>,
    incoming: Vec<T>,
}

impl<T: Plain> Parcels<T> {
    pub(super) fn new() -> Self {
        Self { outgoing: Vec::new(), incoming: Vec::new() }
    }

    /// Collective.
    pub(super) fn exchange(
        &mut self,
        comm: &Communicator,
        from: Side<'_>,
        source: &[T],
        to: Side<'_>,
        target: &mut [T],
    ) -> Result<()> {
        let own = comm.rank() as usize;
        let others = (0..comm.size() as usize).filter(|rank| *rank != own);
        self.outgoing.clear();
        for run in others.clone().flat_map(|rank| from.runs(rank)) {
            self.outgoing.extend_from_slice(&source[run]);
        }
        let (send_counts, send_displs) = from.counts(own);
        let (recv_counts, recv_displs) = to.counts(own);
        grow(&mut self.incoming, recv_counts.iter().sum::<i32>() as usize);
        comm.alltoallv(&self.outgoing, &send_counts, &send_displs, &mut self.incoming, &recv_counts, &recv_displs)?;
        copy_runs(&self.incoming, iter::once(0..self.incoming.len()), target, others.flat_map(|rank| to.runs(rank)));
        copy_runs(source, from.runs(own), target, to.runs(own));
        Ok(())
    }
}

/// Fills the runs of `target` from those of `source`, which may be cut differently.
pub(super) fn copy_runs<T: Copy>(
    source: &[T],
    source_runs: impl Iterator<Item = Range<usize>>,
    target: &mut [T],
    mut target_runs: impl Iterator<Item = Range<usize>>,
) {
    let mut to = 0..0;
    for mut from in source_runs {
        while !from.is_empty() {
            if to.is_empty() {
                let Some(next) = target_runs.next() else { return };
                to = next;
            }
            let len = from.len().min(to.len());
            target[to.start..][..len].copy_from_slice(&source[from.start..][..len]);
            from.start += len;
            to.start += len;
        }
    }
}

/// Makes a buffer at least that long. Its contents may be lost.
pub(super) fn grow<T: Plain>(buffer: &mut Vec<T>, len: usize) {
    if buffer.len() < len {
        *buffer = bytemuck::zeroed_vec(len);
    }
}
