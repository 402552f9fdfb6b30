//! Sorts records that are spread over the ranks. Run it with `scripts/example sample_sort`.
//!
//! This shows how to send a struct of your own, and how to write a reduction that is not commutative.

use bytemuck::{Pod, Zeroable};
use cobre_mpi::{Communicator, Mpi, Result, ThreadLevel, UserOp};

/// About how many records each rank adds to the sample, for each rank of the job. More give a more even result.
const OVERSAMPLING: usize = 16;

/// `Pod` and `repr(C)` let a record travel as bytes, with no MPI datatype.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Record {
    pub(crate) key: u32,
    pub(crate) id: u32,
}

/// Returns this rank's share of the sorted records: they are in order, and none is greater than any on a higher rank.
/// Collective.
pub(crate) fn sort(comm: &Communicator, mut records: Vec<Record>) -> Result<Vec<Record>> {
    let ranks = comm.size() as usize;
    records.sort_unstable();

    // Every rank gets the same sample of all the records. The ranks' contributions may differ in length.
    let step = 1 + records.len() / (OVERSAMPLING * ranks);
    let own_sample: Vec<Record> = records.iter().copied().step_by(step).collect();
    let mut sample = comm.allgatherv_vec(&own_sample)?;
    sample.sort_unstable();

    // Evenly spaced records of the sample, called splitters, say where each rank's share starts.
    let start_of = |rank: usize| match sample.get(rank * sample.len() / ranks) {
        Some(splitter) => records.partition_point(|record| record < splitter),
        None => records.len(),
    };
    let mut counts = Vec::new();
    for rank in 0..ranks {
        counts.push(start_of(rank + 1) - start_of(rank));
    }

    // Send each rank its share. What arrives is one sorted run from each rank, which `sort` merges quickly.
    let mut share = comm.alltoallv_vec(&records, &counts)?;
    share.sort();
    Ok(share)
}

/// A summary of consecutive records, with just enough in it to be joined to the summary of the next ones.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Summary {
    len: u64,
    /// How often a record is less than the one before it.
    descents: u64,
    first: Record,
    last: Record,
}

impl Summary {
    fn of(records: &[Record]) -> Self {
        if records.is_empty() {
            return Self::zeroed();
        }
        let descents = records.windows(2).filter(|pair| pair[0] > pair[1]).count();
        Self {
            len: records.len() as u64,
            descents: descents as u64,
            first: records[0],
            last: records[records.len() - 1],
        }
    }

    /// The summary of these records followed by those of `next`.
    fn followed_by(self, next: Self) -> Self {
        if self.len == 0 {
            return next;
        }
        if next.len == 0 {
            return self;
        }
        let mut descents = self.descents + next.descents;
        if self.last > next.first {
            descents += 1;
        }
        Self { len: self.len + next.len, descents, first: self.first, last: next.last }
    }
}

/// Returns how many records all the ranks have, and how often one is less than the one before it. Collective.
pub(crate) fn inspect(comm: &Communicator, records: &[Record]) -> Result<(u64, u64)> {
    // The order matters here. With `non_commutative`, the first argument always comes from the lower ranks.
    let join = UserOp::non_commutative(|lower: &Summary, higher: &mut Summary| *higher = lower.followed_by(*higher))?;
    let all = comm.allreduce_scalar(Summary::of(records), &join)?;
    Ok((all.len, all.descents))
}

fn main() -> Result<()> {
    Mpi::run(ThreadLevel::Funneled, |mpi| {
        let world = mpi.world();
        let mut random = fastrand::Rng::with_seed(world.rank() as u64);
        let mut records = Vec::new();
        for id in 0..1_000_000 {
            records.push(Record { key: random.u32(..), id });
        }

        let (_, before) = inspect(&world, &records)?;
        let sorted = sort(&world, records)?;
        let (len, after) = inspect(&world, &sorted)?;
        if world.rank() == 0 {
            println!("{len} records had {before} descents, and now have {after}");
        }
        Ok(())
    })
}
