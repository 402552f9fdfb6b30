//! How the work of the busiest rank grows with the number of ranks. With `--nocapture` this prints the table that is
//! in `docs/performance.md`.

use super::LABEL;
use super::threads::{self, Counting};
use crate::base::copy::Byte;
use crate::shared_memory::ring::Host;
use crate::shared_memory::{Buffers, CHUNK, Fold, Member, Receivers};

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

fn allreduce(ranks: usize, len: usize) -> Counts {
    let fold = || Fold { element_size: 8, combine: &|_, later, result| result.copy_from_slice(later) };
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
        let pieces = LONG / CHUNK;
        assert!(barrier.flags <= 7 * stages);
        assert!(short_broadcast.flags <= 1 + stages);
        assert!(short_allreduce.flags <= 2 * barrier.flags);
        assert!(long_allreduce.flags <= (pieces + 1) * barrier.flags.max(2));
        assert!(long_allreduce.bytes <= 3 * LONG + CHUNK);
        assert_eq!(long_broadcast.bytes, LONG);
        assert_eq!(long_allgather.bytes, LONG);
    }
}
