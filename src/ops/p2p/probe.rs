//! Looking at a message before receiving it.

use bytemuck::Pod;

use super::envelope::{self, RawEnvelope};
use super::recv_matched::Message;
use crate::api::{self, MPI_Message, MPI_Status};
use crate::comm::Communicator;
use crate::comm::inbox::{self, Header, Pattern, Probe};
use crate::diagnostics::hangs::{self, State, Waiting};
use crate::diagnostics::{self, Call, Contents, Tracked};
use crate::error::{Error, Result};
use crate::lifecycle::CallGuard;
use crate::request::status::Status;

impl Communicator {
    /// Waits for a message, and describes it as elements of `T` without receiving it. `source` and `tag` may be
    /// wildcards.
    ///
    /// Another thread may receive the message before this one does. [`Communicator::mprobe`] prevents that.
    ///
    /// Calls `MPI_Probe`. Not collective.
    ///
    /// # Errors
    /// Class `Rank` or `Tag` if `source` or `tag` is out of range. Also the
    /// [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Probe")]
    #[track_caller]
    pub fn probe<T: Pod>(&self, source: i32, tag: i32) -> Result<Status> {
        let guard = Call::to_begin("probe")?;
        let found = self.look::<T>(&guard, "probe", source, tag, Probe { waits: true, matches: false })?;
        Ok(Status::of_probed::<T>(found.and_then(|(_, header)| header)))
    }

    /// Like [`Communicator::probe`], but gives `None` at once if no such message has come.
    ///
    /// Calls `MPI_Iprobe`. Not collective.
    ///
    /// # Errors
    /// Those of [`Communicator::probe`].
    #[doc(alias = "MPI_Iprobe")]
    #[track_caller]
    pub fn iprobe<T: Pod>(&self, source: i32, tag: i32) -> Result<Option<Status>> {
        let guard = Call::to_begin("iprobe")?;
        let found = self.look::<T>(&guard, "iprobe", source, tag, Probe { waits: false, matches: false })?;
        Ok(found.map(|(_, header)| Status::of_probed::<T>(header)))
    }

    /// Waits for a message and matches it, so that only the [`Message`] that this gives can receive it. `source` and
    /// `tag` may be wildcards.
    ///
    /// Calls `MPI_Mprobe`. Not collective.
    ///
    /// ```
    /// # let mpi = cobre_mpi::Mpi::init()?;
    /// # let world = mpi.world();
    /// # let sending = world.start(cobre_mpi::ops::SendTo::new(vec![1.0; 3], 0, 7))?;
    /// // The status tells how much room the message needs.
    /// let mut message = world.mprobe::<f64>(0, 7)?;
    /// let mut values = vec![0.0; message.status().count as usize];
    /// message.recv(&mut values)?;
    /// # assert_eq!(values, sending.wait()?);
    /// # Ok::<(), cobre_mpi::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those of [`Communicator::probe`].
    #[doc(alias = "MPI_Mprobe")]
    #[track_caller]
    pub fn mprobe<T: Pod>(&self, source: i32, tag: i32) -> Result<Message<T>> {
        let guard = Call::to_begin("mprobe")?;
        let found = self.look::<T>(&guard, "mprobe", source, tag, Probe { waits: true, matches: true })?;
        let (handle, header) = found.unwrap_or((api::MPI_MESSAGE_NULL, None));
        Ok(Message::new(&guard, self, handle, header))
    }

    /// Like [`Communicator::mprobe`], but gives `None` at once if no such message has come.
    ///
    /// Calls `MPI_Improbe`. Not collective.
    ///
    /// # Errors
    /// Those of [`Communicator::probe`].
    #[doc(alias = "MPI_Improbe")]
    #[track_caller]
    pub fn improbe<T: Pod>(&self, source: i32, tag: i32) -> Result<Option<Message<T>>> {
        self.improbe_in(&Call::to_begin("improbe")?, source, tag)
    }

    /// [`Self::improbe`] as the first step of another call.
    pub(crate) fn improbe_in<T: Pod>(&self, call: &Call, source: i32, tag: i32) -> Result<Option<Message<T>>> {
        let found = self.look::<T>(call, "improbe", source, tag, Probe { waits: false, matches: true })?;
        Ok(found.map(|(handle, header)| Message::new(call, self, handle, header)))
    }

    /// Checks the envelope, and probes.
    fn look<T>(&self, guard: &CallGuard, operation: &'static str, source: i32, tag: i32, kind: Probe) -> Result<Found> {
        probe::<T>(guard, self, operation, envelope::incoming(operation, self, source, tag)?, kind)
    }
}

/// The message if the probe matches it, and its header unless it is the null peer's. A probe that waits always finds one.
type Found = Option<(MPI_Message, Option<Header>)>;

/// `T` is the type that a message which it matches will be received as.
#[track_caller]
#[inline]
pub(super) fn probe<T>(
    guard: &CallGuard,
    comm: &Communicator,
    operation: &'static str,
    envelope: RawEnvelope,
    kind: Probe,
) -> Result<Found> {
    match &comm.identity {
        Some(identity) if Tracked::follows_messages() && !envelope.has_null_peer() => {
            let tracked = Tracked::receive(operation, identity, envelope.as_given(), Contents::of::<T>(0));
            probe_tracked(guard, tracked, kind, &|kind| probe_untracked(guard, comm, operation, envelope, kind))
        }
        _ => probe_untracked(guard, comm, operation, envelope, kind),
    }
}

#[cold]
fn probe_tracked(
    guard: &CallGuard,
    mut tracked: Tracked,
    kind: Probe,
    probe: &dyn Fn(Probe) -> Result<Found>,
) -> Result<Found> {
    let polls = kind.waits && diagnostics::checks();
    let once = Probe { waits: kind.waits && !polls, ..kind };
    let mut found = probe(once)?;
    if polls && found.is_none() {
        let serial = tracked.begin(guard);
        hangs::mark(serial, State::Probing);
        let waiting = Waiting::for_any([Some(serial)]);
        while found.is_none() {
            waiting.pause(guard);
            found = probe(once)?;
        }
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
        let pattern = unsafe { Pattern::new(&comm.target(), envelope.as_given()) };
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
