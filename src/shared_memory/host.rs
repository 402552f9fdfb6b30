//! Where the ring's slots lie in a segment.
//!
//! The segment begins with a page that identifies it. Then each rank has a page with its headers and its [`Process`],
//! and a chunk for each slot. That rank is the first to write its pages, so the system puts them in the memory that is
//! nearest to it. A ring's part ends with another such page and shorter chunks, for the queue.

use std::ffi::c_int;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering, Ordering::Relaxed};
use std::{io, process, slice};

use super::channel::CHANNEL_SLOTS;
use super::process::{Process, Reader};
use super::queue::COUNTERS;
use super::ring::{Host, Label, Slot};
use super::segment::Segment;
use super::waiting::Waiting;
use crate::base::copy::Byte;

const PAGE: usize = 4096;
pub(crate) const CHUNK_ALIGNMENT: usize = PAGE;
/// The bytes in a slot. With fewer, the waits between rounds show, above all with more ranks than cores.
pub(crate) const CHUNK: usize = 120 << 10;
pub(crate) const QUEUE_CHUNK: usize = 8 << 10;

const RING_BYTES: usize = PAGE + SharedHost::SLOTS * CHUNK;
const QUEUE_BYTES: usize = PAGE + (SharedHost::SLOTS - COUNTERS) * QUEUE_CHUNK;
const _: () = assert!(RING_BYTES + QUEUE_BYTES <= 1 << 20, "the manual promises that");

/// How much room a segment has. Pages that are never written take no memory.
#[derive(Clone, Copy)]
pub(crate) struct Capacity {
    ranks: usize,
    chunk: usize,
    /// From one rank's part to the next.
    stride: usize,
    /// Where the slots' page lies in a rank's part.
    offset: usize,
}

impl Capacity {
    pub(crate) fn of_ring(ranks: usize) -> Self {
        Self { ranks, chunk: CHUNK, stride: RING_BYTES + QUEUE_BYTES, offset: 0 }
    }

    /// For rounds in which a rank puts out at most that many bytes. `None` if no memory is so large.
    pub(crate) fn of_channel(ranks: usize, bytes: usize) -> Option<Self> {
        let chunk = bytes.checked_next_multiple_of(PAGE)?;
        let stride = chunk.checked_mul(CHANNEL_SLOTS)?.checked_add(PAGE)?;
        stride.checked_mul(ranks + 1).map(|_| Self { ranks, chunk, stride, offset: 0 })
    }

    #[inline(always)]
    fn start_of(self, rank: usize) -> usize {
        PAGE + rank * self.stride + self.offset
    }

    pub(crate) fn bytes(self) -> usize {
        self.start_of(self.ranks)
    }
}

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
    segment: Arc<Segment>,
    capacity: Capacity,
    waiting: Waiting,
    reader: Reader,
}

impl SharedHost {
    pub(crate) fn create(capacity: Capacity, waiting: Waiting) -> io::Result<Self> {
        let segment = Arc::new(Segment::create(capacity.bytes())?);
        let host = Self { segment, capacity, waiting, reader: Reader::new(capacity.ranks) };
        host.token().store(RandomState::new().hash_one(process::id()), Ordering::Release);
        Ok(host)
    }

    pub(crate) fn invitation(&self) -> Invitation {
        Invitation { id: self.segment.id(), token: self.token().load(Relaxed) }
    }

    /// The host that made the invitation must still be alive.
    pub(crate) fn join(invitation: Invitation, capacity: Capacity, waiting: Waiting) -> io::Result<Self> {
        let segment = Arc::new(Segment::attach(invitation.id, capacity.bytes())?);
        let host = Self { segment, capacity, waiting, reader: Reader::new(capacity.ranks) };
        if host.token().load(Ordering::Acquire) == invitation.token {
            Ok(host)
        } else {
            Err(io::ErrorKind::NotFound.into())
        }
    }

    /// The slots of the queue, which lie beside those of this ring.
    pub(crate) fn of_queue(&self) -> Self {
        let capacity = Capacity { chunk: QUEUE_CHUNK, offset: RING_BYTES, ..self.capacity };
        Self { segment: self.segment.clone(), capacity, waiting: self.waiting, reader: Reader::new(0) }
    }

    pub(crate) fn waiting(&self) -> Waiting {
        self.waiting
    }

    /// Lets the others [read directly](Host::read_directly) from this rank. It comes before the first round.
    pub(crate) fn introduce(&self, rank: usize) {
        self.reader.introduce(self.process(rank));
    }

    fn process(&self, rank: usize) -> &Process {
        let offset = self.capacity.start_of(rank) + PAGE - size_of::<Process>();
        // SAFETY: the address is aligned, and all ranks use these bytes only as those atomics.
        unsafe { &*self.segment.address(offset, size_of::<Process>()).cast() }
    }

    fn token(&self) -> &AtomicU64 {
        // SAFETY: the start of the segment is aligned, and only ever used as this atomic.
        unsafe { AtomicU64::from_ptr(self.segment.address(0, size_of::<u64>()).cast()) }
    }

    #[inline(always)]
    fn header_offset(&self, slot: Slot) -> usize {
        self.capacity.start_of(slot.rank) + slot.index * HEADER_STRIDE
    }

    #[inline(always)]
    fn header(&self, slot: Slot) -> &Header {
        // SAFETY: the address is aligned, and all ranks use these bytes only as this header's atomics.
        unsafe { &*self.segment.address(self.header_offset(slot), size_of::<Header>()).cast() }
    }

    #[inline(always)]
    fn data_address(&self, slot: Slot, len: usize) -> *mut Byte {
        assert!(len <= self.capacity.chunk);
        let offset = if len <= Self::SHORT_DATA {
            self.header_offset(slot) + size_of::<Header>()
        } else {
            self.capacity.start_of(slot.rank) + PAGE + slot.index * self.capacity.chunk
        };
        self.segment.address(offset, len).cast()
    }
}

impl Host for SharedHost {
    #[inline(always)]
    fn chunk(&self) -> usize {
        self.capacity.chunk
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

    fn read_directly(&self, rank: usize, address: usize, to: &mut [Byte]) -> bool {
        self.reader.read(rank, self.process(rank), address, to)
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
