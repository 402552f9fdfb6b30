//! A v-collective's counts and displacements, as the arrays that MPI takes.

use std::ffi::c_int;
use std::mem::MaybeUninit;

use super::form::Form;
use crate::api;
use crate::blocks::{Blocks, Index};
use crate::scratch::Scratch;
use crate::{Communicator, Error, MpiErrorClass, Result, library};

/// For more ranks than this, converted arrays go into [`Scratch`] memory.
const MOST_ON_THE_STACK: usize = 128;

/// The addresses of checked counts and displacements, as `int`s or as the `_c` procedures take them.
#[derive(Clone, Copy)]
pub(super) struct Arrays {
    counts: *const (),
    displs: *const (),
    pub(super) large: bool,
}

impl Arrays {
    #[inline(always)]
    pub(super) fn counts<N>(self) -> *const N {
        debug_assert_eq!(size_of::<N>(), if self.large { size_of::<api::Count>() } else { size_of::<c_int>() });
        self.counts.cast()
    }

    #[inline(always)]
    pub(super) fn displs<N>(self) -> *const N {
        self.displs.cast()
    }
}

impl<I: Index> Blocks<'_, I> {
    /// For an argument that MPI does not use on this rank.
    pub(super) const NONE: Self = Self { counts: &[], displs: &[] };

    /// Whether they pass every check in the usual way, one after another, and [fit](Self::fit_ints).
    #[inline(always)]
    pub(super) fn are_ordinary<F: Form>(self, comm: &Communicator, len: usize) -> bool {
        len > 0 && self.is_ascending(comm.size() as usize, len) && (self.are_ints() || len <= F::int_limit())
    }

    /// Whether they are `i32`s, with which the caller asks for the named call.
    #[inline(always)]
    pub(super) fn are_ints(self) -> bool {
        I::as_ints(self.counts).is_some()
    }

    /// Whether the call that takes `int`s will do.
    #[inline(always)]
    pub(super) fn fit_ints(self) -> bool {
        let fit = |limit| (0..self.counts.len()).all(|rank| self.range(rank).end <= limit);
        self.are_ints() || fit(library::int_limit())
    }

    /// Lends `post` the arrays, copied unless MPI can read the caller's. `large` needs native large counts.
    #[inline(always)]
    pub(super) fn with_arrays<F: Form>(
        self,
        form: &mut F,
        large: bool,
        post: impl FnOnce(&mut F, Arrays) -> Result<()>,
    ) -> Result<()> {
        match (I::as_ints(self.counts), I::as_ints(self.displs)) {
            (Some(counts), Some(displs)) if F::BLOCKS && !large => {
                post(form, Arrays { counts: counts.as_ptr().cast(), displs: displs.as_ptr().cast(), large })
            }
            _ if F::BLOCKS && !large && self.counts.len() <= MOST_ON_THE_STACK => {
                let [mut counts, mut displs] = [[MaybeUninit::uninit(); MOST_ON_THE_STACK]; 2];
                for rank in 0..self.counts.len() {
                    counts[rank].write(self.count(rank) as c_int);
                    displs[rank].write(self.range(rank).start as c_int);
                }
                post(form, Arrays { counts: counts.as_ptr().cast(), displs: displs.as_ptr().cast(), large })
            }
            _ => {
                let (arrays, copies) = self.copied(large);
                post(form, arrays)?;
                form.keep(copies);
                Ok(())
            }
        }
    }

    /// Not generic over the operation, so that it is compiled once.
    fn copied(self, large: bool) -> (Arrays, Copies) {
        let counts = (0..self.counts.len()).map(|rank| self.count(rank));
        let displs = (0..self.counts.len()).map(|rank| self.range(rank).start);
        if large {
            let counts = Scratch::collect(counts.map(|n| n as api::Count));
            let displs = Scratch::collect(displs.map(|n| n as api::Displ));
            let arrays = Arrays { counts: counts.as_ptr().cast(), displs: displs.as_ptr().cast(), large };
            return (arrays, Copies::Large(counts, displs));
        }
        let counts = Scratch::collect(counts.map(|n| n as c_int));
        let displs = Scratch::collect(displs.map(|n| n as c_int));
        let arrays = Arrays { counts: counts.as_ptr().cast(), displs: displs.as_ptr().cast(), large };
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
pub(super) enum Route {
    Named { large: bool },
    Alltoallw,
}

impl Route {
    /// `own` is the length of this rank's block, where it is an argument of its own.
    pub(super) fn choose<F: Form, I: Index>(operation: &str, sides: &[Blocks<'_, I>], own: usize) -> Result<Self> {
        if sides[0].are_ints() {
            let problem = format_args!("a block of {own} elements needs usize counts");
            return i32::try_from(own)
                .map(|_| Self::Named { large: false })
                .map_err(|_| Error::invalid(MpiErrorClass::Count, operation, problem));
        }
        let large = own > library::int_limit() || !sides.iter().all(|side| side.fit_ints());
        Ok(if F::has_large_counts() { Self::Named { large } } else { Self::Alltoallw })
    }
}
