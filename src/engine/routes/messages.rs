//! The routes of sends and receives.

use std::cell::Cell;

use super::{Conditions, Route, Steps};
use crate::comm::checked::Mode;
use crate::comm::inbox::{self, Probe};
use crate::data::{Element, Temporary, datatype};
use crate::engine::description::{Description, Special};
use crate::engine::probe::probe;
use crate::error::Result;
use crate::library::Defect;
use crate::request::Kind;
use crate::request::call::RawCall;
use crate::request::staged::LONGEST_TO_STAGE;

#[inline(always)]
pub(super) fn choose(description: &Description<'_>, conditions: Conditions) -> Route {
    let Conditions { mode, is_polling, cuts_in_silence, int_limit, .. } = conditions;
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
        let is_too_empty = room == 0 && Defect::EmptyReceive.is_present();
        if mode == Mode::Blocking && (is_polling || is_too_empty) {
            return Route::Probe;
        }
        if is_too_empty || cuts_in_silence {
            let is_layout = matches!(description.special, Special::Layout { .. });
            return if room > LONGEST_TO_STAGE || is_layout { Route::TwiceOver } else { Route::Staged };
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

/// For [`Defect::EmptyReceive`] and [`Defect::SilentTruncation`]: a receive into a buffer of ours that has one byte more.
/// It is an error if that byte is used.
pub(super) unsafe fn staged(steps: &mut Steps<'_>, description: &Description<'_>) -> Result<()> {
    let room = description.bytes();
    let stage = Temporary::uninitialized(Element::of::<u8>(), room + 1);
    // SAFETY: the stage has that many bytes, and outlasts the call.
    unsafe { steps.call(&description.to_staged_call(steps.comm, stage.span)) }?;
    if let Some(schedule) = &mut steps.schedule {
        schedule.stage = Some(stage);
    } else if let Some(header) = steps.message {
        header.check_fits(Some(room))?;
        // SAFETY: the message is in the stage, and fits.
        unsafe { stage.copy_to(description.recv, header.bytes) };
    }
    Ok(())
}

/// For [`Defect::SilentTruncation`]: a receive whose datatype names the buffer twice, so that a message which is too
/// long shows in the status and stays inside the buffer. The standard forbids such a datatype, but Intel MPI takes it.
pub(super) unsafe fn twice_over(steps: &mut Steps<'_>, description: &Description<'_>) -> Result<()> {
    let room = description.bytes();
    let twice = match description.special {
        Special::Layout { shape, .. } => shape.twice_over.clone().expect("a layout has it where it is needed"),
        _ => datatype::bytes_twice_over(steps.guard, room)?,
    };
    // SAFETY: the datatype has only the buffer's bytes, and is kept.
    unsafe { steps.call(&RawCall { count: 1, datatype: twice.raw(), ..description.to_call(steps.comm) }) }?;
    steps.keep(twice);
    steps.message.map_or(Ok(()), |header| header.check_fits(Some(room)))
}
