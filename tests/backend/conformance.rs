//! What every backend must do.

use std::fmt::Debug;

use cobre_mpi::backend::CommError::{CollectiveFailed, InvalidBufferSize, InvalidRoot};
use cobre_mpi::backend::{CommData, Communicator, LocalBackend, ReduceOp, TopologyProvider};
use cobre_mpi::backend::{per_rank_counts, prefix_displs};

use crate::regions;

pub fn check(comm: &(impl regions::Backend + TopologyProvider), size: usize) {
    assert_eq!(comm.size(), size);
    std::thread::scope(|threads| assert_eq!(threads.spawn(|| comm.rank()).join().unwrap(), comm.rank()));
    comm.barrier().unwrap();
    blocks_land_in_any_order_and_gaps_stay(comm);
    integers_reduce(comm);
    floats_reduce_to_the_same_bits_everywhere(comm);
    every_root_broadcasts(comm);
    errors_carry_the_real_numbers(comm);
    topology_lists_every_rank_once(comm);
    regions::check(comm);
}

fn blocks_land_in_any_order_and_gaps_stay(comm: &impl Communicator) {
    for seed in 0..12 {
        let mut shared = fastrand::Rng::with_seed(seed);
        let counts: Vec<usize> = (0..comm.size()).map(|_| shared.usize(..3) * shared.usize(..5)).collect();
        let block = |rank: usize| (0..counts[rank]).map(move |index| (100 * rank + index) as i32);

        let mut own = fastrand::Rng::with_seed(1000 * seed + comm.rank() as u64);
        let mut order: Vec<usize> = (0..comm.size()).collect();
        own.shuffle(&mut order);
        let mut expected = Vec::new();
        let mut displs = vec![0; comm.size()];
        for rank in order {
            expected.extend(vec![-1; own.usize(..3)]);
            displs[rank] = if counts[rank] == 0 { own.usize(..) } else { expected.len() };
            expected.extend(block(rank));
        }
        let mut recv = vec![-1; expected.len()];
        comm.allgatherv(&block(comm.rank()).collect::<Vec<_>>(), &mut recv, &counts, &displs).unwrap();
        assert_eq!(recv, expected, "seed {seed}");
    }
}

fn reduce<T: CommData + Debug, const N: usize>(comm: &impl Communicator, send: [T; N], op: ReduceOp) -> [T; N] {
    let mut recv = [T::default(); N];
    comm.allreduce(&send, &mut recv, op).unwrap();
    recv
}

fn integers_reduce(comm: &impl Communicator) {
    let rank = comm.rank() as i64;
    let size = comm.size() as i64;
    assert_eq!(reduce(comm, [rank + 1, -1], ReduceOp::Sum), [size * (size + 1) / 2, -size]);
    assert_eq!(reduce(comm, [rank, -rank], ReduceOp::Min), [0, 1 - size]);
    assert_eq!(reduce(comm, [1_u32 << rank], ReduceOp::BitwiseOr), [(1 << size) - 1]);
    let first_is_huge = [if rank == 0 { 0xF000_0000_0000_0000_u64 } else { 1 }];
    assert_eq!(reduce(comm, first_is_huge, ReduceOp::Max), [0xF000_0000_0000_0000]);
    assert_eq!(reduce(comm, first_is_huge, ReduceOp::Min), if size == 1 { first_is_huge } else { [1] });
}

fn floats_reduce_to_the_same_bits_everywhere(comm: &impl Communicator) {
    let rank = comm.rank() as f64;
    let last = (comm.size() - 1) as f64;
    let bits = |values: [f64; 5]| values.map(f64::to_bits);
    let own_nan = f64::from_bits(0xFFF8_0000_0000_0001 + comm.rank() as u64);
    let nan_on_last = if rank == last { own_nan } else { 1.0 };
    let zero = if rank == 0.0 { -0.0 } else { 0.0 };
    let send = [rank - 1.5, -rank * 1e300, nan_on_last, own_nan, zero];
    let greatest_zero = if last == 0.0 { -0.0 } else { 0.0 };

    let nan = f64::NAN;
    let sum = (last + 1.0) * (last / 2.0 - 1.5);
    assert_eq!(bits(reduce(comm, send, ReduceOp::Min)), bits([-1.5, -last * 1e300, nan, nan, -0.0]));
    assert_eq!(bits(reduce(comm, send, ReduceOp::Max)), bits([last - 1.5, -0.0, nan, nan, greatest_zero]));
    let sums = reduce(comm, [send[0], 0.5, nan_on_last, own_nan, f64::INFINITY], ReduceOp::Sum);
    assert_eq!(bits(sums), bits([sum, (last + 1.0) / 2.0, nan, nan, f64::INFINITY]));
    assert_eq!(reduce(comm, [-1.0 - rank as f32, f32::NEG_INFINITY], ReduceOp::Max), [-1.0, f32::NEG_INFINITY]);

    for round in [1.0, 2.0] {
        let statistics = reduce(comm, [round, rank, own_nan, -0.0], ReduceOp::Sum);
        assert_eq!(
            statistics.map(f64::to_bits),
            [round * (last + 1.0), last * (last + 1.0) / 2.0, nan, -0.0].map(f64::to_bits)
        );
    }

    let mut random = fastrand::Rng::with_seed(comm.rank() as u64);
    let sums = reduce(comm, [(); 600].map(|()| (random.f64() - 0.5) * 10_f64.powi(random.i32(-9..9))), ReduceOp::Sum);
    let mut first = sums;
    comm.broadcast(&mut first, 0).unwrap();
    assert_eq!(sums.map(f64::to_bits), first.map(f64::to_bits));
}

fn every_root_broadcasts(comm: &impl Communicator) {
    for root in 0..comm.size() {
        let mut data = [comm.rank() as u8; 9];
        comm.broadcast(&mut data, root).unwrap();
        assert_eq!(data, [root as u8; 9]);
        comm.broadcast(&mut Vec::<u8>::new(), root).unwrap();
    }
}

fn errors_carry_the_real_numbers(comm: &impl Communicator) {
    let size = comm.size();
    let wrong = |operation, expected, actual| Err(InvalidBufferSize { operation, expected, actual });
    assert_eq!(comm.allreduce(&[0; 4], &mut [0; 3], ReduceOp::Sum), wrong("allreduce", 4, 3));
    assert_eq!(comm.allreduce::<f64>(&[], &mut [], ReduceOp::Sum), wrong("allreduce", 1, 0));
    let refused = comm.allreduce(&[1.0], &mut [0.0], ReduceOp::BitwiseOr);
    assert!(
        matches!(refused, Err(CollectiveFailed { operation: "allreduce", message, .. }) if message.contains("f64"))
    );
    for root in [size, size + 4, 1 << 32] {
        assert_eq!(comm.broadcast(&mut [0], root), Err(InvalidRoot { root, size }));
    }

    let counts = vec![2; size];
    let displs = prefix_displs(&counts);
    let recv = &mut vec![0; 2 * size];
    assert_eq!(comm.allgatherv(&[0; 2], recv, &[2; 7], &displs), wrong("allgatherv", size, 7));
    assert_eq!(comm.allgatherv(&[0; 2], recv, &counts, &[]), wrong("allgatherv", size, 0));
    assert_eq!(comm.allgatherv(&[0; 3], recv, &counts, &displs), wrong("allgatherv", 2, 3));
    assert_eq!(comm.allgatherv(&[0; 2], &mut recv[1..], &counts, &displs), wrong("allgatherv", 2 * size, 2 * size - 1));
    let beyond = vec![usize::MAX; size];
    assert_eq!(comm.allgatherv(&[0; 2], recv, &counts, &beyond), wrong("allgatherv", usize::MAX, 2 * size));
    if size > 1 {
        let crowded: Vec<usize> = (0..size).collect();
        assert_eq!(comm.allgatherv(&[0; 2], recv, &counts, &crowded), wrong("allgatherv", 2, 1));
    }
}

fn topology_lists_every_rank_once(comm: &(impl Communicator + TopologyProvider)) {
    let topology = comm.topology();
    let mut ranks: Vec<usize> = topology.hosts.iter().flat_map(|host| host.ranks.clone()).collect();
    ranks.sort();
    assert_eq!((topology.world_size, ranks), (comm.size(), (0..comm.size()).collect()));
    assert!(!topology.leader_hostname().is_empty() && topology.hosts[0].ranks[0] == 0);
}

#[test]
fn the_local_backend_conforms() {
    check(&LocalBackend, 1);
}

#[test]
fn shares_are_even_and_follow_each_other() {
    for total in 0..40 {
        for ranks in 1..9 {
            let dealt: Vec<usize> =
                (0..ranks).map(|rank| (0..total).filter(|item| item % ranks == rank).count()).collect();
            assert_eq!(per_rank_counts(total, ranks), dealt);
            assert_eq!(
                prefix_displs(&dealt),
                (0..ranks).map(|rank| dealt[..rank].iter().sum()).collect::<Vec<usize>>()
            );
        }
    }
}
