//! What requests allocate. Every allocation in this test program is counted.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::fs;

use cobre_mpi::library::Defect;
use cobre_mpi::ops::{Allgatherv, Allreduce, RecvFrom, SendTo};
use cobre_mpi::{MpiErrorClass, PendingSet, ReduceOp, Result, scope, testing};

use crate::assert_refused;

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
    static LIVE_BYTES: Cell<isize> = const { Cell::new(0) };
    /// A longer allocation fails.
    static LONGEST: Cell<usize> = const { Cell::new(usize::MAX) };
}

unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.size() > LONGEST.get() {
            return std::ptr::null_mut();
        }
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        LIVE_BYTES.set(LIVE_BYTES.get() + layout.size() as isize);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        LIVE_BYTES.set(LIVE_BYTES.get() - layout.size() as isize);
        unsafe { System.dealloc(start, layout) }
    }
}

/// A line of `/proc/self/status`, in kB.
pub fn kilobytes(name: &str) -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    status.lines().find_map(|line| line.strip_prefix(name)?.strip_suffix("kB")?.trim().parse().ok()).unwrap()
}

#[test]
fn sends_receives_and_rounds_allocate_nothing() {
    testing::run(&[1], |mpi| {
        let world = mpi.world().duplicate()?;
        let mut send = vec![1.0; 4];
        let mut recv = vec![0.0; 4];
        let mut plan = world.persistent(Allreduce::in_place(vec![0], ReduceOp::Sum))?;
        if Defect::SilentTruncation.is_present() {
            // The first receive makes a buffer for all that follow.
            world.sendrecv(&send, 0, 0, &mut recv, 0, 0)?;
        }
        let before = ALLOCATIONS.get();
        for _ in 0..50 {
            let arriving = world.start(RecvFrom::new(recv, 0, 0))?;
            send = world.start(SendTo::new(send, 0, 0))?.wait()?;
            (recv, _) = arriving.wait()?;
            scope(|s| {
                s.start(&world, RecvFrom::new(&mut recv, 0, 0))?;
                s.start(&world, SendTo::new(&send, 0, 0)).map(drop)
            })?;
            #[cfg(feature = "ferrompi-requests")]
            for request in [world.irecv(&mut recv, 0, 0)?, world.isend(&send, 0, 0)?] {
                request.wait()?;
            }
            plan.run()?;
            world.allgatherv_large(&send, &mut recv, &[4], &[0])?;
        }
        assert_eq!(ALLOCATIONS.get(), before);
        Ok(())
    });
}

#[test]
fn memory_is_flat_over_100_000_requests_of_each_kind() {
    testing::run(&[1], |mpi| {
        let world = mpi.world();
        let mut set = PendingSet::new();
        let mut plan = world.persistent(Allreduce::in_place(vec![0], ReduceOp::Sum))?;
        Ok(scope(|s| {
            let mut rounds = |count| -> Result<_> {
                for _ in 0..count {
                    set.insert((), world.start(RecvFrom::new(vec![0; 8], 0, 0))?);
                    s.start(&world, SendTo::new(vec![1; 8], 0, 0))?;
                    set.wait_any()?;
                    world.start(Allgatherv::in_place(vec![[0_u8; 3]; 2], &[1_usize], &[1]))?.wait()?;
                    drop(world.persistent(RecvFrom::new(vec![0], 0, 1))?);
                    plan.run()?;
                }
                Ok((LIVE_BYTES.get(), kilobytes("VmRSS:")))
            };
            let (bytes_before, resident_before) = rounds(2000)?;
            let (bytes_after, resident_after) = rounds(100_000)?;
            // Less than a byte for each round is ours, and 16 the whole process's.
            assert!(bytes_after - bytes_before < 10_000, "from {bytes_before} to {bytes_after} bytes");
            assert!(resident_after < resident_before + 1600, "from {resident_before} to {resident_after} kB");
            Ok(())
        })?)
    });
}

#[test]
fn the_backends_collectives_allocate_nothing_once_warm() {
    use cobre_mpi::backend::{self, Communicator, SharedMemoryProvider};
    testing::run(&[2, 3], |mpi| {
        let comm = cobre_mpi::FerrompiBackend::from_communicator(mpi.world())?;
        for len in [4, 200_000] {
            let send = vec![1.0; len];
            let mut recv = vec![0.0; len * comm.size()];
            let counts = vec![len; comm.size()];
            let ascending = backend::prefix_displs(&counts);
            let descending = Vec::from_iter(ascending.iter().rev().copied());
            let mut region = comm.create_shared_region(recv.len())?;
            let mut round = || -> testing::TestResult {
                for displs in [&ascending, &descending] {
                    comm.allgatherv(&send, &mut recv, &counts, displs)?;
                    comm.allgatherv_shared(&send, &mut region, &counts, displs)?;
                }
                comm.allreduce(&send, &mut recv[..len], backend::ReduceOp::Max)?;
                Ok(comm.barrier()?)
            };
            round()?;
            let before = ALLOCATIONS.get();
            round()?;
            assert_eq!(ALLOCATIONS.get(), before);
        }
        Ok(())
    });
}

#[test]
fn halo_exchanges_allocate_no_room_for_rows_and_keep_nothing_once_warm() {
    use cobre_mpi::halo::{CollectiveCommunicator, DenseCommunicator, IndexMap, NeighborhoodCommunicator};
    use cobre_mpi::halo::{Partition, RowGatherer};
    testing::run(&[2], |mpi| {
        let world = mpi.world();
        let map = IndexMap::new(&Partition::uniform(2, 8), world.rank() as usize, &[0, 1, 6, 7])?;
        let dense = DenseCommunicator::new(&world, &map)?;
        let sparse = NeighborhoodCommunicator::new(&world, &map)?;
        let mut gatherers = [RowGatherer::new(dense.clone(), &map)?, RowGatherer::new(sparse, &map)?];
        let mut owned = Some((vec![0_u8; 2], vec![0; 2]));
        let mut round = || -> testing::TestResult {
            for gatherer in &mut gatherers {
                gatherer.gather(&[1.0; 1200], 300, &mut [0.0; 600])?;
                gatherer.gather(&[1_u8; 4], 1, &mut [0; 2])?;
                gatherer.scatter_add(&[1.0; 6], 3, &mut [0.0; 12])?;
            }
            let (send, recv) = owned.take().unwrap();
            owned = Some(dense.i_all_to_all_v(send, recv)?.wait()?);
            Ok(())
        };
        round()?;
        let before = LIVE_BYTES.get();
        LONGEST.set(1000);
        round()?;
        LONGEST.set(usize::MAX);
        assert_eq!(LIVE_BYTES.get(), before);
        Ok(())
    });
}

#[test]
fn checked_mode_keeps_nothing_of_a_refused_collective() {
    testing::Job::on(&[1]).env("COBRE_MPI_CHECK", "1").run(|mpi| {
        let world = mpi.world();
        let rounds = |count| {
            for _ in 0..count {
                assert!(world.start(cobre_mpi::ops::Broadcast::new(vec![0], 7)).is_err());
            }
            LIVE_BYTES.get()
        };
        let before = rounds(100);
        let after = rounds(3000);
        assert!(after - before < 10_000, "from {before} to {after} bytes");
        Ok(())
    });
}

#[test]
fn an_array_exchange_keeps_little_but_room_to_pack_its_messages() {
    const RUNS: usize = 200_000;
    testing::run(&[1], |mpi| {
        let array = vec![0_u8; 2 * RUNS];
        let before = LIVE_BYTES.get();
        let receive = cobre_mpi::Transfer::recv(cobre_mpi::Layout::strided(0, RUNS, 1, 2)?, 0, 0);
        let _exchange = mpi.world().array_exchange(array, vec![receive])?;
        assert!(((LIVE_BYTES.get() - before) as usize) < RUNS + 10_000);
        Ok(())
    });
}

#[test]
fn a_rank_that_has_no_room_for_a_new_vector_fails_all_ranks() {
    const LEN: usize = 1 << 20;
    testing::run(&[3], |mpi| {
        let world = mpi.world();
        let ring = world.cart_create(&[3], &[true], false)?.unwrap();
        let long = vec![7_u8; 3 * LEN];
        let parts = vec![vec![7_u8; LEN]; 3];
        let only_to_rank_1 = if world.rank() == 0 { vec![vec![], long.clone()] } else { vec![vec![]; 2] };
        let mut data = long.clone();
        #[cfg(feature = "serde")]
        let text = "x".repeat(LEN);
        if world.rank() == 1 {
            LONGEST.set(LEN / 2);
        }
        let results = [
            world.broadcast_vec(&mut data, 0),
            world.allgatherv_vec(&long).map(drop),
            world.gatherv_vec(&long, 1).map(drop),
            world.scatterv_vec(&long, &[LEN; 3], 0).map(drop),
            world.alltoallv_vec(&long, &[LEN; 3]).map(drop),
            world.alltoall_vecs(&parts).map(drop),
            ring.neighbor_alltoall_vecs(&parts[..2]).map(drop),
            ring.neighbor_alltoall_vecs(&only_to_rank_1).map(drop),
            #[cfg(feature = "serde")]
            world.broadcast_value(Some(&text), 0).map(drop),
        ];
        #[cfg(feature = "serde")]
        let unencoded = world.broadcast_value(Some(&text), 1);
        LONGEST.set(usize::MAX);
        for result in results {
            assert_refused(result, MpiErrorClass::NoMem, "no memory");
        }
        #[cfg(feature = "serde")]
        match world.rank() {
            1 => assert_refused(unencoded, MpiErrorClass::NoMem, "no memory"),
            _ => assert_refused(unencoded, MpiErrorClass::Type, "rank 1 had no value"),
        }
        assert!(data == long && world.allgatherv_vec(&parts[0])? == long);
        Ok(())
    });
}
