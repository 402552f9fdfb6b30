//! Windows: memory that other ranks can reach.

mod allocate;
mod handle;
mod late_access;
mod lock;
mod pages;
mod raw;
mod registry;
mod room;
mod shared_window;

pub use lock::{LockAllGuard, LockGuard, LockType};
pub(crate) use registry::free_all_windows;
pub use shared_window::SharedWindow;
