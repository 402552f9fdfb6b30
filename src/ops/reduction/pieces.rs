//! What the reductions share: their checks, and their cutting into pieces where a count does not fit.

use std::ffi::c_void;
use std::ops::Range;
use std::sync::atomic::{Ordering::Acquire, compiler_fence};

use bytemuck::Pod;

use super::stand_in;
use crate::api::{self, MPI_Datatype, MPI_Op};
use crate::base::pieces::pieces;
use crate::comm::Communicator;
use crate::data::{RawOp, Reduction, Span};
use crate::error::{Error, Result};
use crate::library::Defect;
use crate::ops::support::exchange::source_or_in_place;
use crate::ops::support::large;
use crate::ops::support::macros::post;
use crate::request::{Mode, Posted};

/// The C arguments for one piece of a reduction.
pub(super) struct Piece {
    pub(super) send: *const c_void,
    pub(super) recv: *mut c_void,
    pub(super) count: usize,
    pub(super) datatype: MPI_Datatype,
    pub(super) op: MPI_Op,
    pub(super) is_large: bool,
}

/// Checks that the reduction suits `T`, declares it, and has the mode keep it alive.
#[inline(always)]
pub(super) fn resolve<T: Pod, O: Reduction<T>>(mode: &mut impl Mode, operation: &'static str, op: O) -> Result<RawOp> {
    let raw = O::resolve(op, mode.guard(), operation)?;
    mode.declare(|call| call.add(O::describe(op)));
    if let Some(owner) = O::owner(op) {
        mode.keep(owner);
    }
    Ok(raw)
}

/// How many scalars make `len` elements. Ranks that agree on these make the same MPI call.
pub(crate) fn scalars<T: Pod, O: Reduction<T>>(len: usize) -> usize {
    len * size_of::<T>() / size_of::<O::Scalar>()
}

/// Checks a reduction that gives every rank as many elements as it sends. `send` is `None` in place.
#[inline(always)]
pub(super) fn check_elementwise<T: Pod, O: Reduction<T>, M: Mode>(
    operation: &'static str,
    mode: &mut M,
    send: Option<Span<T>>,
    recv: Span<T>,
    op: O,
) -> Result<RawOp, M::Stop> {
    let lengths_differ = send.is_some_and(|send| send.len != recv.len);
    if lengths_differ {
        M::leave_fast_path()?;
        return Err(Error::InvalidBuffer.into());
    }
    // This is no instruction. It keeps the compiler from joining the two branches, which takes more than it saves.
    compiler_fence(Acquire);
    if !O::suits(op) {
        M::leave_fast_path()?;
    }
    mode.declare(|call| call.elements::<O::Scalar>(scalars::<T, O>(recv.len)));
    let mut op = resolve(mode, operation, op)?;
    // An empty reduction leaves the fast path below.
    if !M::FAST_PATH && recv.len == 0 && op.is_user_defined && Defect::EmptyAllreduce.is_present() {
        op.op = api::MPI_BOR;
        op.datatype = api::MPI_BYTE;
    }
    Ok(op)
}

/// Posts a checked `MPI_Reduce`. `send` is `None` in place, and `recv` is `None` except at the root.
#[inline(always)]
pub(super) fn to_root<T: Pod, M: Mode>(
    comm: &Communicator,
    mode: &mut M,
    send: Option<Span<T>>,
    recv: Option<Span<T>>,
    op: RawOp,
    root: i32,
) -> Posted<M> {
    let needs_spare = recv.is_none() && Defect::ReduceBeyondRoot.is_present();
    if needs_spare {
        M::leave_fast_path()?;
    }
    let per_element = op.per_element;
    in_pieces(
        mode,
        send,
        recv,
        op,
        #[inline(always)]
        |mode, Piece { send, mut recv, count, datatype, op, is_large }| {
            let mut spare = None;
            if needs_spare && count > 0 {
                recv = spare.insert(Vec::<T>::with_capacity(count / per_element)).as_mut_ptr().cast();
            }
            post!(
                mode, comm, (send, recv, count as _, datatype, op, root),
                [MPI_Reduce, MPI_Ireduce, MPI_Reduce_init],
                if is_large => [MPI_Reduce_c, MPI_Ireduce_c, MPI_Reduce_init_c]
            )?;
            if let Some(spare) = spare {
                mode.keep(spare);
            }
            Ok(())
        },
    )
}

/// Posts a call for each piece of the buffers, with a stand-in for NaN if it needs one.
#[inline(always)]
pub(super) fn in_pieces<T: Pod, M: Mode>(
    mode: &mut M,
    send: Option<Span<T>>,
    recv: Option<Span<T>>,
    op: RawOp,
    post: impl Fn(&mut M, Piece) -> Posted<M>,
) -> Posted<M> {
    stand_in::around(
        mode,
        send,
        recv,
        op,
        #[inline(always)]
        |mode, send, op| each_piece(mode, send, recv, op, post),
    )
}

/// There is one piece if it fits, or if a large count will do.
#[inline(always)]
fn each_piece<T: Pod, M: Mode>(
    mode: &mut M,
    send: Option<Span<T>>,
    recv: Option<Span<T>>,
    op: RawOp,
    post: impl Fn(&mut M, Piece) -> Posted<M>,
) -> Posted<M> {
    let len = recv.or(send).map_or(0, |span| span.len);
    if large::is_ordinary::<M>(op.count(len)) {
        return post(mode, Piece::new(send, recv, 0..len, op, false));
    }
    M::leave_fast_path()?;
    let is_large = len > 0 && !op.is_user_defined && M::has_large_counts();
    let step = if is_large { len } else { op.most_elements(M::int_limit()) };
    for range in pieces(len, step) {
        post(mode, Piece::new(send, recv, range, op, is_large))?;
    }
    Ok(())
}

impl Piece {
    #[inline(always)]
    fn new<T: Pod>(
        send: Option<Span<T>>,
        recv: Option<Span<T>>,
        range: Range<usize>,
        op: RawOp,
        is_large: bool,
    ) -> Self {
        let count = op.count(range.end - range.start);
        let send = source_or_in_place(send.map(|send| send.part(range.clone())));
        let recv = recv.map_or(Span::UNUSED, |recv| recv.part(range)).target();
        Self { send, recv, count, datatype: op.datatype, op: op.op, is_large }
    }
}
