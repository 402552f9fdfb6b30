//! Looking at a message before receiving it.

use super::recv_matched::Message;
use crate::api;
use crate::base::plain::Plain;
use crate::comm::inbox::Probe;
use crate::comm::{Communicator, envelope};
use crate::data::Element;
use crate::diagnostics::Call;
use crate::engine::{self, Found};
use crate::error::Result;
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
    pub fn probe<T: Plain>(&self, source: i32, tag: i32) -> Result<Status> {
        let guard = Call::to_begin("probe")?;
        let found = self.look::<T>(&guard, "probe", source, tag, Probe { waits: true, matches: false })?;
        Ok(Status::of::<T>(found.and_then(|(_, header)| header)))
    }

    /// Like [`Communicator::probe`], but gives `None` at once if no such message has come.
    ///
    /// Calls `MPI_Iprobe`. Not collective.
    ///
    /// # Errors
    /// Those of [`Communicator::probe`].
    #[doc(alias = "MPI_Iprobe")]
    #[track_caller]
    pub fn iprobe<T: Plain>(&self, source: i32, tag: i32) -> Result<Option<Status>> {
        let guard = Call::to_begin("iprobe")?;
        let found = self.look::<T>(&guard, "iprobe", source, tag, Probe { waits: false, matches: false })?;
        Ok(found.map(|(_, header)| Status::of::<T>(header)))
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
    pub fn mprobe<T: Plain>(&self, source: i32, tag: i32) -> Result<Message<T>> {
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
    pub fn improbe<T: Plain>(&self, source: i32, tag: i32) -> Result<Option<Message<T>>> {
        self.improbe_in(&Call::to_begin("improbe")?, source, tag)
    }

    /// [`Self::improbe`] as the first step of another call.
    pub(crate) fn improbe_in<T: Plain>(&self, call: &Call, source: i32, tag: i32) -> Result<Option<Message<T>>> {
        let found = self.look::<T>(call, "improbe", source, tag, Probe { waits: false, matches: true })?;
        Ok(found.map(|(handle, header)| Message::new(call, self, handle, header)))
    }

    /// Checks the envelope, and probes.
    fn look<T: Plain>(
        &self,
        guard: &CallGuard,
        operation: &'static str,
        source: i32,
        tag: i32,
        kind: Probe,
    ) -> Result<Found> {
        let from = envelope::incoming(operation, self, source, tag)?;
        engine::probe(guard, self, operation, Element::of::<T>(), from, kind)
    }
}
