//! The communicator of a file or a window.

use std::ops::Deref;

use super::checked::Signature;
use super::communicator::Communicator;
use crate::error::Result;

/// A duplicate of the user's communicator, since an object's collectives have an order of their own, as in C. They can
/// run beside the user's on another thread, and pass the user's nonblocking ones. It is never accelerated, since only
/// the library's own calls serve one-sided operations at once.
#[derive(Debug)]
pub(crate) struct PrivateComm(Communicator);

impl PrivateComm {
    /// Collective.
    #[inline]
    pub(crate) fn new(parent: &Communicator) -> Result<Self> {
        parent.duplicate_for("duplicate").map(Self)
    }

    /// In checked mode, compares one of the object's collectives with the other ranks' calls on that object.
    #[track_caller]
    #[inline]
    pub(crate) fn check(
        &self,
        name: &'static str,
        describe: impl FnOnce(&mut Signature) -> &mut Signature,
    ) -> Result<()> {
        self.0.check_collective(name, describe)
    }
}

impl Deref for PrivateComm {
    type Target = Communicator;

    #[inline]
    fn deref(&self) -> &Communicator {
        &self.0
    }
}
