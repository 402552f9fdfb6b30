//! Windows: memory that other ranks can reach.

mod allocate;
mod handle;
mod lock;
mod shared_window;

pub use lock::{LockAllGuard, LockGuard, LockType};
pub use shared_window::SharedWindow;
