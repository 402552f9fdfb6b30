//! What every backend's shared memory must do. It is part of the conformance suite.

use std::time::Duration;

use cobre_mpi::backend::CommError::{AllocationFailed, CollectiveFailed, InvalidBufferSize};
use cobre_mpi::backend::{CommData, CommError, Communicator, LocalBackend, LocalCommunicator, ReduceOp};
use cobre_mpi::backend::{SharedMemoryProvider, SharedRegion, prefix_displs};

pub trait Backend: Communicator + SharedMemoryProvider {}
impl<B: Communicator + SharedMemoryProvider> Backend for B {}

pub fn check(comm: &impl Backend) {
    all_read_what_the_leader_writes(comm);
    each_rank_fills_whole_rows(comm);
    an_empty_region_works(comm);
    what_cannot_be_had_fails_everywhere(comm);
    blocks_are_gathered_in_any_order_and_gaps_stay(comm);
    one_ranks_mistake_fails_a_gather_everywhere(comm);
}

/// Gives a missing fence the time to show.
fn dawdle(late: bool) {
    if late {
        std::thread::sleep(Duration::from_millis(3));
    }
}

fn all_read_what_the_leader_writes(comm: &impl Backend) {
    let node = comm.split_local().unwrap();
    let mut region = comm.create_shared_region::<u16>(5).unwrap();
    assert_eq!(comm.is_leader(), node.rank() == 0);
    assert_eq!(region.as_slice(), [0; 5]);
    node.barrier().unwrap();
    assert_eq!(region.as_mut_slice().len(), if comm.is_leader() { 5 } else { 0 });
    region.as_mut_slice().fill(7);
    region.fence().unwrap();
    dawdle(!comm.is_leader());
    assert_eq!(region.as_slice(), [7; 5]);

    let write = |all: &mut [u16]| {
        all[0] = 8;
        dawdle(true);
        all[4] = 9;
    };
    region.update(write).unwrap();
    assert_eq!(region.as_slice(), [8, 7, 7, 7, 9]);

    assert_eq!(region.try_update(|_| Ok::<_, CommError>(())), Ok(()));
    let failed = region.try_update(|_| Err(CommError::InvalidCommunicator)).unwrap_err();
    assert_eq!(matches!(failed, CollectiveFailed { operation: "try_update", .. }), !comm.is_leader());
}

fn each_rank_fills_whole_rows(comm: &impl Backend) {
    let ranks = comm.split_local().unwrap().size();
    for rows in [1, 7] {
        let mut region = comm.create_shared_region::<usize>(3 * rows).unwrap();
        let add_index = |start: usize, part: &mut [usize]| {
            dawdle(!comm.is_leader());
            for (index, each) in (start..).zip(&mut *part) {
                *each += index + 1;
            }
            (start % 3, part.len())
        };
        let (misalignment, len) = region.update_parts(3, add_index).unwrap();
        assert!(misalignment == 0 && [rows / ranks * 3, rows.div_ceil(ranks) * 3].contains(&len));
        assert_eq!(region.as_slice(), Vec::from_iter(1..=3 * rows));

        let wrong = |expected, actual| Err(InvalidBufferSize { operation: "update_parts", expected, actual });
        assert_eq!(region.update_parts(2, add_index), wrong(3 * rows + 1, 3 * rows));
        assert_eq!(region.update_parts(0, add_index), wrong(1, 0));
        if ranks > 1 {
            assert_eq!(region.update_parts(if comm.is_leader() { 3 } else { 1 }, add_index), wrong(3, 1));
        }
    }
}

fn an_empty_region_works(comm: &impl Backend) {
    let mut region = comm.create_shared_region::<f64>(0).unwrap();
    let zeros = vec![0; comm.size()];
    assert_eq!((region.update(|_| ()), region.update_parts(4, |_, part| part.len())), (Ok(()), Ok(0)));
    comm.allgatherv_shared(&[], &mut region, &zeros, &zeros).unwrap();
    assert!(region.as_slice().is_empty() && region.as_mut_slice().is_empty());
}

fn what_cannot_be_had_fails_everywhere(comm: &impl Backend) {
    for (count, bytes) in [(usize::MAX / 2, usize::MAX), (1 << 59, 1 << 62)] {
        let refused = comm.create_shared_region::<f64>(count).map(drop);
        assert!(matches!(refused, Err(AllocationFailed { requested_bytes, .. }) if requested_bytes == bytes));
    }
}

fn blocks_are_gathered_in_any_order_and_gaps_stay(comm: &impl Backend) {
    let mut expected = vec![0; 12 * comm.size()];
    let mut region = comm.create_shared_region::<i32>(expected.len()).unwrap();
    for seed in 0..16 {
        let mut random = fastrand::Rng::with_seed(seed);
        let counts = Vec::from_iter((0..comm.size()).map(|_| random.usize(..3) * random.usize(..5)));
        let block = |rank: usize| {
            Vec::from_iter((0..counts[rank]).map(|index| (1000 * seed as usize + 10 * rank + index) as i32))
        };
        let mut order = Vec::from_iter(0..comm.size());
        let mut displs = vec![0; comm.size()];
        let mut end = 0;
        random.shuffle(&mut order);
        for rank in order {
            let start = end + random.usize(..2) * random.usize(..4);
            displs[rank] = if counts[rank] == 0 { usize::MAX - comm.rank() } else { start };
            end = start + counts[rank];
            expected[start..end].copy_from_slice(&block(rank));
        }
        comm.allgatherv_shared(&block(comm.rank()), &mut region, &counts, &displs).unwrap();
        dawdle(seed as usize % 8 == comm.rank());
        assert_eq!(region.as_slice(), expected, "seed {seed}");
    }
}

fn one_ranks_mistake_fails_a_gather_everywhere(comm: &impl Backend) {
    let size = comm.size();
    let is_last = comm.rank() == comm.size() - 1;
    let mut regions = [(); 2].map(|()| comm.create_shared_region::<u8>(size).unwrap());
    let counts = vec![1; size];
    let displs = prefix_displs(&counts);
    let is_refused = |result| matches!(result, Err(CollectiveFailed { operation: "allgatherv_shared", .. }));

    let send: &[u8] = if is_last { &[1, 1] } else { &[1] };
    let too_long = comm.allgatherv_shared(send, &mut regions[0], &counts, &displs);
    let with_numbers = Err(InvalidBufferSize { operation: "allgatherv_shared", expected: 1, actual: 2 });
    assert!(if is_last { too_long == with_numbers } else { is_refused(too_long) });
    if size > 1 {
        let reversed = Vec::from_iter((0..size).rev());
        assert!(is_refused(comm.allgatherv_shared(
            &[1],
            &mut regions[0],
            &counts,
            if is_last { &reversed } else { &displs }
        )));
        let region = if is_last { &mut regions[1] } else { &mut regions[0] };
        assert!(is_refused(comm.allgatherv_shared(&[1], region, &counts, &displs)));
        let uneven = comm.create_shared_region::<u8>(if is_last { 5 } else { 4 }).map(drop);
        assert_eq!(uneven, Err(InvalidBufferSize { operation: "create_shared_region", expected: 5, actual: 4 }));
        let mixed = if is_last {
            comm.create_shared_region::<f64>(1).map(drop)
        } else {
            comm.create_shared_region::<i64>(1).map(drop)
        };
        assert!(mixed.unwrap_err().to_string().contains("different types"));
        let different_calls = if is_last {
            comm.create_shared_region::<f64>(8).map(drop)
        } else {
            comm.allgatherv_shared(&[1], &mut regions[0], &counts, &displs)
        };
        assert!(matches!(different_calls, Err(CollectiveFailed { mpi_error_code: -1, .. })), "{different_calls:?}");
    }
    assert!(regions.iter().all(|region| region.as_slice() == vec![0; size]));
}

/// Somebody else's backend, with only the methods that have no default body.
struct Minimal;

impl Communicator for Minimal {
    fn allgatherv<T: CommData>(
        &self,
        send: &[T],
        recv: &mut [T],
        counts: &[usize],
        displs: &[usize],
    ) -> Result<(), CommError> {
        LocalBackend.allgatherv(send, recv, counts, displs)
    }

    fn allreduce<T: CommData>(&self, send: &[T], recv: &mut [T], op: ReduceOp) -> Result<(), CommError> {
        LocalBackend.allreduce(send, recv, op)
    }

    fn broadcast<T: CommData>(&self, buf: &mut [T], root: usize) -> Result<(), CommError> {
        LocalBackend.broadcast(buf, root)
    }

    fn barrier(&self) -> Result<(), CommError> {
        LocalBackend.barrier()
    }

    fn rank(&self) -> usize {
        LocalBackend.rank()
    }

    fn size(&self) -> usize {
        LocalBackend.size()
    }
}

impl SharedMemoryProvider for Minimal {
    type Region<T: CommData> = cobre_mpi::backend::HeapRegion<T>;

    fn create_shared_region<T: CommData>(&self, count: usize) -> Result<Self::Region<T>, CommError> {
        LocalBackend.create_shared_region(count)
    }

    fn split_local(&self) -> Result<Box<dyn LocalCommunicator>, CommError> {
        LocalBackend.split_local()
    }

    fn is_leader(&self) -> bool {
        true
    }
}

#[test]
fn another_crates_backend_gathers_by_the_default_body() {
    blocks_are_gathered_in_any_order_and_gaps_stay(&Minimal);
}
