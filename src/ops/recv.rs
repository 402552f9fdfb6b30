use std::ffi::{c_int, c_void};

use bytemuck::Pod;

use super::form::Calls;
use super::large::Run;
use super::{BufferMut, Form, Message, Operation, envelope, large};
use crate::request::Kind;
use crate::{Communicator, Error, MpiErrorClass, Result, Status, api, checked};

/// Receives a message into the start of a buffer.
///
/// A longer message is an error of class [`Truncate`](crate::MpiErrorClass::Truncate), but see
/// [`TruncationOverrun`](crate::library::Defect::TruncationOverrun). If you do not know the length, use
/// [`Communicator::recv_vec`].
#[doc(alias("MPI_Irecv", "MPI_Recv_init", "irecv", "recv_init"))]
#[derive(Debug)]
#[must_use]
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
        let data = self.buffers.0.span();
        let status = &raw mut self.buffers.1;
        large::whole::<B::Item, F>(
            form,
            data.len,
            #[inline(always)]
            // SAFETY: the arguments are checked, and the rest is as for this function.
            |form, run| unsafe {
                post_run::<B::Item, F>(comm, form, (data.target(), data.len), run, (source, tag), status)
            },
        )
    }

    fn envelope(&self) -> Option<(i32, i32)> {
        Some((self.source, self.tag))
    }

    gives_back_its_buffers!();
}

/// `run` holds `room` elements. Only the blocking form fills `status`.
///
/// # Safety
/// As for [`Operation::post`], with checked arguments.
#[inline(always)]
pub(super) unsafe fn post_run<T: Pod, F: Form>(
    comm: &Communicator,
    form: &mut F,
    (data, room): (*mut c_void, usize),
    run: Run,
    (source, tag): (c_int, c_int),
    status: *mut Status,
) -> Result<()> {
    if F::BLOCKS && !F::HURRIED && checked::is_on() {
        // SAFETY: as for this function.
        return unsafe {
            receive_if_it_fits::<T>(comm, (data, room), run, (source, tag)).map(|received| *status = received)
        };
    }
    let Run { count, datatype, large } = run;
    macro_rules! post {
        ($blocking:ident, $started:ident, $persistent:ident) => {
            // SAFETY: as for this function.
            form.post(comm, unsafe {
                Calls {
                    collective: None,
                    blocking: move |comm| {
                        let receive = |raw| api::$blocking(data, count as _, datatype, source, tag, comm, raw);
                        Status::of::<T>(receive).map(|received| *status = received)
                    },
                    started: move |comm, new| api::$started(data, count as _, datatype, source, tag, comm, new),
                    persistent: move |comm, new| api::$persistent(data, count as _, datatype, source, tag, comm, new),
                }
            })
        };
    }
    if large { post!(MPI_Recv_c, MPI_Irecv_c, MPI_Recv_init_c) } else { post!(MPI_Recv, MPI_Irecv, MPI_Recv_init) }
}

/// Checked mode looks at a message first, for `Defect::TruncationOverrun`. One that is too long is thrown away.
#[cold]
unsafe fn receive_if_it_fits<T: Pod>(
    comm: &Communicator,
    (data, room): (*mut c_void, usize),
    run: Run,
    (source, tag): (c_int, c_int),
) -> Result<Status> {
    let mut claim = api::MPI_MESSAGE_NULL;
    let failed = |error| Error::from_api("recv", error);
    // SAFETY: as for `post_run`.
    unsafe {
        let found =
            Status::of::<u8>(|raw| api::MPI_Mprobe(source, tag, comm.as_raw(), &mut claim, raw)).map_err(failed)?;
        let bytes = found.count as usize;
        let room = room * size_of::<T>();
        if bytes > room {
            drop(Message::<u8>::new(comm, claim, found));
            let problem = format_args!("the buffer has {room} bytes, but rank {}'s message has {bytes}", found.source);
            return Err(Error::invalid(MpiErrorClass::Truncate, "recv", problem));
        }
        Status::of::<T>(|raw| match run.large {
            true => api::MPI_Mrecv_c(data, run.count as _, run.datatype, &mut claim, raw),
            false => api::MPI_Mrecv(data, run.count as _, run.datatype, &mut claim, raw),
        })
        .map_err(failed)
    }
}

impl Communicator {
    /// Runs a [`RecvFrom`], and gives the message's source, tag and count.
    #[doc(alias = "MPI_Recv")]
    #[inline]
    pub fn recv<T: Pod>(&self, data: &mut [T], source: i32, tag: i32) -> Result<(i32, i32, i64)> {
        self.run(RecvFrom::new(data, source, tag)).map(|(_, status)| (status.source, status.tag, status.count))
    }
}
