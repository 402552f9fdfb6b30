//! The C calls that show each defect, on two ranks. All are correct MPI, except the truncation.
//!
//! Four have no probe: `LargeStarted` needs gigabytes, `FinalizeOverTcp` needs hosts, `ImpossibleWindow` can leave a
//! huge file behind, and no input is known for `StartedAlltoallv`.

use std::ffi::{c_int, c_void};
use std::ptr::{self, null_mut};

use rustix::mm::{self, MapFlags, MprotectFlags, ProtFlags};

use crate::api::*;
use crate::library::Defect;
use crate::system::process_status;

type Verdict = Result<bool, Error>;

pub(super) struct Probe {
    pub(super) defect: Defect,
    /// Whether the remedy is taken only on libraries that are known to need it.
    pub(super) must_be_assumed: bool,
    /// Takes a communicator of its own, and the rank. An error or a crash is as wrong as a wrong answer.
    pub(super) goes_wrong: fn(MPI_Comm, c_int) -> Verdict,
}

macro_rules! probes {
    ($($defect:ident, $must_be_assumed:literal, |$comm:pat_param, $rank:pat_param| $body:block)*) => {
        pub(super) const PROBES: &[Probe] = &[$(Probe {
            defect: Defect::$defect,
            must_be_assumed: $must_be_assumed,
            // SAFETY: MPI is running on this thread, and each buffer has the length given and outlives its requests.
            goes_wrong: |$comm, $rank| unsafe { $body },
        }),*];
    };
}

probes! {
    UnsignedMinMax, true, |comm, rank| {
        let mine = [200_u8, 1][rank as usize];
        let mut most = 0_u8;
        MPI_Allreduce(from(&mine), to(&mut most), 1, MPI_UINT8_T, MPI_MAX, comm)?;
        Ok(most != 200)
    }
    EmptyBufferAddress, false, |comm, _| {
        MPI_Bcast(ptr::without_provenance_mut(1), 0, MPI_BYTE, 0, comm).map(|()| false)
    }
    LoneAllgatherv, false, |_, _| {
        let mut all = [0; 3];
        MPI_Allgatherv(from(&5), 1, MPI_INT, to(&mut all), &1, &2, MPI_INT, MPI_COMM_SELF)?;
        Ok(all != [0, 0, 5])
    }
    EmptyAllreduce, true, |comm, _| {
        unsafe extern "C" fn nothing(_: *mut c_void, _: *mut c_void, _: *mut c_int, _: *mut MPI_Datatype) {}
        let mut op = MPI_OP_NULL;
        MPI_Op_create(Some(nothing), 0, &mut op)?;
        MPI_Allreduce(from(&0), to(&mut 1), 0, MPI_INT, op, comm).map(|()| false)
    }
    NarrowSumSaturates, false, |_, _| {
        let mut sums = [200_u8; 64];
        MPI_Reduce_local(from(&[200_u8; 64]), to(&mut sums), 64, MPI_UINT8_T, MPI_SUM)?;
        Ok(sums != [144; 64])
    }
    NullPeerRequest, false, |comm, _| {
        let mut request = MPI_REQUEST_NULL;
        let mut status = MPI_Status::default();
        let mut nothing = 0;
        MPI_Irecv(to(&mut nothing), 1, MPI_INT, MPI_PROC_NULL, 0, comm, &mut request)?;
        MPI_Wait(&mut request, &mut status)?;
        Ok(status.MPI_SOURCE != MPI_PROC_NULL)
    }
    TruncationOverrun, false, |comm, rank| {
        let mut data = vec![u8::from(rank == 0); 1 << 16];
        if rank == 0 {
            return MPI_Send(data.as_ptr().cast(), 1 << 16, MPI_BYTE, 1, 0, comm).map(|()| false);
        }
        let _ = MPI_Recv(data.as_mut_ptr().cast(), 1 << 13, MPI_BYTE, 0, 0, comm, &mut MPI_Status::default());
        Ok(data[1 << 13..].contains(&1))
    }
    RepeatedNeighbor, true, |comm, _| {
        let mut is_wrong = false;
        for (comm, size) in [(MPI_COMM_SELF, 1), (comm, 2)] {
            let ring = ring(comm, size)?;
            let sent = [1, 2];
            let mut sides = [0; 2];
            let mut request = MPI_REQUEST_NULL;
            MPI_Neighbor_alltoall(from(&sent), 1, MPI_INT, to(&mut sides), 1, MPI_INT, ring)?;
            is_wrong |= sides != [2, 1];
            let ones = [1, 1];
            let starts = [0, 1];
            let ones = ones.as_ptr();
            let starts = starts.as_ptr();
            MPI_Ineighbor_alltoallv(from(&sent), ones, starts, MPI_INT, to(&mut sides), ones, starts, MPI_INT, ring, &mut request)?;
            wait(&mut request)?;
            is_wrong |= sides != [2, 1];
        }
        Ok(is_wrong)
    }
    PersistentLeak, false, |comm, _| {
        let kibibytes_after = |plans| {
            let mut sum = 0;
            let mut request = MPI_REQUEST_NULL;
            for _ in 0..plans {
                MPI_Allreduce_init(MPI_IN_PLACE, to(&mut sum), 1, MPI_INT, MPI_SUM, comm, MPI_INFO_NULL, &mut request)?;
                MPI_Request_free(&mut request)?;
            }
            Ok::<_, Error>(process_status("RssAnon").and_then(|size| size.split(' ').next()?.parse().ok()).unwrap_or(0))
        };
        Ok(kibibytes_after(100)? + 500 < kibibytes_after(5000)?)
    }
    PersistentGather, true, |comm, rank| {
        let mut mine = 0;
        let mut all = [0; 2];
        let mut request = MPI_REQUEST_NULL;
        let mine = &raw mut mine;
        let all = &raw mut all;
        MPI_Allgather_init(mine.cast(), 1, MPI_INT, all.cast(), 1, MPI_INT, comm, MPI_INFO_NULL, &mut request)?;
        rounds(request, |round| *mine = round + rank, |round| *all != [round, round + 1])
    }
    PersistentScatter, true, |comm, rank| {
        let mut all = [0; 2];
        let mut mine = 0;
        let mut request = MPI_REQUEST_NULL;
        let all = &raw mut all;
        let mine = &raw mut mine;
        MPI_Scatter_init(all.cast(), 1, MPI_INT, mine.cast(), 1, MPI_INT, 0, comm, MPI_INFO_NULL, &mut request)?;
        rounds(request, |round| *all = [round, round + 1], |round| *mine != round + rank)
    }
    PersistentOrder, true, |comm, rank| {
        let mut sums = [1, 10];
        let mut requests = [MPI_REQUEST_NULL; 2];
        for (sum, request) in sums.iter_mut().zip(&mut requests) {
            MPI_Allreduce_init(MPI_IN_PLACE, to(sum), 1, MPI_INT, MPI_SUM, comm, MPI_INFO_NULL, request)?;
        }
        requests.rotate_left(rank as usize);
        requests.iter_mut().try_for_each(|request| MPI_Start(request))?;
        requests.iter_mut().try_for_each(|request| wait(request).and(MPI_Request_free(request)))?;
        Ok(sums != [2, 20])
    }
    InPlaceReduce, true, |comm, rank| {
        let mut data = [1.0; 4000];
        let (send, recv) = if rank == 1 { (MPI_IN_PLACE, to(&mut data)) } else { (to(&mut data), null_mut()) };
        MPI_Reduce(send, recv, 4000, MPI_DOUBLE, MPI_SUM, 1, comm)?;
        Ok(data != [f64::from(rank + 1); 4000])
    }
    NeighborDegrees, true, |comm, rank| {
        // One edge, from rank 0 to rank 1.
        let sources = rank;
        let targets = 1 - rank;
        let other = 1 - rank;
        let mut graph = MPI_COMM_NULL;
        let mut got = 0;
        MPI_Dist_graph_create_adjacent(comm, sources, &other, &1, targets, &other, &1, MPI_INFO_NULL, 0, &mut graph)?;
        let [sent, received] = [targets, sources].map(|edges| before_a_cliff(&[MPI_INT][..edges as usize]));
        MPI_Neighbor_alltoallw(from(&7), &1, &0, sent, to(&mut got), &1, &0, received, graph)?;
        Ok(got != 7 * rank)
    }
    TypesPastTheEnd, false, |_, _| {
        let types = before_a_cliff(&[MPI_INT]);
        let sent = 7;
        let mut got = 0;
        let mut request = MPI_REQUEST_NULL;
        MPI_Ialltoallw(from(&sent), &1, &0, types, to(&mut got), &1, &0, types, ring(MPI_COMM_SELF, 1)?, &mut request)?;
        wait(&mut request).map(|()| got != sent)
    }
    GroupTagClash, false, |comm, rank| {
        let mut group = MPI_GROUP_NULL;
        let mut made = MPI_COMM_NULL;
        let mut request = MPI_REQUEST_NULL;
        let mut got = [0; 64];
        MPI_Comm_group(comm, &mut group)?;
        MPI_Irecv(to(&mut got), 64, MPI_INT, 1 - rank, 7, comm, &mut request)?;
        MPI_Comm_create_group(comm, group, 7, &mut made)?;
        MPI_Send(from(&5), 1, MPI_INT, 1 - rank, 7, comm)?;
        wait(&mut request).map(|()| got[0] != 5)
    }
}

fn from<T>(data: &T) -> *const c_void {
    ptr::from_ref(data).cast()
}

fn to<T>(data: &mut T) -> *mut c_void {
    ptr::from_mut(data).cast()
}

unsafe fn wait(request: *mut MPI_Request) -> Result<(), Error> {
    // SAFETY: as for the probes.
    unsafe { MPI_Wait(request, &mut MPI_Status::default()) }
}

unsafe fn ring(comm: MPI_Comm, size: c_int) -> Result<MPI_Comm, Error> {
    let mut ring = MPI_COMM_NULL;
    // SAFETY: as for the probes.
    unsafe { MPI_Cart_create(comm, 1, &size, &1, 0, &mut ring) }.map(|()| ring)
}

/// Whether any of three rounds goes wrong.
unsafe fn rounds(mut request: MPI_Request, fill: impl Fn(c_int), is_wrong: impl Fn(c_int) -> bool) -> Verdict {
    let mut any = false;
    // SAFETY: as for the probes.
    unsafe {
        for round in [10, 20, 30] {
            fill(round);
            MPI_Start(&mut request).and(wait(&mut request))?;
            any |= is_wrong(round);
        }
        MPI_Request_free(&mut request).map(|()| any)
    }
}

/// A copy that ends where readable memory does, so that reading past it is a crash.
fn before_a_cliff(types: &[MPI_Datatype]) -> *const MPI_Datatype {
    let page = rustix::param::page_size();
    let readable = ProtFlags::READ | ProtFlags::WRITE;
    // SAFETY: two new pages, and a few handles fit the first.
    unsafe {
        let cliff = mm::mmap_anonymous(null_mut(), 2 * page, readable, MapFlags::PRIVATE).expect("two pages").add(page);
        mm::mprotect(cliff, page, MprotectFlags::empty()).expect("a page of our own");
        let copy = cliff.cast::<MPI_Datatype>().sub(types.len());
        copy.copy_from(types.as_ptr(), types.len());
        copy
    }
}
