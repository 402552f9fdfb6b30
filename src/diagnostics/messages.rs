//! Sending and receiving the diagnostics' own values, by plain MPI calls that no report sees.

use std::ffi::c_int;
use std::time::{Duration, Instant};

use crate::api::{self, MPI_BYTE, MPI_Comm, MPI_Request, MPI_STATUS_IGNORE};
use crate::base::wire::{self, Wire};
use crate::error::{Error, Result};
use crate::library;
use crate::lifecycle::{self, CallGuard};

/// # Safety
/// The communicator is live, and the bytes stay until the request is complete.
pub(super) unsafe fn start_sending(comm: MPI_Comm, to: c_int, tag: c_int, bytes: &[u8]) -> Result<MPI_Request> {
    let len = c_int::try_from(bytes.len()).map_err(|_| Error::Internal("a report is too long to send".into()))?;
    let mut request = api::MPI_REQUEST_NULL;
    // SAFETY: the caller vouches for the arguments.
    unsafe { api::MPI_Isend(bytes.as_ptr().cast(), len, MPI_BYTE, to, tag, comm, &mut request) }?;
    Ok(request)
}

/// # Safety
/// The request is live or null.
pub(super) unsafe fn is_complete(_: &CallGuard, request: &mut MPI_Request) -> Result<bool> {
    let mut is_complete = 0;
    // SAFETY: the caller vouches for the request.
    unsafe { api::MPI_Test(request, &mut is_complete, MPI_STATUS_IGNORE) }?;
    Ok(is_complete != 0)
}

/// It polls, since some libraries would keep a core that the peer needs. It calls `meanwhile` after each test in vain.
///
/// # Safety
/// The request is live or null.
pub(super) unsafe fn wait(guard: &CallGuard, mut request: MPI_Request, meanwhile: &dyn Fn()) -> Result<()> {
    // SAFETY: the caller vouches for the request.
    lifecycle::wait_for(|| match unsafe { is_complete(guard, &mut request) } {
        Ok(false) => {
            meanwhile();
            None
        }
        ended => Some(ended.map(drop)),
    })
}

#[inline(never)]
pub(super) fn send(guard: &CallGuard, comm: MPI_Comm, to: c_int, tag: c_int, value: &dyn Wire) -> Result<()> {
    let bytes = wire::encode(value);
    // SAFETY: the world and the team's communicator are live, and the bytes stay until the request is complete.
    unsafe { wait(guard, start_sending(comm, to, tag, &bytes)?, &|| ()) }
}

/// A message that has come.
pub(super) struct Received {
    pub(super) source: i32,
    bytes: Vec<u8>,
}

impl Received {
    pub(super) fn decode<T: Wire>(&self) -> Result<T> {
        wire::decode(&self.bytes).ok_or_else(|| self.unreadable())
    }

    #[inline(never)]
    fn unreadable(&self) -> Error {
        Error::Internal(format!("rank {} has another version of this crate's diagnostics", self.source))
    }
}

pub(super) fn try_to_receive(_: &CallGuard, comm: MPI_Comm, from: c_int, tag: c_int) -> Result<Option<Received>> {
    let mut found = 0;
    let mut message = api::MPI_MESSAGE_NULL;
    let mut status = api::MPI_Status::default();
    // SAFETY: the world and the team's communicator are live. The buffer is as long as the message.
    let bytes = unsafe {
        api::MPI_Improbe(from, tag, comm, &mut found, &mut message, &mut status)?;
        if found == 0 {
            return Ok(None);
        }
        let mut bytes = vec![0_u8; library::bytes_in(&status) as usize];
        api::MPI_Mrecv(bytes.as_mut_ptr().cast(), bytes.len() as c_int, MPI_BYTE, &mut message, MPI_STATUS_IGNORE)?;
        bytes
    };
    Ok(Some(Received { source: status.MPI_SOURCE, bytes }))
}

/// `None` if no message has come within the `limit`.
#[inline(never)]
pub(super) fn receive_within(
    guard: &CallGuard,
    limit: Duration,
    comm: MPI_Comm,
    from: c_int,
    tag: c_int,
) -> Result<Option<Received>> {
    let start = Instant::now();
    lifecycle::wait_for(|| match try_to_receive(guard, comm, from, tag) {
        Ok(None) if start.elapsed() <= limit => None,
        ended => Some(ended),
    })
}

#[inline(never)]
pub(super) fn receive(guard: &CallGuard, comm: MPI_Comm, from: c_int, tag: c_int) -> Result<Received> {
    Ok(receive_within(guard, Duration::MAX, comm, from, tag)?.expect("the wait has no limit"))
}
