//! The routes of sends and receives.

use std::cell::Cell;
use std::sync::atomic::AtomicU8;

use super::{Conditions, Route, Steps};
use crate::api;
use crate::comm::checked::Mode;
use crate::comm::inbox::{self, Probe};
use crate::data::Temporary;
use crate::engine::description::{Description, Special};
use crate::engine::probe::probe;
use crate::error::Result;
use crate::library::Defect;
use crate::request::Kind;
use crate::request::call::RawCall;

/// For [`Defect::SilentTruncation`]. The probe would slow a much shorter receive by half.
const SHORTEST_TO_PROBE_FOR: usize = 32 << 10;

#[inline(always)]
pub(super) fn choose(description: &Description<'_>, Conditions { mode, is_polling, int_limit }: Conditions) -> Route {
    let envelope = description.envelope();
    if envelope.has_null_peer() || description.kind == Kind::RecvVec {
        return Route::NoCall;
    }
    // A nonblocking receive may have to hand its message on, which the inbox does by the layout's datatype.
    if let Special::Layout { shape, .. } = description.special
        && shape.packed_datatype.is_some()
        && (description.kind.is_send() || mode == Mode::Blocking)
    {
        return Route::Packed;
    }
    if description.kind == Kind::Recv {
        let room = description.bytes();
        let needs_spare_byte = room == 0 && Defect::EmptyReceive.is_present();
        let may_be_cut_short = || room >= SHORTEST_TO_PROBE_FOR && Defect::SilentTruncation.is_present();
        if mode == Mode::Blocking && (is_polling || needs_spare_byte || may_be_cut_short()) {
            return Route::Probe;
        }
        if needs_spare_byte {
            return Route::SpareByte;
        }
    }
    if description.count > int_limit { Route::LargeCount } else { Route::Direct }
}

/// Looks at the message first. One that is too long, or ends in a part of an element, is thrown away.
pub(super) unsafe fn probe_first(steps: &mut Steps<'_>, description: &Description<'_>) -> Result<()> {
    let Description { element, .. } = *description;
    let waits = Probe { waits: true, matches: true };
    let found = probe(steps.guard, steps.comm, "recv", element, description.envelope(), waits)?;
    let Some((message, Some(header))) = found else { unreachable!("a probe that waits finds its peer's message") };
    let checked = header.check_fits(Some(description.bytes())).and(header.check_is_whole("recv", element.size));
    // SAFETY: the probe has just matched the message, and given its length.
    checked.inspect_err(|_| unsafe { inbox::discard_message(steps.guard, message, header.bytes) })?;
    let special = Special::Matched { message: &Cell::new(message), header, order: 0 };
    // SAFETY: the message fits.
    unsafe { steps.take(&Description { kind: Kind::Mrecv, special, ..*description }) }?;
    steps.message = Some(header);
    Ok(())
}

/// A layout's message, through a buffer in which its elements follow each other.
pub(super) unsafe fn packed(steps: &mut Steps<'_>, description: &Description<'_>) -> Result<()> {
    let Special::Layout { shape, bytes } = description.special else { unreachable!("it has a layout") };
    let datatype = shape.packed_datatype.as_ref().expect("it is worth packing").raw();
    let plain = Description { datatype, special: Special::Nothing, ..*description };
    let buffer = Temporary::uninitialized(description.element, bytes);
    let packed = buffer.span;
    // SAFETY: the array has the layout's elements, and each buffer has room for them all and outlasts its use.
    unsafe {
        if let Some(array) = description.send {
            let shape = shape.clone();
            steps.before(move || shape.packing.copy(array.source().cast(), packed.target().cast()));
            steps.take(&Description { send: Some(packed), ..plain })?;
            steps.keep(buffer);
            return Ok(());
        }
        steps.take(&Description { recv: packed, ..plain })?;
        let arrived = steps.message.map_or(0, |header| header.bytes);
        shape.unpacking.copy_part(0..arrived, packed.source().cast(), description.recv.target().cast());
    }
    Ok(())
}

/// For [`Defect::EmptyReceive`]. The request makes it an error if the byte is used.
pub(super) unsafe fn into_a_spare_byte(steps: &mut Steps<'_>, description: &Description<'_>) -> Result<()> {
    /// MPI may write it at any time, and nothing reads it.
    static SPARE_BYTE: AtomicU8 = AtomicU8::new(0);
    let call = description.to_call(steps.comm);
    // SAFETY: the byte lasts.
    unsafe { steps.call(&RawCall { recv: SPARE_BYTE.as_ptr().cast(), count: 1, datatype: api::MPI_UINT8_T, ..call }) }
}
