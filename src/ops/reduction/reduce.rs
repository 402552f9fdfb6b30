//! `MPI_Reduce`.

use crate::base::opaque::Opaque;
use crate::comm::Communicator;
use crate::data::{Buffer, BufferMut, Reduction, Results, Sendable, Span};
use crate::engine::{Description, Operation};
#[cfg(doc)]
use crate::error::Error;
use crate::error::Result;
use crate::ops::support::checks;
use crate::ops::support::exchange::Exchange;
use crate::ops::support::gives_back_its_buffers;
use crate::request::Kind;

/// Combines all ranks' values element by element, and gives the root the result. Collective.
///
/// The C call is `MPI_Reduce`, `MPI_Ireduce` or `MPI_Reduce_init`, according to the [mode](crate::ops).
///
/// # Errors
/// Class `Root` if `root` is no rank. [`Error::InvalidBuffer`] unless `recv` is as long as `send`, or is empty on a
/// rank other than the root. Class `Op` if the reduction is not defined for the element type.
#[doc(alias("MPI_Ireduce", "MPI_Reduce_init", "ireduce", "reduce_init"))]
#[derive(Debug)]
#[must_use]
pub struct Reduce<B, O> {
    buffers: B,
    op: O,
    root: i32,
}

impl<S: Buffer, R: BufferMut, O> Reduce<(S, R), O> {
    /// Describes a reduce of `send` into the root's `recv`, which must be just as long. On the other ranks `recv` may
    /// also be empty.
    pub fn new(send: S, recv: R, op: O, root: i32) -> Self {
        Self { buffers: (send, recv), op, root }
    }
}

impl<B: BufferMut, O> Reduce<B, O> {
    /// Describes a reduce with `MPI_IN_PLACE`. The result replaces the root's `data`, and the other ranks' stays as it
    /// is.
    pub fn in_place(data: B, op: O, root: i32) -> Self {
        Self { buffers: data, op, root }
    }
}

impl<B: Exchange, O: Reduction<B::Item>> Operation for Reduce<B, O> {
    type Output = B;
    const NAME: &'static str = "reduce";
    const KIND: Kind = Kind::Reduce;

    #[inline(always)]
    fn describe(&mut self, comm: &Communicator) -> Result<Description<'_>> {
        let (mut send, mut recv) = self.buffers.spans();
        checks::root(Self::NAME, comm, self.root)?;
        let at_root = comm.rank() == self.root;
        if at_root || recv.len > 0 {
            checks::equal_lengths(send, recv)?;
        }
        let own = send.unwrap_or(recv);
        if !at_root {
            send = Some(own);
            recv = Span::UNUSED;
        }
        Ok(Description::reduction(Self::KIND, send, recv, own.len, (self.op, Self::NAME))?.with_root(self.root))
    }

    gives_back_its_buffers!();
}

impl Communicator {
    /// Combines all ranks' `send` element by element, and puts the result into the root's `recv`. On the other ranks
    /// `recv` is not used, and may be empty.
    ///
    /// [`Self::allreduce`] gives every rank the result. For the nonblocking and persistent modes, use [`Reduce`].
    ///
    /// Calls `MPI_Reduce`. Collective.
    ///
    /// # Errors
    /// Class `Root` if `root` is no rank. [`Error::InvalidBuffer`] unless `recv` is as long as `send`, or is empty on a
    /// rank other than the root. Class `Op` if the reduction is not defined for the element type. Also the
    /// [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Reduce")]
    #[track_caller]
    #[inline]
    pub fn reduce<T: Sendable>(&self, send: &[T], recv: &mut [T], op: impl Reduction<T>, root: i32) -> Result<()> {
        let mut results = Results::new(recv, op);
        let (recv, op) = results.buffer_and_op();
        self.execute(&mut Reduce::new(Opaque::slice(send), recv, op, root))
    }

    /// Combines all ranks' `data` element by element, and replaces the root's `data` with the result. The other ranks'
    /// stays as it is.
    ///
    /// Calls `MPI_Reduce`, at the root with `MPI_IN_PLACE`. Collective.
    ///
    /// # Errors
    /// Class `Root` if `root` is no rank. Class `Op` if the reduction is not defined for the element type. Also the
    /// [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    #[inline]
    pub fn reduce_inplace<T: Sendable>(&self, data: &mut [T], op: impl Reduction<T>, root: i32) -> Result<()> {
        let mut results = Results::new(data, op);
        let (data, op) = results.buffer_and_op();
        self.execute(&mut Reduce::in_place(data, op, root))
    }

    /// Combines one value from each rank, and gives the root the result.
    ///
    /// **The other ranks get their own value back.** [`Self::allreduce_scalar`] gives every rank the result.
    ///
    /// Calls `MPI_Reduce`. Collective.
    ///
    /// # Errors
    /// Class `Root` if `root` is no rank. Class `Op` if the reduction is not defined for the element type. Also the
    /// [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    #[inline]
    pub fn reduce_scalar<T: Sendable>(&self, value: T, op: impl Reduction<T>, root: i32) -> Result<T> {
        let mut result = [value];
        self.reduce(&[value], &mut result, op, root)?;
        Ok(result[0])
    }
}
