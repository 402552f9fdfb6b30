//! `MPI_Allreduce`.

use bytemuck::Pod;

use super::pieces::{self, Piece};
use crate::comm::Communicator;
use crate::comm::acceleration::Collective;
use crate::data::{Buffer, BufferMut, Combiner, ReduceOp, Reduction};
use crate::error::Result;
use crate::ops::accelerated::{Accelerated, Reducing};
use crate::ops::support::exchange::Exchange;
use crate::ops::support::macros::{gives_back_its_buffers, post};
use crate::request::operation::Operation;
use crate::request::{Mode, Posted};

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
    const IS_ACCELERABLE: bool = true;

    #[inline(always)]
    unsafe fn post<M: Mode>(&mut self, comm: &Communicator, mode: &mut M) -> Posted<M> {
        let (send, recv) = self.buffers.spans();
        if let Some(mut accelerated) = Accelerated::find::<M>(comm, Collective::Allreduce)?
            && send.is_none_or(|send| send.len == recv.len)
        {
            let combiner = Combiner::new(self.op, mode.guard(), Self::NAME)?;
            let reducing = Reducing::<O::Scalar>::new(send, recv, true, &combiner);
            if accelerated.takes_reduction(reducing, 0)? {
                // SAFETY: the lengths are equal, and the caller leaves the buffers alone.
                return Ok(unsafe { accelerated.allreduce(reducing) }?);
            }
        }
        let op = pieces::check_elementwise(Self::NAME, mode, send, recv, self.op)?;
        pieces::in_pieces(
            mode,
            send,
            Some(recv),
            op,
            #[inline(always)]
            |mode, piece| {
                let Piece { send, recv, count, datatype, op, is_large } = piece;
                post!(
                    mode, comm, (send, recv, count as _, datatype, op),
                    [MPI_Allreduce, MPI_Iallreduce, MPI_Allreduce_init],
                    if is_large => [MPI_Allreduce_c, MPI_Iallreduce_c, MPI_Allreduce_init_c]
                )
            },
        )
    }

    #[inline(always)]
    fn count(&mut self) -> Option<usize> {
        Some(self.buffers.spans().1.len)
    }

    gives_back_its_buffers!();
}

impl Communicator {
    /// Combines all ranks' `send` element by element, and puts the result into `recv` on every rank.
    ///
    /// `op` is a [`ReduceOp`] or a reference to a [`UserOp`](crate::UserOp). For the nonblocking and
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
    pub fn allreduce<T: Pod>(&self, send: &[T], recv: &mut [T], op: impl Reduction<T>) -> Result<()> {
        self.execute(&mut Allreduce::new(send, recv, op))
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
    pub fn allreduce_inplace<T: Pod>(&self, data: &mut [T], op: impl Reduction<T>) -> Result<()> {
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
    pub fn allreduce_scalar<T: Pod>(&self, value: T, op: impl Reduction<T>) -> Result<T> {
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
