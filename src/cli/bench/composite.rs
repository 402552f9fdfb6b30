//! The rows of calls that stand for several of C's.

use std::ffi::c_int;
use std::mem;

use super::case::{Case, SIZES, root_of_call};
use super::timing::{Buffers, Contender, Result, contender};
use crate::api::{self, MPI_DOUBLE as DOUBLE, MPI_INT as INT};
use crate::comm::Communicator;
use crate::data::ReduceOp::Sum;

pub(super) const CASES: &[Case] = &[
    Case::new("alltoallv_vec", &[alltoallv_vec_in_c], |comm, len| {
        let comm = comm.clone();
        let counts = vec![len; comm.size_usize()];
        Ok(contender(Buffers::new(len * counts.len(), 0), move |Buffers { send, recv }, _| {
            *recv = comm.alltoallv_vec(send, &counts)?;
            Ok(())
        }))
    })
    .with_a_block_for_each_rank(),
    Case::new("allgatherv_vec", &[|comm, len| Ok(gatherv_vec_in_c(comm, len, true))], |comm, len| {
        let comm = comm.clone();
        Ok(contender(Buffers::new(len, 0), move |Buffers { send, recv }, _| {
            *recv = comm.allgatherv_vec(send)?;
            Ok(())
        }))
    })
    .with_a_block_for_each_rank(),
    Case::new("gatherv_vec", &[|comm, len| Ok(gatherv_vec_in_c(comm, len, false))], |comm, len| {
        let comm = comm.clone();
        Ok(contender(Buffers::new(len, 0), move |Buffers { send, recv }, number| {
            *recv = comm.gatherv_vec(send, root_of_call(number, comm.size()))?;
            Ok(())
        }))
    })
    .with_a_block_for_each_rank(),
    Case::new("sparse_exchange", &[sparse_exchange_in_c], |comm, len| {
        let comm = comm.clone();
        Ok(contender(Buffers::new(len, 0), move |Buffers { send, .. }, _| {
            let mut arrived = comm.sparse_exchange([((comm.rank() + 1) % comm.size(), mem::take(send))])?;
            (_, *send) = arrived.pop().ok_or("every rank gets a message")?;
            Ok(())
        }))
    }),
    Case {
        sizes: &[SIZES[0]],
        ..Case::new("split", &[split_in_c], |comm, len| {
            let comm = comm.clone();
            Ok(contender(Buffers::new(len, len), move |Buffers { send, recv }, _| {
                let part = comm.split(0, comm.rank())?.ok_or("every rank has a colour")?;
                Ok(part.allreduce(send, recv, Sum)?)
            }))
        })
    },
];

/// Fills in where blocks of those lengths begin, and gives their total.
fn find_displs(counts: &[c_int], displs: &mut [c_int]) -> usize {
    let mut total = 0;
    for (count, displ) in counts.iter().zip(displs) {
        *displ = total;
        total += count;
    }
    total as usize
}

/// The counts, and then the data into memory from `malloc`.
fn alltoallv_vec_in_c(comm: &Communicator, len: usize) -> Result<Box<dyn Contender>> {
    let sent = vec![len as c_int; comm.size_usize()];
    let mut sdispls = sent.clone();
    let mut received = sent.clone();
    let mut rdispls = sent.clone();
    let comm = comm.as_raw();
    Ok(contender(Buffers::new(len * sent.len(), 0), move |Buffers { send, recv }, _| {
        // SAFETY: MPI is running on this thread, the arrays have an entry for each rank, and the blocks fill the vector.
        unsafe {
            api::MPI_Alltoall(sent.as_ptr().cast(), 1, INT, received.as_mut_ptr().cast(), 1, INT, comm)?;
            find_displs(&sent, &mut sdispls);
            let total = find_displs(&received, &mut rdispls);
            let mut all = Vec::<f64>::with_capacity(total);
            api::MPI_Alltoallv(
                send.as_ptr().cast(),
                sent.as_ptr(),
                sdispls.as_ptr(),
                DOUBLE,
                all.as_mut_ptr().cast(),
                received.as_ptr(),
                rdispls.as_ptr(),
                DOUBLE,
                comm,
            )?;
            all.set_len(total);
            *recv = all;
        }
        Ok(())
    }))
}

/// Likewise, to all the ranks or to a root.
fn gatherv_vec_in_c(comm: &Communicator, len: usize, is_to_all: bool) -> Box<dyn Contender> {
    let mut counts = vec![0; comm.size_usize()];
    let mut displs = counts.clone();
    let comm = comm.clone();
    contender(Buffers::new(len, 0), move |Buffers { send, recv }, number| {
        let root = root_of_call(number, comm.size());
        let count = len as c_int;
        let own = (&raw const count).cast();
        // SAFETY: MPI is running on this thread, the arrays have an entry for each rank, and the blocks fill the vector.
        unsafe {
            if is_to_all {
                api::MPI_Allgather(own, 1, INT, counts.as_mut_ptr().cast(), 1, INT, comm.as_raw())?;
            } else {
                api::MPI_Gather(own, 1, INT, counts.as_mut_ptr().cast(), 1, INT, root, comm.as_raw())?;
            }
            let total = if is_to_all || comm.rank() == root { find_displs(&counts, &mut displs) } else { 0 };
            let mut all = Vec::<f64>::with_capacity(total);
            let send = send.as_ptr().cast();
            let room = all.as_mut_ptr().cast();
            let counts = counts.as_ptr();
            if is_to_all {
                api::MPI_Allgatherv(send, count, DOUBLE, room, counts, displs.as_ptr(), DOUBLE, comm.as_raw())?;
            } else {
                api::MPI_Gatherv(send, count, DOUBLE, room, counts, displs.as_ptr(), DOUBLE, root, comm.as_raw())?;
            }
            all.set_len(total);
            *recv = all;
        }
        Ok(())
    })
}

/// A synchronous send to the next rank, and probes until a nonblocking barrier is complete.
fn sparse_exchange_in_c(comm: &Communicator, len: usize) -> Result<Box<dyn Contender>> {
    let next = (comm.rank() + 1) % comm.size();
    let private = comm.duplicate()?;
    let mut tag = 0;
    Ok(contender(Buffers::new(len, 0), move |Buffers { send, .. }, _| {
        let comm = private.as_raw();
        let mut arrived = Vec::<f64>::new();
        let mut request = api::MPI_REQUEST_NULL;
        // A rank may begin the next exchange while another still probes.
        tag = 1 - tag;
        // SAFETY: MPI is running on this thread, the send is complete before its buffer goes, and the message fills the
        // vector.
        unsafe {
            api::MPI_Issend(send.as_ptr().cast(), len as c_int, DOUBLE, next, tag, comm, &mut request)?;
            for is_sending in [true, false] {
                let mut is_complete = 0;
                while is_complete == 0 {
                    let mut status = api::MPI_Status::default();
                    let mut has_message = 0;
                    api::MPI_Iprobe(api::MPI_ANY_SOURCE, tag, comm, &mut has_message, &mut status)?;
                    if has_message != 0 {
                        let mut count = 0;
                        api::MPI_Get_count(&status, DOUBLE, &mut count)?;
                        arrived = Vec::with_capacity(count as usize);
                        let room = arrived.as_mut_ptr().cast();
                        api::MPI_Recv(room, count, DOUBLE, status.MPI_SOURCE, tag, comm, api::MPI_STATUS_IGNORE)?;
                        arrived.set_len(count as usize);
                    }
                    api::MPI_Test(&mut request, &mut is_complete, api::MPI_STATUS_IGNORE)?;
                }
                if is_sending {
                    api::MPI_Ibarrier(comm, &mut request)?;
                }
            }
        }
        *send = arrived;
        Ok(())
    }))
}

/// A split, one allreduce on it, and freeing it.
fn split_in_c(comm: &Communicator, len: usize) -> Result<Box<dyn Contender>> {
    let comm = comm.clone();
    Ok(contender(Buffers::new(len, len), move |Buffers { send, recv }, _| {
        let mut part = api::MPI_COMM_NULL;
        // SAFETY: MPI is running on this thread, and both buffers have that many doubles.
        unsafe {
            api::MPI_Comm_split(comm.as_raw(), 0, comm.rank(), &mut part)?;
            api::MPI_Allreduce(
                send.as_ptr().cast(),
                recv.as_mut_ptr().cast(),
                len as c_int,
                DOUBLE,
                api::MPI_SUM,
                part,
            )?;
            Ok(api::MPI_Comm_free(&mut part)?)
        }
    }))
}
