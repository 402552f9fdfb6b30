//! The communicator of a file or a window.

use std::ops::Deref;

use super::checked::Signature;
use super::communicator::Communicator;
use crate::error::Result;
use crate::lifecycle::{self, ThreadLevel};

/// A duplicate of the user's communicator, so that an object's collectives can run beside the user's own on another
/// thread, as they can in C. It is never accelerated, since only the library's own calls serve one-sided operations at
/// once.
#[derive(Debug)]
pub(crate) struct PrivateComm {
    duplicate: Communicator,
    parent: Communicator,
}

impl PrivateComm {
    /// Collective.
    pub(crate) fn new(parent: &Communicator) -> Result<Self> {
        let parent = parent.plain();
        Ok(Self { duplicate: parent.duplicate()?, parent })
    }

    /// In checked mode, compares one of the object's collectives with the other ranks' calls. Unless threads may mix
    /// their order, those include the calls on the user's communicator and on its other objects.
    #[inline]
    pub(crate) fn check(
        &self,
        name: &'static str,
        describe: impl FnOnce(&mut Signature) -> &mut Signature,
    ) -> Result<()> {
        let is_threaded = lifecycle::level() == Some(ThreadLevel::Multiple);
        if is_threaded { &self.duplicate } else { &self.parent }.check_collective(name, describe)
    }
}

impl Deref for PrivateComm {
    type Target = Communicator;

    fn deref(&self) -> &Communicator {
        &self.duplicate
    }
}
