//! What a shared region costs a node, beside a copy on each rank. Run it with `scripts/bench memory`.
//!
//! The measure is the ranks' summed proportional set size, which counts a shared page once.

use std::error::Error;
use std::{env, fs};

use cobre_mpi::FerrompiBackend;
use cobre_mpi::backend::{Communicator, ReduceOp, SharedMemoryProvider, SharedRegion};

const BYTES: usize = 256_000_000;

/// The ranks' summed proportional set size in MB, at a moment when every rank is here.
fn summed_set_size(backend: &FerrompiBackend) -> Result<f64, Box<dyn Error>> {
    backend.barrier()?;
    let summary = fs::read_to_string("/proc/self/smaps_rollup")?;
    let own = summary.lines().find_map(|line| line.strip_prefix("Pss:")?.strip_suffix("kB")).ok_or("no Pss line")?;
    let mut kibibytes = [0.0];
    backend.allreduce(&[own.trim().parse()?], &mut kibibytes, ReduceOp::Sum)?;
    Ok(kibibytes[0] * 1024.0 / 1e6)
}

fn main() -> Result<(), Box<dyn Error>> {
    if !env::args().any(|word| word == "--bench") {
        return Ok(());
    }
    let backend = FerrompiBackend::new()?;
    let before = summed_set_size(&backend)?;
    let mut region = backend.create_shared_region::<u64>(BYTES / 8)?;
    region.update(|all| all.fill(1))?;
    assert!(region.as_slice().iter().all(|each| *each == 1));
    let shared = summed_set_size(&backend)?;
    let _copy = std::hint::black_box(region.as_slice().to_vec());
    let as_region = shared - before;
    let as_copies = summed_set_size(&backend)? - shared;
    if backend.rank() == 0 {
        let ranks = backend.size();
        let library = cobre_mpi::library::loaded();
        println!(
            "{} MB on {ranks} ranks of {library}: {as_region:.0} MB as a region, {as_copies:.0} MB as copies",
            BYTES / 1_000_000
        );
    }
    Ok(())
}
