//! Calls of 8 bytes on two ranks, against a C library that makes the same calls. Run it with `scripts/bench short-calls`.
//!
//! `api` cannot stand for C here, since in the portable build it translates each call.

#[path = "../ratios/duel.rs"]
mod duel;

use std::env;
use std::ffi::c_int;
use std::hint::black_box;

use cobre_mpi::ops::{RecvFrom, SendTo};
use cobre_mpi::{Communicator, Mpi, ReduceOp, Result, ThreadLevel, scope};
use duel::Duels;
use libloading::Library;

type InC = unsafe extern "C" fn(*mut f64, *mut f64, c_int);
type InRust = fn(&Communicator, &[f64], &mut [f64], i32) -> Result<()>;

fn ping_pong(world: &Communicator, send: &[f64], recv: &mut [f64], peer: i32) -> Result<()> {
    if peer == 1 {
        world.send(send, peer, 0)?;
    }
    world.recv(recv, peer, 0)?;
    if peer == 0 {
        world.send(send, peer, 0)?;
    }
    Ok(())
}

fn exchange(world: &Communicator, send: &[f64], recv: &mut [f64], peer: i32) -> Result<()> {
    scope(|s| {
        let arriving = s.start(world, RecvFrom::new(recv, peer, 0))?;
        s.start(world, SendTo::new(send, peer, 0))?.wait()?;
        arriving.wait().map(drop)
    })
}

const CASES: [(&str, InRust); 7] = [
    ("allreduce", |world, send, recv, _| world.allreduce(send, recv, ReduceOp::Sum)),
    ("should_stop", |world, _, _, _| world.should_stop().map(drop)),
    ("barrier", |world, _, _, _| world.barrier()),
    ("ping_pong", ping_pong),
    ("exchange", exchange),
    ("ping_pong_with_length", ping_pong),
    ("exchange_with_length", exchange),
];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // `cargo test --all-targets` runs benchmarks too, with no launcher and without this flag.
    if !env::args().any(|word| word == "--bench") {
        return Ok(());
    }
    let mpi = Mpi::init_thread(ThreadLevel::Funneled)?;
    let world = mpi.world();
    assert_eq!(world.size(), 2);
    let peer = 1 - world.rank();
    // SAFETY: it is `calls.c`, built for the library that is loaded.
    let library = unsafe { Library::new(env::var("BENCH_C_CALLS")?) }?;
    let mut duels = Duels::new("short-calls");
    for (name, in_rust) in CASES {
        // SAFETY: each function there has this type.
        let in_c: InC = *unsafe { library.get(name.as_bytes()) }?;
        let in_rust = black_box(in_rust);
        duels.run(
            name,
            8,
            || ([1.0], [0.0]),
            // SAFETY: MPI is running on this thread, and each buffer has one double.
            |(send, recv)| unsafe { in_c(send.as_mut_ptr(), recv.as_mut_ptr(), peer) },
            |(send, recv)| in_rust(&world, send, recv, peer).unwrap(),
        );
    }
    duels.finish();
    Ok(())
}
