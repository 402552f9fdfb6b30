//! Where an operation goes in a window, and the puts and gets that both kinds of phase make.
//!
//! In shared memory a put or a get is a plain copy. Otherwise data travels as bytes, with no derived datatype, and no
//! call is given an assertion or makes a request. Those are where the libraries' one-sided code most often goes wrong.

use std::ffi::c_int;
use std::marker::PhantomData;
use std::ptr::NonNull;
use std::sync::atomic::{Ordering::SeqCst, fence};

use crate::api::{self, MPI_Aint, MPI_BYTE, MPI_Win};
use crate::base::copy::Byte;
use crate::base::pieces::pieces;
use crate::base::plain::{Plain, bytes_of, bytes_of_mut};
use crate::comm::Communicator;
use crate::error::{Error, MpiErrorClass, Result};
use crate::library;
use crate::lifecycle::{self, CallGuard};

/// No call moves more bytes than this, so that every count fits an `int`.
const LONGEST_TRANSFER: usize = 1 << 30;

/// The bytes before each part that are this crate's own: the [lock](Targets::lock_of), and then the
/// [flag](Targets::flag_of).
pub(super) const HEADER: usize = 8;

#[derive(Clone, Copy, Debug)]
pub(super) struct Part {
    /// The displacement of the first element.
    pub(super) start: usize,
    pub(super) len: usize,
    /// The address of displacement 0, if the window is in shared memory.
    pub(super) mapped: Option<NonNull<u8>>,
}

/// A checked place in a rank's part.
#[derive(Clone, Copy, Debug)]
pub(super) struct RemoteAddress {
    pub(super) rank: c_int,
    pub(super) displacement: MPI_Aint,
}

impl RemoteAddress {
    /// The place that many bytes further on.
    #[inline]
    pub(super) fn after(self, bytes: usize) -> Self {
        Self { displacement: self.displacement + bytes as MPI_Aint, ..self }
    }
}

/// All the ranks' parts of a window.
#[derive(Debug)]
pub(super) struct Targets<T> {
    pub(super) raw: MPI_Win,
    pub(super) comm: Communicator,
    parts: Box<[Part]>,
    /// Whether `Defect::CompareAndSwapCrash` applies to this window.
    pub(super) wide_swap_may_crash: bool,
    element: PhantomData<fn(T) -> T>,
}

impl<T: Plain> Targets<T> {
    pub(super) fn new(raw: MPI_Win, comm: Communicator, parts: Box<[Part]>, wide_swap_may_crash: bool) -> Self {
        Self { raw, comm, parts, wide_swap_may_crash, element: PhantomData }
    }

    #[inline]
    pub(super) fn part(&self, rank: i32) -> Option<Part> {
        self.parts.get(rank as usize).copied()
    }

    /// Whether the window is in shared memory.
    #[inline]
    pub(super) fn is_mapped(&self) -> bool {
        self.parts[0].mapped.is_some()
    }

    /// Checks that `rank` has `len` elements at `offset`.
    #[inline]
    pub(super) fn place(&self, operation: &str, rank: i32, offset: usize, len: usize) -> Result<RemoteAddress> {
        match self.part(rank) {
            Some(part) if offset <= part.len && len <= part.len - offset => {
                Ok(RemoteAddress { rank, displacement: (part.start + offset * size_of::<T>()) as MPI_Aint })
            }
            _ => Err(self.outside(operation, rank, offset, len)),
        }
    }

    /// [`Self::place`] for a transfer. `None` if there is nothing to do.
    #[inline]
    pub(super) fn transfer_to(
        &self,
        operation: &str,
        rank: i32,
        offset: usize,
        len: usize,
    ) -> Result<Option<RemoteAddress>> {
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

    /// The word that keeps apart the accumulates on `rank` that this crate [carries out itself](Self::combine).
    pub(super) fn lock_of(&self, rank: c_int) -> RemoteAddress {
        RemoteAddress { rank, displacement: (self.parts[rank as usize].start - HEADER) as MPI_Aint }
    }

    /// The last byte of the header, which tells `rank` that some rank has postponed an accumulate in a fence phase.
    pub(super) fn flag_of(&self, rank: c_int) -> RemoteAddress {
        self.lock_of(rank).after(HEADER - 1)
    }

    /// Where a place lies in this process, if the window is in shared memory. The ranks' mappings agree only within a
    /// page, so it need not be aligned for `T`.
    #[inline]
    pub(super) fn address_of(&self, place: RemoteAddress) -> Option<*mut u8> {
        let base = self.parts[place.rank as usize].mapped?;
        Some(base.as_ptr().wrapping_add(place.displacement as usize))
    }

    /// # Safety
    /// An epoch is open, the place has room for `data`, and `data` is left alone until the put is complete.
    #[inline]
    pub(super) unsafe fn put(&self, guard: &CallGuard, data: &[T], to: RemoteAddress) -> Result<()> {
        // SAFETY: the caller vouches for the place, to which no reference exists while an epoch is open.
        unsafe {
            let Some(address) = self.address_of(to) else { return self.put_by_mpi(guard, bytes_of(data), to) };
            address.copy_from_nonoverlapping(data.as_ptr().cast(), size_of_val(data));
        }
        Ok(())
    }

    /// # Safety
    /// An epoch is open, the place has as many elements as `room`, and `room` is left alone until the get is complete.
    #[inline]
    pub(super) unsafe fn get(&self, guard: &CallGuard, room: &mut [T], from: RemoteAddress) -> Result<()> {
        // SAFETY: the caller vouches for the place. Any bytes that another rank is writing there make some `T`, and
        // completing the get keeps the compiler from reading them again.
        unsafe {
            let Some(address) = self.address_of(from) else {
                return self.get_by_mpi(guard, bytes_of_mut(room), from);
            };
            address.copy_to_nonoverlapping(room.as_mut_ptr().cast(), size_of_val(room));
        }
        Ok(())
    }

    /// Completes this rank's puts and gets on `rank`.
    ///
    /// # Safety
    /// All ranks are locked, and `rank` is one of them.
    #[inline]
    pub(super) unsafe fn complete_copies(&self, guard: &CallGuard, rank: c_int) {
        if self.is_mapped() {
            fence(SeqCst);
        } else {
            // SAFETY: the rank is locked.
            unsafe { flush(guard, self.raw, rank) };
        }
    }

    /// # Safety
    /// As for [`Self::put`].
    pub(super) unsafe fn put_by_mpi(&self, _: &CallGuard, data: &[Byte], to: RemoteAddress) -> Result<()> {
        for piece in pieces(data.len(), longest_transfer()) {
            let RemoteAddress { rank, displacement } = to.after(piece.start);
            let len = piece.len() as c_int;
            // SAFETY: the piece lies in both, and the caller vouches for the rest.
            unsafe {
                api::MPI_Put(data[piece].as_ptr().cast(), len, MPI_BYTE, rank, displacement, len, MPI_BYTE, self.raw)
            }
            .map_err(|error| Error::from_api("put", error))?;
        }
        Ok(())
    }

    /// # Safety
    /// As for [`Self::get`].
    unsafe fn get_by_mpi(&self, _: &CallGuard, room: &mut [Byte], from: RemoteAddress) -> Result<()> {
        let first = room.as_mut_ptr();
        for piece in pieces(room.len(), longest_transfer()) {
            let RemoteAddress { rank, displacement } = from.after(piece.start);
            let len = piece.len() as c_int;
            // SAFETY: the piece lies in both, and the caller vouches for the rest.
            unsafe {
                api::MPI_Get(first.add(piece.start).cast(), len, MPI_BYTE, rank, displacement, len, MPI_BYTE, self.raw)
            }
            .map_err(|error| Error::from_api("get", error))?;
        }
        Ok(())
    }
}

/// Completes this rank's operations on `rank`.
///
/// # Safety
/// The window is live, and that rank is locked.
#[inline]
pub(super) unsafe fn flush(_: &CallGuard, window: MPI_Win, rank: c_int) {
    // SAFETY: the caller vouches for both.
    if let Err(error) = unsafe { api::MPI_Win_flush(rank, window) } {
        cannot_complete(Error::from_api("flush", error));
    }
}

/// In bytes.
#[inline]
pub(super) fn longest_transfer() -> usize {
    LONGEST_TRANSFER.min(library::int_limit())
}

/// Ends the job, since MPI may still use buffers whose borrows are about to end, or other ranks would wait for ever.
#[cold]
#[inline]
pub(super) fn cannot_complete(error: Error) -> ! {
    lifecycle::abort(1, Some(&format_args!("one-sided operations cannot be completed: {error}")))
}
