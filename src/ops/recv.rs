use bytemuck::Pod;

use super::form::Calls;
use super::{BufferMut, Form, Operation, envelope, large};
use crate::request::Kind;
use crate::{Communicator, Result, Status, api};

/// Receives a message into the start of a buffer.
///
/// A longer message is an error of class [`Truncate`](crate::MpiErrorClass::Truncate), but see
/// [`TruncationOverrun`](crate::library::Defect::TruncationOverrun). If you do not know the length, use
/// [`Communicator::mprobe`].
#[doc(alias("MPI_Irecv", "MPI_Recv_init", "irecv", "recv_init"))]
#[derive(Debug)]
pub struct RecvFrom<B> {
    buffers: (B, Status),
    source: i32,
    tag: i32,
}

impl<B: BufferMut> RecvFrom<B> {
    /// `source` may be [`Communicator::ANY_SOURCE`] or [`Communicator::PROC_NULL`], and `tag`
    /// [`Communicator::ANY_TAG`].
    pub fn new(data: B, source: i32, tag: i32) -> Self {
        Self { buffers: (data, Status::NOTHING), source, tag }
    }
}

impl<B: BufferMut> Operation for RecvFrom<B> {
    type Output = (B, Status);
    const NAME: &'static str = "recv";
    const KIND: Kind = Kind::Receive;

    #[inline(always)]
    unsafe fn post<F: Form>(&mut self, comm: &Communicator, form: &mut F) -> Result<()> {
        if F::HURRIED && !envelope::is_ordinary(comm, self.source, self.tag) {
            return Ok(());
        }
        let (Some(source), tag) = envelope::incoming(Self::NAME, comm, self.source, self.tag)? else { return Ok(()) };
        let (data, status) = (self.buffers.0.span(), &raw mut self.buffers.1);
        large::whole::<B::Item, F>(
            form,
            data.len,
            #[inline(always)]
            |form, run| {
                let (data, count, datatype) = (data.target(), run.count, run.datatype);
                macro_rules! post {
                    ($blocking:ident, $started:ident, $persistent:ident) => {
                        // SAFETY: the arguments are checked, and the rest is as for this function.
                        form.post(comm, unsafe {
                            Calls {
                                collective: None,
                                blocking: move |comm| {
                                    let receive =
                                        |raw| api::$blocking(data, count as _, datatype, source, tag, comm, raw);
                                    Status::of::<B::Item>(receive).map(|received| *status = received)
                                },
                                started: move |comm, new| {
                                    api::$started(data, count as _, datatype, source, tag, comm, new)
                                },
                                persistent: move |comm, new| {
                                    api::$persistent(data, count as _, datatype, source, tag, comm, new)
                                },
                            }
                        })
                    };
                }
                if run.large {
                    post!(MPI_Recv_c, MPI_Irecv_c, MPI_Recv_init_c)
                } else {
                    post!(MPI_Recv, MPI_Irecv, MPI_Recv_init)
                }
            },
        )
    }

    gives_back_its_buffers!();
}

impl Communicator {
    /// Runs a [`RecvFrom`], and gives the message's source, tag and count.
    #[doc(alias = "MPI_Recv")]
    #[inline]
    pub fn recv<T: Pod>(&self, data: &mut [T], source: i32, tag: i32) -> Result<(i32, i32, i64)> {
        self.run(RecvFrom::new(data, source, tag)).map(|(_, status)| (status.source, status.tag, status.count))
    }
}
