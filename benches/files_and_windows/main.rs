//! Files and windows against the calls that a C program makes. Run it with `scripts/bench files-and-windows`.
#![allow(clippy::undocumented_unsafe_blocks)]

#[path = "../ratios/duel.rs"]
mod duel;
mod files;
mod windows;

use std::env;

use cobre_mpi::{Mpi, ThreadLevel};
use duel::Duels;

fn main() {
    // `cargo test --all-targets` runs benchmarks too, with no launcher and without this flag.
    if !env::args().any(|word| word == "--bench") {
        return;
    }
    let mpi = Mpi::init_thread(ThreadLevel::Funneled).unwrap();
    let mut duels = Duels::new("files-and-windows");
    files::all(&mut duels, &mpi.world());
    windows::all(&mut duels, &mpi.world());
    duels.finish();
}
