//! Looking at a message before receiving it.

use std::ffi::c_int;

use bytemuck::Pod;

use super::envelope::{self, RawEnvelope};
use super::recv_matched::Message;
use crate::api::{self, MPI_Status};
use crate::comm::Communicator;
use crate::error::{Error, Result};
use crate::lifecycle::{CallGuard, watchdog};
use crate::request::status::Status;
use crate::request::{Envelope, describe_wait};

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
    pub fn probe<T: Pod>(&self, source: i32, tag: i32) -> Result<Status> {
        let guard = CallGuard::to_begin()?;
        // SAFETY: a live communicator, and a checked envelope.
        let status = self.look::<T>(&guard, "probe", source, tag, |envelope, _, status| unsafe {
            api::MPI_Probe(envelope.peer, envelope.tag, self.as_raw(), status)
        })?;
        Ok(status.unwrap_or(Status::NOTHING))
    }

    /// Like [`Communicator::probe`], but gives `None` at once if no such message has come.
    ///
    /// Calls `MPI_Iprobe`. Not collective.
    ///
    /// # Errors
    /// Those of [`Communicator::probe`].
    #[doc(alias = "MPI_Iprobe")]
    pub fn iprobe<T: Pod>(&self, source: i32, tag: i32) -> Result<Option<Status>> {
        let guard = CallGuard::to_begin()?;
        // SAFETY: a live communicator, and a checked envelope.
        self.look::<T>(&guard, "iprobe", source, tag, |envelope, found, status| unsafe {
            api::MPI_Iprobe(envelope.peer, envelope.tag, self.as_raw(), found, status)
        })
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
    pub fn mprobe<T: Pod>(&self, source: i32, tag: i32) -> Result<Message<T>> {
        let guard = CallGuard::to_begin()?;
        let mut handle = api::MPI_MESSAGE_NULL;
        // SAFETY: a live communicator, and a checked envelope.
        let status = self.look::<u8>(&guard, "mprobe", source, tag, |envelope, _, status| unsafe {
            api::MPI_Mprobe(envelope.peer, envelope.tag, self.as_raw(), &mut handle, status)
        })?;
        Ok(Message::new(&guard, self, handle, status.unwrap_or(Status::NOTHING)))
    }

    /// Like [`Communicator::mprobe`], but gives `None` at once if no such message has come.
    ///
    /// Calls `MPI_Improbe`. Not collective.
    ///
    /// # Errors
    /// Those of [`Communicator::probe`].
    #[doc(alias = "MPI_Improbe")]
    pub fn improbe<T: Pod>(&self, source: i32, tag: i32) -> Result<Option<Message<T>>> {
        let guard = CallGuard::to_begin()?;
        let mut handle = api::MPI_MESSAGE_NULL;
        // SAFETY: a live communicator, and a checked envelope.
        let status = self.look::<u8>(&guard, "improbe", source, tag, |envelope, found, status| unsafe {
            api::MPI_Improbe(envelope.peer, envelope.tag, self.as_raw(), found, &mut handle, status)
        })?;
        Ok(status.map(|status| Message::new(&guard, self, handle, status)))
    }

    /// Checks the envelope, and calls `probe` with it, a flag that it may clear, and a status to fill.
    fn look<T: Pod>(
        &self,
        guard: &CallGuard,
        operation: &'static str,
        source: i32,
        tag: i32,
        probe: impl FnOnce(RawEnvelope, &mut c_int, &mut MPI_Status) -> Result<(), api::Error>,
    ) -> Result<Option<Status>> {
        let _watch = watchdog::watch(|| describe_wait(operation, Some(Envelope { peer: source, tag })));
        let envelope = envelope::incoming(operation, self, source, tag)?;
        let mut found = 1;
        let mut status = MPI_Status::default();
        probe(envelope, &mut found, &mut status).map_err(|error| Error::from_api(operation, error))?;
        if found == 0 {
            return Ok(None);
        }
        // SAFETY: the probe has filled the status.
        Ok(Some(unsafe { Status::from_raw::<T>(guard, &status) }))
    }
}
