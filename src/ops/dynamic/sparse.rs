//! An exchange in which only the senders know their destinations.
//!
//! It is the nonblocking consensus of Hoefler, Siebert and Lumsdaine (2010). The sends are synchronous, and a rank
//! enters a nonblocking barrier once its own have been matched. So when the barrier is complete, all messages have been.

use std::collections::VecDeque;
use std::sync::PoisonError;

use super::collectives::check_element_sizes;
use crate::base::opaque::Opaque;
use crate::comm::Communicator;
use crate::data::Sendable;
use crate::error::{Error, MpiErrorClass, Result};
use crate::lifecycle;
use crate::ops::collective::barrier::Barrier;
use crate::ops::p2p::send::SendTo;
use crate::ops::reduction::agreement::Report;
use crate::request::scope;

const NAME: &str = "sparse_exchange";
const TAG: i32 = 0;
/// How many sends are under way at once. Some libraries run out of requests.
const MOST_SENDS: usize = 1024;

/// How a rank stands with the private duplicate of an earlier call, from best to worst.
enum Duplicate {
    IsKept,
    IsMissing,
    CannotBeKept,
}

impl Communicator {
    /// Sends each vector to the rank that it is paired with, and gives the vectors that were sent to this rank, each
    /// with its sender. They are in the order of their senders, and one sender's are in the order in which it gave them.
    /// A destination may be this rank itself, or [`Self::PROC_NULL`].
    ///
    /// No rank needs to know who sends to it, and none needs memory or time for each rank of the communicator.
    ///
    /// Calls `MPI_Allreduce` to check the arguments, and then `MPI_Issend`, `MPI_Improbe`, `MPI_Mrecv` and
    /// `MPI_Ibarrier`. The first call also makes a duplicate with `MPI_Comm_dup_with_info`, which the communicator keeps.
    /// Collective.
    ///
    /// ```
    /// # let mpi = cobre_mpi::Mpi::init()?;
    /// # let world = mpi.world();
    /// // Only the last rank has something to say, and only to rank 0.
    /// let last = world.size() - 1;
    /// let outgoing = if world.rank() == last { vec![(0, vec![1.5, 2.5])] } else { vec![] };
    /// for (source, values) in world.sparse_exchange(outgoing)? {
    ///     assert_eq!((world.rank(), source, values), (0, last, vec![1.5, 2.5]));
    /// }
    /// # Ok::<(), cobre_mpi::Error>(())
    /// ```
    ///
    /// # Errors
    /// Class `Rank`, on every rank, if a destination is no rank. Also those of [`Self::allgatherv_vec`], except that
    /// only the rank that runs out of memory gets class `NoMem`.
    #[track_caller]
    pub fn sparse_exchange<T: Sendable>(
        &self,
        messages: impl IntoIterator<Item = (i32, Vec<T>)>,
    ) -> Result<Vec<(i32, Vec<T>)>> {
        let messages = Vec::from_iter(messages);
        let _turn = self.begin_collective(NAME, |call| call.element_type::<Opaque<T>>())?;
        // The messages must not meet the user's own. The agreement keeps them from those of the exchange before.
        let target = self.target();
        let spare = target.spare().map(|spare| move || spare.lock().unwrap_or_else(PoisonError::into_inner));
        let kept = spare.and_then(|spare| spare().take());
        let own = match (&spare, &kept) {
            (None, _) => Duplicate::CannotBeKept,
            (_, None) => Duplicate::IsMissing,
            _ => Duplicate::IsKept,
        };
        let worst = self.agree_on_arguments(&messages, own)?;
        let private = match kept {
            Some(kept) if worst == Duplicate::IsKept as u64 => kept,
            _ => Box::new(self.duplicate_for(NAME)?),
        };
        let mut arrived = Vec::new();
        let mut receive_some = || -> Result<()> {
            match private.improbe(Self::ANY_SOURCE, TAG)? {
                // A message that is refused is no reason to leave the other ranks waiting.
                Some(message) => {
                    arrived.push(private.receive_whole(message).map(|(values, status)| (status.source, values)));
                }
                None => lifecycle::pause(),
            }
            Ok(())
        };
        scope(|s| {
            let mut unsent = messages.iter();
            let mut sends = VecDeque::new();
            loop {
                for (dest, values) in unsent.by_ref().take(MOST_SENDS - sends.len()) {
                    sends.push_back(s.start(&private, SendTo::new(Opaque::slice(values), *dest, TAG).synchronous())?);
                }
                let Some(mut oldest) = sends.pop_front() else { break };
                while !oldest.test()? {
                    receive_some()?;
                }
                oldest.wait()?;
            }
            let mut barrier = s.start(self, Barrier)?;
            while !barrier.test()? {
                receive_some()?;
            }
            Ok(())
        })?;
        let mut arrived = arrived.into_iter().collect::<Result<Vec<_>>>()?;
        arrived.sort_by_key(|(source, _)| *source);
        // After an error, messages may be left on it.
        if let Some(spare) = spare.filter(|_| worst != Duplicate::CannotBeKept as u64) {
            *spare() = Some(private);
        }
        Ok(arrived)
    }

    /// It gives the number of the worst `duplicate` of any rank. Collective.
    fn agree_on_arguments<T>(&self, messages: &[(i32, Vec<T>)], duplicate: Duplicate) -> Result<u64> {
        let is_wrong = |dest: &i32| !(0..self.size()).contains(dest) && *dest != Self::PROC_NULL;
        let own = match messages.iter().map(|(dest, _)| *dest).find(is_wrong) {
            Some(dest) => Err(format!("a destination is {dest}, but there are {} ranks", self.size())),
            None => Ok(()),
        };
        let agreement = self.agree(Report {
            has_failed: own.is_err(),
            must_match: size_of::<T>() as u64,
            amount: duplicate as u64,
        })?;
        let agreed = agreement.outcome(own, |rank| format!("rank {rank} has a destination that is no rank"));
        agreed.map_err(|problem| Error::invalid(MpiErrorClass::Rank, NAME, problem))?;
        let sizes = agreement.mismatch.into_iter().flat_map(|sizes| [sizes.greatest, sizes.least]);
        check_element_sizes::<T>(NAME, sizes.map(|size| size as usize))?;
        Ok(agreement.greatest_amount)
    }
}
