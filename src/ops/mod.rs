//! Operations as values.
//!
//! An operation holds its buffers, borrowed or owned, and gives them back when it is complete. Its arguments are
//! checked when it is carried out, in one of these ways:
//!
//! | Form | With | Buffers |
//! |---|---|---|
//! | Blocking | [`Communicator::run`], or the method of the same name | any |
//! | Started | [`Communicator::start`] | owned |
//! | Started | [`Scope::start`](crate::Scope::start) | any that outlive the scope |
//! | Persistent | [`Communicator::persistent`] | owned |
//!
//! Counts and displacements are copied if need be, so they never have to outlive the call that takes them.
//! Arguments that matter only at the root are checked only there, and may be empty elsewhere.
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

macro_rules! gives_back_its_buffers {
    () => {
        #[inline(always)]
        fn output(&mut self, _: $crate::ops::Sealed) -> &mut Self::Output {
            &mut self.buffers
        }
    };
}

mod allgather;
mod allgatherv;
mod allreduce;
mod alltoall;
mod alltoallv;
mod alltoallw;
mod arrays;
mod barrier;
mod blocking;
mod broadcast;
mod buffer;
mod checks;
pub(crate) mod envelope;
mod fixed;
pub(crate) mod form;
mod gather;
mod gatherv;
mod laid_out;
mod large;
mod neighbor_allgather;
mod neighbor_allgatherv;
mod neighbor_alltoall;
mod neighbor_alltoallv;
mod probe;
mod recv;
mod recv_matched;
mod reduce;
mod reduce_scatter;
mod reduce_scatter_block;
mod reducing;
mod scan;
mod scatter;
mod scatterv;
mod send;
mod sendrecv;

pub use allgather::Allgather;
pub use allgatherv::Allgatherv;
pub use allreduce::Allreduce;
pub use alltoall::Alltoall;
pub use alltoallv::Alltoallv;
pub use barrier::Barrier;
pub use broadcast::Broadcast;
use buffer::Span;
pub use buffer::{Buffer, BufferMut, Exchange};
pub(crate) use buffer::{Raw, Sealed};
pub(crate) use fixed::FixedBlocks;
use form::Form;
pub use gather::Gather;
pub use gatherv::Gatherv;
pub use laid_out::{RecvLayout, SendLayout};
pub use neighbor_allgather::NeighborAllgather;
pub use neighbor_allgatherv::NeighborAllgatherv;
pub use neighbor_alltoall::NeighborAlltoall;
pub use neighbor_alltoallv::NeighborAlltoallv;
pub use recv::RecvFrom;
pub use recv_matched::{Message, RecvMatched};
pub use reduce::Reduce;
pub use reduce_scatter::ReduceScatter;
pub use reduce_scatter_block::ReduceScatterBlock;
pub use scan::Scan;
pub use scatter::Scatter;
pub use scatterv::Scatterv;
pub use send::SendTo;

pub use crate::blocks::Index;
use crate::request::{Kind, Outcome};
use crate::{Communicator, Result};

/// One of the operations in this module.
pub trait Operation {
    /// What it gives back when it is complete: its buffers, and for a receive the [`Status`](crate::Status).
    type Output: Outcome;

    /// Its name in error messages.
    #[doc(hidden)]
    const NAME: &'static str;

    #[doc(hidden)]
    const KIND: Kind = Kind::Collective;

    /// Checks the arguments, and hands the MPI calls to `form`.
    ///
    /// # Safety
    /// The caller is inside the life cycle's gate, and leaves the buffers alone until the calls are complete.
    #[doc(hidden)]
    unsafe fn post<F: Form>(&mut self, comm: &Communicator, form: &mut F) -> Result<()>;

    #[doc(hidden)]
    #[inline(always)]
    fn sent_tag(&self) -> i32 {
        0
    }

    /// For a send or a receive, its peer and its tag.
    #[doc(hidden)]
    fn envelope(&self) -> Option<(i32, i32)> {
        None
    }

    /// Nothing else in a posted operation needs dropping, so this can be moved out of it.
    #[doc(hidden)]
    fn output(&mut self, _: Sealed) -> &mut Self::Output;
}
