//! Checked mode: a rehearsal in which a collective makes its checks and gives its signature, but no MPI call.

use std::any::Any;

use super::{Called, Calls, Mode};
use crate::api::{MPI_Comm, MPI_Info, MPI_Request};
use crate::comm::Communicator;
use crate::comm::checked::{CallMode, Signature, SignatureExchange};
use crate::diagnostics;
use crate::error::{Error, Result};
use crate::lifecycle::CallGuard;
use crate::request::operation::{Kind, Operation};

/// In checked mode, compares a collective with the other ranks' calls, and waits for the answer.
pub(super) fn compare<O: Operation>(
    guard: &CallGuard,
    comm: &Communicator,
    mode: CallMode,
    operation: &mut O,
) -> Result<()> {
    match start_comparing(guard, comm, mode, operation)? {
        Some(exchange) => exchange.wait(guard),
        None => Ok(()),
    }
}

/// Like [`compare`], without waiting. `None` if there is nothing to compare.
pub(super) fn start_comparing<O: Operation>(
    guard: &CallGuard,
    comm: &Communicator,
    mode: CallMode,
    operation: &mut O,
) -> Result<Option<SignatureExchange>> {
    if O::KIND != Kind::Collective || !diagnostics::checks() {
        return Ok(None);
    }
    let mut rehearsal = Checked { guard, signature: Signature::new(mode, O::NAME) };
    // SAFETY: this mode makes no call, so nothing uses the buffers.
    if let Err(error) = unsafe { operation.post(comm, &mut rehearsal) } {
        rehearsal.signature.fails(error);
    }
    SignatureExchange::start(guard, comm, rehearsal.signature).map(Some)
}

struct Checked<'g> {
    guard: &'g CallGuard,
    signature: Signature,
}

impl Mode for Checked<'_> {
    type Stop = Error;
    const IS_BLOCKING: bool = true;

    fn guard(&self) -> &CallGuard {
        self.guard
    }

    fn post(
        &mut self,
        _: &Communicator,
        _: Calls<
            impl FnOnce(&CallGuard, MPI_Comm) -> Called,
            impl Fn(MPI_Comm, *mut MPI_Request) -> Called + 'static,
            impl FnOnce(MPI_Comm, MPI_Info, *mut MPI_Request) -> Called,
        >,
    ) -> Result<()> {
        Ok(())
    }

    fn declare(&mut self, describe: impl FnOnce(&mut Signature) -> &mut Signature) {
        describe(&mut self.signature);
    }

    fn keep(&mut self, _: impl Any) {}

    fn before(&mut self, _: impl Fn() + 'static) {}

    fn after(&mut self, _: impl Fn() + 'static) {}
}
