//! Keeping `MPI_Finalize` back while MPI is still using something.

use std::cell::Cell;
use std::mem;
use std::sync::atomic::{AtomicIsize, Ordering::SeqCst};

use super::fast_path::FastPath;
use super::{background, shutdown};

// The guards are counted in two parts, so that the fast path needs no atomic. A guard may be made in one part and
// dropped in the other, so either count may be negative.
thread_local! {
    static FAST_PATH_COUNT: Cell<isize> = const { Cell::new(0) };
}
static OTHER_COUNT: AtomicIsize = AtomicIsize::new(0);

/// While this lives, dropping `Mpi` does not call the real `MPI_Finalize`. The last one to be dropped then does.
#[derive(Debug)]
pub(crate) struct FinalizeGuard(());

impl FinalizeGuard {
    /// Make it before dropping the `CallGuard` of the call that it is to protect.
    #[inline(always)]
    pub(crate) fn new() -> Self {
        #[cold]
        fn new_slowly() -> FinalizeGuard {
            OTHER_COUNT.fetch_add(1, SeqCst);
            FinalizeGuard(())
        }
        match FastPath::enter() {
            Some(fast_path) => Self::new_on(fast_path),
            None => new_slowly(),
        }
    }

    #[inline(always)]
    pub(crate) fn new_on(_: FastPath) -> Self {
        FAST_PATH_COUNT.set(FAST_PATH_COUNT.get() + 1);
        Self(())
    }

    #[inline(always)]
    pub(crate) fn drop_on(self, _: FastPath) {
        FAST_PATH_COUNT.set(FAST_PATH_COUNT.get() - 1);
        mem::forget(self);
    }

    /// How many more guards this thread has made on the fast path than it has dropped there.
    #[inline(always)]
    pub(crate) fn count_on_fast_path() -> isize {
        FAST_PATH_COUNT.get()
    }

    /// Makes [`Self::count_on_fast_path`] the count of all guards, if this thread is on the fast path.
    pub(crate) fn gather_counts() {
        if FastPath::enter().is_some() {
            FAST_PATH_COUNT.set(FAST_PATH_COUNT.get() + OTHER_COUNT.swap(0, SeqCst));
        }
    }

    /// Only the main thread gets the right answer.
    pub(super) fn any_is_alive() -> bool {
        FAST_PATH_COUNT.get() + OTHER_COUNT.load(SeqCst) > 0
    }
}

impl Drop for FinalizeGuard {
    #[inline(always)]
    fn drop(&mut self) {
        #[cold]
        fn drop_slowly() {
            OTHER_COUNT.fetch_sub(1, SeqCst);
            shutdown::finalize_if_due();
        }
        match FastPath::enter() {
            Some(fast_path) => Self(()).drop_on(fast_path),
            None => drop_slowly(),
        }
    }
}

/// About how many requests there are besides those that [`FinalizeGuard::count_on_fast_path`] counts.
pub(crate) fn requests_off_fast_path() -> isize {
    OTHER_COUNT.load(SeqCst) + background::unfinished() as isize
}
