//! A receive of the library's that stands in for one that waits in the inbox.
//!
//! Inside a blocking collective nothing polls the inbox, and the nonblocking call would not match the other ranks'. But
//! a peer may have to complete a send before it joins in. So the library gets a receive for that message. Its length is
//! not known, so the buffer is as long as the node's memory, in pages that cost nothing until a message is put there.

use std::ffi::c_void;
use std::mem;
use std::ptr::null_mut;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rustix::mm::{MapFlags, ProtFlags, mmap_anonymous, munmap};

use super::held::Held;
use super::matched::{Destination, with_bytes};
use super::order::next_order;
use super::pattern::{Header, Pattern};
use crate::api::{self, MPI_Request, MPI_Status};
use crate::base::system;
use crate::comm::communicator::Communicator;
use crate::comm::target::WeakTarget;
use crate::error::Result;
use crate::library;
use crate::lifecycle::CallGuard;

/// The nth buffer that is alive is no longer than this over n, so that a million take under half of all addresses.
const ADDRESSES: usize = 4 << 40;

static LIVE_BUFFERS: AtomicUsize = AtomicUsize::new(0);

struct Pages {
    start: *mut c_void,
    bytes: usize,
}

// SAFETY: it is the only pointer to its memory.
unsafe impl Send for Pages {}

impl Pages {
    /// As many as can be had for nothing, and at least `room`. With neither, there are none.
    fn map(room: Option<usize>) -> Option<Self> {
        static MEMORY: LazyLock<Option<u64>> =
            LazyLock::new(|| system::total_memory().filter(|_| system::untouched_pages_are_free()));
        let share = ADDRESSES / (LIVE_BUFFERS.load(Relaxed) + 1);
        let limit = library::int_limit();
        // A whole number of equal chunks is a datatype that every library sees to be contiguous.
        let in_chunks =
            |bytes: usize| if bytes <= limit { bytes } else { (bytes / limit).min(i32::MAX as usize) * limit };
        let free = MEMORY.map(|memory| in_chunks(share.min(memory as usize)));
        free.and_then(|free| Self::of(free.max(room.unwrap_or(0)))).or_else(|| Self::of(room?.max(1)))
    }

    fn of(bytes: usize) -> Option<Self> {
        let access = ProtFlags::READ | ProtFlags::WRITE;
        // SAFETY: the mapping is new, and nothing else knows of it.
        let start =
            unsafe { mmap_anonymous(null_mut(), bytes, access, MapFlags::PRIVATE | MapFlags::NORESERVE) }.ok()?;
        // Otherwise a short message would cost a huge page, and a core dump would have all of them.
        #[cfg(target_os = "linux")]
        for advice in [rustix::mm::Advice::LinuxNoHugepage, rustix::mm::Advice::LinuxDontDump] {
            // SAFETY: neither changes what the pages hold.
            let _ = unsafe { rustix::mm::madvise(start, bytes, advice) };
        }
        LIVE_BUFFERS.fetch_add(1, Relaxed);
        Some(Self { start, bytes })
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        LIVE_BUFFERS.fetch_sub(1, Relaxed);
        // SAFETY: the mapping is ours, and its receive is complete.
        let _ = unsafe { munmap(self.start, self.bytes) };
    }
}

/// It must not be dropped before it is complete.
pub(super) struct Spare {
    pub(super) pattern: Pattern,
    pub(super) order: u64,
    pub(super) is_cancelled: bool,
    request: MPI_Request,
    pages: Pages,
    /// These two tell how it has ended, once it has.
    status: MPI_Status,
    result: Result<()>,
}

impl Spare {
    pub(super) fn any_is_posted() -> bool {
        LIVE_BUFFERS.load(Relaxed) > 0
    }

    /// `room` is that of the receive that it stands in for. `None` if there is no buffer for it.
    pub(super) fn post(guard: &CallGuard, pattern: Pattern, room: Option<usize>) -> Option<Self> {
        let pages = Pages::map(room)?;
        let source = Communicator::rank_to_raw(pattern.source);
        let tag = Communicator::tag_to_raw(pattern.tag);
        let mut request = api::MPI_REQUEST_NULL;
        // SAFETY: a checked envelope, and pages that stay until the receive is complete.
        with_bytes(guard, pages.bytes, |count, datatype| unsafe {
            api::MPI_Irecv(pages.start, count, datatype, source, tag, pattern.comm, &mut request)
        })
        .ok()?;
        let status = MPI_Status::default();
        Some(Self { pattern, order: next_order(), is_cancelled: false, request, pages, status, result: Ok(()) })
    }

    /// Whether it is complete. It is not tested again after that.
    pub(super) fn test(&mut self, _: &CallGuard) -> bool {
        let mut is_complete = 0;
        // SAFETY: a live request, which is complete if the call fails.
        self.result =
            unsafe { api::MPI_Test(&mut self.request, &mut is_complete, &mut self.status) }.map_err(Into::into);
        self.result.is_err() || is_complete != 0
    }

    pub(super) fn cancel(&mut self, _: &CallGuard) {
        if !mem::replace(&mut self.is_cancelled, true) {
            // SAFETY: a live receive.
            let _ = unsafe { api::MPI_Cancel(&mut self.request) };
        }
    }

    /// For one whose message nothing could take any more. The library may write the pages even so, so they stay.
    pub(super) fn abandon(mut self, guard: &CallGuard) {
        if self.test(guard) {
            return;
        }
        self.cancel(guard);
        if !self.test(guard) {
            // SAFETY: a live request, whose pages stay.
            let _ = unsafe { api::MPI_Request_free(&mut self.request) };
        }
        mem::forget(self.pages);
    }

    /// The message of one that is complete, unless it was cancelled in time.
    pub(super) fn into_held(self, guard: &CallGuard, target: &WeakTarget) -> Option<Held> {
        // SAFETY: the test that found it complete has filled the status.
        let header = unsafe { Header::of_completed(guard, &self.status) }?;
        let received = self.result.map(|()| Destination::Buffer { start: self.pages.start, bytes: self.pages.bytes });
        // SAFETY: a receive that has succeeded has put its message into the pages.
        Some(unsafe { Held::copy(guard, (self.pattern, self.order), target.clone(), header, received) })
    }
}
