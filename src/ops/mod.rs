//! Operations as values.
//!
//! An operation holds its buffers and arguments, and checks them when it is carried out by
//! [`Communicator::run`]. The blocking methods of [`Communicator`] are short for that.
//!
//! ```
//! use cobre_mpi::{Mpi, ReduceOp, ops::Allreduce};
//!
//! let mpi = Mpi::init()?;
//! let world = mpi.world();
//! let totals = world.run(Allreduce::in_place(vec![1, 2], ReduceOp::Sum))?;
//! assert_eq!(totals, [world.size(), 2 * world.size()]);
//! # Ok::<(), cobre_mpi::Error>(())
//! ```
//!
//! A type of no size cannot be sent:
//!
//! ```compile_fail,E0080
//! # let mpi = cobre_mpi::Mpi::init().unwrap();
//! mpi.world().broadcast(&mut [[0_u8; 0]], 0).unwrap();
//! ```
//!
//! ```
//! # let mpi = cobre_mpi::Mpi::init().unwrap();
//! mpi.world().broadcast(&mut [[0_u8; 1]], 0).unwrap();
//! ```

mod allgatherv;
mod allreduce;
mod arrays;
mod barrier;
mod blocking;
mod broadcast;
mod buffer;
mod checks;
mod form;
mod large;

pub use allgatherv::Allgatherv;
pub use allreduce::Allreduce;
pub use barrier::Barrier;
pub use broadcast::Broadcast;
pub use buffer::{Buffer, BufferMut, Exchange};
use buffer::{Sealed, Span};
use form::Form;

pub use crate::blocks::Index;
use crate::{Communicator, Result};

/// One of the operations in this module.
pub trait Operation {
    /// What it gives back when it is complete: its buffers.
    type Output;

    /// Its name in error messages.
    #[doc(hidden)]
    const NAME: &'static str;

    /// Checks the arguments, and hands the MPI calls to `form`.
    ///
    /// # Safety
    /// The caller is inside the life cycle's gate, and leaves the buffers alone until the calls are complete.
    #[doc(hidden)]
    unsafe fn post<F: Form>(&mut self, comm: &Communicator, form: &mut F) -> Result<()>;

    /// Nothing else in a posted operation needs dropping, so this can be moved out of it.
    #[doc(hidden)]
    fn output(&mut self, _: Sealed) -> &mut Self::Output;
}
