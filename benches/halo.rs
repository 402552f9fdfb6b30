//! A halo exchange against the same calls through `api`, and how its set-up grows. Run it with `scripts/bench halo`.

#[path = "ratios/duel.rs"]
mod duel;

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{env, time::Instant};

use cobre_mpi::api::{self, MPI_DOUBLE};
use cobre_mpi::halo::{
    CollectiveCommunicator, DenseCommunicator, IndexMap, NeighborhoodCommunicator, Partition, RowGatherer,
};
use cobre_mpi::{Communicator, Mpi, Result};
use duel::Duels;

struct Measuring;

static IN_USE: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Measuring {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        PEAK.fetch_max(IN_USE.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        // SAFETY: as for this function.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        IN_USE.fetch_sub(layout.size(), Relaxed);
        // SAFETY: as for this function.
        unsafe { System.dealloc(address, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Measuring = Measuring;

type Buffers = Option<(Vec<f64>, Vec<f64>)>;

/// The plain calls go to the neighbours if `comm` has any.
fn exchanges(duels: &mut Duels, kind: &str, comm: &Communicator, pattern: &impl CollectiveCommunicator) {
    let [out, out_at, into, into_at] =
        [pattern.send_sizes(), pattern.send_offsets(), pattern.recv_sizes(), pattern.recv_offsets()]
            .map(|wide| Vec::from_iter(wide.iter().map(|each| *each as i32)));
    let start = if comm.neighbors().is_some() { api::MPI_Ineighbor_alltoallv } else { api::MPI_Ialltoallv };
    let plain = |buffers: &mut Buffers| {
        let ((send, recv), mut request) = (buffers.as_mut().unwrap(), api::MPI_REQUEST_NULL);
        let (send, recv, comm) = (send.as_ptr().cast(), recv.as_mut_ptr().cast(), comm.as_raw());
        // SAFETY: MPI is running on this thread, and the buffers are as the pattern describes them.
        unsafe {
            start(
                send,
                out.as_ptr(),
                out_at.as_ptr(),
                MPI_DOUBLE,
                recv,
                into.as_ptr(),
                into_at.as_ptr(),
                MPI_DOUBLE,
                comm,
                &mut request,
            )
            .and_then(|()| api::MPI_Wait(&mut request, api::MPI_STATUS_IGNORE))
        }
        .unwrap();
    };
    let (bytes, buffers) =
        (8 * pattern.recv_size(), || Some((vec![1.0; pattern.send_size()], vec![0.0; pattern.recv_size()])));
    duels.run((&format!("{kind}-borrowed"), bytes), buffers, plain, |buffers| {
        let (send, recv) = buffers.as_mut().unwrap();
        pattern.all_to_all_v(send, recv).unwrap();
    });
    duels.run((&format!("{kind}-owned"), bytes), buffers, plain, |buffers| {
        *buffers = buffers.take().map(|(send, recv)| pattern.i_all_to_all_v(send, recv).unwrap().wait().unwrap());
    });
}

/// The seconds and the most heap bytes from a partition to a gatherer, for random indices in ranges of 100.
fn set_up(world: &Communicator, count: usize) -> Result<[f64; 2]> {
    let (ranks, mut random) = (world.size() as usize, fastrand::Rng::with_seed(1));
    let bounds = Vec::from_iter((0..=count).map(|range| 100 * range));
    let owners = Vec::from_iter((0..count).map(|_| random.usize(..ranks)));
    let wanted = Vec::from_iter((0..count).map(|_| random.usize(..100 * count)));
    world.barrier()?;
    let (start, before) = (Instant::now(), IN_USE.load(Relaxed));
    PEAK.store(before, Relaxed);
    let map = IndexMap::new(&Partition::from_ranges(&bounds, &owners, ranks)?, world.rank() as usize, &wanted)?;
    let _gatherer = RowGatherer::new(DenseCommunicator::new(world, &map)?, &map)?;
    Ok([start.elapsed().as_secs_f64(), (PEAK.load(Relaxed) - before) as f64])
}

fn main() -> Result<()> {
    if !env::args().any(|word| word == "--bench") {
        return Ok(());
    }
    let mpi = Mpi::init()?;
    let (world, mut duels) = (mpi.world(), Duels::new("halo"));
    for len in [8, 1 << 10, 1 << 17] {
        let map = IndexMap::new(
            &Partition::uniform(duels.size, len * duels.size),
            duels.rank,
            &Vec::from_iter(0..len * duels.size),
        )?;
        let others = Vec::from_iter((0..world.size()).filter(|rank| *rank != world.rank()));
        exchanges(&mut duels, "dense", &world, &DenseCommunicator::new(&world, &map)?);
        let graph = world.dist_graph_create_adjacent(&others, &others, false)?;
        exchanges(&mut duels, "neighborhood", &graph, &NeighborhoodCommunicator::new(&world, &map)?);
    }
    duels.finish();

    // Otherwise glibc keeps the smaller case's pages and gives back the larger's, which alone would pay for new ones.
    #[cfg(target_env = "gnu")]
    for (setting, bytes) in [(libc::M_MMAP_THRESHOLD, 1 << 25), (libc::M_TRIM_THRESHOLD, 1 << 30)] {
        // SAFETY: it has no preconditions.
        unsafe { libc::mallopt(setting, bytes) };
    }
    let rounds =
        (0..21).map(|_| Ok([set_up(&world, 100_000)?, set_up(&world, 1_000_000)?])).collect::<Result<Vec<_>>>()?;
    let [time, memory] = [0, 1].map(|measure| {
        let mut growth = Vec::from_iter(rounds.iter().map(|[small, large]| large[measure] / small[measure]));
        growth.sort_by(f64::total_cmp);
        growth[growth.len() / 2]
    });
    if world.rank() == 0 {
        println!("From 10^5 to 10^6 wanted indices, set-up takes {time:.1} times as long (n log n is 12)");
        println!(
            "and {memory:.2} times the memory (n is 10): {:.0} ms and {:.0} MB.",
            rounds[20][1][0] * 1e3,
            rounds[20][1][1] / 1e6
        );
    }
    Ok(())
}
