//! Collectives. On one rank each is a copy, or nothing at all, so a nonblocking one is complete at once.

use std::ffi::{c_int, c_void};

use super::super::generated::types::*;
use super::datatypes::Buffer;
use super::errors::{Code, Failure, failure};

pub(super) type Data = *const c_void;
pub(super) type Ints = *const c_int;

/// Defines each collective, its nonblocking form, and the file's exports. Both have a `comm` after the given parameters.
macro_rules! collectives {
    ($($blocking:ident, $nonblocking:ident($($name:ident: $type:ty),*) |$comm:pat_param| $body:expr;)*) => {
        exports!($($blocking, $nonblocking),*);
        $(
            unsafe extern "C" fn $blocking($($name: $type,)* comm: MPI_Comm) -> Code {
                let $comm = comm;
                super::state::on(comm, &|_| $body)
            }

            unsafe extern "C" fn $nonblocking($($name: $type,)* comm: MPI_Comm, new: *mut MPI_Request) -> Code {
                $blocking($($name,)* comm)?;
                super::requests::give_complete(super::mail::Outcome::EMPTY, new)
            }
        )*
    };
}

pub(super) use collectives;

/// A buffer as the caller has given it. Its other arguments mean nothing if it is `MPI_IN_PLACE`.
#[derive(Clone, Copy)]
pub(super) enum Blocks {
    Equal(Data, c_int, MPI_Datatype),
    /// With counts, and displacements in elements.
    Varying(Data, Ints, Ints, MPI_Datatype),
    /// With displacements in bytes, and a datatype for each block.
    Typed(Data, Ints, Ints, *const MPI_Datatype),
    /// The same, with wide displacements.
    Wide(Data, Ints, *const MPI_Aint, *const MPI_Datatype),
}

use Blocks::{Equal, Typed, Varying, Wide};

impl Blocks {
    fn is_in_place(self) -> bool {
        let (Equal(data, ..) | Varying(data, ..) | Typed(data, ..) | Wide(data, ..)) = self;
        data == MPI_IN_PLACE
    }

    pub(super) unsafe fn block(self, index: usize) -> Result<Buffer, Failure> {
        let at = |numbers: Ints| numbers.add(index).read();
        let typed = |data: Data, counts, start, types: *const MPI_Datatype| {
            Buffer::new(data.wrapping_byte_offset(start), at(counts), types.add(index).read())
        };
        match self {
            Equal(data, count, datatype) => {
                Ok(Buffer::new(data, count, datatype)?.displaced(index as isize * count as isize))
            }
            Varying(data, counts, displs, datatype) => {
                Ok(Buffer::new(data, at(counts), datatype)?.displaced(at(displs) as isize))
            }
            Typed(data, counts, displs, types) => typed(data, counts, at(displs) as isize, types),
            Wide(data, counts, displs, types) => typed(data, counts, displs.add(index).read(), types),
        }
    }
}

unsafe fn copy(send: Blocks, recv: Blocks) -> Code {
    if send.is_in_place() || recv.is_in_place() { Ok(()) } else { send.block(0)?.copy_to(&recv.block(0)?) }
}

unsafe fn reduce(send: Data, recv: Data, count: c_int, datatype: MPI_Datatype) -> Code {
    copy(Equal(send, count, datatype), Equal(recv, count, datatype))
}

fn check_root(root: c_int) -> Code {
    if root == 0 { Ok(()) } else { Err(failure(MPI_ERR_ROOT)) }
}

unsafe fn copy_at(root: c_int, send: Blocks, recv: Blocks) -> Code {
    check_root(root)?;
    copy(send, recv)
}

collectives! {
    MPI_Barrier, MPI_Ibarrier() |_| Ok(());
    MPI_Bcast, MPI_Ibcast(_data: Data, _count: c_int, _of: MPI_Datatype, root: c_int) |_| check_root(root);

    MPI_Gather, MPI_Igather(
        send: Data, sent: c_int, from: MPI_Datatype, recv: Data, count: c_int, to: MPI_Datatype, root: c_int
    ) |_| copy_at(root, Equal(send, sent, from), Equal(recv, count, to));

    MPI_Gatherv, MPI_Igatherv(
        send: Data, sent: c_int, from: MPI_Datatype, recv: Data, counts: Ints, displs: Ints, to: MPI_Datatype, root: c_int
    ) |_| copy_at(root, Equal(send, sent, from), Varying(recv, counts, displs, to));

    MPI_Scatter, MPI_Iscatter(
        send: Data, sent: c_int, from: MPI_Datatype, recv: Data, count: c_int, to: MPI_Datatype, root: c_int
    ) |_| copy_at(root, Equal(send, sent, from), Equal(recv, count, to));

    MPI_Scatterv, MPI_Iscatterv(
        send: Data, sent: Ints, starts: Ints, from: MPI_Datatype, recv: Data, count: c_int, to: MPI_Datatype, root: c_int
    ) |_| copy_at(root, Varying(send, sent, starts, from), Equal(recv, count, to));

    MPI_Allgather, MPI_Iallgather(
        send: Data, sent: c_int, from: MPI_Datatype, recv: Data, count: c_int, to: MPI_Datatype
    ) |_| copy(Equal(send, sent, from), Equal(recv, count, to));

    MPI_Allgatherv, MPI_Iallgatherv(
        send: Data, sent: c_int, from: MPI_Datatype, recv: Data, counts: Ints, displs: Ints, to: MPI_Datatype
    ) |_| copy(Equal(send, sent, from), Varying(recv, counts, displs, to));

    MPI_Alltoall, MPI_Ialltoall(
        send: Data, sent: c_int, from: MPI_Datatype, recv: Data, count: c_int, to: MPI_Datatype
    ) |_| copy(Equal(send, sent, from), Equal(recv, count, to));

    MPI_Alltoallv, MPI_Ialltoallv(
        send: Data, sent: Ints, starts: Ints, from: MPI_Datatype, recv: Data, counts: Ints, displs: Ints, to: MPI_Datatype
    ) |_| copy(Varying(send, sent, starts, from), Varying(recv, counts, displs, to));

    MPI_Alltoallw, MPI_Ialltoallw(
        send: Data, sent: Ints, starts: Ints, from: *const MPI_Datatype,
        recv: Data, counts: Ints, displs: Ints, to: *const MPI_Datatype
    ) |_| copy(Typed(send, sent, starts, from), Typed(recv, counts, displs, to));

    MPI_Reduce, MPI_Ireduce(send: Data, recv: Data, count: c_int, of: MPI_Datatype, _op: MPI_Op, root: c_int)
        |_| check_root(root).and_then(|()| reduce(send, recv, count, of));

    MPI_Allreduce, MPI_Iallreduce(send: Data, recv: Data, count: c_int, of: MPI_Datatype, _op: MPI_Op)
        |_| reduce(send, recv, count, of);

    MPI_Reduce_scatter, MPI_Ireduce_scatter(send: Data, recv: Data, counts: Ints, of: MPI_Datatype, _op: MPI_Op)
        |_| reduce(send, recv, counts.read(), of);

    MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block(send: Data, recv: Data, count: c_int, of: MPI_Datatype, _op: MPI_Op)
        |_| reduce(send, recv, count, of);

    MPI_Scan, MPI_Iscan(send: Data, recv: Data, count: c_int, of: MPI_Datatype, _op: MPI_Op)
        |_| reduce(send, recv, count, of);

    MPI_Exscan, MPI_Iexscan(_send: Data, _recv: Data, _count: c_int, _of: MPI_Datatype, _op: MPI_Op) |_| Ok(());
}
