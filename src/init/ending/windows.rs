//! Finalising takes the windows' memory away, and Rust lets other threads run until the very end.

use crate::base::threads;
use crate::rma;

pub(super) const IN_USE: &str = "it exits while a window is alive, and another of its threads is running and may use it. \
                                 Drop the window or end the thread first";

pub(super) fn may_be_in_use() -> bool {
    rma::has_live_windows() && !threads::others_are_parked()
}
