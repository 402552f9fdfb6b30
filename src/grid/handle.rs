//! A grid: who has which cells, and the plans that it keeps.

use std::any::type_name;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, TryLockError, Weak};
use std::{array, fmt};

use super::mover::{Arrays, Mover, Rounds};
use super::plan::{Part, Plan};
use super::split::Split;
use crate::base::digest;
use crate::comm::{Communicator, Comparison};
use crate::error::{Error, MpiErrorClass, Result};
use crate::lifecycle::CallGuard;

/// How the cells of an array with `N` dimensions are split into a box for each rank. See the [module](super).
///
/// Clones are the same grid. Dropping it waits for no other rank. Its methods make no MPI call unless they say so.
#[derive(Clone)]
pub struct Grid<const N: usize>(pub(super) Arc<Shared<N>>);

pub(super) struct Shared<const N: usize> {
    /// A duplicate of the user's.
    pub(super) comm: Communicator,
    pub(super) split: Split<N>,
    /// The dimensions of this rank's arrays, and where its own cells are in them.
    pub(super) dims: [usize; N],
    pub(super) own: Part<N>,
    kept: Mutex<Vec<Kept<N>>>,
}

/// What a plan is for.
#[derive(Clone, Copy)]
pub(super) enum Purpose<'a, const N: usize> {
    Update { fields: usize },
    Add,
    Redistribute { to: &'a Grid<N> },
}

pub(super) struct Kept<const N: usize> {
    element_size: usize,
    adds: bool,
    /// It does not keep that grid's communicator and plans alive.
    to: Option<Weak<Shared<N>>>,
    mover: Mover<N>,
}

/// A mover, which keeps the grid's other calls out.
pub(super) struct Lent<'a, const N: usize> {
    kept: MutexGuard<'a, Vec<Kept<N>>>,
    index: usize,
}

impl<const N: usize> Lent<'_, N> {
    pub(super) fn mover(&mut self) -> &mut Mover<N> {
        &mut self.kept[self.index].mover
    }
}

impl<const N: usize> Grid<N> {
    pub(super) fn on(comm: Communicator, split: Split<N>) -> Self {
        let rank = comm.rank_usize();
        let own = Part { start: split.ghosts, lens: split.box_of(rank).map(|range| range.len()) };
        Self(Arc::new(Shared { dims: split.dims_of(rank), own, comm, split, kept: Mutex::default() }))
    }

    /// The number of cells along each axis.
    pub fn shape(&self) -> [usize; N] {
        self.0.split.shape
    }

    /// How many ranks share each axis. They are numbered with the last axis running fastest.
    pub fn ranks(&self) -> [usize; N] {
        self.0.split.ranks
    }

    /// The layers of ghosts at either end of each axis.
    pub fn ghosts(&self) -> [usize; N] {
        self.0.split.ghosts
    }

    /// The cells that this rank has. If an axis does not divide evenly, the first ranks along it get one more.
    pub fn own_box(&self) -> [Range<usize>; N] {
        self.0.split.box_of(self.0.comm.rank_usize())
    }

    /// The cells that a rank has, or `None` if there is no such rank. If it has no cells, some range is empty.
    pub fn box_of(&self, rank: i32) -> Option<[Range<usize>; N]> {
        (0..self.0.comm.size()).contains(&rank).then(|| self.0.split.box_of(rank as usize))
    }

    /// The rank that has a cell, or `None` if that is outside the grid.
    pub fn owner_of(&self, cell: [usize; N]) -> Option<i32> {
        let split = &self.0.split;
        let is_inside = (0..N).all(|axis| cell[axis] < split.shape[axis]);
        is_inside.then(|| split.rank_at(array::from_fn(|axis| split.coordinate_of(axis, cell[axis]))) as i32)
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// The mover for elements of `T`. It is collective if that has to be made, which all ranks find alike.
    #[track_caller]
    pub(super) fn lend_mover<T>(
        &self,
        guard: &CallGuard,
        name: &'static str,
        purpose: Purpose<'_, N>,
    ) -> Result<Lent<'_, N>> {
        let mut kept = match self.0.kept.try_lock() {
            Ok(kept) => kept,
            Err(TryLockError::Poisoned(poisoned)) => poisoned.into_inner(),
            Err(TryLockError::WouldBlock) => {
                let problem =
                    "another call on this grid is under way. Grid::update_ghosts takes several arrays at once";
                return Err(Error::invalid(MpiErrorClass::Request, name, problem));
            }
        };
        let (fields, to) = match purpose {
            Purpose::Update { fields } => (fields, None),
            Purpose::Add => (1, None),
            Purpose::Redistribute { to } => (1, Some(&to.0)),
        };
        let adds = matches!(purpose, Purpose::Add);
        let is_for_this = |each: &Kept<N>| {
            let has_the_target = each.to.as_ref().map(Weak::as_ptr) == to.map(Arc::as_ptr);
            each.element_size == size_of::<T>() && each.adds == adds && has_the_target
        };
        let has_room = |each: &Kept<N>| each.mover.exchange.most_fields >= fields;
        if let Some(index) = kept.iter().position(|each| is_for_this(each) && has_room(each)) {
            return Ok(Lent { kept, index });
        }
        // A panic may have left a round under way, whose messages must not reach the next mover.
        kept.iter_mut().try_for_each(|each| each.mover.exchange.finish(guard, &mut |_, _| {}))?;
        kept.retain(|each| !is_for_this(each) && each.to.as_ref().is_none_or(|to| to.strong_count() > 0));
        let mover = self.new_mover(name, purpose, size_of::<T>(), type_name::<T>())?;
        kept.push(Kept { element_size: size_of::<T>(), adds, to: to.map(Arc::downgrade), mover });
        Ok(Lent { index: kept.len() - 1, kept })
    }

    /// Collective.
    #[track_caller]
    #[cold]
    fn new_mover(&self, name: &str, purpose: Purpose<'_, N>, element_size: usize, element: &str) -> Result<Mover<N>> {
        let Shared { comm, split, dims, .. } = &*self.0;
        let rank = comm.rank_usize();
        let mut arrays = Arrays { element_size, from_dims: *dims, to_dims: *dims };
        let (call, fits) = match purpose {
            Purpose::Update { fields } => (format!("updates the ghosts of {fields} arrays"), Ok(())),
            Purpose::Add => ("adds ghosts".into(), Ok(())),
            Purpose::Redistribute { to } => {
                (format!("redistributes to ranks {:?}", to.ranks()), self.check_is_like(name, to))
            }
        };
        comm.fail_unless_alike(fits, digest::of_text(&format!("{call} {element_size}")), || {
            let problem = format_args!("the ranks' calls differ, and rank {rank} {call} with elements of {element}");
            Error::invalid(MpiErrorClass::Arg, name, problem)
        })?;
        let (plan, rounds) = match purpose {
            Purpose::Update { fields } => (Plan::of_ghosts(split, rank), Rounds::Whole { most_fields: fields }),
            // What is put into a corner must not be lost.
            Purpose::Add => (
                Plan::of_ghosts(&Split { has_corners: true, ..*split }, rank).reversed(),
                Rounds::Whole { most_fields: 1 },
            ),
            Purpose::Redistribute { to } => {
                arrays.to_dims = to.0.dims;
                (Plan::between(split, &to.0.split, rank), Rounds::InPieces)
            }
        };
        // SAFETY: the ranks have compared their splits and their calls, and the lock lets one mover run at a time.
        unsafe { Mover::new(comm, plan, arrays, rounds) }
    }

    fn check_is_like(&self, name: &str, other: &Self) -> Result<()> {
        if self.shape() != other.shape() {
            let problem = format_args!("the shapes are {:?} and {:?}", self.shape(), other.shape());
            return Err(Error::invalid(MpiErrorClass::Dims, name, problem));
        }
        match self.0.comm.compare(&other.0.comm)? {
            Comparison::Identical | Comparison::Congruent => Ok(()),
            _ => Err(Error::invalid(MpiErrorClass::Comm, name, "the two grids are not on the same ranks")),
        }
    }
}

impl<const N: usize> fmt::Debug for Grid<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Grid").field("shape", &self.shape()).field("ranks", &self.ranks()).finish_non_exhaustive()
    }
}
