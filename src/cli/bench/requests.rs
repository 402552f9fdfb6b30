//! The rows of plans and of nonblocking collectives, which are waited for or awaited at once.

use std::ffi::c_int;
use std::mem;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};

use super::case::{Case, root_of_call};
use super::timing::{Buffers, Contender, Result, State, contender};
use crate::api::{self, MPI_Comm, MPI_DOUBLE as DOUBLE, MPI_Request, MPI_SUM as SUM};
use crate::comm::Communicator;
use crate::data::ReduceOp::Sum;
use crate::ops::{Allreduce, Barrier, Broadcast};
use crate::request::{Plan, scope};

type Called = std::result::Result<(), api::Error>;

pub(super) const CASES: &[Case] = &[
    Case::new("allreduce_init", &[blocking_allreduce_in_c], planned_allreduce),
    Case::new("persistent", &[persistent_allreduce_in_c], planned_allreduce),
    Case::new("iallreduce", &[|comm, len| Ok(started_in_c(comm, Buffers::new(len, len), iallreduce))], |comm, len| {
        let comm = comm.clone();
        Ok(contender(Buffers::new(len, len), move |Buffers { send, recv }, _| {
            Ok(scope(|s| s.start(&comm, Allreduce::new(&*send, recv, Sum))?.wait().map(drop))?)
        }))
    }),
    Case::new("ibroadcast", &[|comm, len| Ok(started_in_c(comm, Buffers::new(len, 0), ibroadcast))], |comm, len| {
        let comm = comm.clone();
        Ok(contender(Buffers::new(len, 0), move |Buffers { send, .. }, number| {
            let root = root_of_call(number, comm.size());
            Ok(scope(|s| s.start(&comm, Broadcast::new(send, root))?.wait().map(drop))?)
        }))
    }),
    Case::new("ibarrier", &[|comm, _| Ok(started_in_c(comm, Buffers::new(0, 0), ibarrier))], |comm, _| {
        let comm = comm.clone();
        Ok(contender(Buffers::new(0, 0), move |_, _| Ok(comm.start(Barrier)?.wait()?)))
    })
    .without_data(),
    Case::new("await", &[|comm, len| Ok(started_in_c(comm, Buffers::new(len, len), iallreduce))], |comm, len| {
        let comm = comm.clone();
        let waker = Waker::from(Arc::new(Unparking(thread::current())));
        Ok(contender(Buffers::new(len, len), move |Buffers { send, recv }, _| {
            let mut future = comm.start(Allreduce::new(mem::take(send), mem::take(recv), Sum))?.into_future();
            (*send, *recv) = loop {
                match Pin::new(&mut future).poll(&mut Context::from_waker(&waker)) {
                    Poll::Ready(buffers) => break buffers?,
                    Poll::Pending => thread::park(),
                }
            };
            Ok(())
        }))
    }),
];

/// The least that an executor needs.
struct Unparking(Thread);

impl Wake for Unparking {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

impl State for Plan<(Vec<f64>, Vec<f64>)> {
    fn input(&mut self) -> &mut [f64] {
        self.buffers().expect("no round is under way").0
    }

    fn output(&mut self) -> &[f64] {
        self.buffers().expect("no round is under way").1
    }
}

fn planned_allreduce(comm: &Communicator, len: usize) -> Result<Box<dyn Contender>> {
    let plan = comm.persistent(Allreduce::new(vec![0.0; len], vec![0.0; len], Sum))?;
    Ok(contender(plan, |plan, _| Ok(plan.run().map(drop)?)))
}

/// Frees a persistent request that is not active.
struct Persistent(MPI_Request);

impl Drop for Persistent {
    fn drop(&mut self) {
        // SAFETY: MPI is running on this thread, and the request is this value's.
        let _ = unsafe { api::MPI_Request_free(&mut self.0) };
    }
}

/// The library's own persistent call, or its nonblocking one if it has none.
fn persistent_allreduce_in_c(comm: &Communicator, len: usize) -> Result<Box<dyn Contender>> {
    let mut buffers = Buffers::new(len, len);
    let send = buffers.send.as_ptr().cast();
    let recv = buffers.recv.as_mut_ptr().cast();
    let mut request = api::MPI_REQUEST_NULL;
    // SAFETY: MPI is running on this thread, and both buffers have that many doubles, which stay where they are.
    let made = unsafe {
        api::MPI_Allreduce_init(send, recv, len as c_int, DOUBLE, SUM, comm.as_raw(), api::MPI_INFO_NULL, &mut request)
    };
    if made.is_err() {
        return Ok(started_in_c(comm, buffers, iallreduce));
    }
    let mut persistent = Persistent(request);
    Ok(contender(buffers, move |_, _| {
        let Persistent(request) = &mut persistent;
        // SAFETY: the request is complete before the buffers are used again.
        unsafe {
            api::MPI_Start(request)?;
            Ok(api::MPI_Wait(request, api::MPI_STATUS_IGNORE)?)
        }
    }))
}

/// A C program that wants speed makes no plan, since no library's is faster than its blocking call.
fn blocking_allreduce_in_c(comm: &Communicator, len: usize) -> Result<Box<dyn Contender>> {
    let comm = comm.as_raw();
    Ok(contender(Buffers::new(len, len), move |Buffers { send, recv }, _| {
        // SAFETY: MPI is running on this thread, and both buffers have that many doubles.
        Ok(unsafe {
            api::MPI_Allreduce(send.as_ptr().cast(), recv.as_mut_ptr().cast(), len as c_int, DOUBLE, SUM, comm)
        }?)
    }))
}

/// `start` takes the buffers and the root.
fn started_in_c(
    comm: &Communicator,
    buffers: Buffers,
    start: unsafe fn(&mut Buffers, c_int, MPI_Comm, &mut MPI_Request) -> Called,
) -> Box<dyn Contender> {
    let ranks = comm.size();
    let comm = comm.as_raw();
    contender(buffers, move |buffers, number| {
        let mut request = api::MPI_REQUEST_NULL;
        // SAFETY: MPI is running on this thread, and the request is complete before the buffers are used again.
        unsafe {
            start(buffers, root_of_call(number, ranks), comm, &mut request)?;
            Ok(api::MPI_Wait(&mut request, api::MPI_STATUS_IGNORE)?)
        }
    })
}

unsafe fn iallreduce(buffers: &mut Buffers, _: c_int, comm: MPI_Comm, request: &mut MPI_Request) -> Called {
    let Buffers { send, recv } = buffers;
    let count = send.len() as c_int;
    // SAFETY: the buffers are equally long, and the caller waits.
    unsafe { api::MPI_Iallreduce(send.as_ptr().cast(), recv.as_mut_ptr().cast(), count, DOUBLE, SUM, comm, request) }
}

unsafe fn ibroadcast(buffers: &mut Buffers, root: c_int, comm: MPI_Comm, request: &mut MPI_Request) -> Called {
    let count = buffers.send.len() as c_int;
    // SAFETY: the caller waits.
    unsafe { api::MPI_Ibcast(buffers.send.as_mut_ptr().cast(), count, DOUBLE, root, comm, request) }
}

unsafe fn ibarrier(_: &mut Buffers, _: c_int, comm: MPI_Comm, request: &mut MPI_Request) -> Called {
    // SAFETY: the caller waits.
    unsafe { api::MPI_Ibarrier(comm, request) }
}
