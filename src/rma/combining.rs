//! The accumulates that this crate carries out itself, since MPI takes only its own operations in a window.
//!
//! The origin takes a lock in the target's part, reads the elements, combines them and writes them back.

use super::targets::{RemoteAddress, Targets, cannot_complete, flush, longest_transfer};
use crate::api;
use crate::base::element::MpiDatatype;
use crate::base::pieces::pieces;
use crate::data::{Combiner, Operands, ReduceOp, Reduction};
use crate::error::Result;
use crate::lifecycle::{self, CallGuard};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

/// The bytes that are combined under one lock in shared memory, where they should stay in the processor's first cache.
const MAPPED_PIECE: usize = 4 << 10;
/// The same between nodes, where each piece takes four round trips.
const REMOTE_PIECE: usize = 128 << 10;
const FREE: u32 = 0;
const HELD: u32 = 1;

impl<T: MpiDatatype> Targets<T> {
    /// Combines `data` into the place, and gives the old value of the last element. It is complete when it returns.
    ///
    /// # Safety
    /// The place has room for `data`. An epoch is open, in which all ranks are locked unless the window is mapped.
    #[inline(never)]
    pub(super) unsafe fn combine(&self, guard: &CallGuard, data: &[T], to: RemoteAddress, op: ReduceOp) -> Result<T> {
        let combiner = Combiner::new(Reduction::<T>::resolve(op, "accumulate")?)?;
        let piece_bytes = if self.is_mapped() { MAPPED_PIECE } else { REMOTE_PIECE };
        let piece_len = (piece_bytes.min(longest_transfer()) / size_of::<T>()).max(1);
        let mut room = vec![T::zeroed(); 2 * piece_len.min(data.len())];
        let mut last = T::zeroed();
        for piece in pieces(data.len(), piece_len) {
            let at = to.after(piece.start * size_of::<T>());
            let (old, new) = room[..2 * piece.len()].split_at_mut(piece.len());
            // SAFETY: the piece lies in the place, and the caller vouches for the epoch. The operands are initialised
            // elements of the combiner's type.
            unsafe {
                lifecycle::wait_until(|| {
                    let has_lock = self.change_lock(guard, to.rank, FREE, HELD);
                    if !has_lock {
                        self.comm.make_progress(guard);
                    }
                    has_lock
                });
                // Other ranks would wait for ever for the lock, so a failure ends the job.
                self.get(guard, old, at).unwrap_or_else(|error| cannot_complete(error));
                self.complete_copies(guard, to.rank);
                let operands = Operands {
                    earlier: old.align_to().1,
                    later: data[piece].align_to().1,
                    result: new.align_to_mut().1,
                };
                combiner.combine(operands, size_of::<T>());
                self.replace(guard, new, at).unwrap_or_else(|error| cannot_complete(error));
                self.change_lock(guard, to.rank, HELD, FREE);
            }
            last = old[old.len() - 1];
        }
        Ok(last)
    }

    /// Whether the rank's lock was in the state `from`. It has 32 bits, for `Defect::CompareAndSwapCrash`.
    ///
    /// # Safety
    /// As for the epoch in [`Self::combine`].
    unsafe fn change_lock(&self, guard: &CallGuard, rank: i32, from: u32, to: u32) -> bool {
        let lock = self.lock_of(rank);
        // SAFETY: the lock is an aligned word of the window, which all ranks reach in this one way.
        unsafe {
            if let Some(address) = self.address_of(lock) {
                return AtomicU32::from_ptr(address.cast()).compare_exchange(from, to, SeqCst, SeqCst).is_ok();
            }
            let old = self.compare_and_swap_as(guard, api::MPI_UINT32_T, from, to, lock);
            old.unwrap_or_else(|error| cannot_complete(error)) == from
        }
    }

    /// Writes each element as a whole, since a fetch takes no lock. It is complete when it returns.
    ///
    /// # Safety
    /// As for [`Self::combine`], and the count fits an `int`.
    unsafe fn replace(&self, guard: &CallGuard, new: &[T], at: RemoteAddress) -> Result<()> {
        // SAFETY: the caller vouches for the epoch and for the place, which is aligned for any number.
        unsafe {
            if let Some(address) = self.address_of(at) {
                for (index, value) in new.iter().enumerate() {
                    address.cast::<T>().add(index).write_volatile(*value);
                }
                return Ok(());
            }
            self.accumulate_once(guard, new, at, api::MPI_REPLACE)?;
            flush(guard, self.raw, at.rank);
        }
        Ok(())
    }
}
