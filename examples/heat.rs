//! Lets heat spread through a block that is periodic in every direction. Run it with `scripts/example heat`.
//!
//! Every figure that is printed has the same bits on any number of ranks. `scripts/example heat 4 120 state.npy` takes
//! 120 steps on four ranks, and writes a checkpoint, which `numpy.load` opens. If that file is there at the start, it
//! goes on from there, on any number of ranks.

use std::error::Error;
use std::io::ErrorKind;
use std::{env, mem};

use cobre_mpi::grid::{Array, Grid};
use cobre_mpi::{Located, Mpi, ReduceOp, Result, ThreadLevel};

const SIDE: usize = 64;
/// The share of a difference in temperature that flows between two neighbouring cells in a step.
pub(crate) const RATE: f64 = 0.125;

/// Computes each cell's new temperature from its old one and those of its six neighbours. Collective.
pub(crate) fn step(heat: &mut Array<f64, 3>, next: &mut Array<f64, 3>) -> Result<()> {
    heat.stencil_into(next, |at| {
        let around = at[[-1, 0, 0]] + at[[1, 0, 0]] + at[[0, -1, 0]] + at[[0, 1, 0]] + at[[0, 0, -1]] + at[[0, 0, 1]];
        at[[0, 0, 0]] + RATE * (around - 6.0 * at[[0, 0, 0]])
    })?;
    mem::swap(heat, next);
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    Mpi::run(ThreadLevel::Funneled, |mpi| {
        let world = mpi.world();
        let steps: usize = match env::args().nth(1) {
            Some(word) => word.trim().parse().map_err(|_| format!("the number of steps cannot be {word:?}"))?,
            None => 200,
        };
        let checkpoint = env::args_os().nth(2);

        let number = |[x, y, z]: [usize; 3]| (x * SIDE + y) * SIDE + z;
        let grid = Grid::new(&world, [SIDE; 3]).periodic([true; 3]).ghosts(1).build()?;
        let mut heat = grid.array(|cell| if number(cell) % 1000 == 7 { 100.0 } else { 0.0 });
        let mut next = grid.zeros();
        match checkpoint.as_ref().map(|path| heat.load(path)) {
            None | Some(Err(cobre_mpi::Error::Io { kind: ErrorKind::NotFound, .. })) => {}
            Some(loaded) => loaded?,
        }
        for _ in 0..steps {
            step(&mut heat, &mut next)?;
        }
        if let Some(path) = &checkpoint {
            heat.save(path)?;
        }

        // The last bits of an ordinary sum would depend on how the cells are shared out.
        let total = world.reproducible_sum(&Vec::from_iter(heat.view().iter().copied()))?;
        // Reducing a `Located` number with `Max` does the job of MPI_MAXLOC.
        let mut own_hottest = Located::new(f64::NEG_INFINITY, 0);
        for (cell, temperature) in heat.indexed() {
            if temperature > own_hottest.value() {
                own_hottest = Located::new(temperature, number(cell));
            }
        }
        let hottest = world.allreduce_scalar(own_hottest, ReduceOp::Max)?;
        if world.rank() == 0 {
            println!(
                "The total heat is {total}, and cell {} is the hottest, at {}",
                hottest.location(),
                hottest.value()
            );
        }
        Ok(())
    })
}
