//! How all ranks come to fail alike: one allreduce tells each whether any has failed, and whether their numbers match.

use crate::comm::Communicator;
use crate::data::ReduceOp;
use crate::error::{Error, Result};

/// The least and the greatest of the ranks' values for one number.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Spread {
    pub(crate) least: u64,
    pub(crate) greatest: u64,
}

impl Spread {
    pub(crate) fn is_unanimous(self) -> bool {
        self.least == self.greatest
    }
}

/// What every rank knows after [`Communicator::agree`].
pub(crate) struct Agreement<const N: usize> {
    /// The highest rank that has failed.
    failed_rank: Option<i32>,
    pub(crate) spreads: [Spread; N],
}

/// The most numbers that one agreement takes.
const MOST_NUMBERS: usize = 2;

impl<const N: usize> Agreement<N> {
    /// [`Communicator::agree`], by a caller's own way to take the maximum of words over all ranks.
    pub(crate) fn by<E>(
        rank: i32,
        has_failed: bool,
        numbers: [u64; N],
        maximum: impl FnOnce(&mut [u64]) -> Result<(), E>,
    ) -> Result<Self, E> {
        const { assert!(N <= MOST_NUMBERS) };
        let mut words = [0; 1 + 2 * MOST_NUMBERS];
        let words = &mut words[..1 + 2 * N];
        if has_failed {
            words[0] = rank as u64 + 1;
        }
        // The greatest complement is that of the least number.
        for (pair, number) in words[1..].chunks_exact_mut(2).zip(numbers) {
            pair.copy_from_slice(&[!number, number]);
        }
        maximum(words)?;
        let failed_rank = words[0].checked_sub(1).map(|rank| rank as i32);
        let spreads =
            std::array::from_fn(|index| Spread { least: !words[1 + 2 * index], greatest: words[2 + 2 * index] });
        Ok(Self { failed_rank, spreads })
    }

    /// This rank's own result if that is an error or no rank has failed. Otherwise it is the error that `elsewhere`
    /// makes for a rank that has failed.
    pub(crate) fn outcome<T, E>(&self, own: Result<T, E>, elsewhere: impl FnOnce(i32) -> E) -> Result<T, E> {
        let value = own?;
        match self.failed_rank {
            Some(rank) => Err(elsewhere(rank)),
            None => Ok(value),
        }
    }
}

impl Communicator {
    /// Tells every rank whether any has failed, and the spread of each of some numbers. Collective.
    pub(crate) fn agree<const N: usize>(&self, has_failed: bool, numbers: [u64; N]) -> Result<Agreement<N>> {
        Agreement::by(self.rank(), has_failed, numbers, |words| self.allreduce_inplace(words, ReduceOp::Max))
    }

    /// Gives `own` if it is an error or every rank has succeeded, and otherwise the error that `elsewhere` makes for a
    /// rank that has failed. Collective.
    pub(crate) fn agree_on_success<T>(&self, own: Result<T>, elsewhere: impl FnOnce(i32) -> Error) -> Result<T> {
        self.agree(own.is_err(), [])?.outcome(own, elsewhere)
    }
}
