use std::ffi::{c_int, c_void};

use bytemuck::Pod;

use super::form::Calls;
use super::large::Run;
use super::{Buffer, Form, Operation, envelope, large};
use crate::request::Kind;
use crate::{Communicator, Result, api};

/// Sends a message. It is complete when the buffer may be reused, which can be before or after the matching
/// receive begins: a program that depends on either may hang on another library.
#[doc(alias("MPI_Isend", "MPI_Send_init", "isend", "send_init"))]
#[derive(Debug)]
#[must_use]
pub struct SendTo<B, const SYNCHRONOUS: bool = false> {
    buffers: B,
    dest: i32,
    tag: i32,
}

impl<B: Buffer> SendTo<B> {
    /// `dest` is a rank or [`Communicator::PROC_NULL`]. Every library takes tags from 0 to 32,767.
    pub fn new(data: B, dest: i32, tag: i32) -> Self {
        Self { buffers: data, dest, tag }
    }

    /// Makes it complete only once the matching receive has begun.
    #[doc(alias("MPI_Issend", "MPI_Ssend_init", "issend", "ssend_init"))]
    pub fn synchronous(self) -> SendTo<B, true> {
        SendTo { buffers: self.buffers, dest: self.dest, tag: self.tag }
    }
}

impl<B: Buffer, const SYNCHRONOUS: bool> Operation for SendTo<B, SYNCHRONOUS> {
    type Output = B;
    const NAME: &'static str = if SYNCHRONOUS { "ssend" } else { "send" };
    const KIND: Kind = Kind::Send;

    #[inline(always)]
    unsafe fn post<F: Form>(&mut self, comm: &Communicator, form: &mut F) -> Result<()> {
        if F::HURRIED && !envelope::is_ordinary(comm, self.dest, self.tag) {
            return Ok(());
        }
        let (Some(dest), tag) = envelope::outgoing(Self::NAME, comm, self.dest, self.tag)? else { return Ok(()) };
        let data = self.buffers.span();
        large::whole::<B::Item, F>(
            form,
            data.len,
            #[inline(always)]
            // SAFETY: the arguments are checked, and the rest is as for this function.
            |form, run| unsafe { post_run::<SYNCHRONOUS>(comm, form, data.source(), run, (dest, tag)) },
        )
    }

    fn envelope(&self) -> Option<(i32, i32)> {
        Some((self.dest, self.tag))
    }

    #[inline(always)]
    fn sent_tag(&self) -> i32 {
        self.tag
    }

    gives_back_its_buffers!();
}

/// # Safety
/// As for [`Operation::post`], with checked arguments.
#[inline(always)]
pub(super) unsafe fn post_run<const SYNCHRONOUS: bool>(
    comm: &Communicator,
    form: &mut impl Form,
    data: *const c_void,
    Run { count, datatype, large }: Run,
    (dest, tag): (c_int, c_int),
) -> Result<()> {
    macro_rules! post {
        ($blocking:ident, $started:ident, $persistent:ident) => {
            // SAFETY: as for this function.
            form.post(comm, unsafe {
                Calls {
                    collective: None,
                    blocking: move |comm| api::$blocking(data, count as _, datatype, dest, tag, comm),
                    started: move |comm, new| api::$started(data, count as _, datatype, dest, tag, comm, new),
                    persistent: move |comm, new| api::$persistent(data, count as _, datatype, dest, tag, comm, new),
                }
            })
        };
    }
    match (SYNCHRONOUS, large) {
        (false, false) => post!(MPI_Send, MPI_Isend, MPI_Send_init),
        (false, true) => post!(MPI_Send_c, MPI_Isend_c, MPI_Send_init_c),
        (true, false) => post!(MPI_Ssend, MPI_Issend, MPI_Ssend_init),
        (true, true) => post!(MPI_Ssend_c, MPI_Issend_c, MPI_Ssend_init_c),
    }
}

impl Communicator {
    /// Runs a [`SendTo`].
    #[doc(alias = "MPI_Send")]
    #[inline]
    pub fn send<T: Pod>(&self, data: &[T], dest: i32, tag: i32) -> Result<()> {
        self.execute(&mut SendTo::new(data, dest, tag))
    }

    /// Runs a [`SendTo::synchronous`].
    #[doc(alias = "MPI_Ssend")]
    #[inline]
    pub fn ssend<T: Pod>(&self, data: &[T], dest: i32, tag: i32) -> Result<()> {
        self.execute(&mut SendTo::new(data, dest, tag).synchronous())
    }
}
