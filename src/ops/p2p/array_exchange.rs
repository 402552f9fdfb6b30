//! A stencil's exchange, whose faces interleave in one array, so that no borrows can describe it.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};
use std::{fmt, mem, slice};

use super::cells::Cells;
use super::round::Round;
use super::transfers::{Transfer, Written, receives_and_sends, refused};
use crate::base::plain::Plain;
use crate::comm::Communicator;
use crate::diagnostics::{Call, as_one_call};
use crate::error::{Error, MpiErrorClass, Result};

/// How many boxes an exchange remembers to be readable during a round.
const REMEMBERED_BOXES: usize = 32;

struct KnownBox {
    dims: Vec<usize>,
    ranges: Vec<Range<usize>>,
}

/// An array, and the messages into and out of it that each round repeats: the halo exchange of a stencil code.
///
/// [`Communicator::collective_array_exchange`] or [`Communicator::array_exchange`] makes one. During a round it lends the
/// elements outside its receives' layouts, so that the interior can be computed meanwhile. None of its methods is
/// collective.
///
/// The exchange packs a transfer whose elements do not follow each other. One that it both sends and receives is a copy,
/// unless the exchange has a receive from any source that might get another rank's message.
///
/// Wait for every round that you start. Dropping the exchange during a round drops the receives. If a rank made the
/// exchange alone, that round's messages are then left for later receives.
///
/// ```
/// # let mpi = cobre_mpi::Mpi::init()?;
/// # let world = mpi.world();
/// # let left = 0;
/// # let right = 0;
/// use cobre_mpi::{Layout, Transfer};
///
/// // In an array of two rows and three columns, the last column goes right, and the first comes from the left.
/// let column = |index| Layout::subarray(&[2, 3], &[0..2, index..index + 1]);
/// let transfers = vec![Transfer::send(column(2)?, right, 0), Transfer::recv(column(0)?, left, 0)];
/// let mut exchange = world.collective_array_exchange(vec![0, 1, 2, 0, 3, 4], transfers)?;
///
/// exchange.start()?;
/// // No receive writes these, so they can be read during the round.
/// assert_eq!(exchange.get(1..3)?, [1, 2]);
/// assert_eq!(exchange.wait()?, [2, 1, 2, 4, 3, 4]);
/// # Ok::<(), cobre_mpi::Error>(())
/// ```
pub struct ArrayExchange<T: Plain> {
    round: Round<T>,
    written: Written<T>,
    /// Boxes that have none of those elements.
    readable: Mutex<Vec<KnownBox>>,
    /// Each operation on it keeps it alive, even if that is forgotten or its drop is deferred.
    array: Arc<Vec<T>>,
}

impl<T: Plain> Drop for ArrayExchange<T> {
    fn drop(&mut self) {
        self.round.abandon(&self.array);
    }
}

// SAFETY: its pointers are into the array, which it owns.
unsafe impl<T: Plain + Send + Sync> Send for ArrayExchange<T> {}
// SAFETY: through a shared reference it lends only what nothing writes.
unsafe impl<T: Plain + Send + Sync> Sync for ArrayExchange<T> {}

impl Communicator {
    /// Makes an exchange that owns `array`, and carries out `transfers` in each round. It makes no MPI call.
    ///
    /// A transfer to or from another rank is an ordinary message, which any receive or send can match. If all ranks make
    /// an exchange, [`Self::collective_array_exchange`] is faster.
    ///
    /// # Errors
    /// Class `Buffer` if a layout does not fit the array, or if one that is received into overlaps any other. Class
    /// `Rank` or `Tag` if a peer or a tag is out of range. Class `Count` if a rank sends itself another length than it
    /// receives. Class `NoMem` if there is no memory to pack the messages in.
    pub fn array_exchange<T: Plain>(&self, array: Vec<T>, transfers: Vec<Transfer<T>>) -> Result<ArrayExchange<T>> {
        let (incoming, outgoing) = receives_and_sends(self, array.len(), transfers)?;
        let round = Round::new(self, &incoming, &outgoing)?;
        Ok(ArrayExchange::new(array, round, Written::by(&incoming)))
    }

    /// Does what [`Self::array_exchange`] does, on all ranks together. A transfer then matches only a transfer of this
    /// call, so a mistake is an error here and not a hang later. Those within a node go through shared memory, and
    /// those for any other rank make one message. A rank must start as many rounds as its peers do.
    ///
    /// The library moves all transfers in checked mode, with `COBRE_MPI_ACCELERATE=0`, and if there is no shared memory.
    ///
    /// Calls `MPI_Comm_dup_with_info` and `MPI_Comm_split_type`, and makes the calls of [`Self::sparse_exchange`].
    /// Collective.
    ///
    /// # Errors
    /// All come on every rank. Class `Arg` if a transfer has a wildcard, or if nothing matches it. Class `Count` if its
    /// two ends differ in length, and class `Type` if the ranks' elements differ in size. Also those of
    /// [`Self::array_exchange`], and the [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    pub fn collective_array_exchange<T: Plain>(
        &self,
        array: Vec<T>,
        transfers: Vec<Transfer<T>>,
    ) -> Result<ArrayExchange<T>> {
        let _turn = self.begin_collective("collective_array_exchange", |call| call.element_type::<T>())?;
        let (incoming, outgoing) = self.fail_together(receives_and_sends(self, array.len(), transfers))?;
        let written = Written::by(&incoming);
        Ok(ArrayExchange::new(array, Round::collective(self, incoming, outgoing)?, written))
    }
}

impl<T: Plain> ArrayExchange<T> {
    fn new(array: Vec<T>, round: Round<T>, written: Written<T>) -> Self {
        Self { round, written, readable: Mutex::default(), array: Arc::new(array) }
    }

    fn idle_array(&mut self) -> Result<&mut Vec<T>> {
        let array = Arc::get_mut(&mut self.array).filter(|_| self.round.is_idle());
        array.ok_or_else(|| refused(MpiErrorClass::Request, "a round is under way; wait for it first"))
    }

    /// Starts a round. Calls `MPI_Irecv` and then `MPI_Isend`, for the transfers that are messages.
    ///
    /// # Errors
    /// Class `Request` if a round is under way. Also the [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    pub fn start(&mut self) -> Result<()> {
        let call = Call::to_begin("ArrayExchange::start")?;
        let start = self.idle_array()?.as_mut_ptr();
        // SAFETY: during a round the exchange lends nothing that a receive writes, and nothing to write to.
        unsafe { self.round.start(&call, start, &self.array) }
    }

    /// Whether a round has been started and not yet waited for. It makes no MPI call.
    pub fn is_active(&self) -> bool {
        self.round.is_active()
    }

    /// Whether [`Self::wait`] would return at once. Calls `MPI_Test` for each message, which helps long ones along.
    ///
    /// # Errors
    /// The error of a message that has failed, and the [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    pub fn test(&mut self) -> Result<bool> {
        as_one_call("ArrayExchange::test", || self.round.test())
    }

    /// Waits for the round to end, if one is under way, and lends the whole array. Calls `MPI_Wait` for each message.
    ///
    /// # Errors
    /// The first error among the messages, once all have ended: class `Count` for one that does not fill its layout, or
    /// class `Truncate` for one that is too long. Also the [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    pub fn wait(&mut self) -> Result<&mut [T]> {
        if self.is_active() {
            let call = Call::to_finish("ArrayExchange::wait")?;
            // SAFETY: nothing is lent, and the round has been started on this array.
            unsafe { self.round.finish(&call) }?;
        }
        self.array()
    }

    /// Lends a box of cells to read, also during a round. The array has these `dims`, and its last index runs fastest.
    /// It makes no MPI call.
    ///
    /// A box is checked only the first time, and a loop over its rows is then as fast as one over a slice.
    ///
    /// # Errors
    /// Class `Buffer` if `dims` do not have as many cells as the array, or if a range is not inside them. Otherwise
    /// those of [`Self::get`].
    pub fn cells<const N: usize>(&self, dims: [usize; N], ranges: [Range<usize>; N]) -> Result<Cells<'_, T, N>> {
        // SAFETY: only the box is read, which nothing writes before the next call that takes `&mut self` if it passes.
        let cells = unsafe { Cells::new(self.array.as_ptr(), self.array.len(), dims, ranges.clone()) }?;
        if !self.is_active() {
            return Ok(cells);
        }
        let mut readable = self.readable.lock().unwrap_or_else(PoisonError::into_inner);
        if !readable.iter().any(|known| known.dims == dims && known.ranges == ranges) {
            if let Some(element) = cells.runs().find_map(|run| self.written.first_in(&run)) {
                return Err(being_received(element));
            }
            readable.truncate(REMEMBERED_BOXES - 1);
            readable.insert(0, KnownBox { dims: dims.to_vec(), ranges: ranges.to_vec() });
        }
        Ok(cells)
    }

    /// Lends some elements to read, also during a round. It makes no MPI call, but checks them each time, so a stencil
    /// should use [`Self::cells`].
    ///
    /// # Errors
    /// Class `Buffer` if the range is not inside the array. Class `Request` if a round is under way, and any of
    /// the elements is in a receive's layout, even if that receive's peer is `PROC_NULL`.
    pub fn get(&self, range: Range<usize>) -> Result<&[T]> {
        let len = self.array.len();
        if range.start > range.end || range.end > len {
            return Err(refused(MpiErrorClass::Buffer, format_args!("{range:?} is not inside {len} elements")));
        }
        if self.is_active()
            && let Some(element) = self.written.first_in(&range)
        {
            return Err(being_received(element));
        }
        // SAFETY: the range is inside, and nothing writes it before the next call that takes `&mut self`.
        Ok(unsafe { slice::from_raw_parts(self.array.as_ptr().add(range.start), range.len()) })
    }

    /// Lends the whole array, to read or write between rounds. It makes no MPI call.
    ///
    /// # Errors
    /// Class `Request` if a round is under way.
    pub fn array(&mut self) -> Result<&mut [T]> {
        self.idle_array().map(Vec::as_mut_slice)
    }

    /// Swaps the array for another, with no copy. It makes no MPI call.
    ///
    /// # Errors
    /// Class `Request` if a round is under way, and class `Buffer` if the two differ in length.
    pub fn swap(&mut self, other: &mut Vec<T>) -> Result<()> {
        let array = self.idle_array()?;
        if array.len() != other.len() {
            let problem = format!("the other array has {} elements, not {}", other.len(), array.len());
            return Err(refused(MpiErrorClass::Buffer, problem));
        }
        mem::swap(array, other);
        Ok(())
    }

    /// Waits as [`Self::wait`] does, ends the exchange, and gives the array back.
    ///
    /// # Errors
    /// Those of [`Self::wait`]. The array is then dropped.
    #[track_caller]
    pub fn into_array(mut self) -> Result<Vec<T>> {
        self.wait()?;
        self.idle_array().map(mem::take)
    }
}

#[inline]
fn being_received(element: usize) -> Error {
    refused(MpiErrorClass::Request, format_args!("element {element} is being received into"))
}

impl<T: Plain> fmt::Debug for ArrayExchange<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ArrayExchange").field("is_active", &self.is_active()).finish_non_exhaustive()
    }
}
