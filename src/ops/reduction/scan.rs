//! `MPI_Scan` and `MPI_Exscan`.

use std::slice;

use crate::base::plain::Plain;
use crate::comm::Communicator;
use crate::data::{Buffer, BufferMut, ReduceOp, Reducible, Reduction, Span};
use crate::engine::{Description, Operation, Special};
use crate::error::Result;
use crate::ops::support::checks;
use crate::ops::support::exchange::Exchange;
use crate::ops::support::gives_back_its_buffers;
use crate::request::Kind;

/// Gives each rank the combined values of the ranks from 0 up to its own, element by element. Collective.
///
/// The C call is `MPI_Scan`, `MPI_Iscan` or `MPI_Scan_init`, according to the [mode](crate::ops).
///
/// # Errors
/// [`InvalidBuffer`](crate::Error::InvalidBuffer) if `send` and `recv` differ in length. Class `Op` if the reduction is
/// not defined for the element type.
#[doc(alias("MPI_Iscan", "MPI_Scan_init", "iscan", "scan_init"))]
#[derive(Debug)]
#[must_use]
pub struct Scan<B, O, const EXCLUSIVE: bool = false> {
    buffers: B,
    op: O,
}

impl<S: Buffer, R: BufferMut, O> Scan<(S, R), O> {
    /// Describes a scan of `send` into `recv`, which must be just as long.
    pub fn new(send: S, recv: R, op: O) -> Self {
        Self { buffers: (send, recv), op }
    }
}

impl<B: BufferMut, O> Scan<B, O> {
    /// Describes a scan with `MPI_IN_PLACE`. The result replaces `data`.
    pub fn in_place(data: B, op: O) -> Self {
        Self { buffers: data, op }
    }
}

impl<S, R, O> Scan<(S, R), O> {
    /// Makes the scan exclusive: it leaves each rank's own values out. Rank 0 then has no result, and its `recv` stays
    /// as it is.
    ///
    /// The C call is then `MPI_Exscan`, `MPI_Iexscan` or `MPI_Exscan_init`.
    #[doc(alias("MPI_Iexscan", "MPI_Exscan_init", "Exscan", "iexscan", "exscan_init"))]
    pub fn exclusive(self) -> Scan<(S, R), O, true> {
        Scan { buffers: self.buffers, op: self.op }
    }
}

impl<B: BufferMut> Scan<B, ReduceOp> {
    /// Makes the scan in place exclusive: it leaves each rank's own values out. Rank 0 gets the operation's identity,
    /// as from [`Communicator::exscan_scalar`], so the operation cannot be a [`UserOp`](crate::UserOp).
    ///
    /// The C call is then `MPI_Exscan`, `MPI_Iexscan` or `MPI_Exscan_init`.
    pub fn exclusive(self) -> Scan<B, ReduceOp, true> {
        Scan { buffers: self.buffers, op: self.op }
    }
}

impl<B: Exchange, O: Reduction<B::Item>, const EXCLUSIVE: bool> Operation for Scan<B, O, EXCLUSIVE> {
    type Output = B;
    const NAME: &'static str = if EXCLUSIVE { "exscan" } else { "scan" };
    const KIND: Kind = if EXCLUSIVE { Kind::Exscan } else { Kind::Scan };

    #[inline(always)]
    fn describe(&mut self, comm: &Communicator) -> Result<Description<'_>> {
        let (send, recv) = self.buffers.spans();
        checks::equal_lengths(send, recv)?;
        let description = Description::reduction(Self::KIND, send, recv, recv.len, (self.op, Self::NAME))?;
        if EXCLUSIVE && comm.rank() == 0 {
            return Ok(description.with(Special::NoResult(fill_with_identity::<B::Item, O>)));
        }
        Ok(description)
    }

    gives_back_its_buffers!();
}

/// # Safety
/// The bytes are elements of `T` that can be written.
unsafe fn fill_with_identity<T: Plain, O: Reduction<T>>(op: ReduceOp, data: Span<u8>) {
    if let Some(identity) = O::identity(op).filter(|_| data.len > 0) {
        // SAFETY: the caller vouches for the elements.
        unsafe { slice::from_raw_parts_mut(data.target().cast(), data.len / size_of::<T>()) }.fill(identity);
    }
}

impl Communicator {
    /// Combines the `send` of the ranks from 0 up to and including this one, element by element, and puts the result
    /// into `recv`. For the nonblocking and persistent modes, use [`Scan`].
    ///
    /// Calls `MPI_Scan`. Collective.
    ///
    /// # Errors
    /// [`InvalidBuffer`](crate::Error::InvalidBuffer) if `send` and `recv` differ in length. Class `Op` if the
    /// reduction is not defined for the element type. Also the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Scan")]
    #[track_caller]
    #[inline]
    pub fn scan<T: Plain>(&self, send: &[T], recv: &mut [T], op: impl Reduction<T>) -> Result<()> {
        self.execute(&mut Scan::new(send, recv, op))
    }

    /// Combines one value from each of the ranks from 0 up to and including this one, as in a running total.
    ///
    /// Calls `MPI_Scan`. Collective.
    ///
    /// # Errors
    /// Class `Op` if the reduction is not defined for the element type. Also the
    /// [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    #[inline]
    pub fn scan_scalar<T: Plain>(&self, value: T, op: impl Reduction<T>) -> Result<T> {
        let mut result = [value];
        self.scan(&[value], &mut result, op)?;
        Ok(result[0])
    }

    /// Combines the `send` of the ranks before this one, element by element, and puts the result into `recv`. Rank 0
    /// has no result, and its `recv` stays as it is.
    ///
    /// Calls `MPI_Exscan`. Collective.
    ///
    /// # Errors
    /// [`InvalidBuffer`](crate::Error::InvalidBuffer) if `send` and `recv` differ in length. Class `Op` if the
    /// reduction is not defined for the element type. Also the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Exscan")]
    #[track_caller]
    #[inline]
    pub fn exscan<T: Plain>(&self, send: &[T], recv: &mut [T], op: impl Reduction<T>) -> Result<()> {
        self.execute(&mut Scan::new(send, recv, op).exclusive())
    }

    /// Combines one value from each of the ranks before this one.
    ///
    /// Rank 0 gets the operation's identity: 0 for `Sum`, 1 for `Prod`, the least value or minus infinity for `Max`, and
    /// so on. In a [`Located`](crate::Located) its location is `usize::MAX`.
    ///
    /// Calls `MPI_Exscan`. Collective.
    ///
    /// ```
    /// # let mpi = cobre_mpi::Mpi::init()?;
    /// # let world = mpi.world();
    /// let offset = world.exscan_scalar(10, cobre_mpi::ReduceOp::Sum)?;
    /// assert_eq!(offset, 10 * world.rank());
    /// # Ok::<(), cobre_mpi::Error>(())
    /// ```
    ///
    /// A [`UserOp`](crate::UserOp) has no identity. With one, put rank 0's result into the `recv` of [`Self::exscan`].
    ///
    /// ```compile_fail,E0308
    /// # let mpi = cobre_mpi::Mpi::init()?;
    /// # let world = mpi.world();
    /// let add = cobre_mpi::UserOp::commutative(|a: &i32, b: &mut i32| *b += a)?;
    /// let offset = world.exscan_scalar(10, &add)?;
    /// # Ok::<(), cobre_mpi::Error>(())
    /// ```
    ///
    /// # Errors
    /// Class `Op` if the reduction is not defined for the element type. Also the
    /// [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    #[inline]
    pub fn exscan_scalar<T: Reducible>(&self, value: T, op: ReduceOp) -> Result<T> {
        // Only rank 0 keeps what is here, and every `ReduceOp` has an identity.
        let mut result = [T::identity(op).unwrap_or(value)];
        self.exscan(&[value], &mut result, op)?;
        Ok(result[0])
    }
}
