//! A halo exchange against the same calls through `api`, computing during one, and how its set-up grows. Run it with
//! `scripts/bench halo`.

#[path = "ratios/duel.rs"]
mod duel;

use std::alloc::{self, GlobalAlloc, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::{env, time::Instant};

use cobre_mpi::api::{self, MPI_DOUBLE};
use cobre_mpi::halo::{
    CollectiveCommunicator, DenseCommunicator, IndexMap, NeighborhoodCommunicator, Partition, RowGatherer,
};
use cobre_mpi::{Communicator, Layout, Mpi, Result, Transfer};
use duel::Duels;

/// The system's allocator, with a count of the bytes in use and of their peak.
struct Measuring;

static IN_USE: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

// SAFETY: the system's allocator does the work.
unsafe impl GlobalAlloc for Measuring {
    unsafe fn alloc(&self, layout: alloc::Layout) -> *mut u8 {
        let in_use = IN_USE.fetch_add(layout.size(), Relaxed) + layout.size();
        PEAK.fetch_max(in_use, Relaxed);
        // SAFETY: the caller gives a layout whose size is not zero.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, address: *mut u8, layout: alloc::Layout) {
        IN_USE.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller gives a block that `alloc` took from the system's allocator with this layout.
        unsafe { System.dealloc(address, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Measuring = Measuring;

/// The send and receive buffers. An exchange that owns them takes them out while it runs.
type Buffers = Option<(Vec<f64>, Vec<f64>)>;

/// The plain calls go to the neighbours if `comm` has any.
fn exchanges(duels: &mut Duels, kind: &str, comm: &Communicator, pattern: &impl CollectiveCommunicator) {
    let to_ints = |wide: &[usize]| Vec::from_iter(wide.iter().map(|each| *each as i32));
    let send_counts = to_ints(pattern.send_sizes());
    let send_displs = to_ints(pattern.send_offsets());
    let recv_counts = to_ints(pattern.recv_sizes());
    let recv_displs = to_ints(pattern.recv_offsets());
    let start = if comm.neighbors().is_some() { api::MPI_Ineighbor_alltoallv } else { api::MPI_Ialltoallv };
    let plain = |buffers: &mut Buffers| {
        let (send, recv) = buffers.as_mut().unwrap();
        let mut request = api::MPI_REQUEST_NULL;
        // SAFETY: MPI is running on this thread. The buffers are as the pattern describes them, and outlive the wait.
        unsafe {
            start(
                send.as_ptr().cast(),
                send_counts.as_ptr(),
                send_displs.as_ptr(),
                MPI_DOUBLE,
                recv.as_mut_ptr().cast(),
                recv_counts.as_ptr(),
                recv_displs.as_ptr(),
                MPI_DOUBLE,
                comm.as_raw(),
                &mut request,
            )
            .unwrap();
            api::MPI_Wait(&mut request, api::MPI_STATUS_IGNORE).unwrap();
        }
    };
    let bytes = 8 * pattern.recv_size();
    let prepare = || Some((vec![1.0; pattern.send_size()], vec![0.0; pattern.recv_size()]));
    duels.run(&format!("{kind}-borrowed"), bytes, prepare, plain, |buffers| {
        let (send, recv) = buffers.as_mut().unwrap();
        pattern.all_to_all_v(send, recv).unwrap();
    });
    duels.run(&format!("{kind}-owned"), bytes, prepare, plain, |buffers| {
        let (send, recv) = buffers.take().unwrap();
        *buffers = Some(pattern.i_all_to_all_v(send, recv).unwrap().wait().unwrap());
    });
}

/// Sets each inner cell of a cube to the sum of its six neighbours. `row` lends a row of the old cube.
fn stencil<'a>(side: usize, new: &mut [f64], row: impl Fn([usize; 3], usize) -> &'a [f64]) {
    let len = side - 2;
    for x in 1..side - 1 {
        for y in 1..side - 1 {
            let west = row([x - 1, y, 1], len);
            let east = row([x + 1, y, 1], len);
            let south = row([x, y - 1, 1], len);
            let north = row([x, y + 1, 1], len);
            let own = row([x, y, 0], side);
            for (z, cell) in new[(x * side + y) * side + 1..][..len].iter_mut().enumerate() {
                *cell = west[z] + east[z] + south[z] + north[z] + own[z] + own[z + 2];
            }
        }
    }
}

/// A stencil over the cells that an exchange lends during a round, against the same over a slice. A plane of ghosts
/// follows the cube.
fn overlap(duels: &mut Duels, world: &Communicator, side: usize) -> Result<()> {
    let dims = [side + 1, side, side];
    let plane = |x: usize| Layout::subarray(&dims, &[x..x + 1, 0..side, 0..side]);
    let peer = 1 - world.rank();
    let transfers = vec![Transfer::send(plane(0)?, peer, 0), Transfer::recv(plane(side)?, peer, 0)];
    let mut exchange = world.collective_array_exchange(vec![1.0; dims.iter().product()], transfers)?;
    exchange.start()?;
    let cube = exchange.get(0..side.pow(3))?;
    duels.run(
        "overlap",
        side,
        || vec![0.0; cube.len()],
        |new| stencil(side, new, |[x, y, z], len| &cube[(x * side + y) * side + z..][..len]),
        |new| {
            let cells = exchange.cells(dims, [0..side, 0..side, 0..side]).unwrap();
            stencil(
                side,
                new,
                #[inline(always)]
                |start, len| cells.row(start, len),
            );
        },
    );
    exchange.wait().map(drop)
}

struct Cost {
    seconds: f64,
    /// The most heap memory that was in use at once.
    peak_bytes: f64,
}

/// The cost of going from a partition to a gatherer, for `count` random indices in ranges of 100.
fn set_up(world: &Communicator, count: usize) -> Result<Cost> {
    let ranks = world.size() as usize;
    let mut random = fastrand::Rng::with_seed(1);
    let bounds = Vec::from_iter((0..=count).map(|range| 100 * range));
    let owners = Vec::from_iter((0..count).map(|_| random.usize(..ranks)));
    let wanted = Vec::from_iter((0..count).map(|_| random.usize(..100 * count)));
    world.barrier()?;
    let start = Instant::now();
    let before = IN_USE.load(Relaxed);
    PEAK.store(before, Relaxed);
    let map = IndexMap::new(&Partition::from_ranges(&bounds, &owners, ranks)?, world.rank() as usize, &wanted)?;
    let _gatherer = RowGatherer::new(DenseCommunicator::new(world, &map)?, &map)?;
    Ok(Cost { seconds: start.elapsed().as_secs_f64(), peak_bytes: (PEAK.load(Relaxed) - before) as f64 })
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn main() -> Result<()> {
    if !env::args().any(|word| word == "--bench") {
        return Ok(());
    }
    let mpi = Mpi::init()?;
    let world = mpi.world();
    let mut duels = Duels::new("halo");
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
    for side in [16, 64, 180] {
        overlap(&mut duels, &world, side)?;
    }
    duels.finish();
    report_set_up_growth(&world)
}

fn report_set_up_growth(world: &Communicator) -> Result<()> {
    const ROUNDS: usize = 21;

    // Otherwise glibc keeps the smaller case's pages and gives back the larger's, which alone would pay for new ones.
    #[cfg(target_env = "gnu")]
    for (setting, bytes) in [(libc::M_MMAP_THRESHOLD, 1 << 25), (libc::M_TRIM_THRESHOLD, 1 << 30)] {
        // SAFETY: `mallopt` has no preconditions.
        unsafe { libc::mallopt(setting, bytes) };
    }
    let mut time_growth = Vec::new();
    let mut memory_growth = Vec::new();
    let mut large = Cost { seconds: 0.0, peak_bytes: 0.0 };
    for _ in 0..ROUNDS {
        let small = set_up(world, 100_000)?;
        large = set_up(world, 1_000_000)?;
        time_growth.push(large.seconds / small.seconds);
        memory_growth.push(large.peak_bytes / small.peak_bytes);
    }
    let time = median(time_growth);
    let memory = median(memory_growth);
    if world.rank() == 0 {
        println!("From 10^5 to 10^6 wanted indices, set-up takes {time:.1} times as long (n log n is 12)");
        println!(
            "and {memory:.2} times the memory (n is 10): {:.0} ms and {:.0} MB.",
            large.seconds * 1e3,
            large.peak_bytes / 1e6
        );
    }
    Ok(())
}
