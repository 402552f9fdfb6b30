//! Lets heat spread through a block that is periodic in every direction. Run it with `scripts/example heat`.
//!
//! The ranks form a Cartesian grid. Each rank has a box of cells, surrounded by one layer of ghost cells that are
//! copies of its neighbours' cells. A rank updates the interior of its box while the six faces travel. Every figure
//! that is printed has the same bits on any number of ranks.
//!
//! `scripts/example heat 4 120 state.bin` takes 120 steps on four ranks, and writes a checkpoint. If that file is there
//! at the start, it goes on from there, on any number of ranks. The file is the whole block's temperatures, which NumPy
//! reads with `numpy.fromfile("state.bin").reshape(64, 64, 64)`.
//!
//! `COBRE_MPI_TRACE=run.json scripts/example heat` writes a timeline, on which the two parts of a step are regions.

use std::env;
use std::error::Error;
use std::io::ErrorKind;
use std::ops::Range;
use std::path::{Path, PathBuf};

use cobre_mpi::backend::{per_rank_counts, prefix_displs};
use cobre_mpi::io::{Block, File};
use cobre_mpi::{CartesianCommunicator, Cells, Communicator, Layout, Located, Mpi, ReduceOp, Result};
use cobre_mpi::{ThreadLevel, Transfer, dims_create, trace};

/// The share of a difference in temperature that flows between two neighbouring cells in a step.
pub(crate) const RATE: f64 = 0.125;

/// The lengths of a rank's array along x, y and z. The first and the last index along each axis are ghosts.
type Dims = [usize; 3];

/// A box within a rank's array: a range of indices along each axis.
type Part = [Range<usize>; 3];

/// Where a cell lies in an array that is stored with z running fastest.
fn index_of(dims: Dims, x: usize, y: usize, z: usize) -> usize {
    (x * dims[1] + y) * dims[2] + z
}

/// The cells whose index along `axis` is `at`, leaving out the ghosts of the other two axes.
fn plane(dims: Dims, axis: usize, at: usize) -> Part {
    let mut cells = dims.map(|len| 1..len - 1);
    cells[axis] = at..at + 1;
    cells
}

/// The twelve messages of one step: a send and a receive for each face.
fn face_transfers(grid: &CartesianCommunicator, dims: Dims) -> Result<Vec<Transfer<f64>>> {
    let mut transfers = Vec::new();
    for axis in 0..3 {
        // A `Layout` does the job of MPI_Type_create_subarray.
        let layout = |at: usize| Layout::subarray(&dims, &plane(dims, axis, at));
        let (below, above) = grid.shift(axis, 1)?;
        let last = dims[axis] - 1;

        // The same rank may lie both below and above, so each direction needs a tag of its own.
        let upwards = 2 * axis as i32;
        let downwards = upwards + 1;
        transfers.push(Transfer::send(layout(last - 1)?, above, upwards));
        transfers.push(Transfer::recv(layout(0)?, below, upwards));
        transfers.push(Transfer::send(layout(1)?, below, downwards));
        transfers.push(Transfer::recv(layout(last)?, above, downwards));
    }
    Ok(transfers)
}

/// Computes the new temperature of `cells` from their old temperatures and those of their six neighbours.
fn update(old: &Cells<f64, 3>, new: &mut [f64], dims: Dims, cells: Part) {
    let [xs, ys, zs] = cells;
    if zs.is_empty() {
        return;
    }
    for x in xs {
        for y in ys.clone() {
            let row = |x, y, z| old.row([x, y, z], zs.len());
            let z = zs.start;
            let own = row(x, y, z);
            let neighbours = [
                row(x - 1, y, z),
                row(x + 1, y, z),
                row(x, y - 1, z),
                row(x, y + 1, z),
                row(x, y, z - 1),
                row(x, y, z + 1),
            ];
            let new = &mut new[index_of(dims, x, y, z)..][..zs.len()];
            for i in 0..zs.len() {
                let around: f64 = neighbours.iter().map(|row| row[i]).sum();
                new[i] = own[i] + RATE * (around - 6.0 * own[i]);
            }
        }
    }
}

/// A rank's box of a block of `side`³ cells.
pub(crate) struct Simulation {
    grid: CartesianCommunicator,
    side: usize,
    /// Where the box starts in the whole block.
    origin: [usize; 3],
    dims: Dims,
    temperatures: Vec<f64>,
}

impl Simulation {
    /// `first` gives each cell's temperature at the start, from its number in the whole block. Collective.
    pub(crate) fn new(comm: &Communicator, side: usize, first: fn(usize) -> f64) -> Result<Self> {
        // MPI_Dims_create and MPI_Cart_create. The grid is periodic along all three axes, and keeps the ranks' order.
        let mut shape = [0; 3];
        dims_create(comm.size(), &mut shape)?;
        let grid = comm.cart_create(&shape, &[true; 3], false)?.expect("the grid has room for all");
        assert!(shape[0] as usize <= side, "{side} cells a side are too few for a grid of {shape:?}");

        // Share out the cells along each axis, to find where this rank's box starts and how large it is.
        let mut origin = [0; 3];
        let mut dims = [0; 3];
        for axis in 0..3 {
            let counts = per_rank_counts(side, shape[axis] as usize);
            let coordinate = grid.coords()[axis] as usize;
            origin[axis] = prefix_displs(&counts)[coordinate];
            dims[axis] = counts[coordinate] + 2;
        }

        let mut simulation = Self { grid, side, origin, dims, temperatures: vec![0.0; dims.iter().product()] };
        for (index, number) in simulation.own_cells() {
            simulation.temperatures[index] = first(number);
        }
        Ok(simulation)
    }

    /// Lists the rank's own cells. For each, it gives the index in the rank's array and the number in the whole block.
    fn own_cells(&self) -> Vec<(usize, usize)> {
        let Self { side, origin, dims, .. } = *self;
        let mut cells = Vec::new();
        for x in 1..dims[0] - 1 {
            for y in 1..dims[1] - 1 {
                for z in 1..dims[2] - 1 {
                    let number = index_of([side; 3], origin[0] + x - 1, origin[1] + y - 1, origin[2] + z - 1);
                    cells.push((index_of(dims, x, y, z), number));
                }
            }
        }
        cells
    }

    /// Each of this rank's cells, as its number in the whole block and its temperature.
    pub(crate) fn cells(&self) -> Vec<(usize, f64)> {
        self.own_cells().into_iter().map(|(index, number)| (number, self.temperatures[index])).collect()
    }

    /// Takes that many steps. Collective.
    pub(crate) fn advance(&mut self, steps: usize) -> Result<()> {
        let dims = self.dims;

        // The exchange owns the array of old temperatures, and `next` receives the new ones.
        let transfers = face_transfers(&self.grid, dims)?;
        let mut exchange = self.grid.collective_array_exchange(self.temperatures.clone(), transfers)?;
        let next = &mut self.temperatures;
        for _ in 0..steps {
            // The interior touches no ghost, so it can be updated while the faces travel.
            exchange.start()?;
            let region = trace::region("interior");
            // A box with a ghost in it would be refused now, so a ghost cannot be read too early.
            let own = exchange.cells(dims, dims.map(|len| 1..len - 1))?;
            update(&own, next, dims, dims.map(|len| 2..len - 2));
            drop(region);

            // The outermost cells need the ghosts.
            exchange.wait()?;
            let _region = trace::region("faces");
            let all = exchange.cells(dims, dims.map(|len| 0..len))?;
            for axis in 0..3 {
                update(&all, next, dims, plane(dims, axis, 1));
                update(&all, next, dims, plane(dims, axis, dims[axis] - 2));
            }

            // The new temperatures become the old ones, with no copy.
            exchange.swap(next)?;
        }
        self.temperatures = exchange.into_array()?;
        Ok(())
    }

    /// Where the rank's own cells lie in the whole block, and among its ghosts.
    fn block(&self) -> Block {
        let own = [0, 1, 2].map(|axis| self.origin[axis]..self.origin[axis] + self.dims[axis] - 2);
        Block::new(&[self.side; 3], &own).within(&self.dims, &[1; 3])
    }

    /// Writes a checkpoint. If the job is killed meanwhile, the one before it is still there. Collective.
    pub(crate) fn save(&self, path: &Path) -> Result<()> {
        File::replace_with(&self.grid, path, |file| file.write_array(&self.block(), &self.temperatures))
    }

    /// Reads a checkpoint, if there is one. Collective.
    pub(crate) fn load(&mut self, path: &Path) -> Result<()> {
        match File::open(&self.grid, path) {
            Ok(mut file) => file.read_array(&self.block(), &mut self.temperatures),
            Err(cobre_mpi::Error::Io { kind: ErrorKind::NotFound, .. }) => Ok(()),
            Err(error) => Err(error),
        }
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    Mpi::run(ThreadLevel::Funneled, |mpi| {
        let world = mpi.world();
        let steps = match env::args().nth(1) {
            Some(word) => word.trim().parse().map_err(|_| format!("the number of steps cannot be {word:?}"))?,
            None => 200,
        };
        let checkpoint = env::args_os().nth(2).map(PathBuf::from);

        let hot_spots = |cell| if cell % 1000 == 7 { 100.0 } else { 0.0 };
        let mut simulation = Simulation::new(&world, 64, hot_spots)?;
        if let Some(path) = &checkpoint {
            simulation.load(path)?;
        }
        simulation.advance(steps)?;
        if let Some(path) = &checkpoint {
            simulation.save(path)?;
        }
        let cells = simulation.cells();

        // The last bits of an ordinary sum would depend on how the cells are shared out.
        let temperatures: Vec<f64> = cells.iter().map(|&(_, temperature)| temperature).collect();
        let heat = world.reproducible_sum(&temperatures)?;

        // Reducing a `Located` number with `Max` does the job of MPI_MAXLOC.
        let mut own_hottest = Located::new(f64::NEG_INFINITY, 0);
        for (cell, temperature) in cells {
            if temperature > own_hottest.value() {
                own_hottest = Located::new(temperature, cell);
            }
        }
        let hottest = world.allreduce_scalar(own_hottest, ReduceOp::Max)?;

        if world.rank() == 0 {
            let cell = hottest.location();
            println!("The total heat is {heat}, and cell {cell} is the hottest, at {}", hottest.value());
        }
        Ok(())
    })
}
