//! One C call as plain data, and the table of the procedures that make it.

use std::ffi::{c_int, c_void};
use std::ptr;

use super::kind::Kind;
use crate::api::{self, MPI_Comm, MPI_Datatype, MPI_Info, MPI_Message, MPI_Op, MPI_Request, MPI_Status};
use crate::comm::inbox::Header;
use crate::lifecycle::CallGuard;

/// What an MPI call returned.
pub(crate) type Called = Result<(), api::Error>;

/// The arguments of a C call. Each kind uses those that the [table](Kind::procedures) names.
#[derive(Clone, Copy)]
pub(crate) struct RawCall {
    pub(crate) kind: Kind,
    /// Whether the counts need a `_c` procedure.
    pub(crate) is_large: bool,
    pub(crate) send: *const c_void,
    pub(crate) recv: *mut c_void,
    pub(crate) count: usize,
    pub(crate) datatype: MPI_Datatype,
    pub(crate) sent: Arrays,
    pub(crate) received: Arrays,
    pub(crate) op: MPI_Op,
    /// A message's peer, or a collective's root.
    pub(crate) peer: c_int,
    pub(crate) tag: c_int,
    pub(crate) message: MPI_Message,
    pub(crate) comm: MPI_Comm,
}

/// The arrays with an entry for each block of a buffer. Their numbers are as wide as the procedure takes them.
#[derive(Clone, Copy)]
pub(crate) struct Arrays {
    pub(crate) counts: *const (),
    pub(crate) displs: *const (),
    pub(crate) types: *const MPI_Datatype,
}

impl Arrays {
    #[inline]
    pub(crate) fn new<C, D>(counts: *const C, displs: *const D) -> Self {
        Self { counts: counts.cast(), displs: displs.cast(), types: ptr::null() }
    }
}

pub(crate) type Blocking = unsafe fn(&RawCall, *mut MPI_Status) -> Called;
pub(crate) type Nonblocking = unsafe fn(&RawCall, *mut MPI_Request) -> Called;
pub(crate) type Persistent = unsafe fn(&RawCall, MPI_Info, *mut MPI_Request) -> Called;

/// A kind's procedure for each mode. A caller has a guard, and keeps what the call points to until it is complete.
pub(crate) struct Procedures {
    pub(crate) blocking: Blocking,
    pub(crate) nonblocking: Nonblocking,
    pub(crate) persistent: Persistent,
    pub(crate) persistent_name: &'static str,
}

impl RawCall {
    pub(crate) fn procedures(&self) -> &'static Procedures {
        self.kind.procedures(self.is_large)
    }

    /// Makes the blocking call, and gives the message if it is an `MPI_Recv`.
    ///
    /// # Safety
    /// The arguments are checked, and the procedure is this call's.
    #[inline(always)]
    pub(crate) unsafe fn run(&self, guard: &CallGuard, procedure: Blocking) -> Result<Option<Header>, api::Error> {
        // SAFETY: the caller vouches for the arguments, and a receive fills the status.
        unsafe {
            if self.kind != Kind::Recv {
                return procedure(self, api::MPI_STATUS_IGNORE).map(|()| None);
            }
            let mut status = MPI_Status::default();
            procedure(self, &mut status)?;
            Ok(Some(Header::of(guard, &status)))
        }
    }
}

/// A function that makes one C call. It is inlined where the kind is known at compile time.
macro_rules! function {
    (|$($parameter:tt: $type:ty),*| $call:expr) => {{
        #[inline(always)]
        unsafe fn call($($parameter: $type),*) -> Called {
            // SAFETY: the caller vouches for the arguments.
            unsafe { $call }
        }
        call
    }};
}

/// The [`Procedures`] with these three names. The first word says what follows the given arguments.
macro_rules! procedures {
    (collective, $c:ident, ($($argument:expr),*), [$blocking:ident, $nonblocking:ident, $persistent:ident]) => {
        &Procedures {
            blocking: function!(|$c: &RawCall, _: *mut MPI_Status| api::$blocking($($argument,)* $c.comm)),
            nonblocking: function!(|$c: &RawCall, new: *mut MPI_Request| api::$nonblocking($($argument,)* $c.comm, new)),
            persistent: function!(|$c: &RawCall, hints: MPI_Info, new: *mut MPI_Request| {
                api::$persistent($($argument,)* $c.comm, hints, new)
            }),
            persistent_name: stringify!($persistent),
        }
    };
    (send, $c:ident, ($($argument:expr),*), [$blocking:ident, $nonblocking:ident, $persistent:ident]) => {
        &Procedures {
            blocking: function!(|$c: &RawCall, _: *mut MPI_Status| api::$blocking($($argument),*)),
            nonblocking: function!(|$c: &RawCall, new: *mut MPI_Request| api::$nonblocking($($argument,)* new)),
            persistent: function!(|$c: &RawCall, _: MPI_Info, new: *mut MPI_Request| api::$persistent($($argument,)* new)),
            persistent_name: stringify!($persistent),
        }
    };
    (receive, $c:ident, ($($argument:expr),*), [$blocking:ident, $nonblocking:ident, $persistent:ident]) => {
        &Procedures {
            blocking: function!(|$c: &RawCall, status: *mut MPI_Status| api::$blocking($($argument,)* status)),
            nonblocking: function!(|$c: &RawCall, new: *mut MPI_Request| api::$nonblocking($($argument,)* new)),
            persistent: function!(|$c: &RawCall, _: MPI_Info, new: *mut MPI_Request| api::$persistent($($argument,)* new)),
            persistent_name: stringify!($persistent),
        }
    };
    (matched, $c:ident, ($($argument:expr),*), [$blocking:ident, $nonblocking:ident]) => {
        &Procedures {
            blocking: function!(|$c: &RawCall, status: *mut MPI_Status| api::$blocking($($argument,)* status)),
            nonblocking: function!(|$c: &RawCall, new: *mut MPI_Request| api::$nonblocking($($argument,)* new)),
            persistent: |_, _, _| unreachable!("a matched receive has no persistent mode"),
            persistent_name: "",
        }
    };
}

/// Each row has some kinds, their arguments, their procedures, and the large-count ones if the routes use any.
macro_rules! table {
    ($c:ident; $($($kind:ident)|+: $form:ident $arguments:tt $usual:tt $([$($large:ident),*])?;)*) => {
        impl Kind {
            pub(crate) const fn procedures(self, is_large: bool) -> &'static Procedures {
                match self {
                    $($(Self::$kind)|+ => {
                        $(if is_large {
                            return const { procedures!($form, $c, $arguments, [$($large),*]) };
                        })?
                        const { procedures!($form, $c, $arguments, $usual) }
                    })*
                }
            }
        }
    };
}

table! { c;
    Barrier: collective ()
        [MPI_Barrier, MPI_Ibarrier, MPI_Barrier_init];
    Broadcast: collective (c.recv, c.count as _, c.datatype, c.peer)
        [MPI_Bcast, MPI_Ibcast, MPI_Bcast_init]
        [MPI_Bcast_c, MPI_Ibcast_c, MPI_Bcast_init_c];
    Gather: collective (c.send, c.count as _, c.datatype, c.recv, c.count as _, c.datatype, c.peer)
        [MPI_Gather, MPI_Igather, MPI_Gather_init]
        [MPI_Gather_c, MPI_Igather_c, MPI_Gather_init_c];
    Gatherv: collective (
            c.send, c.count as _, c.datatype, c.recv, c.received.counts.cast(), c.received.displs.cast(), c.datatype, c.peer
        )
        [MPI_Gatherv, MPI_Igatherv, MPI_Gatherv_init]
        [MPI_Gatherv_c, MPI_Igatherv_c, MPI_Gatherv_init_c];
    Scatter: collective (c.send, c.count as _, c.datatype, c.recv, c.count as _, c.datatype, c.peer)
        [MPI_Scatter, MPI_Iscatter, MPI_Scatter_init]
        [MPI_Scatter_c, MPI_Iscatter_c, MPI_Scatter_init_c];
    Scatterv: collective (
            c.send, c.sent.counts.cast(), c.sent.displs.cast(), c.datatype, c.recv, c.count as _, c.datatype, c.peer
        )
        [MPI_Scatterv, MPI_Iscatterv, MPI_Scatterv_init]
        [MPI_Scatterv_c, MPI_Iscatterv_c, MPI_Scatterv_init_c];
    Allgather: collective (c.send, c.count as _, c.datatype, c.recv, c.count as _, c.datatype)
        [MPI_Allgather, MPI_Iallgather, MPI_Allgather_init]
        [MPI_Allgather_c, MPI_Iallgather_c, MPI_Allgather_init_c];
    Allgatherv: collective (
            c.send, c.count as _, c.datatype, c.recv, c.received.counts.cast(), c.received.displs.cast(), c.datatype
        )
        [MPI_Allgatherv, MPI_Iallgatherv, MPI_Allgatherv_init]
        [MPI_Allgatherv_c, MPI_Iallgatherv_c, MPI_Allgatherv_init_c];
    Alltoall: collective (c.send, c.count as _, c.datatype, c.recv, c.count as _, c.datatype)
        [MPI_Alltoall, MPI_Ialltoall, MPI_Alltoall_init]
        [MPI_Alltoall_c, MPI_Ialltoall_c, MPI_Alltoall_init_c];
    Alltoallv: collective (
            c.send, c.sent.counts.cast(), c.sent.displs.cast(), c.datatype,
            c.recv, c.received.counts.cast(), c.received.displs.cast(), c.datatype
        )
        [MPI_Alltoallv, MPI_Ialltoallv, MPI_Alltoallv_init]
        [MPI_Alltoallv_c, MPI_Ialltoallv_c, MPI_Alltoallv_init_c];
    Alltoallw: collective (
            c.send, c.sent.counts.cast(), c.sent.displs.cast(), c.sent.types,
            c.recv, c.received.counts.cast(), c.received.displs.cast(), c.received.types
        )
        [MPI_Alltoallw, MPI_Ialltoallw, MPI_Alltoallw_init];
    Reduce: collective (c.send, c.recv, c.count as _, c.datatype, c.op, c.peer)
        [MPI_Reduce, MPI_Ireduce, MPI_Reduce_init]
        [MPI_Reduce_c, MPI_Ireduce_c, MPI_Reduce_init_c];
    Allreduce: collective (c.send, c.recv, c.count as _, c.datatype, c.op)
        [MPI_Allreduce, MPI_Iallreduce, MPI_Allreduce_init]
        [MPI_Allreduce_c, MPI_Iallreduce_c, MPI_Allreduce_init_c];
    ReduceScatter: collective (c.send, c.recv, c.received.counts.cast(), c.datatype, c.op)
        [MPI_Reduce_scatter, MPI_Ireduce_scatter, MPI_Reduce_scatter_init]
        [MPI_Reduce_scatter_c, MPI_Ireduce_scatter_c, MPI_Reduce_scatter_init_c];
    ReduceScatterBlock: collective (c.send, c.recv, c.count as _, c.datatype, c.op)
        [MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, MPI_Reduce_scatter_block_init]
        [MPI_Reduce_scatter_block_c, MPI_Ireduce_scatter_block_c, MPI_Reduce_scatter_block_init_c];
    Scan: collective (c.send, c.recv, c.count as _, c.datatype, c.op)
        [MPI_Scan, MPI_Iscan, MPI_Scan_init]
        [MPI_Scan_c, MPI_Iscan_c, MPI_Scan_init_c];
    Exscan: collective (c.send, c.recv, c.count as _, c.datatype, c.op)
        [MPI_Exscan, MPI_Iexscan, MPI_Exscan_init]
        [MPI_Exscan_c, MPI_Iexscan_c, MPI_Exscan_init_c];
    NeighborAllgather: collective (c.send, c.count as _, c.datatype, c.recv, c.count as _, c.datatype)
        [MPI_Neighbor_allgather, MPI_Ineighbor_allgather, MPI_Neighbor_allgather_init]
        [MPI_Neighbor_allgather_c, MPI_Ineighbor_allgather_c, MPI_Neighbor_allgather_init_c];
    NeighborAllgatherv: collective (
            c.send, c.count as _, c.datatype, c.recv, c.received.counts.cast(), c.received.displs.cast(), c.datatype
        )
        [MPI_Neighbor_allgatherv, MPI_Ineighbor_allgatherv, MPI_Neighbor_allgatherv_init]
        [MPI_Neighbor_allgatherv_c, MPI_Ineighbor_allgatherv_c, MPI_Neighbor_allgatherv_init_c];
    NeighborAlltoall: collective (c.send, c.count as _, c.datatype, c.recv, c.count as _, c.datatype)
        [MPI_Neighbor_alltoall, MPI_Ineighbor_alltoall, MPI_Neighbor_alltoall_init]
        [MPI_Neighbor_alltoall_c, MPI_Ineighbor_alltoall_c, MPI_Neighbor_alltoall_init_c];
    NeighborAlltoallv: collective (
            c.send, c.sent.counts.cast(), c.sent.displs.cast(), c.datatype,
            c.recv, c.received.counts.cast(), c.received.displs.cast(), c.datatype
        )
        [MPI_Neighbor_alltoallv, MPI_Ineighbor_alltoallv, MPI_Neighbor_alltoallv_init]
        [MPI_Neighbor_alltoallv_c, MPI_Ineighbor_alltoallv_c, MPI_Neighbor_alltoallv_init_c];
    NeighborAlltoallw: collective (
            c.send, c.sent.counts.cast(), c.sent.displs.cast(), c.sent.types,
            c.recv, c.received.counts.cast(), c.received.displs.cast(), c.received.types
        )
        [MPI_Neighbor_alltoallw, MPI_Ineighbor_alltoallw, MPI_Neighbor_alltoallw_init];
    Send: send (c.send, c.count as _, c.datatype, c.peer, c.tag, c.comm)
        [MPI_Send, MPI_Isend, MPI_Send_init]
        [MPI_Send_c, MPI_Isend_c, MPI_Send_init_c];
    Ssend: send (c.send, c.count as _, c.datatype, c.peer, c.tag, c.comm)
        [MPI_Ssend, MPI_Issend, MPI_Ssend_init]
        [MPI_Ssend_c, MPI_Issend_c, MPI_Ssend_init_c];
    Recv | RecvVec: receive (c.recv, c.count as _, c.datatype, c.peer, c.tag, c.comm)
        [MPI_Recv, MPI_Irecv, MPI_Recv_init]
        [MPI_Recv_c, MPI_Irecv_c, MPI_Recv_init_c];
    Mrecv: matched (c.recv, c.count as _, c.datatype, &mut { c.message })
        [MPI_Mrecv, MPI_Imrecv]
        [MPI_Mrecv_c, MPI_Imrecv_c];
}
