//! How all ranks come to fail alike: one allreduce tells each whether any has failed, and whether their numbers match.

use crate::comm::Communicator;
use crate::data::ReduceOp;
use crate::error::{Error, Result};

/// What one rank brings to an agreement. Leave what is not needed at its default.
#[derive(Clone, Copy, Default)]
pub(crate) struct Report {
    pub(crate) has_failed: bool,
    /// A number that should be the same on all ranks.
    pub(crate) must_match: u64,
    /// A number of which the ranks want the greatest.
    pub(crate) amount: u64,
}

/// What every rank knows after [`Communicator::agree`].
pub(crate) struct Agreement {
    /// The highest rank that has failed.
    failed_rank: Option<i32>,
    /// Set if the ranks' [`Report::must_match`] differ.
    pub(crate) mismatch: Option<Mismatch>,
    pub(crate) greatest_amount: u64,
}

#[derive(Clone, Copy)]
pub(crate) struct Mismatch {
    pub(crate) least: u64,
    pub(crate) greatest: u64,
}

impl Agreement {
    /// Every agreement reduces this many words, so ranks that meet in different ones still make matching MPI calls.
    pub(crate) const WORDS: usize = 4;

    /// This rank's own result if that is an error or no rank has failed. Otherwise it is the error that `elsewhere`
    /// makes for a rank that has failed.
    pub(crate) fn outcome<T, E>(&self, own: Result<T, E>, elsewhere: impl FnOnce(i32) -> E) -> Result<T, E> {
        let value = own?;
        match self.failed_rank {
            Some(rank) => Err(elsewhere(rank)),
            None => Ok(value),
        }
    }

    /// [`Self::outcome`], with a copy of the failed rank's error. It is collective if a rank has failed.
    pub(crate) fn share_error<T>(&self, comm: &Communicator, own: Result<T>) -> Result<T> {
        let Some(rank) = self.failed_rank else { return own };
        let mut bytes = own.as_ref().err().map(Error::to_bytes).unwrap_or_default();
        comm.broadcast_vec(&mut bytes, rank)?;
        own.and(Err(Error::from_bytes(&bytes, rank)))
    }
}

impl Communicator {
    /// Tells every rank what all the ranks' reports come to. Collective.
    #[track_caller]
    #[inline]
    pub(crate) fn agree(&self, own: Report) -> Result<Agreement> {
        let failure = if own.has_failed { self.rank() as u64 + 1 } else { 0 };
        // The greatest complement is that of the least number.
        let mut words: [u64; Agreement::WORDS] = [own.amount, failure, own.must_match, !own.must_match];
        self.allreduce_inplace(&mut words, ReduceOp::Max)?;
        let [greatest_amount, failure, greatest, complement] = words;
        let least = !complement;
        Ok(Agreement {
            failed_rank: failure.checked_sub(1).map(|rank| rank as i32),
            mismatch: if least == greatest { None } else { Some(Mismatch { least, greatest }) },
            greatest_amount,
        })
    }

    /// Gives `own` if it is an error or every rank has succeeded, and otherwise the error that `elsewhere` makes for a
    /// rank that has failed. Collective.
    #[track_caller]
    pub(crate) fn agree_on_success<T>(&self, own: Result<T>, elsewhere: impl FnOnce(i32) -> Error) -> Result<T> {
        self.agree(Report { has_failed: own.is_err(), ..Report::default() })?.outcome(own, elsewhere)
    }

    /// [`Self::agree_on_success`], where the other ranks get a copy of the error of one that has failed. Collective.
    pub(crate) fn fail_together<T>(&self, own: Result<T>) -> Result<T> {
        self.agree(Report { has_failed: own.is_err(), ..Report::default() })?.share_error(self, own)
    }

    /// [`Self::fail_together`], which also fails with the error that `differ` makes unless all ranks give the same
    /// number. Collective.
    pub(crate) fn fail_unless_alike<T>(
        &self,
        own: Result<T>,
        number: u64,
        differ: impl FnOnce() -> Error,
    ) -> Result<T> {
        let agreement = self.agree(Report { has_failed: own.is_err(), must_match: number, amount: 0 })?;
        let value = agreement.share_error(self, own)?;
        if agreement.mismatch.is_some() { Err(differ()) } else { Ok(value) }
    }
}
