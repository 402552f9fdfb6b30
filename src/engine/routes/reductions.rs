//! The routes of reductions.

use std::slice;

use super::{Conditions, Route, Steps, arrays, has_large_counts};
use crate::api;
use crate::comm::Communicator;
use crate::comm::checked::Mode;
use crate::data::{RawOp, ReduceOp, Source, Span, StandIn, Temporary};
use crate::engine::blocks::AnyBlocks;
use crate::engine::description::{Description, Special};
use crate::error::Result;
use crate::library::{self, Defect};
use crate::request::Kind;

/// The first test that applies decides. Each route undoes its own cause, and the later tests are then made on the result.
#[inline(always)]
pub(super) fn choose(comm: &Communicator, description: &Description<'_>, conditions: Conditions) -> Route {
    let Description { kind, send, recv, count, total, op, peer, special, .. } = *description;
    let is_between_groups = || comm.groups.is_some();
    let is_large = total > conditions.int_limit;
    let must_be_cut = is_large && (op.is_user_defined() || is_between_groups() || !has_large_counts(conditions.mode));

    if matches!(kind, Kind::ReduceScatter | Kind::ReduceScatterBlock) {
        return match kind {
            _ if must_be_cut => Route::OneRootAtATime,
            Kind::ReduceScatter if is_large || !arrays::can_be_lent(description, conditions.mode) => Route::Arrays,
            _ if is_large => Route::LargeCount,
            _ => Route::Direct,
        };
    }

    // These change the buffers as a whole, so they come before any cutting.
    if matches!(special, Special::NoResult(_)) {
        return Route::NoResult;
    }
    if kind == Kind::Reduce && send.is_none() && peer != 0 && Defect::InPlaceReduce.is_present() {
        return Route::FromACopy;
    }
    // A scan's algorithm is the same for any commutative operation, so it needs no stand-in.
    let may_need_stand_in = matches!(kind, Kind::Reduce | Kind::Allreduce) && op.source == Source::WithStandIn;
    if may_need_stand_in && !library::reduces_alike_by_any_operation(count) {
        return Route::StandIn;
    }
    if must_be_cut {
        return Route::InPieces;
    }

    // What is left is one call.
    let gets_no_result = kind == Kind::Reduce && recv.len == 0 && count > 0;
    if gets_no_result && Defect::ReduceBeyondRoot.is_present() && !is_between_groups() {
        return Route::SpareResult;
    }
    if count == 0 && kind == Kind::Allreduce && is_between_groups() {
        // For `Defect::EmptyAllreduce`.
        return Route::NoCall;
    }
    if count == 0 && kind != Kind::Reduce && op.is_user_defined() && Defect::EmptyAllreduce.is_present() {
        return Route::EmptyReduction;
    }
    if conditions.may_abort
        && kind == Kind::Allreduce
        && !op.is_user_defined()
        && library::may_abort_this_allreduce(comm.size(), count, description.element.size)
        && !is_between_groups()
    {
        return Route::Disguised;
    }
    if is_large { Route::LargeCount } else { Route::Direct }
}

/// The library's own `Max` or `Min`, with a stand-in for NaN.
pub(super) unsafe fn with_stand_in(steps: &mut Steps<'_>, description: &Description<'_>) -> Result<()> {
    let stand_in = StandIn::of(description.op);
    let plain = Description { op: stand_in.operation(description.op), ..*description };
    // SAFETY: the values are the operation's to change, or a copy, and MPI does not have them before a round.
    let put_in = |steps: &mut Steps<'_>, values| steps.before(move || stand_in.put_in(unsafe { bytes_of(values) }));
    // SAFETY: what is sent is initialised, and nothing writes it.
    let changes = |send: Span<u8>| stand_in.changes(unsafe { slice::from_raw_parts(send.source().cast(), send.len) });
    // SAFETY: the buffers are the description's.
    unsafe {
        match plain.send {
            Some(send) if steps.conditions.mode != Mode::Blocking || changes(send) => {
                steps.send_from_a_copy(&plain, send, put_in)
            }
            Some(_) => steps.take(&plain),
            None => {
                put_in(steps, plain.recv);
                steps.take(&plain)
            }
        }
    }?;
    let result = plain.recv;
    // SAFETY: MPI has written the result, and has finished with it.
    steps.after(move || stand_in.take_out(unsafe { bytes_of(result) }));
    Ok(())
}

/// # Safety
/// The bytes are initialised and writable, and nothing else uses them while the result is used.
unsafe fn bytes_of<'a>(span: Span<u8>) -> &'a mut [u8] {
    // SAFETY: the caller vouches for the bytes.
    unsafe { slice::from_raw_parts_mut(span.target().cast(), span.len) }
}

/// For the first rank of an exclusive scan. The standard lets a library write anything into its buffer.
pub(super) unsafe fn without_result(steps: &mut Steps<'_>, description: &Description<'_>) -> Result<()> {
    let Special::NoResult(fill_with_identity) = description.special else { unreachable!("it has no result") };
    let plain = description.with(Special::Nothing);
    if plain.send.is_some() {
        let spare = Temporary::uninitialized(plain.element, plain.recv.len);
        // SAFETY: the spare buffer is as long as the description's, and is kept.
        unsafe { steps.take(&Description { recv: spare.span, ..plain }) }?;
        steps.keep(spare);
        return Ok(());
    }
    // SAFETY: the buffers are the description's.
    unsafe { steps.take(&plain) }?;
    if let Some(op) = plain.op.name {
        let data = plain.recv;
        // SAFETY: the buffer is the operation's, and MPI has finished with it.
        steps.after(move || unsafe { fill_with_identity(op, data) });
    }
    Ok(())
}

/// For [`Defect::ReduceBeyondRoot`].
pub(super) unsafe fn into_a_spare_buffer(steps: &mut Steps<'_>, description: &Description<'_>) -> Result<()> {
    let spare = Temporary::uninitialized(description.element, description.count * description.element.size);
    // SAFETY: the spare buffer has room for a result, and is kept.
    unsafe { steps.take(&Description { recv: spare.span, ..*description }) }?;
    steps.keep(spare);
    Ok(())
}

/// For [`Defect::EmptyAllreduce`].
pub(super) unsafe fn empty(steps: &mut Steps<'_>, description: &Description<'_>) -> Result<()> {
    let op = RawOp::of_the_library(ReduceOp::BitwiseOr, api::MPI_BYTE, None);
    // SAFETY: it moves nothing.
    unsafe { steps.take(&Description { op, datatype: op.datatype, ..*description }) }
}

/// A reduce-scatter as a reduce for each rank. Libraries add its counts up in the type that they came in.
pub(super) unsafe fn one_root_at_a_time(steps: &mut Steps<'_>, description: &Description<'_>) -> Result<()> {
    let mut start = 0;
    for root in 0..steps.comm.size() {
        let count = match description.kind {
            Kind::ReduceScatter => description.received.range(root as usize).len(),
            _ => description.count,
        };
        let reduce = Description {
            kind: Kind::Reduce,
            send: description.send.map(|send| description.part(send, start..start + count)),
            recv: if steps.comm.rank() == root { description.recv } else { Span::UNUSED },
            count,
            total: count,
            received: AnyBlocks::none(),
            op: description.op.without_stand_in(),
            peer: root,
            ..*description
        };
        // SAFETY: the counts add up to the length of `send`, and `recv` is as long as this rank's.
        unsafe { steps.take(&reduce) }?;
        start += count;
    }
    Ok(())
}
