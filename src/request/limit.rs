//! Counting the live requests once there are many, for libraries that abort when they run out.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::error::{Error, MpiErrorClass, Result};
use crate::library;
use crate::lifecycle::{self, FinalizeGuard};

/// The library has room for 262,144. The rest are for its own, and for those that were started before there were many.
const LIMIT: usize = 260_000;
/// A new request is counted if its scope, or the process outside scopes, already has this many.
pub(crate) const MANY: usize = 256;

/// Whether the process has [`MANY`] requests outside scopes.
pub(crate) fn process_has_many() -> bool {
    FinalizeGuard::gather_counts();
    FinalizeGuard::count() + lifecycle::unfinished_tasks() as isize >= MANY as isize
}

/// A quicker [`process_has_many`] for the shortcut, which has no background tasks. A negative count says nothing.
#[inline]
pub(crate) fn main_thread_may_have_many() -> bool {
    FinalizeGuard::count_on_main_thread() as usize >= MANY
}

static LIVE: AtomicUsize = AtomicUsize::new(0);

/// One request is counted for as long as this lives.
pub(crate) struct Counted(());

impl Counted {
    /// `None` if the library has no limit.
    pub(crate) fn new(operation: &str) -> Result<Option<Self>> {
        if !library::has_a_request_limit() {
            return Ok(None);
        }
        let counted = Self(());
        if LIVE.fetch_add(1, Relaxed) >= LIMIT {
            let problem =
                format_args!("{LIMIT} requests are live, which is all that this library takes; wait for some");
            return Err(Error::invalid(MpiErrorClass::Request, operation, problem));
        }
        Ok(Some(counted))
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        LIVE.fetch_sub(1, Relaxed);
    }
}
