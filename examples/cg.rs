//! Solves a small dense system by conjugate gradients, many times over. Run it with `scripts/example cg`, and then
//! with `COBRE_MPI_ACCELERATE=1` in front: the program is the same, and so is its answer.
//!
//! Each rank has some rows of the matrix, and those parts of the vectors. An iteration takes one allgatherv and two
//! allreduces. With so little arithmetic between them, most of the time goes into those calls, as it does in any solver
//! that is spread over as many ranks as it can use.

use std::ops::Range;

use cobre_mpi::backend::{per_rank_counts, prefix_displs};
use cobre_mpi::{Communicator, Mpi, ReduceOp, Result, ThreadLevel};

const UNKNOWNS: usize = 32;
const STEPS: usize = 20_000;
const TOLERANCE: f64 = 1e-12;

/// An entry of a symmetric, positive definite matrix: the covariance of points on a line, plus some noise.
pub(crate) fn entry(row: usize, column: usize) -> f64 {
    let covariance = (-(row.abs_diff(column) as f64) / 4.0).exp();
    if row == column { covariance + 0.1 } else { covariance }
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// This rank's rows of the matrix.
pub(crate) struct Solver {
    comm: Communicator,
    counts: Vec<usize>,
    displs: Vec<usize>,
    pub(crate) own: Range<usize>,
    rows: Vec<Vec<f64>>,
}

impl Solver {
    pub(crate) fn new(comm: Communicator, unknowns: usize) -> Self {
        let counts = per_rank_counts(unknowns, comm.size() as usize);
        let displs = prefix_displs(&counts);
        let rank = comm.rank() as usize;
        let own = displs[rank]..displs[rank] + counts[rank];
        let rows = own.clone().map(|row| (0..unknowns).map(|column| entry(row, column)).collect()).collect();
        Self { comm, counts, displs, own, rows }
    }

    /// Takes this rank's part of the right-hand side, and gives its part of the solution. Collective.
    pub(crate) fn solve(&self, right_side: &[f64]) -> Result<Vec<f64>> {
        let dot_of_all = |a: &[f64], b: &[f64]| self.comm.allreduce_scalar(dot(a, b), ReduceOp::Sum);
        let mut solution = vec![0.0; right_side.len()];
        let mut residual = right_side.to_vec();
        let mut direction = right_side.to_vec();
        let mut whole_direction = vec![0.0; self.counts.iter().sum()];
        let mut product = vec![0.0; right_side.len()];

        // Every rank gets the same sums, so all leave the loop together.
        let mut squared_residual = dot_of_all(&residual, &residual)?;
        while squared_residual.sqrt() > TOLERANCE {
            self.comm.allgatherv_large(&direction, &mut whole_direction, &self.counts, &self.displs)?;
            for (product, row) in product.iter_mut().zip(&self.rows) {
                *product = dot(row, &whole_direction);
            }
            let step = squared_residual / dot_of_all(&direction, &product)?;
            for i in 0..solution.len() {
                solution[i] += step * direction[i];
                residual[i] -= step * product[i];
            }
            let previous = squared_residual;
            squared_residual = dot_of_all(&residual, &residual)?;
            for (direction, residual) in direction.iter_mut().zip(&residual) {
                *direction = residual + squared_residual / previous * *direction;
            }
        }
        Ok(solution)
    }
}

fn main() -> Result<()> {
    Mpi::run(ThreadLevel::Funneled, |mpi| {
        let world = mpi.world();
        let solver = Solver::new(world.clone(), UNKNOWNS);
        let start = Mpi::wtime();
        let mut own_total = 0.0;
        for step in 0..STEPS {
            let right_side = Vec::from_iter(solver.own.clone().map(|row| ((row + step) as f64).sin()));
            let solution = solver.solve(&right_side)?;
            own_total += dot(&solution, &right_side);
        }
        let total = world.allreduce_scalar(own_total, ReduceOp::Sum)?;
        if world.rank() == 0 {
            let way = if world.is_accelerated() { "accelerated" } else { "plain" };
            println!("{STEPS} solves with {way} collectives took {:.2} s, and gave {total:.6}", Mpi::wtime() - start);
        }
        Ok(())
    })
}
