use bytemuck::Pod;

use super::form::post;
use super::reducing::{self, Piece};
use super::{Buffer, BufferMut, Exchange, Form, Operation};
use crate::{Communicator, Reduction, Result};

/// Gives each rank the combined values of the ranks up to its own, element by element. Collective.
#[doc(alias("MPI_Iscan", "MPI_Scan_init", "iscan", "scan_init"))]
#[derive(Debug)]
#[must_use]
pub struct Scan<B, O, const EXCLUSIVE: bool = false> {
    buffers: B,
    op: O,
}

impl<S: Buffer, R: BufferMut, O> Scan<(S, R), O> {
    /// Buffers of different lengths give [`InvalidBuffer`](crate::Error::InvalidBuffer).
    pub fn new(send: S, recv: R, op: O) -> Self {
        Self { buffers: (send, recv), op }
    }
}

impl<B: BufferMut, O> Scan<B, O> {
    /// The result replaces `data`.
    pub fn in_place(data: B, op: O) -> Self {
        Self { buffers: data, op }
    }
}

impl<B, O> Scan<B, O> {
    /// Leaves each rank's own values out. Rank 0 then has no result, and its buffer stays as it is.
    #[doc(alias("MPI_Iexscan", "MPI_Exscan_init", "Exscan", "iexscan", "exscan_init"))]
    pub fn exclusive(self) -> Scan<B, O, true> {
        Scan { buffers: self.buffers, op: self.op }
    }
}

impl<B: Exchange, O: Reduction<B::Item>, const EXCLUSIVE: bool> Operation for Scan<B, O, EXCLUSIVE> {
    type Output = B;
    const NAME: &'static str = if EXCLUSIVE { "exscan" } else { "scan" };

    #[inline(always)]
    unsafe fn post<F: Form>(&mut self, comm: &Communicator, form: &mut F) -> Result<()> {
        reducing::elementwise(
            Self::NAME,
            form,
            self.buffers.spans(),
            self.op,
            #[inline(always)]
            |form, piece| {
                let Piece { send, recv, count, datatype, op, large } = piece;
                if EXCLUSIVE {
                    post!(
                        form, comm, (send, recv, count as _, datatype, op),
                        [MPI_Exscan, MPI_Iexscan, MPI_Exscan_init],
                        if large => [MPI_Exscan_c, MPI_Iexscan_c, MPI_Exscan_init_c]
                    )
                } else {
                    post!(
                        form, comm, (send, recv, count as _, datatype, op),
                        [MPI_Scan, MPI_Iscan, MPI_Scan_init],
                        if large => [MPI_Scan_c, MPI_Iscan_c, MPI_Scan_init_c]
                    )
                }
            },
        )
    }

    gives_back_its_buffers!();
}

impl Communicator {
    /// Runs a [`Scan`].
    #[doc(alias = "MPI_Scan")]
    #[inline]
    pub fn scan<T: Pod>(&self, send: &[T], recv: &mut [T], op: impl Reduction<T>) -> Result<()> {
        self.execute(&mut Scan::new(send, recv, op))
    }

    /// Runs a [`Scan`] of one value.
    #[inline]
    pub fn scan_scalar<T: Pod>(&self, value: T, op: impl Reduction<T>) -> Result<T> {
        self.run(Scan::new(&[value], &mut [value], op)).map(|(_, result)| result[0])
    }

    /// Runs a [`Scan::exclusive`].
    #[doc(alias = "MPI_Exscan")]
    #[inline]
    pub fn exscan<T: Pod>(&self, send: &[T], recv: &mut [T], op: impl Reduction<T>) -> Result<()> {
        self.execute(&mut Scan::new(send, recv, op).exclusive())
    }

    /// Runs a [`Scan::exclusive`] of one value. Rank 0 gets its own value back, not zero.
    #[inline]
    pub fn exscan_scalar<T: Pod>(&self, value: T, op: impl Reduction<T>) -> Result<T> {
        self.run(Scan::new(&[value], &mut [value], op).exclusive()).map(|(_, result)| result[0])
    }
}
