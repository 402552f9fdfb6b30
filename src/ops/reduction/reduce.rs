//! `MPI_Reduce`.

use bytemuck::Pod;

use super::pieces;
use crate::comm::Communicator;
use crate::comm::acceleration::Collective;
use crate::data::{Buffer, BufferMut, Combiner, Reduction};
use crate::error::{Error, Result};
use crate::library::Defect;
use crate::ops::accelerated::{Accelerated, Reducing};
use crate::ops::support::checks;
use crate::ops::support::exchange::{Exchange, send_from_a_copy};
use crate::ops::support::macros::gives_back_its_buffers;
use crate::request::operation::Operation;
use crate::request::{Mode, Posted};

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
    const IS_ACCELERABLE: bool = true;

    #[inline(always)]
    unsafe fn post<M: Mode>(&mut self, comm: &Communicator, mode: &mut M) -> Posted<M> {
        let (send, recv) = self.buffers.spans();
        let root = self.root;
        checks::root(Self::NAME, comm, root)?;
        let at_root = comm.rank() == root;
        if send.is_some_and(|send| send.len != recv.len && (at_root || recv.len > 0)) {
            return Err(Error::InvalidBuffer.into());
        }
        let len = send.unwrap_or(recv).len;
        mode.declare(|call| call.elements::<O::Scalar>(pieces::scalars::<_, O>(len)).root(root));
        if let Some(mut accelerated) = Accelerated::find::<M>(comm, Collective::Reduce)? {
            let combiner = Combiner::new(self.op, mode.guard(), Self::NAME)?;
            let reducing = Reducing::<O::Scalar>::new(send, recv, at_root, &combiner);
            if accelerated.takes_reduction(reducing, root as usize)? {
                // SAFETY: the root and the lengths are checked, and the caller leaves the buffers alone.
                return Ok(unsafe { accelerated.reduce(reducing, root as usize) }?);
            }
        }
        let op = pieces::resolve(mode, Self::NAME, self.op)?;
        if at_root && send.is_none() && root != 0 && Defect::InPlaceReduce.is_present() {
            M::leave_fast_path()?;
            return send_from_a_copy(mode, recv, |mode, copy| {
                pieces::to_root(comm, mode, Some(copy), Some(recv), op, root)
            });
        }
        let sent = if at_root { send } else { Some(send.unwrap_or(recv)) };
        let received = if at_root { Some(recv) } else { None };
        pieces::to_root(comm, mode, sent, received, op, root)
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
    pub fn reduce<T: Pod>(&self, send: &[T], recv: &mut [T], op: impl Reduction<T>, root: i32) -> Result<()> {
        self.execute(&mut Reduce::new(send, recv, op, root))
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
    pub fn reduce_inplace<T: Pod>(&self, data: &mut [T], op: impl Reduction<T>, root: i32) -> Result<()> {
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
    pub fn reduce_scalar<T: Pod>(&self, value: T, op: impl Reduction<T>, root: i32) -> Result<T> {
        let mut result = [value];
        self.reduce(&[value], &mut result, op, root)?;
        Ok(result[0])
    }
}
