//! Datatypes that Open MPI does not write past. See `Defect::TruncationOverrun`.
//!
//! It copies a long message straight into a receive buffer that it takes for contiguous, without looking at the
//! buffer's length. A run of bytes that is shifted up and then down again is the same run, but it no longer takes that
//! for contiguous, and fills it piece by piece with due checks.

use std::sync::OnceLock;

use super::datatype::Derived;
use crate::api::{MPI_Aint, MPI_Datatype};
use crate::error::Result;
use crate::lifecycle::{CallGuard, Handle};

const SHIFT: MPI_Aint = 8;
/// A program uses few lengths as a rule. This bounds the memory for one that uses many.
const CACHED: usize = 1 << 10;
/// A length is looked for in this many places.
const PLACES: usize = 8;

struct Cached {
    bytes: usize,
    datatype: Derived,
}

/// A hash table that only grows, so that it is read without a lock.
static CACHE: [OnceLock<Cached>; CACHED] = [const { OnceLock::new() }; CACHED];

/// A new datatype of that many bytes, which must be at least 1.
pub(crate) fn new(guard: &CallGuard, bytes: usize) -> Result<Derived> {
    Derived::elements::<u8>(guard, 0..bytes)?.shifted(guard, SHIFT)?.shifted(guard, -SHIFT)?.commit(guard)
}

/// Like [`new`], for a datatype that lasts until MPI ends. `None` if the cache has no room for it.
#[inline]
pub(crate) fn cached(guard: &CallGuard, bytes: usize) -> Result<Option<MPI_Datatype>> {
    // Multiplying by 2^64 over the golden ratio spreads lengths that are multiples of one number.
    let first = ((bytes as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (u64::BITS - CACHED.ilog2())) as usize;
    for place in first..first + PLACES {
        let place = &CACHE[place % CACHED];
        if place.get().is_none() {
            // Another thread may have been first, with this length or another.
            let _ = place.set(Cached { bytes, datatype: new(guard, bytes)? });
        }
        if let Some(cached) = place.get()
            && cached.bytes == bytes
        {
            return Ok(Some(cached.datatype.raw()));
        }
    }
    Ok(None)
}

/// # Safety
/// MPI ends next.
pub(crate) unsafe fn free_cached(guard: &CallGuard) {
    for cached in CACHE.iter().filter_map(OnceLock::get) {
        // SAFETY: a live datatype, which is never used or dropped afterwards.
        let _ = unsafe { cached.datatype.raw().free(guard) };
    }
}
