//! Lets heat spread through a block that is periodic in every direction. Run it with `scripts/example heat`.
//!
//! Every figure that is printed has the same bits on any number of ranks. `scripts/example heat 4 120 state.npy` takes
//! 120 steps on four ranks, and writes a checkpoint, which `numpy.load` opens. If that file is there at the start, it
//! goes on from there, on any number of ranks.
//!
//! A signal or the time limit stops it early. After 37 steps it then saves `state.npy.step37`, and the same command
//! takes the steps that are left.

use std::error::Error;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::{env, fs, mem};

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

/// Where a run keeps its cells if it stops early. With the count in the name, one file has all that the next run needs.
fn stopped_at(checkpoint: &Path, steps: usize) -> PathBuf {
    let mut name = checkpoint.as_os_str().to_owned();
    name.push(format!(".step{steps}"));
    name.into()
}

/// After how many steps earlier runs have stopped.
fn earlier_stops(checkpoint: &Path) -> Vec<usize> {
    let folder = checkpoint.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    let mut stops = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name();
        if let Some(Ok(steps)) = name.to_string_lossy().rsplit(".step").next().map(str::parse)
            && stopped_at(checkpoint, steps).file_name() == Some(&name)
        {
            stops.push(steps);
        }
    }
    stops
}

fn main() -> Result<(), Box<dyn Error>> {
    Mpi::run(ThreadLevel::Funneled, |mpi| {
        let world = mpi.world();
        let steps: usize = match env::args().nth(1) {
            Some(word) => word.trim().parse().map_err(|_| format!("the number of steps cannot be {word:?}"))?,
            None => 200,
        };
        let checkpoint = env::args_os().nth(2).map(PathBuf::from);

        let number = |[x, y, z]: [usize; 3]| (x * SIDE + y) * SIDE + z;
        let grid = Grid::new(&world, [SIDE; 3]).periodic([true; 3]).ghosts(1).build()?;
        let mut heat = grid.array(|cell| if number(cell) % 1000 == 7 { 100.0 } else { 0.0 });
        let mut next = grid.zeros();
        let mut stops = Vec::new();
        let mut done = 0;
        if let Some(path) = &checkpoint {
            if world.rank() == 0 {
                stops = earlier_stops(path);
                stops.retain(|stop| *stop <= steps);
            }
            done = world.broadcast_scalar(stops.iter().copied().max().unwrap_or(0), 0)?;
            match heat.load(if done > 0 { stopped_at(path, done) } else { path.clone() }) {
                Err(cobre_mpi::Error::Io { kind: ErrorKind::NotFound, .. }) if done == 0 => {}
                loaded => loaded?,
            }
        }
        while done < steps && !world.should_stop()? {
            step(&mut heat, &mut next)?;
            done += 1;
        }
        if let Some(path) = &checkpoint {
            heat.save(if done < steps { stopped_at(path, done) } else { path.clone() })?;
            for stop in stops.into_iter().filter(|stop| *stop < done || done == steps) {
                fs::remove_file(stopped_at(path, stop))?;
            }
        }
        if done < steps {
            if world.rank() == 0 {
                println!("Stopped after {done} of {steps} steps");
            }
            return Ok(());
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
