//! The shortcut for a short receive on a library with `Defect::SilentTruncation`, which closes the usual one.

use std::mem::MaybeUninit;

use super::description::{Description, Special, new_request};
use crate::comm::Communicator;
use crate::comm::inbox::{self, Header};
use crate::error::{Error, Result};
use crate::lifecycle::current::{Shortcut, Site};
use crate::lifecycle::{CallGuard, Purpose, Reason};
use crate::request::staged::{LONGEST_TO_STAGE, Stage};
use crate::request::{Kind, Label, RawRequest};

/// A guard, if the defect is the only reason for this operation to go slowly, and its route is through a stage.
#[inline]
pub(super) fn shortcut(description: &Description<'_>) -> Option<&'static CallGuard> {
    let is_staged = description.kind == Kind::Recv
        && Reason::SilentTruncation.holds()
        && matches!(description.special, Special::Nothing)
        && (1..=LONGEST_TO_STAGE).contains(&description.recv.len)
        && !description.envelope().has_null_peer();
    CallGuard::at_once(Purpose::Other).filter(|_| is_staged)
}

/// Receives in blocking mode.
///
/// # Safety
/// The guard is from [`shortcut`] for this description, which is for `comm`.
#[inline(never)]
pub(super) unsafe fn run(
    guard: &CallGuard,
    comm: &Communicator,
    label: &'static Label,
    description: &Description<'_>,
    site: Site,
) -> Result<Option<Header>> {
    // The kind is that already. Saying so lets the compiler leave out the other kinds' code.
    let description = Description { kind: Kind::Recv, ..*description };
    let stage = Stage::take();
    let recorded = Shortcut::enter(guard, &label.name, false, site, description.subject(comm));
    let procedure = const { Kind::Recv.procedures(false).blocking };
    // SAFETY: the stage is longer than the buffer.
    let received = unsafe { description.to_staged_call(comm, stage.buffer().span).run(guard, procedure) };
    let message = received.map_err(|error| Error::from_api(label.name, error)).and_then(|message| {
        let bytes = message.map_or(0, |header| header.bytes);
        message.map_or(Ok(()), |header| header.check_fits(Some(description.recv.len)))?;
        // SAFETY: the message is in the stage, and fits.
        unsafe { stage.buffer().copy_to(description.recv, bytes) };
        Ok(message)
    });
    recorded.leave();
    stage.give_back();
    message
}

/// Starts a receive.
///
/// # Safety
/// As for [`run`]. The source is not the wildcard, and the buffer is left alone until the request is complete.
#[inline(never)]
pub(super) unsafe fn start(
    comm: &Communicator,
    label: &'static Label,
    description: &Description<'_>,
) -> Result<RawRequest> {
    let stage = Stage::take();
    let order = inbox::next_order_on_main_thread();
    let procedure = const { Kind::Recv.procedures(false).nonblocking };
    let mut request = MaybeUninit::uninit();
    // SAFETY: the stage is longer than the buffer, and the request keeps it.
    unsafe {
        procedure(&description.to_staged_call(comm, stage.buffer().span), request.as_mut_ptr())
            .map_err(|error| Error::from_api(label.name, error))?;
        Ok(new_request(request.assume_init(), order, comm, label, description).with_stage(stage))
    }
}
