//! The messages that carry a rank's data for a nonblocking collective, when it has started more than it has slots.
//!
//! They go on the node's private communicator, with the collective's number as their tag. A rank sends to itself too.

use std::ffi::c_int;

use crate::api::{self, MPI_BYTE, MPI_REQUEST_NULL, MPI_Request, MPI_STATUS_IGNORE, MPI_STATUSES_IGNORE};
use crate::base::copy::{self, Byte};
use crate::comm::Communicator;
use crate::data::{Element, Temporary};
use crate::error::{Error, MpiErrorClass, Result};
use crate::lifecycle::{self, CallGuard, Task};
use crate::request::limit::Counted;
use crate::shared_memory::Label;

const NAME: &str = "nonblocking collective";

/// The largest tag is left to the probe that keeps MPI moving.
fn tag_of(number: u64) -> c_int {
    (number % lifecycle::largest_tag() as u64) as c_int
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Header {
    number: u64,
    label: Label,
}

/// A header, and then aligned data.
pub(super) struct Parcel {
    memory: Temporary,
    data_start: usize,
}

// SAFETY: it points only into memory that it owns.
unsafe impl Send for Parcel {}

impl Parcel {
    pub(super) fn empty(element: &Element, len: usize) -> Self {
        let data_start = size_of::<Header>().max(element.align);
        Self { memory: Temporary::zeroed(element, data_start + len), data_start }
    }

    #[cold]
    pub(super) fn of(element: &Element, number: u64, label: Label, data: &[Byte]) -> Self {
        let parcel = Self::empty(element, data.len());
        // SAFETY: the memory is new, and has room for both.
        unsafe {
            let bytes = parcel.memory.span.bytes_mut();
            bytes.as_mut_ptr().cast::<Header>().write_unaligned(Header { number, label });
            copy::cached(data, &mut bytes[parcel.data_start..]);
        }
        parcel
    }
}

/// Counts a send to each rank, on a library that would abort if it ran out of requests.
#[cold]
pub(super) fn count_sends(node: &Communicator) -> Result<Vec<Counted>> {
    (0..node.size()).filter_map(|_| Counted::new(NAME).transpose()).collect()
}

/// The sends finish in the background. A rank may be blocked in another call, and so take its message much later.
#[cold]
pub(super) fn send_to_all(
    guard: &CallGuard,
    node: &Communicator,
    number: u64,
    parcel: Parcel,
    counted: Vec<Counted>,
) -> Result<()> {
    let span = parcel.memory.span;
    let mut outgoing =
        Outgoing { requests: vec![MPI_REQUEST_NULL; node.size_usize()], _parcel: parcel, _counted: counted };
    let sent = (0..).zip(&mut outgoing.requests).try_for_each(|(rank, request)| {
        // SAFETY: the task keeps the parcel until the request is complete.
        unsafe {
            api::MPI_Isend(span.source(), span.len as c_int, MPI_BYTE, rank, tag_of(number), node.as_raw(), request)
        }
    });
    lifecycle::finish_in_background(guard, outgoing);
    sent.map_err(|error| Error::from_api(NAME, error))
}

struct Outgoing {
    requests: Vec<MPI_Request>,
    _parcel: Parcel,
    _counted: Vec<Counted>,
}

impl Task for Outgoing {
    fn name(&self) -> &'static str {
        NAME
    }

    fn advance(&mut self, _: &CallGuard) -> bool {
        let count = self.requests.len() as c_int;
        let mut are_complete = 0;
        // SAFETY: the requests are live or null. After a failure the next test finds those that are left.
        let _ = unsafe { api::MPI_Testall(count, self.requests.as_mut_ptr(), &mut are_complete, MPI_STATUSES_IGNORE) };
        are_complete != 0
    }
}

/// It must not be dropped before a test has found it complete.
pub(super) struct Incoming {
    request: MPI_Request,
    parcel: Parcel,
    result: Result<(), api::Error>,
}

impl Incoming {
    #[cold]
    pub(super) fn start(_: &CallGuard, node: &Communicator, rank: usize, number: u64, parcel: Parcel) -> Self {
        let span = parcel.memory.span;
        let count = span.len as c_int;
        let mut request = MPI_REQUEST_NULL;
        // SAFETY: the result keeps the parcel until the request is complete.
        let result = unsafe {
            api::MPI_Irecv(span.target(), count, MPI_BYTE, rank as c_int, tag_of(number), node.as_raw(), &mut request)
        };
        Self { request, parcel, result }
    }

    pub(super) fn test(&mut self, _: &CallGuard) -> bool {
        if self.request != MPI_REQUEST_NULL {
            // SAFETY: a live request.
            self.result = unsafe { api::MPI_Test(&mut self.request, &mut 0, MPI_STATUS_IGNORE) };
        }
        if self.result.is_err() {
            self.request = MPI_REQUEST_NULL;
        }
        self.request == MPI_REQUEST_NULL
    }

    fn header_and_data(&self) -> (Header, &[Byte]) {
        assert!(self.request == MPI_REQUEST_NULL, "the receive is complete");
        // SAFETY: MPI has finished with the parcel, which began as zeros and has room for a header.
        unsafe {
            let bytes = self.parcel.memory.span.bytes();
            (bytes.as_ptr().cast::<Header>().read_unaligned(), &bytes[self.parcel.data_start..])
        }
    }

    /// Whether the message has arrived, and is that collective's.
    pub(super) fn check(&self, number: u64) -> Result<()> {
        self.result.map_err(|error| Error::from_api(NAME, error))?;
        if self.header_and_data().0.number == number {
            return Ok(());
        }
        Err(Error::invalid(MpiErrorClass::Tag, NAME, "more are under way than the library has tags"))
    }

    pub(super) fn contents(&self) -> (Label, &[Byte]) {
        let (header, data) = self.header_and_data();
        (header.label, data)
    }
}
