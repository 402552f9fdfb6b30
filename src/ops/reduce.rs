use bytemuck::Pod;

use super::{Buffer, BufferMut, Exchange, Form, Operation, checks, reducing};
use crate::library::Defect;
use crate::{Communicator, Error, Reduction, Result};

/// Combines all ranks' values element by element, and gives the root the result. Collective.
#[doc(alias("MPI_Ireduce", "MPI_Reduce_init", "ireduce", "reduce_init"))]
#[derive(Debug)]
#[must_use]
pub struct Reduce<B, O> {
    buffers: B,
    op: O,
    root: i32,
}

impl<S: Buffer, R: BufferMut, O> Reduce<(S, R), O> {
    /// `recv` is as long as `send`, or away from the root, empty. Else it gives [`Error::InvalidBuffer`].
    pub fn new(send: S, recv: R, op: O, root: i32) -> Self {
        Self { buffers: (send, recv), op, root }
    }
}

impl<B: BufferMut, O> Reduce<B, O> {
    /// The result replaces the root's `data`.
    pub fn in_place(data: B, op: O, root: i32) -> Self {
        Self { buffers: data, op, root }
    }
}

impl<B: Exchange, O: Reduction<B::Item>> Operation for Reduce<B, O> {
    type Output = B;
    const NAME: &'static str = "reduce";

    #[inline(always)]
    unsafe fn post<F: Form>(&mut self, comm: &Communicator, form: &mut F) -> Result<()> {
        let (send, recv) = self.buffers.spans();
        let root = self.root;
        checks::root(Self::NAME, comm, root)?;
        let at_root = comm.rank() == root;
        if send.is_some_and(|send| send.len != recv.len && (at_root || recv.len > 0)) {
            return Err(Error::InvalidBuffer);
        }
        form.declare(|call| call.elements::<B::Item>(send.unwrap_or(recv).len).root(root));
        let op = self.op.resolve(Self::NAME, form)?;
        if !(at_root && send.is_none() && root != 0 && Defect::InPlaceReduce.is_present()) {
            let spans = if at_root { (send, Some(recv)) } else { (send.or(Some(recv)), None) };
            return reducing::to_root(comm, form, spans, op, root);
        }
        form.send_from_a_copy(recv, |form, copy| reducing::to_root(comm, form, (Some(copy), Some(recv)), op, root))
    }

    gives_back_its_buffers!();
}

impl Communicator {
    /// Runs a [`Reduce`].
    #[doc(alias = "MPI_Reduce")]
    #[inline]
    pub fn reduce<T: Pod>(&self, send: &[T], recv: &mut [T], op: impl Reduction<T>, root: i32) -> Result<()> {
        self.execute(&mut Reduce::new(send, recv, op, root))
    }

    /// Runs a [`Reduce::in_place`].
    #[inline]
    pub fn reduce_inplace<T: Pod>(&self, data: &mut [T], op: impl Reduction<T>, root: i32) -> Result<()> {
        self.execute(&mut Reduce::in_place(data, op, root))
    }

    /// Runs a [`Reduce`] of one value. Ranks other than the root get their own value back.
    #[inline]
    pub fn reduce_scalar<T: Pod>(&self, value: T, op: impl Reduction<T>, root: i32) -> Result<T> {
        self.run(Reduce::new(&[value], &mut [value], op, root)).map(|(_, result)| result[0])
    }
}
