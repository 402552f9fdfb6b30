//! Solves Poisson's equation in a periodic box by Fourier transforms. Run it with `scripts/example spectral`.
//!
//! A transform along an axis needs that axis whole on each rank. So there are three splits of the box into pencils, and
//! the array goes from one to the next. The result has the same bits on any number of ranks.
//!
//! `scripts/example spectral 4 potential.npy` also saves the solution.

use std::env;
use std::f64::consts::TAU;

use cobre_mpi::grid::{Array, Grid};
use cobre_mpi::{Communicator, Mpi, Result, ThreadLevel};
use ndarray::{Array1, Axis};
use num_complex::Complex64;
use rustfft::{FftDirection, FftPlanner};

/// The box is 1 long in every direction.
const SHAPE: [usize; 3] = [48, 40, 30];

/// Charges of either sign, in no order.
fn charge([x, y, z]: [usize; 3]) -> f64 {
    ((x * x + 3 * y + 7 * z * y) % 11) as f64 - 5.0
}

/// Transforms each of the rank's lines along an axis that it has whole.
fn transform(pencils: &mut Array<Complex64, 3>, axis: usize, direction: FftDirection) {
    let fft = FftPlanner::new().plan_fft(SHAPE[axis], direction);
    let mut line = Array1::zeros(SHAPE[axis]);
    for mut lane in pencils.view_mut().lanes_mut(Axis(axis)) {
        line.assign(&lane);
        fft.process(line.as_slice_mut().expect("a new array has no gaps"));
        lane.assign(&line);
    }
}

/// The square of the wave number at those indices of the transform.
fn wave_number_squared(cell: [usize; 3]) -> f64 {
    (0..3).map(|axis| (TAU * cell[axis].min(SHAPE[axis] - cell[axis]) as f64).powi(2)).sum()
}

/// The potential whose Laplacian is the charge less its mean, and whose own mean is zero. Collective.
fn solve(world: &Communicator) -> Result<Array<Complex64, 3>> {
    let mut along_x = Grid::new(world, SHAPE).whole(0).build()?.zeros();
    let mut along_y = Grid::new(world, SHAPE).whole(1).build()?.zeros();
    let mut along_z = Grid::new(world, SHAPE).whole(2).build()?.array(|cell| charge(cell).into());

    transform(&mut along_z, 2, FftDirection::Forward);
    along_z.redistribute_into(&mut along_y)?;
    transform(&mut along_y, 1, FftDirection::Forward);
    along_y.redistribute_into(&mut along_x)?;
    transform(&mut along_x, 0, FftDirection::Forward);

    // The transforms leave out the division by the number of cells.
    let cells = SHAPE.iter().product::<usize>() as f64;
    along_x.for_each_mut(|cell, value| {
        let squared = wave_number_squared(cell);
        *value = if squared == 0.0 { Complex64::ZERO } else { *value / (-squared * cells) };
    });

    transform(&mut along_x, 0, FftDirection::Inverse);
    along_x.redistribute_into(&mut along_y)?;
    transform(&mut along_y, 1, FftDirection::Inverse);
    along_y.redistribute_into(&mut along_z)?;
    transform(&mut along_z, 2, FftDirection::Inverse);
    Ok(along_z)
}

fn main() -> Result<()> {
    Mpi::run(ThreadLevel::Funneled, |mpi| {
        let world = mpi.world();
        let potential = solve(&world)?;
        if let Some(path) = env::args_os().nth(1) {
            potential.save(path)?;
        }
        let products = Vec::from_iter(potential.indexed().map(|(cell, value)| charge(cell) * value.re));
        let energy = -0.5 * world.reproducible_sum(&products)?;
        if world.rank() == 0 {
            println!("The energy is {energy}");
        }
        Ok(())
    })
}
