//! What the reductions share.

use std::ffi::c_void;

use bytemuck::Pod;

use super::buffer::source_or_in_place;
use super::form::post;
use super::{Form, Span, large};
use crate::api::{self, MPI_Datatype, MPI_Op};
use crate::library::Defect;
use crate::reduction::Reducer;
use crate::{Communicator, Error, Reduction, Result};

/// The C arguments for one piece of a reduction.
pub(super) struct Piece {
    pub(super) send: *const c_void,
    pub(super) recv: *mut c_void,
    pub(super) count: usize,
    pub(super) datatype: MPI_Datatype,
    pub(super) op: MPI_Op,
    pub(super) large: bool,
}

/// Checks and posts a reduction that gives every rank as many elements as it sends.
#[inline(always)]
pub(super) fn elementwise<T: Pod, F: Form>(
    operation: &'static str,
    form: &mut F,
    (send, recv): (Option<Span<T>>, Span<T>),
    op: impl Reduction<T>,
    post: impl Fn(&mut F, Piece) -> Result<()>,
) -> Result<()> {
    let differ = send.is_some_and(|send| send.len != recv.len);
    if F::HURRIED && (differ || !op.suits()) {
        return Ok(());
    }
    if differ {
        return Err(Error::InvalidBuffer);
    }
    form.declare(|call| call.elements::<T>(recv.len));
    let mut op = op.resolve(operation, form)?;
    if !F::HURRIED && recv.len == 0 && op.is_user_defined && Defect::EmptyAllreduce.is_present() {
        (op.raw, op.datatype) = (api::MPI_BOR, api::MPI_BYTE);
    }
    in_pieces(form, recv.len, send, Some(recv), op, post)
}

/// Posts a checked `MPI_Reduce`. `recv` is `None` except at the root, and `send` is `None` in place.
#[inline(always)]
pub(super) fn to_root<T: Pod>(
    comm: &Communicator,
    form: &mut impl Form,
    (send, recv): (Option<Span<T>>, Option<Span<T>>),
    op: Reducer,
    root: i32,
) -> Result<()> {
    let len = send.or(recv).map_or(0, |span| span.len);
    in_pieces(
        form,
        len,
        send,
        recv,
        op,
        #[inline(always)]
        |form, Piece { send, recv, count, datatype, op, large }| {
            post!(
                form, comm, (send, recv, count as _, datatype, op, root),
                [MPI_Reduce, MPI_Ireduce, MPI_Reduce_init],
                if large => [MPI_Reduce_c, MPI_Ireduce_c, MPI_Reduce_init_c]
            )
        },
    )
}

#[inline(always)]
fn in_pieces<T: Pod, F: Form>(
    form: &mut F,
    len: usize,
    send: Option<Span<T>>,
    recv: Option<Span<T>>,
    op: Reducer,
    post: impl Fn(&mut F, Piece) -> Result<()>,
) -> Result<()> {
    large::in_pieces::<T, F>(
        form,
        len,
        !op.is_user_defined,
        #[inline(always)]
        |form, range, run| {
            let send = source_or_in_place(send.map(|send| send.part(range.clone())));
            let recv = recv.map_or(Span::UNUSED, |recv| recv.part(range)).target();
            post(form, Piece { send, recv, count: run.count, datatype: op.datatype, op: op.raw, large: run.large })
        },
    )
}
