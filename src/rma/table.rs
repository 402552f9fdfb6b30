//! A table that the ranks of a node share, and only read.

use std::fmt::Display;
use std::ops::Deref;
use std::sync::atomic::{Ordering::SeqCst, fence};

use super::shared_window::SharedWindow;
use crate::base::digest;
use crate::base::plain::Plain;
use crate::comm::Communicator;
use crate::diagnostics::as_one_call;
use crate::error::{Error, MpiErrorClass, Result};

const NAME: &str = "SharedTable::new";
/// The rank of a node that holds the table and fills it.
const FIRST: i32 = 0;

/// A table of which each node has one copy. One rank of each node fills it, and from then on all can only read it, as a
/// slice.
///
/// ```
/// # let mpi = cobre_mpi::Mpi::init()?;
/// let table = cobre_mpi::rma::SharedTable::<f64>::new(&mpi.world(), 1000, |all| all.fill(2.5))?;
/// assert_eq!(table[999], 2.5);
/// # Ok::<(), cobre_mpi::Error>(())
/// ```
///
/// Dropping a table waits for no other rank, and the others can go on reading. Its memory goes back as that of a
/// [`SharedWindow`] does.
#[derive(Debug)]
pub struct SharedTable<T: Plain>(SharedWindow<T>);

impl<T: Plain> SharedTable<T> {
    /// Makes a table of `len` elements on each node of `comm`. The first rank of each node calls `fill` on zeros, while
    /// the other ranks wait. So `fill` must not wait for them. If it panics in a job of several ranks, the job ends.
    ///
    /// Calls `MPI_Win_allocate_shared`, and other collectives so that all ranks fail alike. Collective.
    ///
    /// # Errors
    /// On every rank: class `Arg` if the ranks give different lengths or their elements differ in size or alignment,
    /// and class `NoMem` if some node cannot back the table. Also the [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    pub fn new(comm: &Communicator, len: usize, fill: impl FnOnce(&mut [T])) -> Result<Self> {
        Self::try_new(comm, len, |all| {
            fill(all);
            Ok(())
        })
    }

    /// Does what [`SharedTable::new`] does, with a `fill` that can fail, such as one that reads a file. Collective.
    ///
    /// # Errors
    /// Those of [`SharedTable::new`]. If `fill` fails on any node, no rank gets a table. The rank on which it has failed
    /// gets that error, and the others get its text, in an error of class `Other`.
    #[track_caller]
    pub fn try_new<E>(comm: &Communicator, len: usize, fill: impl FnOnce(&mut [T]) -> Result<(), E>) -> Result<Self, E>
    where
        E: From<Error> + Display,
    {
        let (private, mut window) = Self::allocate(comm, len)?;
        let is_first = window.handle.comm.rank() == FIRST;
        let filled = if is_first { fill(window.local_slice_mut()) } else { Ok(()) };
        let failed = |error| Error::invalid(MpiErrorClass::Other, NAME, format_args!("filling failed: {error}"));
        let own = filled.as_ref().map_err(failed).copied();
        fence(SeqCst);
        let agreed = as_one_call(NAME, || private.fail_together(own));
        fence(SeqCst);
        filled?;
        agreed?;
        Ok(Self(window))
    }

    /// Also gives a duplicate to agree on. On `comm`, a collective that `fill` makes could pass for the word that the
    /// table is full.
    #[track_caller]
    fn allocate(comm: &Communicator, len: usize) -> Result<(Communicator, SharedWindow<T>)> {
        let _turn = comm.begin_collective(NAME, |call| call.elements::<T>(len))?;
        let private = comm.duplicate_for(NAME)?;
        let shape = digest::of_numbers([len, size_of::<T>(), align_of::<T>()]);
        private.fail_unless_alike(Ok(()), shape, || {
            let problem = format_args!("the ranks' tables differ, and this one has {len} × {} bytes", size_of::<T>());
            Error::invalid(MpiErrorClass::Arg, NAME, problem)
        })?;
        let node = private.split_shared()?;
        let own_len = if node.rank() == FIRST { len } else { 0 };
        let window = private.fail_together(SharedWindow::allocate(&node, own_len))?;
        Ok((private, window))
    }
}

impl<T: Plain> Deref for SharedTable<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        self.0.part(FIRST as usize)
    }
}
