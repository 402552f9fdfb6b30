//! Where the ring's slots lie in a segment.
//!
//! The segment begins with a page that identifies it. Then each rank has a page of headers, and a chunk for each slot.
//! That rank is the first to write its pages, so the system puts them in the memory that is nearest to it.

use std::ffi::c_int;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering, Ordering::Relaxed};
use std::{io, process, slice};

use super::ring::{Host, Label, Slot};
use super::segment::Segment;
use super::waiting::Waiting;
use crate::base::copy::Byte;

const PAGE: usize = 4096;
pub(crate) const CHUNK_ALIGNMENT: usize = PAGE;
/// The bytes in a slot. With fewer, the waits between rounds show, above all with more ranks than cores.
pub(crate) const CHUNK: usize = 128 << 10;

/// Processors fetch cache lines in pairs, so each header has a pair to itself.
const HEADER_STRIDE: usize = 128;

#[repr(C)]
struct Header {
    stamp: AtomicU64,
    label: [AtomicU64; 3],
}

const CACHE_LINE: usize = 64;

const _: () = assert!(size_of::<Header>() + SharedHost::SHORT_DATA == CACHE_LINE);

/// What the ranks need to find the segment that their leader has made.
#[derive(Clone, Copy)]
pub(crate) struct Invitation {
    pub(crate) id: c_int,
    /// A random number that the segment begins with.
    pub(crate) token: u64,
}

/// The slots of a node's ranks in shared memory.
pub(crate) struct SharedHost {
    segment: Segment,
    waiting: Waiting,
}

impl SharedHost {
    /// The size of the segment for that many ranks, which is also where the next rank's part would start.
    #[inline(always)]
    pub(crate) const fn bytes(ranks: usize) -> usize {
        PAGE + ranks * (PAGE + Self::SLOTS * CHUNK)
    }

    pub(crate) fn create(ranks: usize, waiting: Waiting) -> io::Result<Self> {
        let segment = Segment::create(Self::bytes(ranks))?;
        let host = Self { segment, waiting };
        host.token().store(RandomState::new().hash_one(process::id()), Ordering::Release);
        Ok(host)
    }

    pub(crate) fn invitation(&self) -> Invitation {
        Invitation { id: self.segment.id(), token: self.token().load(Relaxed) }
    }

    /// The host that made the invitation must still be alive.
    pub(crate) fn join(invitation: Invitation, ranks: usize, waiting: Waiting) -> io::Result<Self> {
        let segment = Segment::attach(invitation.id, Self::bytes(ranks))?;
        let host = Self { segment, waiting };
        if host.token().load(Ordering::Acquire) == invitation.token {
            Ok(host)
        } else {
            Err(io::ErrorKind::NotFound.into())
        }
    }

    fn token(&self) -> &AtomicU64 {
        // SAFETY: the start of the segment is aligned, and only ever used as this atomic.
        unsafe { AtomicU64::from_ptr(self.segment.address(0, size_of::<u64>()).cast()) }
    }

    #[inline(always)]
    fn header_offset(&self, slot: Slot) -> usize {
        Self::bytes(slot.rank) + slot.index * HEADER_STRIDE
    }

    #[inline(always)]
    fn header(&self, slot: Slot) -> &Header {
        // SAFETY: the address is aligned, and all ranks use these bytes only as this header's atomics.
        unsafe { &*self.segment.address(self.header_offset(slot), size_of::<Header>()).cast() }
    }

    #[inline(always)]
    fn data_address(&self, slot: Slot, len: usize) -> *mut Byte {
        assert!(len <= CHUNK);
        let offset = if len <= Self::SHORT_DATA {
            self.header_offset(slot) + size_of::<Header>()
        } else {
            Self::bytes(slot.rank) + PAGE + slot.index * CHUNK
        };
        self.segment.address(offset, len).cast()
    }
}

impl Host for SharedHost {
    #[inline(always)]
    fn chunk(&self) -> usize {
        CHUNK
    }

    #[inline(always)]
    fn stamp(&self, slot: Slot, order: Ordering) -> u64 {
        self.header(slot).stamp.load(order)
    }

    #[inline(always)]
    fn set_stamp(&self, slot: Slot, stamp: u64, order: Ordering) {
        self.header(slot).stamp.store(stamp, order);
    }

    #[inline(always)]
    fn label(&self, slot: Slot) -> Label {
        self.header(slot).label.each_ref().map(|word| word.load(Relaxed))
    }

    #[inline(always)]
    fn set_label(&self, slot: Slot, label: Label) {
        for (word, new) in self.header(slot).label.iter().zip(label) {
            word.store(new, Relaxed);
        }
    }

    #[inline(always)]
    unsafe fn data(&self, slot: Slot, len: usize, part: Range<usize>) -> &[Byte] {
        // SAFETY: the bytes are inside the segment, and the caller vouches that nothing writes them.
        unsafe { &slice::from_raw_parts(self.data_address(slot, len), len)[part] }
    }

    #[inline(always)]
    unsafe fn room(&self, slot: Slot, len: usize) -> &mut [Byte] {
        // SAFETY: the bytes are inside the segment, and the caller vouches that nothing else uses them.
        unsafe { slice::from_raw_parts_mut(self.data_address(slot, len), len) }
    }

    #[inline(always)]
    fn after_stamping(&self, next: Slot) {
        prefetch_for_writing(self.header(next));
        self.waiting.keep_mpi_moving();
    }

    #[inline(always)]
    fn pause(&self, polls: u32) {
        self.waiting.pause(polls);
    }
}

/// Takes a cache line back from its readers now, so that they will not have to wait for that.
#[inline(always)]
fn prefetch_for_writing(header: &Header) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch changes no memory, and a processor that lacks this one ignores it.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) header, options(nostack, readonly, preserves_flags))
    };
    #[cfg(not(target_arch = "x86_64"))]
    let _ = header;
}
