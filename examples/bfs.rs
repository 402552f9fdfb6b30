//! Searches a random graph breadth first. Vertex `v` lives on rank `v % ranks`. Run it with `scripts/example bfs`.

use std::collections::BTreeMap;

use cobre_mpi::{Communicator, Mpi, ReduceOp, Result, ThreadLevel};
use serde::{Deserialize, Serialize};

/// Rank 0 chooses them.
#[derive(Serialize, Deserialize)]
struct Settings {
    vertices: usize,
    degree: usize,
}

/// The distance from `source` of each of this rank's vertices that can be reached.
pub(crate) fn search(
    comm: &Communicator,
    source: usize,
    edges: impl Fn(usize) -> Vec<usize>,
) -> Result<BTreeMap<usize, u32>> {
    let (ranks, mut distances) = (comm.size() as usize, BTreeMap::new());
    let mut frontier = Vec::from_iter((source % ranks == comm.rank() as usize).then_some(source));
    for level in 0.. {
        if comm.allreduce_scalar(frontier.len(), ReduceOp::Sum)? == 0 {
            break;
        }
        let mut outgoing = vec![Vec::new(); ranks];
        for vertex in frontier {
            if *distances.entry(vertex).or_insert(level) == level {
                edges(vertex).into_iter().for_each(|next| outgoing[next % ranks].push(next));
            }
        }
        frontier = comm.alltoallv_vec(&outgoing.concat(), &Vec::from_iter(outgoing.iter().map(Vec::len)))?;
        frontier.sort_unstable();
        frontier.dedup();
    }
    Ok(distances)
}

fn main() -> Result<()> {
    Mpi::run(ThreadLevel::Funneled, |mpi| {
        let world = mpi.world();
        let settings = (world.rank() == 0).then_some(Settings { vertices: 200_000, degree: 4 });
        let Settings { vertices, degree } = world.broadcast_value(settings.as_ref(), 0)?;
        let edges = |vertex: usize| {
            let mut random = fastrand::Rng::with_seed(vertex as u64);
            (0..degree).map(|_| random.usize(..vertices)).collect()
        };
        let mut histogram = BTreeMap::<u32, usize>::new();
        search(&world, 0, edges)?.into_values().for_each(|distance| *histogram.entry(distance).or_default() += 1);

        let mut total = BTreeMap::<u32, usize>::new();
        for (distance, count) in world.gather_values(&histogram, 0)?.into_iter().flatten() {
            *total.entry(distance).or_default() += count;
        }
        total.iter().for_each(|(distance, count)| println!("{count:>7} vertices at distance {distance}"));
        Ok(())
    })
}
