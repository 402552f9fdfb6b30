//! Sorts records that are spread over the ranks. Run it with `scripts/example sample_sort`.

use bytemuck::{Pod, Zeroable};
use cobre_mpi::{Communicator, Mpi, Result, ThreadLevel, UserOp};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Record {
    pub(crate) key: u32,
    pub(crate) id: u32,
}

/// Afterwards each rank's records are in order, and none is greater than any on a higher rank.
pub(crate) fn sort(comm: &Communicator, mut records: Vec<Record>) -> Result<Vec<Record>> {
    let ranks = comm.size() as usize;
    records.sort_unstable();
    let sample = Vec::from_iter(records.iter().copied().step_by(1 + records.len() / (16 * ranks)));
    let mut sample = comm.allgatherv_vec(&sample)?;
    sample.sort_unstable();
    let start = |rank: usize| match sample.get(rank * sample.len() / ranks) {
        Some(splitter) => records.partition_point(|record| record < splitter),
        None => records.len(),
    };
    let counts = Vec::from_iter((0..ranks).map(|rank| start(rank + 1) - start(rank)));
    let mut records = comm.alltoallv_vec(&records, &counts)?;
    records.sort();
    Ok(records)
}

/// What a stretch of records looks like from outside.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Stretch {
    len: u64,
    descents: u64,
    ends: [Record; 2],
}

/// How many records there are, and how often one is less than the one before it.
pub(crate) fn inspect(comm: &Communicator, records: &[Record]) -> Result<(u64, u64)> {
    let join = UserOp::non_commutative(|a: &Stretch, b: &mut Stretch| match (a.len, b.len) {
        (0, _) => {}
        (_, 0) => *b = *a,
        _ => {
            let descents = a.descents + b.descents + u64::from(a.ends[1] > b.ends[0]);
            *b = Stretch { len: a.len + b.len, descents, ends: [a.ends[0], b.ends[1]] };
        }
    })?;
    let own = Stretch {
        len: records.len() as u64,
        descents: records.windows(2).filter(|pair| pair[0] > pair[1]).count() as u64,
        ends: [records.first(), records.last()].map(|end| end.copied().unwrap_or(Record::zeroed())),
    };
    comm.allreduce_scalar(own, &join).map(|all| (all.len, all.descents))
}

fn main() -> Result<()> {
    Mpi::run(ThreadLevel::Funneled, |mpi| {
        let (world, mut random) = (mpi.world(), fastrand::Rng::with_seed(mpi.world().rank() as u64));
        let records = Vec::from_iter((0..1_000_000).map(|id| Record { key: random.u32(..), id }));
        let (_, before) = inspect(&world, &records)?;
        let (len, after) = inspect(&world, &sort(&world, records)?)?;
        if world.rank() == 0 {
            println!("{len} records had {before} descents, and now have {after}");
        }
        Ok(())
    })
}
