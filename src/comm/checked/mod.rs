//! Checked mode's comparison of the ranks' collective calls, which gives errors instead of hangs.
//!
//! It lies here because making a communicator is collective too. The engine applies it to operations.

mod exchange;
mod signature;

pub(crate) use exchange::SignatureExchange;
pub(crate) use signature::{Mode, Signature};

use crate::comm::communicator::Communicator;
use crate::comm::inbox;
use crate::comm::turn::Turn;
use crate::diagnostics::{self, Call};
use crate::error::{Error, Result};
use crate::lifecycle::CallGuard;

impl Communicator {
    /// In checked mode, compares with the other ranks a collective that is not an `Operation`. `describe` adds what
    /// they must agree on. In any mode, it comes just before the collective blocks.
    #[track_caller]
    #[inline]
    pub(crate) fn check_collective(
        &self,
        name: &'static str,
        describe: impl FnOnce(&mut Signature) -> &mut Signature,
    ) -> Result<()> {
        if inbox::is_in_use() {
            inbox::before_blocking(&CallGuard::to_finish()?);
        }
        if !diagnostics::checks() {
            return Ok(());
        }
        let mut signature = Signature::new(Mode::Blocking, name);
        describe(&mut signature);
        self.compare_signatures(signature)
    }

    #[track_caller]
    fn compare_signatures(&self, signature: Signature) -> Result<()> {
        let turn = Turn::take(Call::to_finish(signature.name)?, self);
        SignatureExchange::start(turn.guard(), self, signature)?.wait(turn.guard())
    }

    /// Takes the [turn](Self::take_turn) for such a collective, and [checks](Self::check_collective) it.
    #[track_caller]
    #[inline]
    pub(crate) fn begin_collective(
        &self,
        name: &'static str,
        describe: impl FnOnce(&mut Signature) -> &mut Signature,
    ) -> Result<Turn> {
        let turn = self.take_turn(name)?;
        self.check_collective(name, describe)?;
        Ok(turn)
    }

    /// Passes on the result of this rank's checks of such a collective's arguments. In checked mode, it first tells the
    /// other ranks if they have failed.
    #[track_caller]
    #[inline]
    pub(crate) fn check_arguments<T, E: ToString>(&self, name: &'static str, checked: Result<T, E>) -> Result<T, E> {
        if let Err(error) = &checked {
            let _ = self.check_collective(name, |call| call.fails(Error::Internal(error.to_string())));
        }
        checked
    }
}
