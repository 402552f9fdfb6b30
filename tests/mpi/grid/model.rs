//! Random shapes, splits and ghosts, against a model that looks at each cell by itself.

use std::array;
use std::collections::HashMap;
use std::ops::Range;
use std::time::Duration;

use cobre_mpi::grid::{Array, Grid};
use cobre_mpi::testing::{Job, TestResult};
use cobre_mpi::{Communicator, Mpi, Result};
use fastrand::Rng;
use ndarray::{Dim, Dimension};
use rayon::iter::{ParallelBridge, ParallelIterator};

/// What is in a ghost that nothing has filled.
const UNTOUCHED: i64 = -1;

/// All the indices below `dims`, with the last running fastest.
fn indices<const N: usize>(dims: [usize; N]) -> impl Iterator<Item = [usize; N]> {
    let cells = dims.iter().product();
    (0..cells).map(move |number: usize| {
        array::from_fn(|axis| number / dims[axis + 1..].iter().product::<usize>() % dims[axis])
    })
}

fn value<const N: usize>(cell: [usize; N], field: i64) -> i64 {
    cell.iter().fold(field, |value, index| 1000 * value + *index as i64)
}

struct Model<const N: usize> {
    grid: Grid<N>,
    periodic: [bool; N],
    has_corners: bool,
}

impl<const N: usize> Model<N>
where
    Dim<[usize; N]>: Dimension,
{
    /// Some ranks have no cells, and some ghosts reach round the whole grid.
    fn any(world: &Communicator, shape: [usize; N], random: &mut Rng) -> Result<Self> {
        let periodic = array::from_fn(|_| random.bool());
        let widest = if N > 2 { 2 } else { 5 };
        let mut builder = Grid::new(world, shape).periodic(periodic);
        builder = builder.ghosts_by_axis(array::from_fn(|_| random.usize(..=widest)));
        let mut left = world.size_usize();
        builder = match random.u8(..3) {
            0 => builder,
            1 => builder.whole(random.usize(..N)),
            _ => builder.ranks(array::from_fn(|_| {
                let ranks = random.usize(1..=left);
                left /= ranks;
                ranks
            })),
        };
        let has_corners = random.bool();
        let grid = if has_corners { builder.corners() } else { builder }.build()?;
        Ok(Self { grid, periodic, has_corners })
    }

    /// For each place in the array of a rank with that box: the cell that it stands for, and along how many axes it is a
    /// ghost.
    fn places(&self, own: &[Range<usize>; N]) -> Vec<(Option<[usize; N]>, usize)> {
        let ghosts = self.grid.ghosts();
        let shape = self.grid.shape().map(|len| len as isize);
        let place = |local: [usize; N]| {
            let global: [isize; N] =
                array::from_fn(|axis| (own[axis].start + local[axis]) as isize - ghosts[axis] as isize);
            let exists = (0..N)
                .all(|axis| !own[axis].is_empty() && (self.periodic[axis] || (0..shape[axis]).contains(&global[axis])));
            let ghost_axes = (0..N).filter(|axis| !own[*axis].contains(&(global[*axis] as usize))).count();
            (exists.then(|| array::from_fn(|axis| global[axis].rem_euclid(shape[axis]) as usize)), ghost_axes)
        };
        indices(array::from_fn(|axis| own[axis].len() + 2 * ghosts[axis])).map(place).collect()
    }

    /// What a rank's array holds if its places are filled as far as they are ghosts along that many axes.
    fn filled(&self, field: i64, most_ghost_axes: usize) -> Vec<i64> {
        let places = self.places(&self.grid.own_box()).into_iter();
        places
            .map(|(cell, axes)| cell.filter(|_| axes <= most_ghost_axes).map_or(UNTOUCHED, |cell| value(cell, field)))
            .collect()
    }

    fn array(&self, field: i64) -> Array<i64, N> {
        let mut array = self.grid.zeros();
        array.with_ghosts_mut().fill(UNTOUCHED);
        array.view_mut().assign(&self.grid.array(|cell| value(cell, field)).view());
        assert!(contents(&array) == self.filled(field, 0));
        array
    }

    fn each_cell_has_one_owner(&self, world: &Communicator) {
        let boxes = Vec::from_iter((0..world.size()).map(|rank| self.grid.box_of(rank).unwrap()));
        assert_eq!(boxes[world.rank_usize()], self.grid.own_box());
        for cell in indices(self.grid.shape()) {
            let has_it = |rank: &i32| (0..N).all(|axis| boxes[*rank as usize][axis].contains(&cell[axis]));
            assert_eq!(Vec::from_iter((0..world.size()).filter(has_it)), [self.grid.owner_of(cell).unwrap()]);
        }
        assert_eq!((self.grid.box_of(world.size()), self.grid.owner_of(self.grid.shape())), (None, None));
    }

    fn ghosts_are_fetched(&self) -> TestResult {
        let ghost_axes = if self.has_corners { N } else { 1 };
        let mut arrays = [1, 2, 3, 4, 5].map(|field| self.array(field));
        let [a, b, c, d, e] = &mut arrays;
        a.update_ghosts()?;
        self.grid.update_ghosts([b, c, d])?;
        let sum = e.update_ghosts_while(|own| own.iter().par_bridge().sum::<i64>())?;
        assert_eq!(sum, e.indexed().map(|(cell, _)| value(cell, 5)).sum::<i64>());
        for (field, array) in (1..).zip(&arrays) {
            assert!(contents(array) == self.filled(field, ghost_axes), "{:?}", self.grid);
        }
        Ok(())
    }

    fn a_stencil_reads_the_furthest_ghosts(&self) -> TestResult {
        let ghosts = self.grid.ghosts().map(|width| width as isize);
        let mut offsets =
            Vec::from_iter((0..N).map(|axis| array::from_fn(|each| if each == axis { ghosts[axis] } else { 0 })));
        offsets.extend(self.has_corners.then_some(ghosts));
        offsets.extend(offsets.clone().into_iter().map(|offset| offset.map(|steps| -steps)));
        let mut new = self.grid.zeros();
        self.array(1)
            .stencil_into(&mut new, |at| [value(at.cell(), 0), offsets.iter().map(|offset| at[*offset]).sum()])?;
        let shape = self.grid.shape().map(|len| len as isize);
        for (cell, found) in new.indexed() {
            let at = |offset: &[isize; N]| {
                let global: [isize; N] = array::from_fn(|axis| cell[axis] as isize + offset[axis]);
                let exists = (0..N).all(|axis| self.periodic[axis] || (0..shape[axis]).contains(&global[axis]));
                let cell: [usize; N] = array::from_fn(|axis| global[axis].rem_euclid(shape[axis]) as usize);
                if exists { value(cell, 1) } else { UNTOUCHED }
            };
            assert_eq!(found, [value(cell, 0), offsets.iter().map(at).sum()]);
        }
        Ok(())
    }

    fn ghosts_are_added(&self, world: &Communicator) -> TestResult {
        let deposit = |rank: i32, place: usize| 10_000 * i64::from(rank) + place as i64;
        let mut sums = HashMap::<[usize; N], i64>::new();
        for rank in 0..world.size() {
            for (place, (cell, _)) in self.places(&self.grid.box_of(rank).unwrap()).into_iter().enumerate() {
                cell.into_iter().for_each(|cell| *sums.entry(cell).or_default() += deposit(rank, place));
            }
        }
        let mut array = self.grid.zeros();
        array.with_ghosts_mut().iter_mut().enumerate().for_each(|(place, cell)| *cell = deposit(world.rank(), place));
        array.add_ghosts_to_owners()?;
        assert!(array.indexed().all(|(cell, sum)| sum == sums[&cell]), "{:?}", self.grid);
        Ok(())
    }

    fn is_redistributed_to(&self, other: &Self) -> TestResult {
        let mut to = other.array(9);
        for field in [1, 2] {
            self.array(field).redistribute_into(&mut to)?;
            assert!(contents(&to) == other.filled(field, 0), "{:?} to {:?}", self.grid, other.grid);
        }
        Ok(())
    }
}

fn contents<const N: usize>(array: &Array<i64, N>) -> Vec<i64>
where
    Dim<[usize; N]>: Dimension,
{
    array.with_ghosts().iter().copied().collect()
}

fn try_grids<const N: usize>(world: &Communicator, longest: usize, random: &mut Rng) -> TestResult
where
    Dim<[usize; N]>: Dimension,
{
    let shape = array::from_fn(|_| if random.u8(..30) == 0 { 0 } else { random.usize(1..=longest) });
    let model = Model::<N>::any(world, shape, random)?;
    model.each_cell_has_one_owner(world);
    model.ghosts_are_fetched()?;
    model.a_stencil_reads_the_furthest_ghosts()?;
    model.ghosts_are_added(world)?;
    model.is_redistributed_to(&Model::any(world, shape, random)?)
}

fn try_all(mpi: &Mpi, rounds: u64) -> TestResult {
    let world = mpi.world();
    for seed in 0..rounds {
        let mut random = Rng::with_seed(100 * world.size() as u64 + seed);
        try_grids::<1>(&world, 12, &mut random)?;
        try_grids::<2>(&world, 9, &mut random)?;
        try_grids::<3>(&world, 6, &mut random)?;
        try_grids::<4>(&world, 3, &mut random)?;
    }
    // This takes several rounds, whose ends lie within rows and within elements.
    let shape = [67, 61, 53];
    let of_cell = |cell| [value(cell, 1) as u32; 3];
    let mut from = Grid::new(&world, shape).whole(2).ghosts(1).build()?.array(of_cell);
    for builder in [Grid::new(&world, shape).whole(0).whole(1), Grid::new(&world, shape).ranks([1; 3])] {
        let mut to = builder.build()?.zeros();
        from.redistribute_into(&mut to)?;
        assert!(to.indexed().all(|(cell, found)| found == of_cell(cell)));
        from = to;
    }
    assert_eq!(from.view().len(), if world.rank() == 0 { 67 * 61 * 53 } else { 0 });
    Ok(())
}

fn job(ranks: &[usize]) -> Job {
    Job::on(ranks).time_limit(Duration::from_secs(600))
}

#[test]
fn random_grids_match_the_model() {
    job(&[1, 2]).run(|mpi| try_all(mpi, 12));
}

#[test]
fn random_grids_match_the_model_on_unequal_nodes() {
    job(&[4]).assume_nodes(&[0, 1, 0, 0]).run(|mpi| try_all(mpi, 1));
}

#[test]
fn random_grids_match_the_model_in_checked_mode() {
    job(&[2]).env("COBRE_MPI_CHECK", "1").run(|mpi| try_all(mpi, 3));
}

#[test]
#[ignore = "takes minutes where waiting ranks do not yield, so scripts/hosts runs it"]
fn across_hosts_random_grids_match_the_model() {
    job(&[3, 5, 6]).run(|mpi| try_all(mpi, 10));
}
