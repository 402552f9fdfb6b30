//! How the work of the busiest rank grows with the number of ranks. With `--nocapture` this prints the table that is
//! in `docs/performance.md`.

use super::LABEL;
use super::threads::{self, Counting};
use crate::base::copy::Byte;
use crate::shared_memory::ring::Host;
use crate::shared_memory::{Buffers, CHUNK, Flow, Fold, Member, Receivers};

const LONG: usize = 1 << 20;

/// For one call, on the rank that has the most of each.
#[derive(Clone, Copy)]
struct Counts {
    bytes: usize,
    flags: usize,
}

/// The mean over several calls, since some rounds wait for more than others.
fn count(ranks: usize, calls: usize, call: impl Fn(usize, &mut Member<Counting>) + Sync) -> Counts {
    let of_ranks = threads::run(ranks, CHUNK, |rank, member| {
        for _ in 0..calls {
            call(rank, member);
        }
        let host = member.ring.host();
        Counts { bytes: host.bytes.get().div_ceil(calls), flags: host.flags.get().div_ceil(calls) }
    });
    let most = |of: fn(&Counts) -> usize| of_ranks.iter().map(of).max().unwrap();
    Counts { bytes: most(|counts| counts.bytes), flags: most(|counts| counts.flags) }
}

fn fold() -> Fold<'static> {
    Fold { element_size: 8, combine: &|_, later, result| result.copy_from_slice(later) }
}

fn scan(ranks: usize, len: usize) -> Counts {
    let input = vec![Byte::new(1); len];
    count(ranks, 1, |_, member| member.scan(LABEL, Buffers::InPlace(&mut input.clone()), false, &fold()).unwrap())
}

/// The input is that long.
fn reduce_scatter(ranks: usize, len: usize) -> Counts {
    let input = vec![Byte::new(1); len];
    count(ranks, 1, |_, member| {
        member.reduce_scatter(LABEL, &input, &mut input[..len / ranks].to_vec(), &|_| len / ranks, &fold()).unwrap();
    })
}

/// Through the ring. `edges` gives the ranks that a rank sends a block to, and each block has `len` bytes.
fn exchange(ranks: usize, flow: Flow, len: usize, edges: impl Fn(usize) -> Vec<usize>) -> Counts {
    let edges = Vec::from_iter((0..ranks).map(edges));
    let input = vec![Byte::new(1); len];
    count(ranks, 1, |rank, member| {
        member.exchange.reset(flow);
        edges[rank].iter().for_each(|_| member.exchange.send(0..len));
        for (sender, receivers) in edges.iter().enumerate() {
            if let Some(index) = receivers.iter().position(|receiver| *receiver == rank) {
                member.exchange.receive(sender, index, 0..len);
            }
        }
        let mut recv = input.clone();
        if member.begin_exchange(LABEL, 0, Some(&input), &mut recv).unwrap().is_some() {
            member.exchange_in_pieces(LABEL, Some(&input), &mut recv).unwrap();
        }
    })
}

fn allreduce(ranks: usize, len: usize) -> Counts {
    let input = vec![Byte::new(1); len];
    count(ranks, 1, |_, member| {
        member.reduce(LABEL, Buffers::Separate(&input, &mut input.clone()), Receivers::All, &fold()).unwrap();
    })
}

fn broadcast(ranks: usize, len: usize, calls: usize) -> Counts {
    let input = vec![Byte::new(1); len];
    count(ranks, calls, |_, member| member.broadcast(LABEL, 0, &mut input.clone()).unwrap())
}

/// The gathered buffer is that long.
fn allgather(ranks: usize, len: usize) -> Counts {
    let all = vec![Byte::new(1); len];
    let block = |rank: usize| rank * len / ranks..(rank + 1) * len / ranks;
    count(ranks, 1, |_, member| member.allgather(LABEL, None, &mut all.clone(), &block).unwrap())
}

#[test]
fn bytes_level_off_and_flags_grow_with_the_logarithm_of_the_ranks() {
    println!(
        "| Ranks | Barrier | Broadcast, 8 B | Allreduce, 8 B | Allreduce, 1 MiB | Broadcast, 1 MiB | Allgather, 1 MiB |"
    );
    for ranks in [2, 4, 8, 16, 32, 64, 128, 256] {
        let barrier = count(ranks, 1, |_, member| member.barrier(LABEL).unwrap());
        let short_broadcast = broadcast(ranks, 8, Counting::SLOTS - 1);
        let short_allreduce = allreduce(ranks, 8);
        let long = [allreduce(ranks, LONG), broadcast(ranks, LONG, 1), allgather(ranks, LONG)];
        print!(
            "| {ranks} | {} | {} | {} B, {} |",
            barrier.flags, short_broadcast.flags, short_allreduce.bytes, short_allreduce.flags
        );
        for Counts { bytes, flags } in long {
            print!(" {:.2} MiB, {flags} |", bytes as f64 / LONG as f64);
        }
        println!();

        let [long_allreduce, long_broadcast, long_allgather] = long;
        let stages = (ranks - 1).ilog(8) as usize + 1;
        let pieces = LONG.div_ceil(CHUNK);
        assert!(barrier.flags <= 7 * stages);
        assert!(short_broadcast.flags <= 1 + stages);
        assert!(short_allreduce.flags <= 2 * barrier.flags);
        assert!(long_allreduce.flags <= (pieces + 3) * barrier.flags.max(2));
        assert!(long_allreduce.bytes <= (3 * pieces + 1) * CHUNK);
        assert_eq!(long_broadcast.bytes, LONG);
        assert_eq!(long_allgather.bytes, LONG);
    }
}

#[test]
fn and_so_they_do_in_the_other_collectives_but_at_a_root() {
    println!("| Ranks | Scan | Reduce-scatter | Gather | Scatter | Alltoallv | Two neighbours |");
    for ranks in [2, 8, 64, 256] {
        let block = LONG / ranks;
        let others = |rank: usize| Vec::from_iter((rank + 1..ranks).chain(0..rank));
        let to_root = Flow::ToRoot { root: 0, are_equal: true };
        let all = [
            scan(ranks, LONG),
            reduce_scatter(ranks, LONG),
            exchange(ranks, to_root, block, |rank| vec![0; rank.min(1)]),
            exchange(ranks, Flow::FromRoot(0), block, |rank| if rank == 0 { others(0) } else { Vec::new() }),
            exchange(ranks, Flow::Any, block, others),
            exchange(ranks, Flow::Any, LONG / 2, |rank| vec![(rank + 1) % ranks, (rank + ranks - 1) % ranks]),
        ];
        print!("| {ranks} |");
        for Counts { bytes, flags } in all {
            print!(" {:.2} MiB, {flags} |", bytes as f64 / LONG as f64);
        }
        println!();

        let [scan, reduce_scatter, gather, scatter, alltoall, neighbors] = all;
        let in_a_round = 7 * ((ranks - 1).ilog(8) as usize + 1);
        // The room for the last piece counts in full.
        let in_whole_pieces = LONG.next_multiple_of(CHUNK);
        let rounds = in_whole_pieces / CHUNK + 1;
        assert!(scan.bytes <= 4 * in_whole_pieces && scan.flags <= 2 * rounds * in_a_round);
        assert!(reduce_scatter.bytes <= 2 * in_whole_pieces && reduce_scatter.flags <= rounds * in_a_round);
        // Each block's place is looked up in its sender's packet.
        for Counts { bytes, flags } in [alltoall, neighbors] {
            assert!(bytes <= 2 * LONG + 32 * ranks + 100 && flags <= rounds * in_a_round, "{bytes}, {flags}");
        }
        for Counts { bytes, flags } in [gather, scatter] {
            assert!(bytes <= LONG + 32 * ranks && flags <= 2 * ranks + rounds * in_a_round, "{bytes}, {flags}");
        }
    }
}
