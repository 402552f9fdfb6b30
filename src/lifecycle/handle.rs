//! An MPI handle that frees itself.

use std::mem::ManuallyDrop;

use super::calls;
use super::guard::CallGuard;
use crate::api;

/// A kind of MPI handle that can be freed without waiting for other ranks.
pub(crate) trait Handle: Copy + Send + 'static {
    /// Whether dropping the handle's owner frees it. A null or predefined handle is never freed.
    fn needs_freeing(self) -> bool;

    /// Calls the `MPI_..._free` procedure.
    ///
    /// # Safety
    /// The handle is live, and this is its last use.
    unsafe fn free(self, guard: &CallGuard) -> Result<(), api::Error>;
}

/// Frees its handle when it is dropped, on any thread and at any time.
///
/// On a thread that may not call MPI, the freeing is deferred. After the real `MPI_Finalize` there is nothing left to
/// free. A failure to free is ignored, since nobody could act on it.
#[derive(Debug)]
pub(crate) struct OwnedHandle<H: Handle>(H);

impl<H: Handle> OwnedHandle<H> {
    /// # Safety
    /// The handle is live or needs no freeing, and nothing else frees it.
    pub(crate) unsafe fn new(raw: H) -> Self {
        Self(raw)
    }

    #[inline]
    pub(crate) fn raw(&self) -> H {
        self.0
    }

    /// The handle, for a procedure that may replace it.
    ///
    /// # Safety
    /// What is left there is fit for [`Self::new`].
    pub(crate) unsafe fn raw_mut(&mut self) -> &mut H {
        &mut self.0
    }

    /// Gives the handle up without freeing it.
    pub(crate) fn into_raw(self) -> H {
        ManuallyDrop::new(self).0
    }

    /// Frees the handle at once, where a drop might be deferred.
    pub(crate) fn free_now(self, guard: &CallGuard) {
        let raw = self.into_raw();
        if raw.needs_freeing() {
            // SAFETY: the handle was ours alone, and its owner is gone.
            let _ = unsafe { raw.free(guard) };
        }
    }
}

impl<H: Handle> Drop for OwnedHandle<H> {
    fn drop(&mut self) {
        let raw = self.0;
        if raw.needs_freeing() {
            calls::release(move |guard| {
                // SAFETY: the handle was ours alone, and its owner is gone.
                let _ = unsafe { raw.free(guard) };
            });
        }
    }
}
