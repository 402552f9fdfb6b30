//! A mutex across ranks. Each rank draws a ticket, and waits until the rank before it has finished.

use super::targets::cannot_complete;
use super::words::Words;
use crate::comm::Communicator;
use crate::diagnostics::as_one_call;
use crate::error::Result;
use crate::lifecycle::{self, CallGuard};

const NAME: &str = "Mutex::lock";
/// The word that counts the tickets that have been drawn.
const DRAWN: usize = 0;
/// The word that counts the ranks that have finished, and so is the ticket whose turn it is.
const FINISHED: usize = 1;

/// Lets one rank at a time run a closure, such as a get and a put that belong together. Ranks take their turns in the
/// order in which they ask.
///
/// ```
/// use cobre_mpi::rma;
/// # let mpi = cobre_mpi::Mpi::init()?;
/// # let world = mpi.world();
/// // Rank 0 has the best score so far, and the rank that found it.
/// let mut best = rma::Window::<f64>::allocate(&world, 2)?;
/// let mut mutex = rma::Mutex::new(&world)?;
/// let own = [0.75, f64::from(world.rank())];
/// best.passive(|epoch| {
///     mutex.lock(|| {
///         let mut so_far = [0.0; 2];
///         epoch.get(&mut so_far, 0, 0)?;
///         if own[0] > so_far[0] { epoch.put(&own, 0, 0) } else { Ok(()) }
///     })
/// })?;
/// # assert_eq!(best.local(), own);
/// # Ok::<(), cobre_mpi::Error>(())
/// ```
///
/// It lies in rank 0's memory, and waits for that rank where a [`Counter`](super::Counter) does. Dropping it waits for
/// no other rank.
#[derive(Debug)]
pub struct Mutex(Words<2>);

impl Mutex {
    /// Makes a mutex, with the calls of [`Window::allocate`](super::Window::allocate). Collective.
    ///
    /// # Errors
    /// Those of [`Window::allocate`](super::Window::allocate).
    #[track_caller]
    #[inline]
    pub fn new(comm: &Communicator) -> Result<Self> {
        Words::new(comm, "Mutex::new").map(Self)
    }

    /// Waits until no other rank holds the mutex, and holds it while `body` runs, however that ends.
    ///
    /// Calls `MPI_Fetch_and_op`, or on one node only `MPI_Iprobe` while it waits. Not collective. Even at the
    /// thread level `Serialized`, other threads can call MPI while this one waits.
    ///
    /// # Errors
    /// The error of `body`, and the [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    pub fn lock<R>(&mut self, body: impl FnOnce() -> Result<R>) -> Result<R> {
        let _held = Held::wait_for(&self.0)?;
        body()
    }
}

struct Held<'a>(&'a Words<2>);

impl<'a> Held<'a> {
    #[track_caller]
    #[inline]
    fn wait_for(words: &'a Words<2>) -> Result<Self> {
        as_one_call(NAME, || {
            let ticket = words.fetch_add(&CallGuard::to_begin()?, NAME, DRAWN, 1)?;
            // Every later rank would wait for ever behind a ticket that is given up.
            lifecycle::wait_until(|| has_turn(words, ticket).unwrap_or_else(|error| cannot_complete(error)));
            Ok(Self(words))
        })
    }
}

/// Each look has a guard of its own, since another thread may need one to release a mutex that the holder waits for.
#[inline]
fn has_turn(words: &Words<2>, ticket: u64) -> Result<bool> {
    let guard = CallGuard::to_finish()?;
    if words.fetch_add(&guard, NAME, FINISHED, 0)? == ticket {
        return Ok(true);
    }
    // The holder may be waiting for this rank to serve a one-sided operation.
    words.comm().make_progress(&guard);
    Ok(false)
}

impl Drop for Held<'_> {
    #[inline]
    fn drop(&mut self) {
        lifecycle::abort_if_unwinding();
        let guard = CallGuard::to_finish().unwrap_or_else(|refusal| cannot_complete(refusal.into()));
        if let Err(error) = self.0.fetch_add(&guard, NAME, FINISHED, 1) {
            cannot_complete(error);
        }
    }
}
