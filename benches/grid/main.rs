//! The heat example's step and a transpose on two ranks, against C. Run it with `scripts/bench grid`.
//!
//! C and Rust work on the same arrays, and first show that they get the same bits. The size is the side of the cube.

#[path = "../ratios/duel.rs"]
mod duel;
#[allow(dead_code)]
#[path = "../../examples/heat.rs"]
mod heat;

use std::ffi::c_int;
use std::{env, mem};

use cobre_mpi::grid::{Array, Grid};
use cobre_mpi::{Communicator, Mpi, Result, ThreadLevel};
use duel::Duels;
use libloading::Library;

const SIDES: [usize; 7] = [16, 24, 40, 64, 100, 180, 256];

type InC = unsafe extern "C" fn(*mut f64, *mut f64, *mut f64, c_int, c_int);

struct Arrays {
    from: Array<f64, 3>,
    to: Array<f64, 3>,
    /// C's room to pack in.
    packed: Vec<f64>,
}

impl Arrays {
    fn new(from: &Grid<3>, to: &Grid<3>) -> Self {
        let from = from.array(|[x, y, z]| ((x * 31 + y * 7 + z) % 101) as f64 + 1.0);
        Self { packed: vec![0.0; from.view().len()], from, to: to.zeros() }
    }

    fn run_in_c(&mut self, world: &Communicator, function: InC) {
        let side = self.from.grid().shape()[0] as c_int;
        let from = self.from.with_ghosts_mut().as_mut_ptr();
        let to = self.to.with_ghosts_mut().as_mut_ptr();
        // SAFETY: MPI is running on this thread, and the arrays are split as the function expects.
        unsafe { function(from, to, self.packed.as_mut_ptr(), side, 1 - world.rank()) }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // `cargo test --all-targets` runs benchmarks too, with no launcher and without this flag.
    if !env::args().any(|word| word == "--bench") {
        return Ok(());
    }
    let mpi = Mpi::init_thread(ThreadLevel::Funneled)?;
    let world = &mpi.world();
    assert_eq!(world.size(), 2);
    // SAFETY: it is `grid.c`, built for the library that is loaded.
    let library = unsafe { Library::new(env::var("BENCH_C_CALLS")?) }?;
    // SAFETY: each function there has this type.
    let function = |name: &str| -> InC { *unsafe { library.get(name.as_bytes()) }.expect("grid.c has it") };
    let mut duels = Duels::new("grid");

    for side in SIDES {
        let grid = Grid::new(world, [side; 3]).periodic([true; 3]).ghosts(1).build()?;
        let heat_step = function("heat_step");
        let in_c = |arrays: &mut Arrays| {
            arrays.run_in_c(world, heat_step);
            mem::swap(&mut arrays.from, &mut arrays.to);
        };
        let in_rust = |Arrays { from, to, .. }: &mut Arrays| heat::step(from, to).unwrap();
        duels.run("heat", side, || checked(|| Arrays::new(&grid, &grid), in_c, in_rust), in_c, in_rust);
    }
    for name in ["transpose_packed", "transpose_with_datatypes"] {
        for side in SIDES {
            let from = Grid::new(world, [side; 3]).ranks([2, 1, 1]).build()?;
            let to = Grid::new(world, [side; 3]).ranks([1, 2, 1]).build()?;
            let transpose = function(name);
            let write = |arrays: &mut Arrays| arrays.from.with_ghosts_mut().map_inplace(|cell| *cell += 1.0);
            let in_c = |arrays: &mut Arrays| arrays.run_in_c(world, transpose);
            let in_rust = |Arrays { from, to, .. }: &mut Arrays| from.redistribute_into(to).unwrap();
            duels.run_after(
                name,
                side,
                || checked(|| Arrays::new(&from, &to), in_c, in_rust),
                Some(write),
                in_c,
                in_rust,
            );
        }
    }
    duels.finish();
    Ok(())
}

/// New arrays, on which the two ways have the same result.
fn checked(new: impl Fn() -> Arrays, in_c: impl Fn(&mut Arrays), in_rust: impl Fn(&mut Arrays)) -> Arrays {
    let mut of_c = new();
    let mut of_rust = new();
    in_c(&mut of_c);
    in_rust(&mut of_rust);
    assert!(of_c.from.view() == of_rust.from.view() && of_c.to.view() == of_rust.to.view());
    of_rust
}
