//! Looking for a message: in the library, or in the inbox while that is in use.

use crate::api::{self, MPI_Message, MPI_Status};
use crate::comm::inbox::{self, Header, Pattern, Probe};
use crate::comm::{Communicator, RawEnvelope};
use crate::data::Element;
use crate::diagnostics::hangs::{self, State};
use crate::diagnostics::{self, Contents, Tracked};
use crate::error::{Error, Result};
use crate::lifecycle::{CallGuard, current};

/// The message if the probe matches it, and its header unless it is the null peer's. A probe that waits always finds one.
pub(crate) type Found = Option<(MPI_Message, Option<Header>)>;

/// `element` is the type that a message which it matches will be received as. The envelope is checked.
pub(crate) fn probe(
    guard: &CallGuard,
    comm: &Communicator,
    operation: &'static str,
    element: &Element,
    envelope: RawEnvelope,
    kind: Probe,
) -> Result<Found> {
    current::note_operation(&"", envelope.as_subject());
    let probe = |kind| probe_untracked(guard, comm, operation, envelope, kind);
    let Some(identity) = comm.identity.as_ref().filter(|_| Tracked::follows_messages() && !envelope.has_null_peer())
    else {
        return probe(kind);
    };
    let contents = Contents { element: element.name(), element_size: element.size, bytes: 0 };
    let mut tracked = Tracked::receive(operation, identity, envelope.as_given(), contents);
    let polls = kind.waits && diagnostics::checks();
    let once = Probe { waits: kind.waits && !polls, ..kind };
    let mut found = probe(once)?;
    if polls && found.is_none() {
        let serial = tracked.begin(guard);
        hangs::mark(serial, State::Probing);
        found = Some(hangs::wait_for(guard, [Some(serial)], || probe(once).transpose())?);
    }
    if found.is_none() {
        tracked.was_in_vain();
    }
    if let Some((message, Some(header))) = found.filter(|_| kind.matches) {
        tracked.begin(guard);
        // SAFETY: the probe has just matched the message, whose type checked mode refuses.
        let discard = |_: &Error| unsafe { inbox::discard_message(guard, message, header.bytes) };
        tracked.end(guard, Some(header.into())).inspect_err(discard)?;
    }
    Ok(found)
}

fn probe_untracked(
    guard: &CallGuard,
    comm: &Communicator,
    operation: &str,
    envelope: RawEnvelope,
    kind: Probe,
) -> Result<Found> {
    let RawEnvelope { peer, tag } = envelope;
    if inbox::is_in_use() && !envelope.has_null_peer() {
        // SAFETY: the envelope is checked, and the communicator is borrowed.
        let pattern = unsafe { Pattern::new(comm.as_raw(), envelope) };
        return Ok(inbox::probe(guard, pattern, kind)?.map(|(message, header)| (message, Some(header))));
    }
    let comm = comm.as_raw();
    let mut found = 1;
    let mut message = api::MPI_MESSAGE_NULL;
    let mut status = MPI_Status::default();
    // SAFETY: a live communicator, and a checked envelope.
    let called = unsafe {
        match kind {
            Probe { waits: true, matches: false } => api::MPI_Probe(peer, tag, comm, &mut status),
            Probe { waits: false, matches: false } => api::MPI_Iprobe(peer, tag, comm, &mut found, &mut status),
            Probe { waits: true, matches: true } => api::MPI_Mprobe(peer, tag, comm, &mut message, &mut status),
            Probe { waits: false, matches: true } => {
                api::MPI_Improbe(peer, tag, comm, &mut found, &mut message, &mut status)
            }
        }
    };
    called.map_err(|error| Error::from_api(operation, error))?;
    if found == 0 {
        return Ok(None);
    }
    // SAFETY: a probe that finds a message fills the status.
    Ok(Some((message, (!envelope.has_null_peer()).then(|| unsafe { Header::of(guard, &status) }))))
}
