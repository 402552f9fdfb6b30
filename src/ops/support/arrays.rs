//! A v-collective's counts and displacements, as the arrays that MPI takes.

use std::ffi::c_int;
use std::mem::MaybeUninit;

use crate::base::blocks::{Blocks, Index};
use crate::base::scratch::Scratch;
use crate::comm::Communicator;
use crate::error::{Error, MpiErrorClass, Result};
use crate::request::{Mode, Posted};
use crate::{api, library};

/// For more ranks than this, converted arrays go into [`Scratch`] memory.
const MOST_ON_THE_STACK: usize = 128;

/// The addresses of checked counts and displacements, as `int`s or as the `_c` procedures take them.
#[derive(Clone, Copy)]
pub(crate) struct Arrays {
    counts: *const (),
    displs: *const (),
    pub(crate) is_large: bool,
}

impl Arrays {
    #[inline(always)]
    pub(crate) fn counts<N>(self) -> *const N {
        debug_assert_eq!(size_of::<N>(), if self.is_large { size_of::<api::Count>() } else { size_of::<c_int>() });
        self.counts.cast()
    }

    #[inline(always)]
    pub(crate) fn displs<N>(self) -> *const N {
        self.displs.cast()
    }
}

impl<I: Index> Blocks<'_, I> {
    /// For an argument that MPI does not use on this rank.
    pub(crate) const NONE: Self = Self { counts: &[], displs: &[] };

    /// Whether they pass every check in the usual way, one after another from 0, and [fit](Self::fit_ints).
    #[inline(always)]
    pub(crate) fn are_ordinary<M: Mode>(self, comm: &Communicator, len: usize) -> bool {
        len > 0 && self.is_ascending(comm.size() as usize, len) && (self.are_ints() || len <= M::int_limit())
    }

    /// Whether they are `i32`s, with which the caller asks for the named call.
    #[inline(always)]
    pub(crate) fn are_ints(self) -> bool {
        I::as_ints(self.counts).is_some()
    }

    /// Whether the call that takes `int`s will do.
    #[inline(always)]
    pub(crate) fn fit_ints(self) -> bool {
        let fit = |limit| (0..self.counts.len()).all(|rank| self.range(rank).end <= limit);
        self.are_ints() || fit(library::int_limit())
    }

    /// Lends `post` the arrays, copied unless MPI can read the caller's. `is_large` needs native large counts.
    #[inline(always)]
    pub(crate) fn with_arrays<M: Mode>(
        self,
        mode: &mut M,
        is_large: bool,
        post: impl FnOnce(&mut M, Arrays) -> Posted<M>,
    ) -> Posted<M> {
        if M::IS_BLOCKING && !is_large {
            if let (Some(counts), Some(displs)) = (I::as_ints(self.counts), I::as_ints(self.displs)) {
                return post(mode, Arrays { counts: counts.as_ptr().cast(), displs: displs.as_ptr().cast(), is_large });
            }
            if self.counts.len() <= MOST_ON_THE_STACK {
                let mut counts = [MaybeUninit::uninit(); MOST_ON_THE_STACK];
                let mut displs = [MaybeUninit::uninit(); MOST_ON_THE_STACK];
                for rank in 0..self.counts.len() {
                    counts[rank].write(self.count(rank) as c_int);
                    displs[rank].write(self.range(rank).start as c_int);
                }
                return post(mode, Arrays { counts: counts.as_ptr().cast(), displs: displs.as_ptr().cast(), is_large });
            }
        }
        let (arrays, copies) = self.copied(is_large);
        post(mode, arrays)?;
        mode.keep(copies);
        Ok(())
    }

    /// Not generic over the operation, so that it is compiled once.
    fn copied(self, is_large: bool) -> (Arrays, Copies) {
        let counts = (0..self.counts.len()).map(|rank| self.count(rank));
        let displs = (0..self.counts.len()).map(|rank| self.range(rank).start);
        if is_large {
            let counts = Scratch::collect(counts.map(|n| n as api::Count));
            let displs = Scratch::collect(displs.map(|n| n as api::Displ));
            let arrays = Arrays { counts: counts.as_ptr().cast(), displs: displs.as_ptr().cast(), is_large };
            return (arrays, Copies::Large(counts, displs));
        }
        let counts = Scratch::collect(counts.map(|n| n as c_int));
        let displs = Scratch::collect(displs.map(|n| n as c_int));
        let arrays = Arrays { counts: counts.as_ptr().cast(), displs: displs.as_ptr().cast(), is_large };
        (arrays, Copies::Ints(counts, displs))
    }
}

/// The counts and displacements that [`Arrays`] points into.
#[expect(dead_code, reason = "only MPI reads them")]
enum Copies {
    Ints(Scratch<c_int>, Scratch<c_int>),
    Large(Scratch<api::Count>, Scratch<api::Displ>),
}

/// The route of a v-collective in which no rank knows all the counts, so that only their type can decide it.
pub(crate) enum Route {
    Named { is_large: bool },
    Alltoallw,
}

impl Route {
    /// `own` is the length of this rank's block, where it is an argument of its own.
    pub(crate) fn choose<M: Mode, I: Index>(operation: &str, sides: &[Blocks<'_, I>], own: usize) -> Result<Self> {
        if sides[0].are_ints() {
            if own > i32::MAX as usize {
                let problem = format_args!("a block of {own} elements needs usize counts");
                return Err(Error::invalid(MpiErrorClass::Count, operation, problem));
            }
            return Ok(Self::Named { is_large: false });
        }
        let is_large = own > library::int_limit() || !sides.iter().all(|side| side.fit_ints());
        Ok(if M::has_large_counts() { Self::Named { is_large } } else { Self::Alltoallw })
    }
}
