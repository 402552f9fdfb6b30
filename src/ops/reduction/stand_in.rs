//! The steps before and after a reduction in which a stand-in takes the place of NaN.

use std::slice;

use bytemuck::Pod;

use crate::data::{RawOp, Span};
use crate::library;
use crate::ops::support::exchange::send_from_a_copy;
use crate::request::{Mode, Posted};

/// Has `post` make a reduce or an allreduce, given what to send and the operation. `send` is `None` in place, and `recv`
/// is `None` on a rank that gets no result. The spans are the operation's buffers.
#[inline(always)]
pub(crate) fn around<T: Pod, M: Mode>(
    mode: &mut M,
    send: Option<Span<T>>,
    recv: Option<Span<T>>,
    op: RawOp,
    post: impl FnOnce(&mut M, Option<Span<T>>, RawOp) -> Posted<M>,
) -> Posted<M> {
    let count = op.count(recv.or(send).map_or(0, |span| span.len));
    let Some(stand_in) = op.stand_in.filter(|_| !library::reduces_alike_by_any_operation(count)) else {
        return post(mode, send, op);
    };
    M::leave_fast_path()?;
    let op = stand_in.operation(op);
    // SAFETY: the values are the operation's to change, or a copy, and MPI does not have them before a round.
    let put_in = move |values: Span<T>| move || stand_in.put_in(unsafe { bytes_mut(values) });
    // SAFETY: what is sent is initialised, and nothing writes it.
    let changes = |send: Span<T>| stand_in.changes(unsafe { bytes(send) });
    match (send, recv) {
        (Some(send), _) if !M::IS_BLOCKING || changes(send) => send_from_a_copy(mode, send, |mode, copy| {
            mode.before(put_in(copy));
            post(mode, Some(copy), op)
        })?,
        (None, Some(data)) => {
            mode.before(put_in(data));
            post(mode, None, op)?;
        }
        _ => post(mode, send, op)?,
    }
    if let Some(result) = recv {
        // SAFETY: MPI has written the result, and has finished with it.
        mode.after(move || stand_in.take_out(unsafe { bytes_mut(result) }));
    }
    Ok(())
}

/// # Safety
/// The elements are initialised, and nothing writes them while the result is used.
unsafe fn bytes<'a, T: Pod>(span: Span<T>) -> &'a [u8] {
    // SAFETY: the caller vouches for the elements.
    unsafe { slice::from_raw_parts(span.source().cast(), span.in_bytes().len) }
}

/// # Safety
/// The elements are initialised and writable, and nothing else uses them while the result is used.
unsafe fn bytes_mut<'a, T: Pod>(span: Span<T>) -> &'a mut [u8] {
    // SAFETY: the caller vouches for the elements.
    unsafe { slice::from_raw_parts_mut(span.target().cast(), span.in_bytes().len) }
}
