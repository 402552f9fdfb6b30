//! The communicator of a file or a window.

use std::ffi::c_int;
use std::ops::Deref;

use super::checked::Signature;
use super::communicator::Communicator;
use crate::api;
use crate::diagnostics;
use crate::error::Result;
use crate::lifecycle::{self, CallGuard, ThreadLevel};

/// A duplicate of the user's communicator, so that an object's collectives can run beside the user's own on another
/// thread, as they can in C. It is never accelerated, since only the library's own calls serve one-sided operations at
/// once.
#[derive(Debug)]
pub(crate) struct PrivateComm {
    duplicate: Communicator,
    /// Where checked mode compares the object's collectives. That is the user's communicator, so that they are compared
    /// with its own and with those of its other objects, unless threads may mix their order.
    compared_on: Communicator,
}

impl PrivateComm {
    /// Collective.
    pub(crate) fn new(parent: &Communicator) -> Result<Self> {
        let duplicate = parent.duplicate_for("duplicate")?;
        let compared_on =
            if diagnostics::checks() && !any_is_threaded(&duplicate)? { parent.plain() } else { duplicate.clone() };
        Ok(Self { duplicate, compared_on })
    }

    /// In checked mode, compares one of the object's collectives with the other ranks' calls.
    #[track_caller]
    #[inline]
    pub(crate) fn check(
        &self,
        name: &'static str,
        describe: impl FnOnce(&mut Signature) -> &mut Signature,
    ) -> Result<()> {
        self.compared_on.check_collective(name, describe)
    }
}

/// Whether any rank lets its threads call MPI at once. Collective.
fn any_is_threaded(comm: &Communicator) -> Result<bool> {
    let _guard = CallGuard::to_begin()?;
    let mut any = c_int::from(lifecycle::level() == Some(ThreadLevel::Multiple));
    // SAFETY: a live communicator, and one `int`.
    unsafe {
        api::MPI_Allreduce(api::MPI_IN_PLACE, (&raw mut any).cast(), 1, api::MPI_INT, api::MPI_MAX, comm.as_raw())
    }?;
    Ok(any != 0)
}

impl Deref for PrivateComm {
    type Target = Communicator;

    fn deref(&self) -> &Communicator {
        &self.duplicate
    }
}
