//! Lets heat spread through a block that wraps round in every direction. Run it with `scripts/example heat`.
//!
//! Each rank has a box of cells inside a layer of ghosts. It updates the interior while the six faces travel, straight
//! from and into its array. Every figure that it prints has the same bits on any number of ranks.

use std::ops::Range;

use cobre_mpi::backend::{per_rank_counts, prefix_displs};
use cobre_mpi::{ArrayExchange, CartesianCommunicator, Communicator, Layout, Located, Mpi, ReduceOp, Result};
use cobre_mpi::{ThreadLevel, Transfer, dims_create};

pub(crate) const RATE: f64 = 0.125;

/// Some cells of a rank's array, whose first and last in each direction are ghosts.
type Cells = [Range<usize>; 3];

fn faces(grid: &CartesianCommunicator, dims: [usize; 3]) -> Result<Vec<Transfer<f64>>> {
    let mut transfers = Vec::new();
    for axis in 0..3 {
        let plane = |at: usize| {
            Layout::subarray(&dims, &[0, 1, 2].map(|each| if each == axis { at..at + 1 } else { 1..dims[each] - 1 }))
        };
        let ((below, above), last, tag) = (grid.shift(axis, 1)?, dims[axis] - 1, 2 * axis as i32);
        transfers.extend([Transfer::send(plane(last - 1)?, above, tag), Transfer::recv(plane(0)?, below, tag)]);
        transfers.extend([Transfer::send(plane(1)?, below, tag + 1), Transfer::recv(plane(last)?, above, tag + 1)]);
    }
    Ok(transfers)
}

fn update(old: &ArrayExchange<f64>, new: &mut [f64], [_, ny, nz]: [usize; 3], [xs, ys, zs]: Cells) -> Result<()> {
    for (x, y) in xs.flat_map(|x| ys.clone().map(move |y| (x, y))).filter(|_| !zs.is_empty()) {
        let start = (x * ny + y) * nz + zs.start;
        let row = |start: usize| old.get(start..start + zs.len());
        let around = [
            row(start - ny * nz)?,
            row(start + ny * nz)?,
            row(start - nz)?,
            row(start + nz)?,
            row(start - 1)?,
            row(start + 1)?,
        ];
        for (z, (new, own)) in new[start..].iter_mut().zip(row(start)?).enumerate() {
            *new = own + RATE * (around.iter().map(|row| row[z]).sum::<f64>() - 6.0 * own);
        }
    }
    Ok(())
}

/// Each of this rank's cells, as its number in the whole block of `side`³, with its temperature after `steps`.
pub(crate) fn simulate(
    comm: &Communicator,
    side: usize,
    steps: usize,
    first: fn(usize) -> f64,
) -> Result<Vec<(usize, f64)>> {
    let mut shape = [0; 3];
    dims_create(comm.size(), &mut shape)?;
    let grid = comm.cart_create(&shape, &[true; 3], false)?.expect("the grid has room for all");
    let shares = [0, 1, 2].map(|axis| (per_rank_counts(side, shape[axis] as usize), grid.coords()[axis] as usize));
    let origin = shares.each_ref().map(|(counts, own)| prefix_displs(counts)[*own]);
    let dims @ [nx, ny, nz] = shares.map(|(counts, own)| counts[own] + 2);
    assert!(shape[0] as usize <= side, "{side} cells a side are too few for a grid of {shape:?}");
    let own = (1..nx - 1).flat_map(|x| (1..ny - 1).flat_map(move |y| (1..nz - 1).map(move |z| (x, y, z))));
    let own = own.map(|(x, y, z)| {
        ((x * ny + y) * nz + z, ((origin[0] + x - 1) * side + origin[1] + y - 1) * side + origin[2] + z - 1)
    });

    let mut next = vec![0.0; nx * ny * nz];
    own.clone().for_each(|(place, cell)| next[place] = first(cell));
    let mut exchange = grid.array_exchange(next.clone(), faces(&grid, dims)?)?;
    for _ in 0..steps {
        exchange.start()?;
        update(&exchange, &mut next, dims, dims.map(|len| 2..len - 2))?;
        exchange.wait()?;
        for (axis, at) in (0..3).flat_map(|axis| [(axis, 1), (axis, dims[axis] - 2)]) {
            update(
                &exchange,
                &mut next,
                dims,
                [0, 1, 2].map(|each| if each == axis { at..at + 1 } else { 1..dims[each] - 1 }),
            )?;
        }
        exchange.swap(&mut next)?;
    }
    let array = exchange.into_array()?;
    Ok(own.map(|(place, cell)| (cell, array[place])).collect())
}

fn main() -> Result<()> {
    Mpi::run(ThreadLevel::Funneled, |mpi| {
        let world = mpi.world();
        let cells = simulate(&world, 64, 200, |cell| if cell % 1000 == 7 { 100.0 } else { 0.0 })?;
        let heat = world.reproducible_sum(&Vec::from_iter(cells.iter().map(|(_, heat)| *heat)))?;
        let (cell, most) =
            cells.into_iter().reduce(|best, other| if other.1 > best.1 { other } else { best }).expect("a cell");
        let hottest = world.allreduce_scalar(Located::new(most, cell), ReduceOp::Max)?;
        if world.rank() == 0 {
            println!(
                "The total heat is {heat}, and cell {} is the hottest, at {}",
                hottest.location(),
                hottest.value()
            );
        }
        Ok(())
    })
}
