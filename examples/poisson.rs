//! Solves -∇²u = f on the unit square, with u = 0 round the edge, by conjugate gradients on a five-point stencil.
//!
//! Each rank owns some of the points. It multiplies by the entries of the matrix that need only those while the
//! others' values are on their way. Run it with `scripts/example poisson`.

use cobre_mpi::halo::{DenseCommunicator, IndexMap, IndexSpace, Partition, RowGatherer};
use cobre_mpi::{Communicator, Mpi, ReduceOp, Result, ThreadLevel, scope};

const TOLERANCE: f64 = 1e-12;

/// The source term that makes u = x(1 - x)y(1 - y), which the stencil gets exactly.
fn source(x: f64, y: f64) -> f64 {
    2.0 * (x * (1.0 - x) + y * (1.0 - y))
}

/// This rank's rows of the matrix, which has 4 on its diagonal and -1 for each link between two points.
struct Laplacian {
    /// A local row, and a local column.
    inner_links: Vec<(usize, usize)>,
    /// A local row, and a position among the ghosts.
    outer_links: Vec<(usize, usize)>,
    gatherer: RowGatherer,
    ghosts: Vec<f64>,
}

impl Laplacian {
    fn new(comm: &Communicator, partition: &Partition, points: &[usize], side: usize) -> Result<Self> {
        let next_to = |point: usize| {
            let (i, j) = (point / side, point % side);
            let around = [(i.wrapping_sub(1), j), (i, j.wrapping_sub(1)), (i, j + 1), (i + 1, j)];
            around.into_iter().filter(|(i, j)| *i < side && *j < side).map(|(i, j)| i * side + j)
        };
        let wanted = Vec::from_iter(points.iter().flat_map(|point| next_to(*point)));
        let map = IndexMap::new(partition, comm.rank() as usize, &wanted)?;
        let links = |space| {
            let all = points.iter().enumerate().flat_map(|(row, point)| next_to(*point).map(move |other| (row, other)));
            all.filter_map(|(row, other)| Some((row, map.map_to_local(other, space)?))).collect()
        };
        Ok(Self {
            inner_links: links(IndexSpace::Local),
            outer_links: links(IndexSpace::NonLocal),
            gatherer: RowGatherer::new(DenseCommunicator::new(comm, &map)?, &map)?,
            ghosts: vec![0.0; map.non_local_size()],
        })
    }

    fn multiply(&mut self, vector: &[f64], product: &mut [f64]) -> Result<()> {
        scope(|s| {
            self.gatherer.start_gather(s, vector, 1, &mut self.ghosts)?;
            product.iter_mut().zip(vector).for_each(|(product, own)| *product = 4.0 * own);
            self.inner_links.iter().for_each(|&(row, column)| product[row] -= vector[column]);
            Ok(())
        })?;
        self.outer_links.iter().for_each(|&(row, ghost)| product[row] -= self.ghosts[ghost]);
        Ok(())
    }
}

/// Each of this rank's points with its value, on a grid of `side` × `side` inner points, and the number of steps.
pub(crate) fn solve(
    comm: &Communicator,
    side: usize,
    source: fn(f64, f64) -> f64,
) -> Result<(Vec<(usize, f64)>, usize)> {
    let partition = Partition::uniform(comm.size() as usize, side * side);
    let points = Vec::from_iter(partition.ranges_of(comm.rank() as usize).flatten());
    let mut matrix = Laplacian::new(comm, &partition, &points, side)?;
    let dot =
        |a: &[f64], b: &[f64]| comm.allreduce_scalar(a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>(), ReduceOp::Sum);

    let h = 1.0 / (side + 1) as f64;
    let load = |point: &usize| h * h * source(h * (point / side + 1) as f64, h * (point % side + 1) as f64);
    let mut residual = Vec::from_iter(points.iter().map(load));
    let (mut direction, mut product, mut u) = (residual.clone(), residual.clone(), vec![0.0; points.len()]);
    let (mut square, mut steps) = (dot(&residual, &residual)?, 0);
    let goal = square * TOLERANCE * TOLERANCE;
    while square > goal {
        matrix.multiply(&direction, &mut product)?;
        let length = square / dot(&direction, &product)?;
        u.iter_mut().zip(&direction).for_each(|(u, direction)| *u += length * direction);
        residual.iter_mut().zip(&product).for_each(|(residual, product)| *residual -= length * product);
        let last = std::mem::replace(&mut square, dot(&residual, &residual)?);
        direction
            .iter_mut()
            .zip(&residual)
            .for_each(|(direction, residual)| *direction = residual + square / last * *direction);
        steps += 1;
    }
    Ok((points.into_iter().zip(u).collect(), steps))
}

fn main() -> Result<()> {
    const SIDE: usize = 200;
    Mpi::run(ThreadLevel::Funneled, |mpi| {
        let world = mpi.world();
        let (values, steps) = solve(&world, SIDE, source)?;
        let bump = |index: usize| ((index + 1) * (SIDE - index)) as f64 / ((SIDE + 1) * (SIDE + 1)) as f64;
        let errors = values.iter().map(|(point, u)| (u - bump(point / SIDE) * bump(point % SIDE)).abs());
        let error = world.allreduce_scalar(errors.fold(0.0, f64::max), ReduceOp::Max)?;
        if world.rank() == 0 {
            println!(
                "{SIDE} × {SIDE} points on {} rank(s): {steps} steps, and the largest error is {error:.1e}",
                world.size()
            );
        }
        Ok(())
    })
}
