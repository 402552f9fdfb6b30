//! Operations as values, which can be run in blocking, nonblocking or persistent mode.
//!
//! An operation, such as [`Allreduce`] or [`SendTo`], holds its arguments and its buffers. Making one makes no MPI call
//! and cannot fail. You then choose the mode in which to run it, and get its buffers back when it is complete.
//!
//! | Mode | C call, for an [`Allreduce`] | Run it with | Buffers |
//! |---|---|---|---|
//! | Blocking | `MPI_Allreduce` | [`Communicator::run`], or the method of the same name | borrowed or owned |
//! | Nonblocking | `MPI_Iallreduce` | [`Communicator::start`] | owned |
//! | Nonblocking | `MPI_Iallreduce` | [`Scope::start`](crate::Scope::start) | owned, or borrowed from outside the scope |
//! | Persistent | `MPI_Allreduce_init` | [`Communicator::persistent`] | owned |
//!
//! [`Communicator::run`]: crate::Communicator::run
//! [`Communicator::start`]: crate::Communicator::start
//! [`Communicator::persistent`]: crate::Communicator::persistent
//!
//! An operation's arguments are checked when it is run, and each operation lists the errors that this can give.
//! Arguments that matter only at the root may be empty elsewhere. Counts and displacements are copied if need be, so
//! they never have to outlive the call that takes them. The displacement of an empty block is ignored.
//!
//! Any buffer may have more than 2^31 - 1 elements. The call is then the large-count one, such as `MPI_Allreduce_c`, or
//! is emulated on a library that lacks it. In an operation that takes counts, so long a block needs `usize` counts, and
//! with `i32` counts is an error of class `Count`.
//!
//! Where a library has a [defect](crate::library::Defect), another C call may stand in for the one that is named here.
//! The manual's page on libraries lists every such case.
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

mod collective;
#[cfg(feature = "ferrompi-requests")]
pub(crate) mod compat;
pub(crate) mod dynamic;
pub(crate) mod inter;
mod neighbor;
pub(crate) mod p2p;
mod reduction;
mod support;

pub use collective::allgather::Allgather;
pub use collective::allgatherv::Allgatherv;
pub use collective::alltoall::Alltoall;
pub use collective::alltoallv::Alltoallv;
pub use collective::barrier::Barrier;
pub use collective::broadcast::Broadcast;
pub use collective::gather::Gather;
pub use collective::gatherv::Gatherv;
pub use collective::scatter::Scatter;
pub use collective::scatterv::Scatterv;
pub use inter::PointToPoint;
pub use neighbor::allgather::NeighborAllgather;
pub use neighbor::allgatherv::NeighborAllgatherv;
pub use neighbor::alltoall::NeighborAlltoall;
pub use neighbor::alltoallv::NeighborAlltoallv;
pub(crate) use neighbor::fixed::FixedBlocks;
pub use p2p::layout::{RecvLayout, SendLayout};
pub use p2p::recv::RecvFrom;
pub use p2p::recv_matched::{Message, RecvMatched};
pub use p2p::recv_vec::RecvVec;
pub use p2p::send::SendTo;
pub(crate) use reduction::agreement::{Agreement, Mismatch, Report};
pub use reduction::allreduce::Allreduce;
pub use reduction::reduce::Reduce;
pub use reduction::reduce_scatter::ReduceScatter;
pub use reduction::reduce_scatter_block::ReduceScatterBlock;
pub use reduction::scan::Scan;
pub use support::exchange::Exchange;

pub use crate::base::blocks::Index;
pub use crate::data::{Buffer, BufferMut};
pub use crate::engine::Operation;
