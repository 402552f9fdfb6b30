//! Solves -∇²u = f on the unit square, with u = 0 on the boundary, by conjugate gradients on a five-point stencil.
//! Run it with `scripts/example poisson`.
//!
//! Each rank owns some of the points, and the rows of the matrix for those points. To multiply by its rows, a rank
//! needs the values at a few points that other ranks own, called ghosts. The `halo` module fetches the ghosts, and
//! meanwhile the rank does the part of the product that needs only its own points.

use cobre_mpi::halo::{DenseCommunicator, IndexMap, IndexSpace, Partition, RowGatherer};
use cobre_mpi::{Communicator, Mpi, ReduceOp, Result, ThreadLevel, scope};

/// The solver stops when the residual has shrunk by this factor.
const TOLERANCE: f64 = 1e-12;

/// The source term that makes u = x(1 - x)y(1 - y), which the stencil gets exactly.
fn source(x: f64, y: f64) -> f64 {
    2.0 * (x * (1.0 - x) + y * (1.0 - y))
}

/// The points next to `point`, on a grid of `side` × `side` points that are numbered row by row.
fn neighbours(point: usize, side: usize) -> Vec<usize> {
    let i = point / side;
    let j = point % side;
    let mut points = Vec::new();
    if i > 0 {
        points.push(point - side);
    }
    if j > 0 {
        points.push(point - 1);
    }
    if j + 1 < side {
        points.push(point + 1);
    }
    if i + 1 < side {
        points.push(point + side);
    }
    points
}

/// This rank's rows of the matrix, which has 4 on its diagonal and -1 for each link between two points.
struct Laplacian {
    /// The links between this rank's own points, each as a local row and a local column.
    inner_links: Vec<(usize, usize)>,
    /// The links to other ranks' points, each as a local row and a position in `ghosts`.
    outer_links: Vec<(usize, usize)>,
    gatherer: RowGatherer,
    ghosts: Vec<f64>,
}

impl Laplacian {
    /// `points` are the points that this rank owns. Collective.
    fn new(comm: &Communicator, partition: &Partition, points: &[usize], side: usize) -> Result<Self> {
        // Ask for every neighbour. The index map drops repeats, and the points that this rank owns.
        let mut wanted = Vec::new();
        for &point in points {
            wanted.extend(neighbours(point, side));
        }
        let map = IndexMap::new(partition, comm.rank() as usize, &wanted)?;

        // The map turns a point's global number into its position among the rank's own points, or among the ghosts.
        let mut inner_links = Vec::new();
        let mut outer_links = Vec::new();
        for (row, &point) in points.iter().enumerate() {
            for other in neighbours(point, side) {
                if let Some(column) = map.map_to_local(other, IndexSpace::Local) {
                    inner_links.push((row, column));
                } else if let Some(ghost) = map.map_to_local(other, IndexSpace::NonLocal) {
                    outer_links.push((row, ghost));
                }
            }
        }

        // These two calls tell each owner which of its points the others want. That is needed only once.
        let pattern = DenseCommunicator::new(comm, &map)?;
        let gatherer = RowGatherer::new(pattern, &map)?;
        Ok(Self { inner_links, outer_links, gatherer, ghosts: vec![0.0; map.non_local_size()] })
    }

    /// Sets `product` to the matrix times `vector`. Collective.
    fn multiply(&mut self, vector: &[f64], product: &mut [f64]) -> Result<()> {
        scope(|s| {
            // Start fetching the ghosts, with one number for each point. The scope waits for them at its end.
            self.gatherer.start_gather(s, vector, 1, &mut self.ghosts)?;
            for row in 0..vector.len() {
                product[row] = 4.0 * vector[row];
            }
            for &(row, column) in &self.inner_links {
                product[row] -= vector[column];
            }
            Ok(())
        })?;
        for &(row, ghost) in &self.outer_links {
            product[row] -= self.ghosts[ghost];
        }
        Ok(())
    }
}

/// The dot product of two vectors that are spread over the ranks. Collective.
fn dot(comm: &Communicator, a: &[f64], b: &[f64]) -> Result<f64> {
    let own_part: f64 = a.iter().zip(b).map(|(a, b)| a * b).sum();
    comm.allreduce_scalar(own_part, ReduceOp::Sum)
}

/// Solves the equation on a grid of `side` × `side` inner points. Collective.
///
/// Returns each of this rank's points with its value, and the number of steps that were needed.
pub(crate) fn solve(
    comm: &Communicator,
    side: usize,
    source: fn(f64, f64) -> f64,
) -> Result<(Vec<(usize, f64)>, usize)> {
    // Each rank owns one run of consecutive points.
    let partition = Partition::uniform(comm.size() as usize, side * side);
    let points: Vec<usize> = partition.ranges_of(comm.rank() as usize).flatten().collect();
    let mut matrix = Laplacian::new(comm, &partition, &points, side)?;

    // The first guess is u = 0, so the first residual is the right-hand side.
    let h = 1.0 / (side + 1) as f64;
    let mut u = vec![0.0; points.len()];
    let mut residual = Vec::new();
    for point in &points {
        let x = h * (point / side + 1) as f64;
        let y = h * (point % side + 1) as f64;
        residual.push(h * h * source(x, y));
    }

    let mut direction = residual.clone();
    let mut product = vec![0.0; points.len()];
    let mut squared_norm = dot(comm, &residual, &residual)?;
    let goal = squared_norm * TOLERANCE * TOLERANCE;
    let mut steps = 0;
    // The norm comes from an allreduce, so all ranks leave this loop together.
    while squared_norm > goal {
        matrix.multiply(&direction, &mut product)?;
        let step_length = squared_norm / dot(comm, &direction, &product)?;
        for i in 0..points.len() {
            u[i] += step_length * direction[i];
            residual[i] -= step_length * product[i];
        }

        let last_squared_norm = squared_norm;
        squared_norm = dot(comm, &residual, &residual)?;
        for i in 0..points.len() {
            direction[i] = residual[i] + squared_norm / last_squared_norm * direction[i];
        }
        steps += 1;
    }
    Ok((points.into_iter().zip(u).collect(), steps))
}

fn main() -> Result<()> {
    const SIDE: usize = 200;
    Mpi::run(ThreadLevel::Funneled, |mpi| {
        let world = mpi.world();
        let (values, steps) = solve(&world, SIDE, source)?;

        // Compare with the exact solution. `bump` is x(1 - x) at the grid line with this index.
        let bump = |index: usize| ((index + 1) * (SIDE - index)) as f64 / ((SIDE + 1) * (SIDE + 1)) as f64;
        let mut own_error: f64 = 0.0;
        for (point, u) in values {
            let exact = bump(point / SIDE) * bump(point % SIDE);
            own_error = own_error.max((u - exact).abs());
        }
        let error = world.allreduce_scalar(own_error, ReduceOp::Max)?;

        if world.rank() == 0 {
            let ranks = world.size();
            println!("{SIDE} × {SIDE} points on {ranks} rank(s): {steps} steps, and the largest error is {error:.1e}");
        }
        Ok(())
    })
}
