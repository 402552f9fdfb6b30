//! Turning a panic into an error.

use super::{Error, Result};
use crate::lifecycle;

/// Runs `work`, and gives a panic in it as an error. Anywhere else, a panic ends the whole job.
///
/// It is for work that this rank does by itself or on [`comm_self`](crate::Mpi::comm_self), such as one case of a
/// parameter sweep. The panic's message is printed as usual, and what `work` has changed stays as it is. It makes no MPI
/// call, and is not collective.
///
/// **Do not communicate with other ranks inside `work`.** If the panic makes this rank miss a message or a collective,
/// the others either wait for ever, or are matched with this rank's next call and silently get the wrong data.
///
/// ```
/// # let mpi = cobre_mpi::Mpi::init()?;
/// # let world = mpi.world();
/// let table = vec![1.5, 2.5];
/// let looked_up = cobre_mpi::catch_panic(|| table[world.rank_usize() + 7]);
/// // All ranks go on, and can agree on what to do about it.
/// assert!(world.any(looked_up.is_err())?);
/// # Ok::<(), cobre_mpi::Error>(())
/// ```
///
/// A panic on another thread is caught too if it is passed on to `work`, as rayon and `thread::scope` do. These panics
/// still end the job:
///
/// - One on another thread, if `work` then returns as usual, or goes on for three seconds after that thread has died.
/// - One in the closure of a [`UserOp`](crate::UserOp).
/// - One inside a window's phase or under an [`rma::Mutex`](crate::rma::Mutex), and one that drops a window, a counter,
///   a mutex or [`Mpi`](crate::Mpi). The other ranks depend on those.
/// - Any, in a program that is built with `panic = "abort"`.
///
/// # Errors
/// [`Error::Panicked`], with the panic's message.
#[doc(alias = "catch_unwind")]
pub fn catch_panic<T>(work: impl FnOnce() -> T) -> Result<T> {
    lifecycle::catching(work).map_err(|payload| {
        let message = payload.downcast_ref::<&str>().copied().or(payload.downcast_ref::<String>().map(String::as_str));
        Error::Panicked(message.unwrap_or("with a value that is no text").into())
    })
}
