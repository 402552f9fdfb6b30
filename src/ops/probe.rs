//! Looking at a message before receiving it.

use std::ffi::c_int;

use bytemuck::Pod;

use super::form::Called;
use super::{Message, envelope};
use crate::api::{self, MPI_Status};
use crate::lifecycle::Pass;
use crate::{Communicator, Error, Result, Status, checked};

impl Communicator {
    /// Waits for a message, and describes it as elements of `T` without receiving it. Another thread may
    /// receive it first; [`Communicator::mprobe`] prevents that.
    #[doc(alias = "MPI_Probe")]
    pub fn probe<T: Pod>(&self, source: i32, tag: i32) -> Result<Status> {
        // SAFETY: `look` supplies the gate and the arguments.
        let probe = |source, tag, _: &mut _, raw| unsafe { api::MPI_Probe(source, tag, self.as_raw(), raw) };
        Ok(self.look::<T>("probe", source, tag, probe)?.unwrap_or(Status::NOTHING))
    }

    /// Like [`Communicator::probe`], but gives `None` rather than wait.
    #[doc(alias = "MPI_Iprobe")]
    pub fn iprobe<T: Pod>(&self, source: i32, tag: i32) -> Result<Option<Status>> {
        // SAFETY: `look` supplies the gate and the arguments.
        self.look::<T>("iprobe", source, tag, |source, tag, found, raw| unsafe {
            api::MPI_Iprobe(source, tag, self.as_raw(), found, raw)
        })
    }

    /// Waits for a message and claims it, so that nothing else can receive it.
    ///
    /// ```
    /// # let mpi = cobre_mpi::Mpi::init()?;
    /// # let world = mpi.world();
    /// # let sending = world.start(cobre_mpi::ops::SendTo::new(vec![1.0; 3], 0, 7))?;
    /// let mut message = world.mprobe::<f64>(0, 7)?;
    /// let mut values = vec![0.0; message.status().count as usize];
    /// message.recv(&mut values)?;
    /// # assert_eq!(values, sending.wait()?);
    /// # Ok::<(), cobre_mpi::Error>(())
    /// ```
    #[doc(alias = "MPI_Mprobe")]
    pub fn mprobe<T: Pod>(&self, source: i32, tag: i32) -> Result<Message<T>> {
        let _pass = Pass::to_begin()?;
        let mut claim = api::MPI_MESSAGE_NULL;
        // SAFETY: `look` supplies the gate and the arguments.
        let status = self.look::<u8>("mprobe", source, tag, |source, tag, _, raw| unsafe {
            api::MPI_Mprobe(source, tag, self.as_raw(), &mut claim, raw)
        })?;
        Ok(Message::new(self, claim, status.unwrap_or(Status::NOTHING)))
    }

    /// Like [`Communicator::mprobe`], but gives `None` rather than wait.
    #[doc(alias = "MPI_Improbe")]
    pub fn improbe<T: Pod>(&self, source: i32, tag: i32) -> Result<Option<Message<T>>> {
        let _pass = Pass::to_begin()?;
        let mut claim = api::MPI_MESSAGE_NULL;
        // SAFETY: `look` supplies the gate and the arguments.
        let status = self.look::<u8>("improbe", source, tag, |source, tag, found, raw| unsafe {
            api::MPI_Improbe(source, tag, self.as_raw(), found, &mut claim, raw)
        })?;
        Ok(status.map(|status| Message::new(self, claim, status)))
    }

    fn look<T: Pod>(
        &self,
        operation: &'static str,
        source: i32,
        tag: i32,
        probe: impl FnOnce(c_int, c_int, &mut c_int, *mut MPI_Status) -> Called,
    ) -> Result<Option<Status>> {
        let _pass = Pass::to_begin()?;
        let _watch = checked::watch(|| envelope::describe(operation, Some((source, tag))));
        let (source, tag) = envelope::incoming(operation, self, source, tag)?;
        let mut found = 1;
        let mut raw = MPI_Status::default();
        probe(source.unwrap_or(api::MPI_PROC_NULL), tag, &mut found, &mut raw)
            .map_err(|error| Error::from_api(operation, error))?;
        // SAFETY: inside the gate, and the probe has filled it.
        Ok((found != 0).then(|| unsafe { Status::from_raw::<T>(&raw) }))
    }
}
