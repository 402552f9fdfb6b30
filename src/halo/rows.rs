//! Moving a gatherer's rows in either direction: through shared memory within a node, and otherwise by the library.

use std::marker::PhantomData;
use std::ops::Range;
use std::slice;
use std::sync::{Mutex, PoisonError};

use super::near::{Arriving, Direction, Near};
use super::pattern::Pattern;
use crate::base::copy::Byte;
use crate::base::pieces::pieces;
use crate::base::plain::Plain;
use crate::data::{Buffer, Element, RawBuffer, Span};
use crate::diagnostics::{self, Call};
use crate::error::Result;
use crate::ops::FixedBlocks;
use crate::request::{Kind, Label, Pending, Scope, Scoped, scope};

/// Rows for shared memory are packed this many bytes at a time, which stay in the first-level cache until they are
/// copied there.
const PIECE: usize = 16 << 10;

#[derive(Debug)]
pub(super) struct Mover {
    /// For each direction, with one column.
    patterns: [Pattern; 2],
    widths: Vec<Width>,
    /// Only `&mut self` reaches it. The lock lets a gatherer be shared between threads.
    near: Option<Mutex<Near>>,
}

/// The library's blocks in each direction, for a number of columns that has been used.
#[derive(Debug)]
struct Width {
    columns: usize,
    all: [FixedBlocks; 2],
    /// Those for other nodes, if there is shared memory for the rest.
    far: Option<[FixedBlocks; 2]>,
}

/// What a rank sends.
pub(super) enum Outgoing<'a, 'packed, T> {
    /// These rows of `local`, and room to pack them in.
    Scattered {
        local: &'a [T],
        rows: &'a [usize],
        packed: &'packed mut [T],
    },
    Packed(&'packed [T]),
}

/// A round that shared memory has its part of.
struct Begun<'a, T> {
    near: Option<&'a mut Near>,
    /// What the library is to move, and from where.
    rest: Option<(&'a FixedBlocks, &'a [T])>,
}

/// What the library sends and receives.
type Buffers<'s, T> = (&'s [T], RawBuffer<T>);

/// A nonblocking round.
#[derive(Debug)]
pub(super) struct Moving<'s, T> {
    near: Option<Pending<(), Scoped<'s>>>,
    rest: Option<Pending<Buffers<'s, T>, Scoped<'s>>>,
    recv: *mut [T],
    lifetime: PhantomData<&'s mut [T]>,
}

impl Mover {
    /// Collective.
    #[track_caller]
    #[inline]
    pub(super) fn new(forward: Pattern, reverse: Pattern) -> Result<Self> {
        let near = Near::new([&forward, &reverse])?.map(Mutex::new);
        Ok(Self { patterns: [forward, reverse], widths: Vec::new(), near })
    }

    /// Finds or makes the blocks for rows of that many columns. It fails if there can be no such rows.
    #[inline]
    pub(super) fn width(&mut self, columns: usize) -> Result<usize> {
        if let Some(index) = self.widths.iter().position(|width| width.columns == columns) {
            return Ok(index);
        }
        let [forward, reverse] = &self.patterns;
        let wide = [forward.with_columns(columns)?, reverse.with_columns(columns)?];
        let near = self.near.as_mut().map(|near| near.get_mut().unwrap_or_else(PoisonError::into_inner));
        let far = near
            .filter(|near| near.has_far_ranks)
            .map(|near| wide.each_ref().map(|pattern| pattern.blocks_without(&|rank| near.has(rank))));
        self.widths.push(Width { columns, all: wide.map(|pattern| pattern.blocks), far });
        Ok(self.widths.len() - 1)
    }

    fn begin<'a, T: Plain>(
        &'a mut self,
        direction: Direction,
        columns: usize,
        mut outgoing: Outgoing<'_, 'a, T>,
    ) -> Result<Begun<'a, T>> {
        let width = self.width(columns)?;
        let Width { all, far, .. } = &self.widths[width];
        let pattern = &self.patterns[direction as usize];
        let mut near = self.near.as_mut().map(|near| near.get_mut().unwrap_or_else(PoisonError::into_inner));
        let mut blocks = Some(all);
        if let Some(near) = near.as_mut().filter(|near| near.takes(columns, size_of::<T>())) {
            let row = columns * size_of::<T>();
            let len = pattern.blocks.send.total() * row;
            for (rank, block) in pattern.sent() {
                if !near.has(rank) {
                    outgoing.pack(block.clone(), columns, block.start);
                    continue;
                }
                for Range { start, end } in pieces(block.len(), (PIECE / row.max(1)).max(1)) {
                    let packed = outgoing.pack(block.start + start..block.start + end, columns, block.start);
                    near.fill(len, (block.start + start) * row, as_bytes(packed));
                }
                if diagnostics::is_on() {
                    diagnostics::add_bytes(block.len() * row);
                }
            }
            blocks = far.as_ref();
        } else {
            outgoing.pack(0..pattern.blocks.send.total(), columns, 0);
        }
        if let Some(near) = &mut near {
            near.start(direction, columns, Element::of::<T>());
        }
        let send: &[T] = match outgoing {
            Outgoing::Scattered { packed, .. } => packed,
            Outgoing::Packed(packed) => packed,
        };
        Ok(Begun { near, rest: blocks.map(|blocks| (&blocks[direction as usize], send)) })
    }

    /// # Safety
    /// `recv` has exactly the rows that come in that direction.
    #[track_caller]
    pub(super) unsafe fn run<T: Plain>(
        &mut self,
        call: &Call,
        direction: Direction,
        columns: usize,
        outgoing: Outgoing<'_, '_, T>,
        mut recv: &mut [T],
    ) -> Result<()> {
        // SAFETY: the caller vouches for `recv`, which stays borrowed.
        unsafe {
            match self.begin(direction, columns, outgoing)? {
                Begun { near: Some(near), rest: None } => {
                    near.advance(call, true, recv.span().in_bytes()).expect("it has waited")
                }
                begun => scope(|s| begun.start(call, s, recv)?.wait().map(drop)),
            }
        }
    }

    /// # Safety
    /// As for [`Self::run`].
    #[track_caller]
    pub(super) unsafe fn start_gather<'s, T: Plain>(
        &'s mut self,
        call: &Call,
        scope: &'s Scope<'s, '_>,
        columns: usize,
        outgoing: Outgoing<'_, 's, T>,
        recv: &'s mut [T],
    ) -> Result<Moving<'s, T>> {
        // SAFETY: the caller makes the same promise.
        unsafe { self.begin(Direction::Forward, columns, outgoing)?.start(call, scope, recv) }
    }
}

impl<'a, T: Plain> Begun<'a, T> {
    /// # Safety
    /// As for [`Mover::run`].
    #[track_caller]
    unsafe fn start<'s>(self, call: &Call, scope: &'s Scope<'s, '_>, recv: &'s mut [T]) -> Result<Moving<'s, T>>
    where
        'a: 's,
    {
        const LABEL: &Label = &Label::of_collective("all_to_all_v", Kind::Alltoallv);
        let recv: *mut [T] = recv;
        // SAFETY: the scope keeps it borrowed. Shared memory and the library write different blocks of it.
        let mut buffer = unsafe { RawBuffer::new(recv.cast::<T>(), recv.len(), ()) };
        let in_bytes: Span<u8> = buffer.span().in_bytes();
        let near = self.near.map(|near| scope.start_own_work(call, LABEL, Arriving { near, recv: in_bytes }));
        let rest = self.rest.map(|(blocks, send)| blocks.start_in(scope, send, buffer)).transpose()?;
        Ok(Moving { near, rest, recv, lifetime: PhantomData })
    }
}

impl<'s, T: Plain> Moving<'s, T> {
    #[track_caller]
    pub(super) fn wait(self) -> Result<&'s mut [T]> {
        if let Some(near) = self.near {
            near.wait()?;
        }
        if let Some(rest) = self.rest {
            rest.wait()?;
        }
        // SAFETY: it is the borrow that the round was given, and both parts have finished with it.
        Ok(unsafe { &mut *self.recv })
    }

    #[track_caller]
    pub(super) fn test(&mut self) -> Result<bool> {
        let mut is_complete = true;
        if let Some(near) = &mut self.near {
            is_complete &= near.test()?;
        }
        if let Some(rest) = &mut self.rest {
            is_complete &= rest.test()?;
        }
        Ok(is_complete)
    }
}

impl<T: Plain> Outgoing<'_, '_, T> {
    /// Those of the rows that are sent, one after another. If they have to be packed, that is at the row `place`.
    #[inline]
    fn pack(&mut self, part: Range<usize>, columns: usize, place: usize) -> &[T] {
        let (local, rows, packed) = match self {
            Self::Packed(all) => return &all[part.start * columns..part.end * columns],
            Self::Scattered { local, rows, packed } => (local, &rows[part], packed),
        };
        let packed = &mut packed[place * columns..][..rows.len() * columns];
        if columns == 1 {
            for (place, row) in packed.iter_mut().zip(rows) {
                *place = local[*row];
            }
        } else {
            for (place, row) in packed.chunks_exact_mut(columns).zip(rows) {
                place.copy_from_slice(&local[row * columns..][..columns]);
            }
        }
        packed
    }
}

fn as_bytes<T: Plain>(elements: &[T]) -> &[Byte] {
    // SAFETY: any memory can be read as such bytes.
    unsafe { slice::from_raw_parts(elements.as_ptr().cast(), size_of_val(elements)) }
}
