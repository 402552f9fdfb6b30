//! A counter that all ranks draw from.

use super::words::Words;
use crate::comm::Communicator;
use crate::diagnostics::Call;
use crate::error::Result;

/// Hands out the numbers 0, 1, 2 and so on, each to one caller, so that ranks can take tasks as they come free.
///
/// ```
/// # let mpi = cobre_mpi::Mpi::init()?;
/// # let world = mpi.world();
/// let tasks = ["a", "b", "c"];
/// let counter = cobre_mpi::rma::Counter::new(&world)?;
/// while let Some(task) = tasks.get(counter.next()? as usize) {
///     println!("rank {} does task {task}", world.rank());
/// }
/// # Ok::<(), cobre_mpi::Error>(())
/// ```
///
/// The number lies in rank 0's memory. If all ranks are on one node, drawing never waits for that rank. On several
/// nodes it waits until rank 0 next calls MPI, unless the network can add by itself. TCP cannot, so there keep rank 0's
/// tasks short.
///
/// Dropping a counter waits for no other rank, and the others can go on drawing.
#[derive(Debug)]
pub struct Counter(Words<1>);

impl Counter {
    /// Makes a counter at 0, with the calls of [`Window::allocate`](super::Window::allocate). Collective.
    ///
    /// # Errors
    /// Those of [`Window::allocate`](super::Window::allocate).
    #[track_caller]
    #[inline]
    pub fn new(comm: &Communicator) -> Result<Self> {
        Words::new(comm, "Counter::new").map(Self)
    }

    /// Gives the next number.
    ///
    /// Calls `MPI_Fetch_and_op` and `MPI_Win_flush`, or on one node only `MPI_Iprobe` now and then. Not collective.
    ///
    /// # Errors
    /// Only the [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    #[inline]
    pub fn next(&self) -> Result<u64> {
        const NAME: &str = "Counter::next";
        let call = Call::to_begin(NAME)?;
        self.0.fetch_add(&call, NAME, 0, 1)
    }
}
