//! The ways round [`Defect::TruncationOverrun`], each the cheapest for its case.
//!
//! | | Up to [`LONGEST`] bytes | Longer |
//! |---|---|---|
//! | Blocking receive | A [bounded] datatype | A probe first |
//! | Blocking broadcast | A [`SpareBuffer`] | Checked mode compares the lengths |
//! | Either, not blocking | A [bounded] datatype | The same, in checked mode only |

use std::ptr::{self, NonNull};
use std::sync::{Mutex, PoisonError};

use bytemuck::Pod;
use rustix::mm::{MapFlags, MprotectFlags, ProtFlags, mmap_anonymous, mprotect, munmap};
use rustix::param::page_size;

use super::large::Elements;
use crate::base::system;
use crate::data::{Buffer, RawBuffer, Span, bounded};
use crate::error::{Error, MpiErrorClass, Result};
#[cfg(doc)]
use crate::library::Defect;
use crate::request::Mode;

/// Beyond this a bounded datatype or a copy slows a message by much more than a tenth.
pub(crate) const LONGEST: usize = 64 << 10;

impl Elements {
    /// One element of a [bounded] datatype of that many bytes, which must be at least 1.
    pub(crate) fn bounded(mode: &mut impl Mode, bytes: usize) -> Result<Self> {
        let datatype = match bounded::cached(mode.guard(), bytes)? {
            Some(datatype) => datatype,
            None => mode.keep_datatype(bounded::new(mode.guard(), bytes)?),
        };
        Ok(Self { count: 1, datatype, is_large: false })
    }
}

/// How far a message may overrun a [`SpareBuffer`] and still be a plain truncation error. Only touched pages use
/// memory.
const RUN_OFF: usize = 4 << 30;

/// [`LONGEST`] bytes, a [`RUN_OFF`] where addresses cost nothing, and then a page that cannot be written.
pub(crate) struct SpareBuffer(NonNull<u8>);

struct Idle(NonNull<u8>);

// SAFETY: it is the only pointer to its memory.
unsafe impl Send for Idle {}

/// There are never more than threads in a broadcast at once.
static IDLE: Mutex<Vec<Idle>> = Mutex::new(Vec::new());

impl SpareBuffer {
    pub(crate) fn take() -> Result<Self> {
        if let Some(Idle(start)) = IDLE.lock().unwrap_or_else(PoisonError::into_inner).pop() {
            return Ok(Self(start));
        }
        Self::map().map_err(|error| Error::invalid(MpiErrorClass::NoMem, "broadcast", error))
    }

    #[cold]
    fn map() -> rustix::io::Result<Self> {
        let writable = if system::untouched_pages_are_free() { LONGEST + RUN_OFF } else { LONGEST };
        let len = writable + page_size();
        let flags = MapFlags::PRIVATE | MapFlags::NORESERVE;
        // SAFETY: the mapping is new, and nothing else knows of it.
        unsafe {
            let start = mmap_anonymous(ptr::null_mut(), len, ProtFlags::empty(), flags)?;
            if let Err(error) = mprotect(start, writable, MprotectFlags::READ | MprotectFlags::WRITE) {
                let _ = munmap(start, len);
                return Err(error);
            }
            Ok(Self(NonNull::new_unchecked(start.cast())))
        }
    }

    /// Its first `len` elements, which must fit. They are valid for as long as it lives.
    pub(crate) fn first<T: Pod>(&self, len: usize) -> Span<T> {
        assert!(len * size_of::<T>() <= LONGEST);
        // SAFETY: the elements lie in the mapping, and are only ever copied as bytes.
        unsafe { RawBuffer::new(self.0.as_ptr().cast(), len, ()) }.span()
    }
}

impl Drop for SpareBuffer {
    fn drop(&mut self) {
        IDLE.lock().unwrap_or_else(PoisonError::into_inner).push(Idle(self.0));
    }
}
