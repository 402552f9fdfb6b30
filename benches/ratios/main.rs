//! The backend and the safe layer against plain MPI calls. Run it with `scripts/bench ratios`.

mod cases;
mod duel;
mod receives;

use std::env;
use std::hint::black_box;

use cases::{CUTS, Gathering, STATISTICS, TRIAL_POINTS};
use cobre_mpi::backend::{Communicator, ReduceOp, SharedMemoryProvider, SharedRegion};
use cobre_mpi::ops::RecvFrom;
use cobre_mpi::{FerrompiBackend, scope};
use duel::Duels;

const REDUCED: [usize; 2] = [STATISTICS, 1 << 16];
const SENT: [usize; 7] = [8, 1 << 10, 1 << 13, 1 << 15, 1 << 16, 1 << 17, 1 << 20];
const GATHERED: [usize; 4] = [1 << 13, CUTS, 50_000_000, TRIAL_POINTS];

/// Reads every element, as fast as memory gives them.
fn read(data: &[f64]) {
    black_box(data.iter().fold(0, |all, each| all ^ each.to_bits()));
}

fn main() {
    // `cargo test --all-targets` runs benchmarks too, with no launcher and without this flag.
    if !env::args().any(|word| word == "--bench") {
        return;
    }
    let backend = FerrompiBackend::new().unwrap();
    let world = backend.communicator();
    let mut duels = Duels::new("ratios");

    for bytes in REDUCED {
        let sum = |send: &[f64], recv: &mut [f64]| backend.allreduce(send, recv, ReduceOp::Sum).unwrap();
        cases::allreduce(&mut duels, ("allreduce", bytes), sum);
    }
    for bytes in [8, 32, 1 << 16, 1 << 24] {
        cases::maximum(&mut duels, bytes, world);
    }
    cases::barrier(&mut duels, || backend.barrier().unwrap());
    for bytes in [8, 8_000, 8_000_000] {
        let mut random = fastrand::Rng::with_seed(1);
        let mut of_magnitudes = |most: i32| {
            Vec::from_iter((0..bytes / 8).map(|_| (random.f64() - 0.5) * 10_f64.powi(random.i32(-most..=most))))
        };
        let cases = [("wide", of_magnitudes(9)), ("narrow", of_magnitudes(0)), ("equal", vec![0.1; bytes / 8])];
        for (name, terms) in cases {
            let plain = |_: &mut ()| {
                _ = black_box(world.allreduce_scalar(black_box(&terms).iter().sum::<f64>(), cobre_mpi::ReduceOp::Sum))
            };
            let exact = |_: &mut ()| _ = black_box(world.reproducible_sum(&terms));
            duels.run(&format!("reproducible-sum-{name}"), bytes, || (), plain, exact);
        }
    }
    for bytes in SENT {
        cases::ping_pong(&mut duels, bytes, |sends, data, peer| {
            if sends { world.send(data, peer, 0) } else { world.recv(data, peer, 0).map(drop) }.unwrap()
        });
        receives::nonblocking_ping_pong(&mut duels, bytes, |sends, data, peer| {
            let receive = |data| scope(|s| s.start(world, RecvFrom::new(data, peer, 0))?.wait().map(drop));
            if sends { world.send(data, peer, 0) } else { receive(data) }.unwrap()
        });
    }
    for bytes in GATHERED {
        cases::allgatherv(&mut duels, bytes, |Gathering { send, recv, counts, displs, .. }| {
            backend.allgatherv(send, recv, counts, displs).unwrap()
        });
    }
    for bytes in GATHERED {
        let prepare = || {
            let gathering = Gathering::new(bytes, backend.rank(), backend.size());
            let region = backend.create_shared_region(bytes / 8).unwrap();
            (gathering, region)
        };
        duels.run(
            "shared-and-read",
            bytes,
            prepare,
            |(gathering, _)| {
                gathering.write_input();
                gathering.plain();
                read(&gathering.recv);
            },
            |(gathering, region)| {
                gathering.write_input();
                backend.allgatherv_shared(&gathering.send, region, &gathering.counts, &gathering.displs).unwrap();
                read(region.as_slice());
            },
        );
    }
    duels.finish();
}
