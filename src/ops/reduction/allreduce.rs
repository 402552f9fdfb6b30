//! `MPI_Allreduce`.

use crate::base::opaque::Opaque;
use crate::comm::Communicator;
use crate::data::{Buffer, BufferMut, ReduceOp, Reduction, Results, Sendable};
use crate::engine::{Description, Operation};
use crate::error::Result;
use crate::ops::support::checks;
use crate::ops::support::exchange::Exchange;
use crate::ops::support::gives_back_its_buffers;
use crate::request::Kind;

/// Combines all ranks' values element by element, and gives every rank the result. Collective.
///
/// The C call is `MPI_Allreduce`, `MPI_Iallreduce` or `MPI_Allreduce_init`, according to the [mode](crate::ops).
///
/// # Errors
/// [`InvalidBuffer`](crate::Error::InvalidBuffer) if `send` and `recv` differ in length. Class `Op` if the reduction is
/// not defined for the element type.
#[doc(alias("MPI_Iallreduce", "MPI_Allreduce_init", "iallreduce", "allreduce_init"))]
#[derive(Debug)]
#[must_use]
pub struct Allreduce<B, O> {
    buffers: B,
    op: O,
}

impl<S: Buffer, R: BufferMut, O> Allreduce<(S, R), O> {
    /// Describes an allreduce of `send` into `recv`, which must be just as long.
    pub fn new(send: S, recv: R, op: O) -> Self {
        Self { buffers: (send, recv), op }
    }
}

impl<B: BufferMut, O> Allreduce<B, O> {
    /// Describes an allreduce with `MPI_IN_PLACE`. The result replaces `data`.
    pub fn in_place(data: B, op: O) -> Self {
        Self { buffers: data, op }
    }
}

impl<B: Exchange, O: Reduction<B::Item>> Operation for Allreduce<B, O> {
    type Output = B;
    const NAME: &'static str = "allreduce";
    const KIND: Kind = Kind::Allreduce;

    #[inline(always)]
    fn describe(&mut self, _: &Communicator) -> Result<Description<'_>> {
        let (send, recv) = self.buffers.spans();
        checks::equal_lengths(send, recv)?;
        Description::reduction(Self::KIND, send, recv, recv.len, (self.op, Self::NAME))
    }

    gives_back_its_buffers!();
}

impl Communicator {
    /// Combines all ranks' `send` element by element, and puts the result into `recv` on every rank.
    ///
    /// `op` is a [`ReduceOp`] or a reference to a [`UserOp`](crate::UserOp). The elements may be `bool`. For the nonblocking and
    /// persistent modes, use [`Allreduce`].
    ///
    /// Calls `MPI_Allreduce`. Collective.
    ///
    /// ```
    /// # let mpi = cobre_mpi::Mpi::init()?;
    /// # let world = mpi.world();
    /// use cobre_mpi::ReduceOp;
    ///
    /// // One call adds up both a sum and a count over all ranks.
    /// let mine = [2.5, 1.0];
    /// let mut totals = [0.0; 2];
    /// world.allreduce(&mine, &mut totals, ReduceOp::Sum)?;
    /// assert_eq!(totals[0] / totals[1], 2.5);
    /// # Ok::<(), cobre_mpi::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`InvalidBuffer`](crate::Error::InvalidBuffer) if `send` and `recv` differ in length. Class `Op` if the
    /// reduction is not defined for the element type. Also the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Allreduce")]
    #[track_caller]
    #[inline(always)]
    pub fn allreduce<T: Sendable>(&self, send: &[T], recv: &mut [T], op: impl Reduction<T>) -> Result<()> {
        let mut results = Results::new(recv, op);
        let (recv, op) = results.buffer_and_op();
        self.execute(&mut Allreduce::new(Opaque::slice(send), recv, op))
    }

    /// Combines all ranks' `data` element by element, and replaces `data` with the result on every rank.
    ///
    /// Calls `MPI_Allreduce` with `MPI_IN_PLACE`. Collective.
    ///
    /// # Errors
    /// Class `Op` if the reduction is not defined for the element type. Also the
    /// [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    #[inline(always)]
    pub fn allreduce_inplace<T: Sendable>(&self, data: &mut [T], op: impl Reduction<T>) -> Result<()> {
        let mut results = Results::new(data, op);
        let (data, op) = results.buffer_and_op();
        self.execute(&mut Allreduce::in_place(data, op))
    }

    /// Combines one value from each rank, and gives every rank the result.
    ///
    /// Calls `MPI_Allreduce`. Collective.
    ///
    /// # Errors
    /// Class `Op` if the reduction is not defined for the element type. Also the
    /// [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    #[inline]
    pub fn allreduce_scalar<T: Sendable>(&self, value: T, op: impl Reduction<T>) -> Result<T> {
        let mut result = [value];
        self.allreduce(&[value], &mut result, op)?;
        Ok(result[0])
    }

    /// Tells every rank whether `flag` is true on at least one rank.
    ///
    /// Calls `MPI_Allreduce` with `MPI_LOR`. Collective.
    ///
    /// ```
    /// # let mpi = cobre_mpi::Mpi::init()?;
    /// # let world = mpi.world();
    /// let has_work = world.rank() == 0;
    /// assert!(world.any(has_work)?);
    /// assert_eq!(world.all(has_work)?, world.size() == 1);
    /// # Ok::<(), cobre_mpi::Error>(())
    /// ```
    ///
    /// # Errors
    /// Only the [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    #[inline]
    pub fn any(&self, flag: bool) -> Result<bool> {
        Ok(self.allreduce_scalar(i32::from(flag), ReduceOp::LogicalOr)? != 0)
    }

    /// Tells every rank whether `flag` is true on all ranks.
    ///
    /// Calls `MPI_Allreduce` with `MPI_LAND`. Collective.
    ///
    /// # Errors
    /// Only the [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    #[inline]
    pub fn all(&self, flag: bool) -> Result<bool> {
        Ok(self.allreduce_scalar(i32::from(flag), ReduceOp::LogicalAnd)? != 0)
    }
}
