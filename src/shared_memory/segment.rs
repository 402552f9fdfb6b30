//! A System V segment of shared memory.
//!
//! Unlike an MPI window, it can be let go of by one rank alone. It has no file, and the system frees it when the last
//! process has let go or died, so it takes none of `/dev/shm` and a killed job leaves nothing behind.

use std::ffi::c_int;
use std::ptr::{self, NonNull};
use std::{io, mem};

/// It is aligned to a page, and zero at first.
#[derive(Debug)]
pub(crate) struct Segment {
    id: c_int,
    start: NonNull<u8>,
    len: usize,
}

// SAFETY: the mapping belongs to the process, not to a thread.
unsafe impl Send for Segment {}
// SAFETY: it lends only addresses.
unsafe impl Sync for Segment {}

impl Segment {
    pub(super) fn create(len: usize) -> io::Result<Self> {
        const OWNER_ONLY: c_int = 0o600;
        // SAFETY: it has no preconditions.
        let id = checked(unsafe { libc::shmget(libc::IPC_PRIVATE, len, OWNER_ONLY) })?;
        let segment = Self::attach(id, len);
        // Linux still lets others attach to a removed segment, for as long as any process has it.
        // SAFETY: this command takes no buffer.
        checked(unsafe { libc::shmctl(id, libc::IPC_RMID, ptr::null_mut()) })?;
        segment
    }

    /// In another container, the same number may name another segment.
    pub(super) fn attach(id: c_int, len: usize) -> io::Result<Self> {
        // SAFETY: the system chooses the address, so no mapping is replaced.
        let start = unsafe { libc::shmat(id, ptr::null(), 0) };
        let Some(start) = NonNull::new(start.cast()).filter(|start| start.addr().get() != usize::MAX) else {
            return Err(io::Error::last_os_error());
        };
        let segment = Self { id, start, len };
        // SAFETY: the status is made of integers, and the command fills it in.
        let status = unsafe {
            let mut status: libc::shmid_ds = mem::zeroed();
            checked(libc::shmctl(id, libc::IPC_STAT, &mut status))?;
            status
        };
        if status.shm_segsz == len { Ok(segment) } else { Err(io::ErrorKind::NotFound.into()) }
    }

    pub(super) fn id(&self) -> c_int {
        self.id
    }

    /// The address of these bytes, which must be inside.
    #[inline(always)]
    pub(super) fn address(&self, offset: usize, len: usize) -> *mut u8 {
        assert!(offset + len <= self.len);
        self.start.as_ptr().wrapping_add(offset)
    }
}

impl Drop for Segment {
    fn drop(&mut self) {
        // SAFETY: the mapping is this value's, and nothing that borrows from it is left.
        unsafe { libc::shmdt(self.start.as_ptr().cast()) };
    }
}

fn checked(result: c_int) -> io::Result<c_int> {
    if result == -1 { Err(io::Error::last_os_error()) } else { Ok(result) }
}
