//! Which MPI library is loaded, what it can do, and what it gets wrong.
//!
//! ```
//! use cobre_mpi::library::{self, Defect};
//!
//! let _mpi = cobre_mpi::Mpi::init()?;
//! println!("{}", library::loaded());
//! for defect in Defect::ALL.iter().filter(|defect| defect.is_present()) {
//!     println!("{} {}", defect.symptom(), defect.remedy());
//! }
//! # Ok::<(), cobre_mpi::Error>(())
//! ```

mod abilities;
mod algorithms;
mod defects;
mod group_tag;
mod identity;
mod mismatch;
mod parameters;
mod releases;
mod self_tests;
mod spawning;
mod status;

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub use abilities::{has_large_counts, launcher, procedures, stand_in_constants};
pub(crate) use algorithms::{may_abort_an_allreduce, may_abort_this_allreduce, reduces_alike_by_any_operation};
pub use defects::Defect;
pub(crate) use defects::{VARIABLE as DEFECTS_VARIABLE, assume_named_defects, find_defects, trusts_persistent};
pub(crate) use group_tag::create_group;
pub use identity::{Library, Vendor, loaded};
pub(crate) use mismatch::check_abi;
pub(crate) use parameters::preset_parameters;
pub use semver::Version;
pub(crate) use spawning::{hint_to_oversubscribe, obstacle_to_spawning, spawns_separate_jobs};
pub(crate) use status::bytes_in;

pub use crate::api::origin::FoundBy;

static INT_LIMIT: AtomicUsize = AtomicUsize::new(i32::MAX as usize);

/// The largest count that is passed as a C `int`.
#[inline]
pub(crate) fn int_limit() -> usize {
    INT_LIMIT.load(Relaxed)
}

/// Lets tests take the large-count routes with small data.
pub(crate) fn lower_int_limit(limit: usize) {
    INT_LIMIT.fetch_min(limit, Relaxed);
}

/// Whether the library aborts when about 262,000 requests are live at once.
pub(crate) fn has_a_request_limit() -> bool {
    static HAS_A_LIMIT: LazyLock<bool> = LazyLock::new(|| {
        let is_old_mpich = loaded().vendor() == Vendor::Mpich && *loaded().version() < Version::new(4, 3, 0);
        is_old_mpich || loaded().vendor() == Vendor::Other
    });
    *HAS_A_LIMIT
}

/// Whether everything that the library can do is done by the time that a call returns: it has no other process.
pub(crate) fn does_all_at_once() -> bool {
    static ANSWER: LazyLock<bool> = LazyLock::new(|| loaded().vendor() == Vendor::BuiltIn);
    *ANSWER
}
