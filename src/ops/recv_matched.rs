use std::cell::Cell;
use std::marker::PhantomData;
use std::mem;

use bytemuck::Pod;

use super::form::Calls;
use super::{BufferMut, Form, Operation, large};
use crate::api::{self, MPI_Message};
use crate::lifecycle::{self, Hold, Pass};
use crate::request::Kind;
use crate::{Communicator, Error, MpiErrorClass, Result, Status};

/// A message that [`Communicator::mprobe`] has claimed. Dropped unreceived, it is received and thrown away, so
/// that its sender does not wait for ever.
#[derive(Debug)]
pub struct Message<T> {
    comm: Communicator,
    /// Null once it has been received.
    claim: MPI_Message,
    status: Status,
    bytes: usize,
    _hold: Hold,
    element: PhantomData<fn() -> T>,
}

impl<T: Pod> Message<T> {
    /// `in_bytes` describes it as elements of `u8`.
    pub(super) fn new(comm: &Communicator, claim: MPI_Message, in_bytes: Status) -> Self {
        let bytes = in_bytes.count as usize;
        let status = Status { count: Status::count_of::<T>(in_bytes.count), ..in_bytes };
        Self { comm: comm.clone(), claim, status, bytes, _hold: Hold::new(), element: PhantomData }
    }

    /// Its source, tag and length.
    pub fn status(&self) -> Status {
        self.status
    }

    /// Runs a [`RecvMatched`].
    #[doc(alias = "MPI_Mrecv")]
    pub fn recv(&mut self, data: &mut [T]) -> Result<Status> {
        let _pass = Pass::to_finish()?;
        self.comm.clone().run(RecvMatched::new(data, self)).map(|(_, status)| status)
    }
}

impl<T> Drop for Message<T> {
    fn drop(&mut self) {
        if self.claim != api::MPI_MESSAGE_NULL {
            lifecycle::abort_if_unwinding();
            let in_bytes = Status { count: self.bytes as i64, ..self.status };
            let mut message = mem::ManuallyDrop::new(Message::<u8>::new(&self.comm, self.claim, in_bytes));
            lifecycle::release(move || {
                let _ = message.recv(&mut vec![0; in_bytes.count as usize]);
                message.claim = api::MPI_MESSAGE_NULL;
                drop(mem::ManuallyDrop::into_inner(message));
            });
        }
    }
}

/// Receives a claimed [`Message`], on the communicator that claimed it. It has no persistent form.
///
/// If the buffer is too short, that is an error of class [`Truncate`](MpiErrorClass::Truncate) on every library,
/// nothing is written, and the message can still be received.
#[doc(alias("MPI_Imrecv", "imrecv"))]
#[derive(Debug)]
#[must_use]
pub struct RecvMatched<'a, B: BufferMut> {
    buffers: (B, Status),
    message: &'a mut Message<B::Item>,
}

impl<'a, B: BufferMut> RecvMatched<'a, B> {
    /// The message goes to the start of `data`.
    pub fn new(data: B, message: &'a mut Message<B::Item>) -> Self {
        Self { buffers: (data, message.status), message }
    }
}

impl<B: BufferMut> Operation for RecvMatched<'_, B> {
    type Output = (B, Status);
    const NAME: &'static str = "mrecv";
    const KIND: Kind = Kind::Matched;

    unsafe fn post<F: Form>(&mut self, comm: &Communicator, form: &mut F) -> Result<()> {
        let data = self.buffers.0.span();
        let message = &mut *self.message;
        let refuse = |class, problem: &str| Err(Error::invalid(class, Self::NAME, problem));
        if message.claim == api::MPI_MESSAGE_NULL {
            return refuse(MpiErrorClass::Request, "the message has already been received");
        }
        if message.comm.as_raw() != comm.as_raw() {
            return refuse(MpiErrorClass::Comm, "the message was claimed on another communicator");
        }
        let room = data.len * size_of::<B::Item>();
        let bytes = message.bytes;
        if room < bytes {
            return refuse(MpiErrorClass::Truncate, &format!("data has {room} bytes, but the message has {bytes}"));
        }
        let claim = Cell::from_mut(&mut message.claim);
        if message.status == Status::NOTHING {
            claim.set(if F::HURRIED { claim.get() } else { api::MPI_MESSAGE_NULL });
            return Ok(());
        }
        large::whole::<B::Item, F>(form, data.len, |form, run| {
            let data = data.target();
            let count = run.count;
            let datatype = run.datatype;
            let raw = claim.replace(api::MPI_MESSAGE_NULL);
            macro_rules! post {
                ($blocking:ident, $started:ident) => {
                    // SAFETY: the arguments are checked, and the rest is as for this function.
                    form.post(comm, unsafe {
                        Calls {
                            collective: None,
                            blocking: move |_| {
                                api::$blocking(data, count as _, datatype, &mut { raw }, api::MPI_STATUS_IGNORE)
                            },
                            started: move |_, new| api::$started(data, count as _, datatype, &mut { raw }, new),
                            persistent: |_, _| unreachable!("`persistent` refuses this kind"),
                        }
                    })
                };
            }
            if run.large { post!(MPI_Mrecv_c, MPI_Imrecv_c) } else { post!(MPI_Mrecv, MPI_Imrecv) }
        })
    }

    gives_back_its_buffers!();
}
