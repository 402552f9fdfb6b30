//! Where an operation goes in a window, and the puts and gets that both kinds of phase make.
//!
//! Data travels as bytes, with no derived datatype, and no call is given an assertion or makes a request. Those are
//! where the libraries' one-sided code most often goes wrong.

use std::ffi::c_int;
use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::Pod;

use crate::api::{self, MPI_Aint, MPI_BYTE, MPI_Win};
use crate::base::pieces::pieces;
use crate::comm::Communicator;
use crate::error::{Error, MpiErrorClass, Result};
use crate::library;
use crate::lifecycle::{self, CallGuard};

/// No call moves more bytes than this, so that every count fits an `int`.
const LONGEST_TRANSFER: usize = 1 << 30;

#[derive(Clone, Copy, Debug)]
pub(super) struct Part {
    /// The displacement of the first element.
    pub(super) start: usize,
    pub(super) len: usize,
}

/// A checked place in a rank's part.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub(super) rank: c_int,
    pub(super) displacement: MPI_Aint,
}

impl Place {
    /// The place that many bytes further on.
    #[inline(always)]
    pub(super) fn after(self, bytes: usize) -> Self {
        Self { displacement: self.displacement + bytes as MPI_Aint, ..self }
    }
}

/// All the ranks' parts of a window.
#[derive(Debug)]
pub(super) struct Targets<T> {
    pub(super) raw: MPI_Win,
    parts: Box<[Part]>,
    /// Whether `Defect::CompareAndSwapCrash` applies to this window.
    pub(super) wide_swap_may_crash: bool,
    element: PhantomData<fn(T) -> T>,
}

impl<T: Pod> Targets<T> {
    pub(super) fn new(raw: MPI_Win, parts: Box<[Part]>, wide_swap_may_crash: bool) -> Self {
        Self { raw, parts, wide_swap_may_crash, element: PhantomData }
    }

    #[inline(always)]
    pub(super) fn part(&self, rank: i32) -> Option<Part> {
        self.parts.get(rank as usize).copied()
    }

    /// Checks that `rank` has `len` elements at `offset`.
    #[inline(always)]
    pub(super) fn place(&self, operation: &str, rank: i32, offset: usize, len: usize) -> Result<Place> {
        match self.part(rank) {
            Some(part) if offset <= part.len && len <= part.len - offset => {
                Ok(Place { rank, displacement: (part.start + offset * size_of::<T>()) as MPI_Aint })
            }
            _ => Err(self.outside(operation, rank, offset, len)),
        }
    }

    /// [`Self::place`] for a transfer. `None` if there is nothing to do.
    #[inline(always)]
    pub(super) fn transfer_to(&self, operation: &str, rank: i32, offset: usize, len: usize) -> Result<Option<Place>> {
        if rank == Communicator::PROC_NULL {
            return Ok(None);
        }
        let place = self.place(operation, rank, offset, len)?;
        Ok(if len == 0 { None } else { Some(place) })
    }

    #[cold]
    fn outside(&self, operation: &str, rank: i32, offset: usize, len: usize) -> Error {
        let Some(part) = self.part(rank) else {
            let problem = format_args!("rank is {rank}, but there are {} ranks", self.parts.len());
            return Error::invalid(MpiErrorClass::Rank, operation, problem);
        };
        let problem =
            format_args!("{len} elements at offset {offset} do not fit rank {rank}'s part, which has {}", part.len);
        Error::invalid(MpiErrorClass::Buffer, operation, problem)
    }

    /// # Safety
    /// An epoch is open, the place has room for `data`, and `data` is left alone until the put is complete.
    #[inline(always)]
    pub(super) unsafe fn put(&self, _: &CallGuard, data: &[T], to: Place) -> Result<()> {
        in_pieces(
            "put",
            size_of_val(data),
            longest_transfer(),
            #[inline(always)]
            move |piece| {
                let len = piece.len() as c_int;
                // SAFETY: the piece lies in both, and the caller vouches for the rest.
                unsafe {
                    let start = data.as_ptr().byte_add(piece.start).cast();
                    api::MPI_Put(
                        start,
                        len,
                        MPI_BYTE,
                        to.rank,
                        to.after(piece.start).displacement,
                        len,
                        MPI_BYTE,
                        self.raw,
                    )
                }
            },
        )
    }

    /// # Safety
    /// An epoch is open, the place has as many elements as `room`, and `room` is left alone until the get is complete.
    #[inline(always)]
    pub(super) unsafe fn get(&self, _: &CallGuard, room: &mut [T], from: Place) -> Result<()> {
        let first = room.as_mut_ptr();
        in_pieces(
            "get",
            size_of_val(room),
            longest_transfer(),
            #[inline(always)]
            move |piece| {
                let len = piece.len() as c_int;
                // SAFETY: the piece lies in both, and the caller vouches for the rest.
                unsafe {
                    let start = first.byte_add(piece.start).cast();
                    api::MPI_Get(
                        start,
                        len,
                        MPI_BYTE,
                        from.rank,
                        from.after(piece.start).displacement,
                        len,
                        MPI_BYTE,
                        self.raw,
                    )
                }
            },
        )
    }
}

/// Completes this rank's operations on `rank`.
///
/// # Safety
/// The window is live, and that rank is locked.
#[inline(always)]
pub(super) unsafe fn flush(_: &CallGuard, window: MPI_Win, rank: c_int) {
    // SAFETY: the caller vouches for both.
    if let Err(error) = unsafe { api::MPI_Win_flush(rank, window) } {
        cannot_complete(Error::from_api("flush", error));
    }
}

/// In bytes.
#[inline(always)]
pub(super) fn longest_transfer() -> usize {
    LONGEST_TRANSFER.min(library::int_limit())
}

/// Makes a `call` for each piece of `0..len`.
#[inline(always)]
pub(super) fn in_pieces(
    operation: &str,
    len: usize,
    step: usize,
    call: impl Fn(Range<usize>) -> Result<(), api::Error>,
) -> Result<()> {
    #[cold]
    #[inline(never)]
    fn several(
        len: usize,
        step: usize,
        call: impl Fn(Range<usize>) -> Result<(), api::Error>,
    ) -> Result<(), api::Error> {
        pieces(len, step).try_for_each(call)
    }
    let called = if len <= step { call(0..len) } else { several(len, step, call) };
    called.map_err(|error| Error::from_api(operation, error))
}

/// Ends the job, since MPI may still use buffers whose borrows are about to end, or other ranks would wait for ever.
#[cold]
pub(super) fn cannot_complete(error: Error) -> ! {
    lifecycle::abort(1, Some(&format_args!("one-sided operations cannot be completed: {error}")))
}
