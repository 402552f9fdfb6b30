//! The probes of messages and collectives.

use std::ffi::{CStr, c_int, c_void};
use std::mem;
use std::ptr::{self, null_mut};

use rustix::mm::{self, MapFlags, MprotectFlags, ProtFlags};

use super::common::{Verdict, recv_ptr, send_ptr};
use crate::api::*;
use crate::base::system::process_status;

pub(super) unsafe fn unsigned_min_max(comm: MPI_Comm, rank: c_int) -> Verdict {
    let mine: u8 = if rank == 0 { 200 } else { 1 };
    let mut most = 0_u8;
    // SAFETY: each buffer is one `u8`.
    unsafe { MPI_Allreduce(send_ptr(&mine), recv_ptr(&mut most), 1, MPI_UINT8_T, MPI_MAX, comm) }?;
    Ok(most != 200)
}

pub(super) unsafe fn empty_buffer_address(comm: MPI_Comm, _rank: c_int) -> Verdict {
    // SAFETY: the count is 0, so the address is never followed.
    unsafe { MPI_Bcast(ptr::without_provenance_mut(1), 0, MPI_BYTE, 0, comm) }?;
    Ok(false)
}

pub(super) unsafe fn lone_allgatherv(_comm: MPI_Comm, _rank: c_int) -> Verdict {
    let mut all = [0; 3];
    // SAFETY: the only rank sends one `int`, and `all` has room for it at displacement 2.
    unsafe { MPI_Allgatherv(send_ptr(&5), 1, MPI_INT, recv_ptr(&mut all), &1, &2, MPI_INT, MPI_COMM_SELF) }?;
    Ok(all != [0, 0, 5])
}

pub(super) unsafe fn empty_allreduce(comm: MPI_Comm, _rank: c_int) -> Verdict {
    unsafe extern "C" fn nothing(_: *mut c_void, _: *mut c_void, _: *mut c_int, _: *mut MPI_Datatype) {}
    let mut op = MPI_OP_NULL;
    // SAFETY: the count is 0, and the operation touches nothing.
    unsafe {
        MPI_Op_create(Some(nothing), 0, &mut op)?;
        MPI_Allreduce(send_ptr(&0), recv_ptr(&mut 1), 0, MPI_INT, op, comm)?;
    }
    Ok(false)
}

pub(super) unsafe fn narrow_sum_saturates(_comm: MPI_Comm, _rank: c_int) -> Verdict {
    let mut sums = [200_u8; 64];
    // SAFETY: each buffer is 64 bytes.
    unsafe { MPI_Reduce_local(send_ptr(&[200_u8; 64]), recv_ptr(&mut sums), 64, MPI_UINT8_T, MPI_SUM) }?;
    Ok(sums != [144; 64])
}

pub(super) unsafe fn null_peer_request(comm: MPI_Comm, _rank: c_int) -> Verdict {
    let mut request = MPI_REQUEST_NULL;
    let mut status = MPI_Status::default();
    let mut nothing = 0;
    // SAFETY: the buffer is one `int`, and outlives the wait.
    unsafe {
        MPI_Irecv(recv_ptr(&mut nothing), 1, MPI_INT, MPI_PROC_NULL, 0, comm, &mut request)?;
        MPI_Wait(&mut request, &mut status)?;
    }
    Ok(status.MPI_SOURCE != MPI_PROC_NULL)
}

pub(super) unsafe fn truncation_overrun(comm: MPI_Comm, rank: c_int) -> Verdict {
    const SENT: c_int = 1 << 16;
    const ROOM: c_int = 1 << 13;
    let mut data = vec![u8::from(rank == 0); SENT as usize];
    if rank == 0 {
        // SAFETY: `data` has `SENT` bytes.
        unsafe { MPI_Send(data.as_ptr().cast(), SENT, MPI_BYTE, 1, 0, comm) }?;
        return Ok(false);
    }
    // SAFETY: `data` can hold the whole message, even if the library writes past `ROOM`.
    let _ = unsafe { MPI_Recv(data.as_mut_ptr().cast(), ROOM, MPI_BYTE, 0, 0, comm, &mut MPI_Status::default()) };
    Ok(data[ROOM as usize..].contains(&1))
}

pub(super) unsafe fn empty_receive(comm: MPI_Comm, rank: c_int) -> Verdict {
    const SENT: c_int = 1 << 20;
    let mut data = vec![0_u8; SENT as usize];
    if rank == 0 {
        // SAFETY: `data` has `SENT` bytes.
        unsafe { MPI_Send(data.as_ptr().cast(), SENT, MPI_BYTE, 1, 0, comm) }?;
        return Ok(false);
    }
    // SAFETY: `data` can hold the whole message, even if the library writes it.
    let received = unsafe { MPI_Recv(data.as_mut_ptr().cast(), 0, MPI_BYTE, 0, 0, comm, &mut MPI_Status::default()) };
    Ok(received.is_ok())
}

pub(super) unsafe fn repeated_neighbor(comm: MPI_Comm, _rank: c_int) -> Verdict {
    let mut is_wrong = false;
    for (comm, size) in [(MPI_COMM_SELF, 1), (comm, 2)] {
        let sent = [1, 2];
        let mut received = [0; 2];
        let counts = [1, 1];
        let displs = [0, 1];
        let mut request = MPI_REQUEST_NULL;
        // SAFETY: a rank of a ring has two neighbours. Each array has an `int` for both, and outlives the wait.
        unsafe {
            let ring = ring(comm, size)?;
            MPI_Neighbor_alltoall(send_ptr(&sent), 1, MPI_INT, recv_ptr(&mut received), 1, MPI_INT, ring)?;
            is_wrong |= received != [2, 1];
            MPI_Ineighbor_alltoallv(
                send_ptr(&sent),
                counts.as_ptr(),
                displs.as_ptr(),
                MPI_INT,
                recv_ptr(&mut received),
                counts.as_ptr(),
                displs.as_ptr(),
                MPI_INT,
                ring,
                &mut request,
            )?;
            wait(&mut request)?;
            is_wrong |= received != [2, 1];
        }
    }
    Ok(is_wrong)
}

pub(super) unsafe fn persistent_leak(comm: MPI_Comm, _rank: c_int) -> Verdict {
    let kibibytes_after = |requests: usize| -> Result<u64, Error> {
        let mut sum = 0;
        let mut request = MPI_REQUEST_NULL;
        for _ in 0..requests {
            // SAFETY: the buffer is one `int`, and the request is freed without being started.
            unsafe {
                MPI_Allreduce_init(
                    MPI_IN_PLACE,
                    recv_ptr(&mut sum),
                    1,
                    MPI_INT,
                    MPI_SUM,
                    comm,
                    MPI_INFO_NULL,
                    &mut request,
                )?;
                MPI_Request_free(&mut request)?;
            }
        }
        Ok(resident_kibibytes().unwrap_or(0))
    };
    let before = kibibytes_after(100)?;
    let after = kibibytes_after(5000)?;
    Ok(after > before + 500)
}

pub(super) unsafe fn persistent_gather(comm: MPI_Comm, rank: c_int) -> Verdict {
    let mut mine = 0;
    let mut all = [0; 2];
    let mut request = MPI_REQUEST_NULL;
    let mine = &raw mut mine;
    let all = &raw mut all;
    // SAFETY: `all` has an `int` for each rank. The closures use the buffers only while the request is inactive.
    unsafe {
        MPI_Allgather_init(mine.cast(), 1, MPI_INT, all.cast(), 1, MPI_INT, comm, MPI_INFO_NULL, &mut request)?;
        run_rounds(request, |round| *mine = round + rank, |round| *all != [round, round + 1])
    }
}

pub(super) unsafe fn persistent_scatter(comm: MPI_Comm, rank: c_int) -> Verdict {
    let mut all = [0; 2];
    let mut mine = 0;
    let mut request = MPI_REQUEST_NULL;
    let all = &raw mut all;
    let mine = &raw mut mine;
    // SAFETY: `all` has an `int` for each rank. The closures use the buffers only while the request is inactive.
    unsafe {
        MPI_Scatter_init(all.cast(), 1, MPI_INT, mine.cast(), 1, MPI_INT, 0, comm, MPI_INFO_NULL, &mut request)?;
        run_rounds(request, |round| *all = [round, round + 1], |round| *mine != round + rank)
    }
}

pub(super) unsafe fn persistent_ssend(comm: MPI_Comm, rank: c_int) -> Verdict {
    static MESSAGE: c_int = 1;
    let mut request = MPI_REQUEST_NULL;
    let mut is_complete = 0;
    // SAFETY: each buffer is one `int`, and the one that is sent lasts for ever.
    unsafe {
        MPI_Ssend_init(send_ptr(&MESSAGE), 1, MPI_INT, 1 - rank, 0, comm, &mut request)?;
        MPI_Start(&mut request)?;
        MPI_Test(&mut request, &mut is_complete, MPI_STATUS_IGNORE)?;
        // Neither rank receives until both have tested.
        MPI_Barrier(comm)?;
        MPI_Recv(recv_ptr(&mut 0), 1, MPI_INT, 1 - rank, 0, comm, MPI_STATUS_IGNORE)?;
        wait(&mut request)?;
        MPI_Request_free(&mut request)?;
    }
    Ok(is_complete != 0)
}

pub(super) unsafe fn persistent_order(comm: MPI_Comm, rank: c_int) -> Verdict {
    let mut sums = [1, 10];
    let mut requests = [MPI_REQUEST_NULL; 2];
    // SAFETY: each request has an `int` of its own, which is not read until the request is freed.
    unsafe {
        for (sum, request) in sums.iter_mut().zip(&mut requests) {
            MPI_Allreduce_init(MPI_IN_PLACE, recv_ptr(sum), 1, MPI_INT, MPI_SUM, comm, MPI_INFO_NULL, request)?;
        }
        // The two ranks start the requests in opposite orders.
        requests.rotate_left(rank as usize);
        for request in &mut requests {
            MPI_Start(request)?;
        }
        for request in &mut requests {
            let waited = wait(request);
            let freed = MPI_Request_free(request);
            waited?;
            freed?;
        }
    }
    Ok(sums != [2, 20])
}

pub(super) unsafe fn in_place_reduce(comm: MPI_Comm, rank: c_int) -> Verdict {
    let mut data = [1.0; 4000];
    // SAFETY: `data` has 4000 doubles, and only the root, rank 1, needs a receive buffer.
    unsafe {
        if rank == 1 {
            MPI_Reduce(MPI_IN_PLACE, recv_ptr(&mut data), 4000, MPI_DOUBLE, MPI_SUM, 1, comm)?;
        } else {
            MPI_Reduce(send_ptr(&data), null_mut(), 4000, MPI_DOUBLE, MPI_SUM, 1, comm)?;
        }
    }
    Ok(data != [f64::from(rank + 1); 4000])
}

pub(super) unsafe fn neighbor_degrees(comm: MPI_Comm, rank: c_int) -> Verdict {
    // The graph has one edge, from rank 0 to rank 1.
    let sources = rank;
    let targets = 1 - rank;
    let other = 1 - rank;
    let mut graph = MPI_COMM_NULL;
    let mut got = 0;
    // SAFETY: a rank has at most one edge, and each array has an entry for every edge in its direction.
    unsafe {
        MPI_Dist_graph_create_adjacent(comm, sources, &other, &1, targets, &other, &1, MPI_INFO_NULL, 0, &mut graph)?;
        let send_types = ints_before_guard_page(targets as usize);
        let recv_types = ints_before_guard_page(sources as usize);
        let alltoallw: unsafe extern "C" fn(_, &c_int, &MPI_Aint, _, _, &c_int, &MPI_Aint, _, _) -> c_int =
            untranslated(c"MPI_Neighbor_alltoallw");
        alltoallw(send_ptr(&7), &1, &0, send_types, recv_ptr(&mut got), &1, &0, recv_types, graph);
    }
    Ok(got != 7 * rank)
}

pub(super) unsafe fn types_past_the_end(_comm: MPI_Comm, _rank: c_int) -> Verdict {
    let types = ints_before_guard_page(1);
    let sent = 7;
    let mut got = 0;
    let mut request = MPI_REQUEST_NULL;
    // SAFETY: the ring has one rank. Each buffer and array has one entry, and outlives the wait.
    unsafe {
        let ring = ring(MPI_COMM_SELF, 1)?;
        let ialltoallw: unsafe extern "C" fn(_, &c_int, &c_int, _, _, &c_int, &c_int, _, _, &mut MPI_Request) -> c_int =
            untranslated(c"MPI_Ialltoallw");
        ialltoallw(send_ptr(&sent), &1, &0, types, recv_ptr(&mut got), &1, &0, types, ring, &mut request);
        wait(&mut request)?;
    }
    Ok(got != sent)
}

pub(super) unsafe fn group_tag_clash(comm: MPI_Comm, rank: c_int) -> Verdict {
    const TAG: c_int = 7;
    let other = 1 - rank;
    let mut group = MPI_GROUP_NULL;
    let mut made = MPI_COMM_NULL;
    let mut request = MPI_REQUEST_NULL;
    let mut got = [0; 64];
    // SAFETY: `got` has 64 `int`s, and outlives the wait.
    unsafe {
        MPI_Comm_group(comm, &mut group)?;
        MPI_Irecv(recv_ptr(&mut got), 64, MPI_INT, other, TAG, comm, &mut request)?;
        MPI_Comm_create_group(comm, group, TAG, &mut made)?;
        MPI_Send(send_ptr(&5), 1, MPI_INT, other, TAG, comm)?;
        wait(&mut request)?;
    }
    Ok(got[0] != 5)
}

fn resident_kibibytes() -> Option<u64> {
    process_status("RssAnon")?.split(' ').next()?.parse().ok()
}

/// Waits for a valid request, whose buffers must still be alive.
unsafe fn wait(request: &mut MPI_Request) -> Result<(), Error> {
    // SAFETY: the caller vouches for the request and its buffers.
    unsafe { MPI_Wait(request, &mut MPI_Status::default()) }
}

/// Makes a periodic Cartesian communicator of one dimension from a valid `comm`, which has `size` ranks.
unsafe fn ring(comm: MPI_Comm, size: c_int) -> Result<MPI_Comm, Error> {
    let mut ring = MPI_COMM_NULL;
    // SAFETY: the caller vouches for `comm`, and each array has an entry for the one dimension.
    unsafe { MPI_Cart_create(comm, 1, &size, &1, 0, &mut ring) }?;
    Ok(ring)
}

/// Runs an inactive persistent request three times, frees it, and says whether any round went wrong.
unsafe fn run_rounds(mut request: MPI_Request, fill: impl Fn(c_int), is_wrong: impl Fn(c_int) -> bool) -> Verdict {
    let mut any_wrong = false;
    // SAFETY: the caller keeps the request's buffers alive, and each start is followed by a wait.
    unsafe {
        for round in [10, 20, 30] {
            fill(round);
            let started = MPI_Start(&mut request);
            let waited = wait(&mut request);
            started?;
            waited?;
            any_wrong |= is_wrong(round);
        }
        MPI_Request_free(&mut request)?;
    }
    Ok(any_wrong)
}

/// The library's own function. The portable `api` would give it a padded copy of an array, and so hide the defect.
///
/// # Safety
/// `F` is its type, and the library has it.
unsafe fn untranslated<F>(name: &CStr) -> F {
    // SAFETY: the caller vouches for the type.
    unsafe { mem::transmute_copy(&address_of(name).expect("a procedure of MPI 3")) }
}

/// An array of `len` times the library's own `MPI_INT` that ends where readable memory does, so that reading past it is
/// a crash.
fn ints_before_guard_page(len: usize) -> *const u8 {
    let page = rustix::param::page_size();
    let readable = ProtFlags::READ | ProtFlags::WRITE;
    let int = own_handle(MPI_INT);
    let size = own_size_of_handle();
    // SAFETY: both pages are new, and a few handles fit in the first.
    unsafe {
        let pages = mm::mmap_anonymous(null_mut(), 2 * page, readable, MapFlags::PRIVATE).expect("two pages");
        let guard_page = pages.add(page);
        mm::mprotect(guard_page, page, MprotectFlags::empty()).expect("a page of our own");
        let array = guard_page.cast::<u8>().sub(len * size);
        for index in 0..len {
            array.add(index * size).copy_from((&raw const int).cast(), size);
        }
        array
    }
}

pub(super) unsafe fn partial_element(comm: MPI_Comm, rank: c_int) -> Verdict {
    let sent = [0_u8; 6];
    let mut received = [0_u32; 2];
    let mut request = MPI_REQUEST_NULL;
    // SAFETY: the message fits, and both buffers outlive their calls. Only an abort is wrong here, and an error is not.
    unsafe {
        MPI_Isend(send_ptr(&sent), 6, MPI_BYTE, rank, 0, comm, &mut request)?;
        let _ = MPI_Recv(recv_ptr(&mut received), 2, MPI_UINT32_T, rank, 0, comm, MPI_STATUS_IGNORE);
        let _ = MPI_Wait(&mut request, MPI_STATUS_IGNORE);
    }
    Ok(false)
}
