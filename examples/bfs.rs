//! Searches a random graph breadth first. Run it with `scripts/example bfs`.
//!
//! Vertex `v` lives on rank `v % ranks`. No rank knows in advance how much it will receive, so this shows the calls
//! that find out the lengths for themselves: `alltoallv_vec` for numbers, and the `_value` calls for any type that
//! serde can serialise.

use std::collections::BTreeMap;

use cobre_mpi::{Communicator, Mpi, ReduceOp, Result, ThreadLevel};
use serde::{Deserialize, Serialize};

const ROOT: i32 = 0;

/// The size of the graph, which the root chooses.
#[derive(Serialize, Deserialize)]
struct Settings {
    vertices: usize,
    /// The number of edges that leave each vertex.
    degree: usize,
}

/// Returns the distance from `source` of each of this rank's vertices that can be reached. Collective.
pub(crate) fn search(
    comm: &Communicator,
    source: usize,
    edges: impl Fn(usize) -> Vec<usize>,
) -> Result<BTreeMap<usize, u32>> {
    let ranks = comm.size() as usize;
    let mut distances = BTreeMap::new();

    // The frontier holds this rank's vertices that the last step reached.
    let mut frontier = Vec::new();
    if source % ranks == comm.rank() as usize {
        frontier.push(source);
    }

    for distance in 0.. {
        // A rank whose own frontier is empty must go on making the collective calls, until all frontiers are empty.
        if comm.allreduce_scalar(frontier.len(), ReduceOp::Sum)? == 0 {
            break;
        }

        // Follow the edges of the vertices that are new, and sort their ends by the rank that owns them.
        let mut outgoing = vec![Vec::new(); ranks];
        for vertex in frontier {
            if distances.contains_key(&vertex) {
                continue;
            }
            distances.insert(vertex, distance);
            for next in edges(vertex) {
                outgoing[next % ranks].push(next);
            }
        }

        // Each rank gives only its send counts. The call works out the receive counts of MPI_Alltoallv.
        let counts: Vec<usize> = outgoing.iter().map(Vec::len).collect();
        frontier = comm.alltoallv_vec(&outgoing.concat(), &counts)?;
        frontier.sort_unstable();
        frontier.dedup();
    }
    Ok(distances)
}

fn main() -> Result<()> {
    Mpi::run(ThreadLevel::Funneled, |mpi| {
        let world = mpi.world();

        // Only the root has a value to pass to `broadcast_value`, and every rank gets a copy back.
        let chosen = if world.rank() == ROOT { Some(Settings { vertices: 200_000, degree: 4 }) } else { None };
        let settings = world.broadcast_value(chosen.as_ref(), ROOT)?;

        // A vertex's number seeds its edges, so the graph is the same on any number of ranks.
        let edges = |vertex: usize| {
            let mut random = fastrand::Rng::with_seed(vertex as u64);
            (0..settings.degree).map(|_| random.usize(..settings.vertices)).collect()
        };

        let mut histogram = BTreeMap::<u32, usize>::new();
        for distance in search(&world, 0, edges)?.into_values() {
            *histogram.entry(distance).or_default() += 1;
        }

        // The root gets every rank's map. The other ranks get none, so they print nothing.
        let mut total = BTreeMap::<u32, usize>::new();
        for part in world.gather_values(&histogram, ROOT)? {
            for (distance, count) in part {
                *total.entry(distance).or_default() += count;
            }
        }
        for (distance, count) in total {
            println!("{count:>7} vertices at distance {distance}");
        }
        Ok(())
    })
}
