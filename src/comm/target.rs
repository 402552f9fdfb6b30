//! What a request acts on.

use std::any::Any;
use std::sync::Arc;

/// Keeps alive the MPI object that a request acts on, until the request is complete.
///
/// The request engine needs to know nothing more about the object, so it may be a communicator, a window or a file.
pub struct Target(Option<Arc<dyn Any + Send + Sync>>);

impl Target {
    /// For an object that lasts as long as MPI does. It costs no reference count.
    pub(crate) const PREDEFINED: Self = Self(None);

    #[inline(always)]
    pub(crate) fn new(owner: &Arc<impl Any + Send + Sync>) -> Self {
        Self(Some(owner.clone()))
    }

    /// Drops it. Unlike `drop`, this is sure to be inlined.
    #[inline(always)]
    pub(crate) fn release(self) {
        if let Some(owner) = self.0 {
            drop(owner);
        }
    }
}
