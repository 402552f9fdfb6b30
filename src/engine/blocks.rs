//! The counts and displacements of a buffer, with their type erased.

use std::ops::Range;

use crate::base::blocks::{Blocks, Index};
use crate::request::call::Arrays;

/// Blocks that have passed their checks. A buffer that has none, or that this rank does not use, has no entries.
#[derive(Clone, Copy)]
pub(crate) struct AnyBlocks<'a> {
    numbers: Numbers<'a>,
    /// How many of the call's elements each of the numbers' units is.
    unit: usize,
}

#[derive(Clone, Copy)]
enum Numbers<'a> {
    None,
    Ints(Blocks<'a, i32>),
    Wide(Blocks<'a, usize>),
}

impl<'a, I: Index> From<Blocks<'a, I>> for AnyBlocks<'a> {
    #[inline(always)]
    fn from(Blocks { counts, displs }: Blocks<'a, I>) -> Self {
        let numbers = match (I::as_ints(counts), I::as_ints(displs)) {
            (Some(counts), Some(displs)) => Numbers::Ints(Blocks { counts, displs }),
            _ => Numbers::Wide(Blocks { counts: bytemuck::cast_slice(counts), displs: bytemuck::cast_slice(displs) }),
        };
        Self { numbers, unit: 1 }
    }
}

impl AnyBlocks<'_> {
    #[inline(always)]
    pub(super) fn none() -> Self {
        Self { numbers: Numbers::None, unit: 1 }
    }

    /// The same blocks, for a call whose elements are that many times shorter.
    #[inline]
    pub(crate) fn times(self, unit: usize) -> Self {
        Self { unit, ..self }
    }

    /// Whether they are `i32`s, with which the caller asks for the named call.
    #[inline]
    pub(super) fn are_ints(&self) -> bool {
        !matches!(self.numbers, Numbers::Wide(_))
    }

    /// The caller's own arrays, if MPI can take them as they are.
    #[inline(always)]
    pub(super) fn as_arrays(&self) -> Option<Arrays> {
        match self.numbers {
            Numbers::None => Some(Arrays::NONE),
            Numbers::Ints(Blocks { counts, displs }) if self.unit == 1 => {
                Some(Arrays::new(counts.as_ptr(), displs.as_ptr()))
            }
            _ => None,
        }
    }

    pub(super) fn len(&self) -> usize {
        match self.numbers {
            Numbers::None => 0,
            Numbers::Ints(blocks) => blocks.counts.len(),
            Numbers::Wide(blocks) => blocks.counts.len(),
        }
    }

    /// Whether the first displacement is not 0, even if its block is empty.
    #[inline(always)]
    pub(super) fn first_is_displaced(&self) -> bool {
        match self.numbers {
            Numbers::None => false,
            Numbers::Ints(blocks) => blocks.displs.first().is_some_and(|first| *first != 0),
            Numbers::Wide(blocks) => blocks.displs.first().is_some_and(|first| *first != 0),
        }
    }

    /// Where a block lies. One that is empty, or has no entry, is put at 0.
    #[inline]
    pub(super) fn range(&self, index: usize) -> Range<usize> {
        let Range { start, end } = match self.numbers {
            Numbers::Ints(blocks) if index < blocks.counts.len() => blocks.range(index),
            Numbers::Wide(blocks) if index < blocks.counts.len() => blocks.range(index),
            _ => 0..0,
        };
        start * self.unit..end * self.unit
    }

    pub(super) fn lengths(&self) -> impl Iterator<Item = usize> {
        (0..self.len()).map(|index| self.range(index).len())
    }

    /// Whether the call that takes `int`s will do.
    pub(super) fn fit_ints(&self, limit: usize) -> bool {
        self.are_ints() || (0..self.len()).all(|index| self.range(index).end <= limit)
    }
}
