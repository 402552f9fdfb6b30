//! A v-collective's counts and displacements, as the arrays that MPI takes.

use std::ffi::c_int;
use std::mem::MaybeUninit;
use std::ops::Range;

use bytemuck::Pod;

use super::Span;
use super::form::{Form, post};
use crate::api::{self, MPI_Datatype};
use crate::blocks::{Blocks, Index};
use crate::datatype::Derived;
use crate::scratch::Scratch;
use crate::{Communicator, Result, library};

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
    /// Whether they pass every check in the usual way, one after another, and [fit](Self::fit_ints).
    #[inline(always)]
    pub(super) fn are_ordinary<F: Form>(self, comm: &Communicator, len: usize) -> bool {
        len > 0
            && self.is_ascending(comm.size() as usize, len)
            && (I::as_ints(self.counts).is_some() || len <= F::int_limit())
    }

    /// Whether the call that takes `int`s will do. With `i32` it is the caller's choice.
    #[inline(always)]
    pub(super) fn fit_ints(self) -> bool {
        let fit = |limit| (0..self.counts.len()).all(|rank| self.range(rank).end <= limit);
        I::as_ints(self.counts).is_some() || fit(library::int_limit())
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
            _ if large => self.with_copies(form, large, |n| n as api::Count, |n| n as api::Displ, post),
            _ => self.with_copies(form, large, |n| n as c_int, |n| n as c_int, post),
        }
    }

    #[inline(always)]
    fn with_copies<F: Form, C: Pod, D: Pod>(
        self,
        form: &mut F,
        large: bool,
        count: fn(usize) -> C,
        displacement: fn(usize) -> D,
        post: impl FnOnce(&mut F, Arrays) -> Result<()>,
    ) -> Result<()> {
        let ranks = 0..self.counts.len();
        let counts = Scratch::collect(ranks.clone().map(|rank| count(self.count(rank))));
        let displs = Scratch::collect(ranks.map(|rank| displacement(self.range(rank).start)));
        post(form, Arrays { counts: counts.as_ptr().cast(), displs: displs.as_ptr().cast(), large })?;
        form.keep((counts, displs));
        Ok(())
    }
}

/// The route of a v-collective on a library without large counts: an `MPI_Alltoallw` in which each block is
/// one element of a datatype that holds its offset.
pub(super) struct ThroughAlltoallw;

impl ThroughAlltoallw {
    const NAME: &'static str = "alltoallw, for large counts";

    /// Each side is a buffer and the part of it for each peer.
    ///
    /// # Safety
    /// As for [`Operation::post`](super::Operation::post). The parts lie inside their buffers.
    #[cold]
    pub(super) unsafe fn post<T: Pod>(
        comm: &Communicator,
        form: &mut impl Form,
        (send, sent): (Span<T>, impl Fn(usize) -> Range<usize>),
        (recv, received): (Span<T>, impl Fn(usize) -> Range<usize>),
    ) -> Result<()> {
        let peers = 0..comm.size() as usize;
        let out = Side::new::<T>(peers.clone().map(sent))?;
        let into = Side::new::<T>(peers.clone().map(received))?;
        let zeros: Vec<c_int> = vec![0; peers.len()];
        let (out_counts, out_types) = (out.counts.as_ptr(), out.types.as_ptr());
        let (in_counts, in_types) = (into.counts.as_ptr(), into.types.as_ptr());
        let origin = zeros.as_ptr();
        post!(
            form,
            comm,
            (send.source(), out_counts, origin, out_types, recv.target(), in_counts, origin, in_types),
            [MPI_Alltoallw, MPI_Ialltoallw, MPI_Alltoallw_init]
        )?;
        form.keep((out, into, zeros));
        Ok(())
    }
}

#[derive(Default)]
struct Side {
    counts: Vec<c_int>,
    types: Vec<MPI_Datatype>,
    derived: Vec<Derived>,
}

impl Side {
    fn new<T: Pod>(parts: impl Iterator<Item = Range<usize>>) -> Result<Self> {
        let mut side = Self::default();
        for part in parts {
            let derived = (!part.is_empty()).then(|| Derived::elements::<T>(part.start, part.len())).transpose()?;
            side.counts.push(derived.is_some().into());
            side.types.push(derived.as_ref().map_or(api::MPI_BYTE, Derived::raw));
            side.derived.extend(derived);
        }
        Ok(side)
    }
}
