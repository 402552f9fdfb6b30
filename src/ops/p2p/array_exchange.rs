//! A stencil's exchange, whose faces interleave in one array, so that no borrows can describe it.

use std::ops::Range;
use std::sync::Arc;
use std::{fmt, mem, slice};

use bytemuck::Pod;

use super::layout::{RecvLayout, SendLayout};
use super::transfers::{NAME, Transfer, Written, check_overlaps, check_own_messages, refused};
use crate::comm::{Communicator, envelope};
use crate::data::{Layout, RawBuffer};
use crate::diagnostics::{Call, as_one_call};
use crate::error::{MpiErrorClass, Result};
use crate::request::Pending;
use crate::request::status::Status;

/// The array, as an operation holds it. Each keeps it alive, even if it is forgotten or its drop is deferred.
type SharedArray<T> = RawBuffer<T, Arc<Vec<T>>>;

/// An array, and the messages into and out of it that each round repeats: the halo exchange of a stencil code.
///
/// [`Communicator::array_exchange`] makes one. During a round it lends the elements outside its receives' layouts, so
/// that the interior can be computed meanwhile. None of its methods is collective.
///
/// Wait for every round that you start. Dropping the exchange during a round drops the receives, so all that round's
/// messages are left for later receives.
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
/// let mut exchange = world.array_exchange(vec![0, 1, 2, 0, 3, 4], transfers)?;
///
/// exchange.start()?;
/// // No receive writes these, so they can be read during the round.
/// assert_eq!(exchange.get(1..3)?, [1, 2]);
/// assert_eq!(exchange.wait()?, [2, 1, 2, 4, 3, 4]);
/// # Ok::<(), cobre_mpi::Error>(())
/// ```
pub struct ArrayExchange<T: Pod> {
    /// In the order of `incoming`.
    receives: Vec<Pending<(SharedArray<T>, Status)>>,
    sends: Vec<Pending<SharedArray<T>>>,
    comm: Communicator,
    incoming: Vec<Transfer<T>>,
    outgoing: Vec<Transfer<T>>,
    written: Written<T>,
    array: Arc<Vec<T>>,
}

impl<T: Pod> Drop for ArrayExchange<T> {
    fn drop(&mut self) {
        self.receives.iter_mut().for_each(Pending::note_unreported);
    }
}

// SAFETY: its pointers are into the array, which it owns.
unsafe impl<T: Pod + Send + Sync> Send for ArrayExchange<T> {}
// SAFETY: through a shared reference it lends only what nothing writes.
unsafe impl<T: Pod + Send + Sync> Sync for ArrayExchange<T> {}

impl Communicator {
    /// Makes an exchange that owns `array`, and carries out `transfers` in each round. It makes no MPI call.
    ///
    /// # Errors
    /// Class `Buffer` if a layout does not fit the array, or if one that is received into overlaps any other. Class
    /// `Rank` or `Tag` if a peer or a tag is out of range. Class `Count` if a rank sends itself another length than it
    /// receives.
    pub fn array_exchange<T: Pod>(&self, array: Vec<T>, transfers: Vec<Transfer<T>>) -> Result<ArrayExchange<T>> {
        let mut incoming = Vec::new();
        let mut outgoing = Vec::new();
        for transfer in transfers {
            transfer.layout.check(NAME, array.len())?;
            if transfer.is_receive {
                envelope::incoming(NAME, self, transfer.peer, transfer.tag)?;
                incoming.push(transfer);
            } else {
                envelope::outgoing(NAME, self, transfer.peer, transfer.tag)?;
                outgoing.push(transfer);
            }
        }
        check_own_messages(self, &incoming, &outgoing)?;
        check_overlaps(&incoming, &outgoing)?;
        Ok(ArrayExchange {
            receives: Vec::new(),
            sends: Vec::new(),
            comm: self.clone(),
            written: Written::by(&incoming),
            incoming,
            outgoing,
            array: Arc::new(array),
        })
    }
}

impl<T: Pod> ArrayExchange<T> {
    fn idle_array(&mut self) -> Result<&mut Vec<T>> {
        Arc::get_mut(&mut self.array)
            .ok_or_else(|| refused(MpiErrorClass::Request, "a round is under way; wait for it first"))
    }

    /// Starts a round. Calls `MPI_Irecv` for each receive, and then `MPI_Isend` for each send.
    ///
    /// # Errors
    /// Class `Request` if a round is under way. Also the [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    pub fn start(&mut self) -> Result<()> {
        let _call = Call::to_begin("ArrayExchange::start")?;
        let array = self.idle_array()?;
        let len = array.len();
        let start = array.as_mut_ptr();
        // SAFETY: while any operation has the array, the exchange lends none of what they write, and nothing to write
        // to.
        let share = || unsafe { SharedArray::new(start, len, Arc::clone(&self.array)) };
        for Transfer { layout, peer, tag, .. } in &self.incoming {
            self.receives.push(self.comm.start(RecvLayout::new(share(), layout, *peer, *tag))?);
        }
        for Transfer { layout, peer, tag, .. } in &self.outgoing {
            self.sends.push(self.comm.start(SendLayout::new(share(), layout, *peer, *tag))?);
        }
        Ok(())
    }

    /// Whether a round has been started and not yet waited for. It makes no MPI call.
    pub fn is_active(&self) -> bool {
        !(self.receives.is_empty() && self.sends.is_empty())
    }

    /// Whether [`Self::wait`] would return at once. Calls `MPI_Test` for each message, which helps long ones along.
    ///
    /// # Errors
    /// The error of a message that has failed, and the [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    pub fn test(&mut self) -> Result<bool> {
        as_one_call("ArrayExchange::test", || {
            let mut all_are_complete = true;
            for receive in &mut self.receives {
                all_are_complete &= receive.test()?;
            }
            for send in &mut self.sends {
                all_are_complete &= send.test()?;
            }
            Ok(all_are_complete)
        })
    }

    /// Waits for the round to end, if one is under way, and lends the whole array. Calls `MPI_Wait` for each message.
    ///
    /// # Errors
    /// The first error among the messages, once all have ended: class `Count` for one that does not fill its layout, or
    /// class `Truncate` for one that is too long. Also the [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    pub fn wait(&mut self) -> Result<&mut [T]> {
        if self.is_active() {
            let _call = Call::to_finish("ArrayExchange::wait")?;
            let mut first_error = None;
            for (receive, transfer) in self.receives.drain(..).zip(&self.incoming) {
                if let Err(error) = receive.wait().and_then(|(_, status)| check_filled(&transfer.layout, status)) {
                    first_error.get_or_insert(error);
                }
            }
            for send in self.sends.drain(..) {
                if let Err(error) = send.wait() {
                    first_error.get_or_insert(error);
                }
            }
            if let Some(error) = first_error {
                return Err(error);
            }
        }
        self.array()
    }

    /// Lends some elements to read, also during a round. It makes no MPI call.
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
            return Err(refused(MpiErrorClass::Request, format_args!("element {element} is being received into")));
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

fn check_filled<T: Pod>(layout: &Layout<T>, Status { source, count, .. }: Status) -> Result<()> {
    if count == layout.len() as i64 || source == Communicator::PROC_NULL {
        return Ok(());
    }
    let problem = format_args!("rank {source} sent {count} elements for a layout of {}", layout.len());
    Err(refused(MpiErrorClass::Count, problem))
}

impl<T: Pod> fmt::Debug for ArrayExchange<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ArrayExchange").field("is_active", &self.is_active()).finish_non_exhaustive()
    }
}
