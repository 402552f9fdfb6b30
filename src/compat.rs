//! ferrompi 0.2's nonblocking and persistent methods, as a skin over [`crate::ops`].

use std::sync::OnceLock;
use std::thread;

use bytemuck::Pod;

use crate::communicator::next_id;
use crate::ops::*;
use crate::{Communicator, Error, Pending, Plan, Reduction, Result};

/// A started operation, as in ferrompi. Dropping it waits.
///
/// **It is not sound.** It borrows nothing, so it is up to you to keep the buffers alive, in place and untouched
/// until it is complete. [`scope`](crate::scope) and [`Communicator::start`] have the compiler see to that.
#[derive(Debug)]
pub struct Request {
    /// `None` once it is complete.
    pending: Option<Pending<()>>,
    id: OnceLock<i32>,
}

impl Request {
    /// A number that tells this request from others. It means nothing to MPI.
    pub fn raw_handle(&self) -> i64 {
        (*self.id.get_or_init(next_id)).into()
    }

    /// Whether [`Request::test`] has found it complete.
    pub fn is_completed(&self) -> bool {
        self.pending.is_none()
    }

    /// Waits until it is complete.
    #[inline(always)]
    pub fn wait(self) -> Result<()> {
        match std::mem::ManuallyDrop::new(self).pending.take() {
            Some(pending) => pending.wait(),
            None => Ok(()),
        }
    }

    /// Whether it is complete.
    pub fn test(&mut self) -> Result<bool> {
        let complete = self.pending.as_mut().map_or(Ok(true), Pending::test)?;
        self.pending.take_if(|_| complete);
        Ok(complete)
    }

    /// Waits for all of them, and gives the first error.
    pub fn wait_all(requests: Vec<Request>) -> Result<()> {
        first_error(requests.into_iter().map(Self::wait))
    }
}

impl Drop for Request {
    #[inline(always)]
    fn drop(&mut self) {
        #[cold]
        fn finish(pending: Pending<()>) {
            if !thread::panicking() {
                let _ = pending.wait();
            }
        }
        if let Some(pending) = self.pending.take() {
            finish(pending)
        }
    }
}

/// A persistent operation, as in ferrompi, but on every library. Dropping it waits for a round that is under way.
///
/// **It is not sound.** It borrows nothing, so it is up to you to keep the buffers alive and in place, and untouched
/// during rounds. [`Communicator::persistent`] has the compiler see to that.
#[derive(Debug)]
pub struct PersistentRequest {
    plan: Plan<()>,
    id: i32,
}

impl PersistentRequest {
    /// A number that tells this request from others. It means nothing to MPI.
    pub fn raw_handle(&self) -> i64 {
        self.id.into()
    }

    /// See [`Plan::is_active`].
    pub fn is_active(&self) -> bool {
        self.plan.is_active()
    }

    /// Starts a round. If one is under way, that is [`Error::Internal`].
    pub fn start(&mut self) -> Result<()> {
        Self::start_all(std::slice::from_mut(self))
    }

    /// Waits for the round to end, if one is under way.
    pub fn wait(&mut self) -> Result<()> {
        self.plan.wait()
    }

    /// Whether the round has ended.
    pub fn test(&mut self) -> Result<bool> {
        self.plan.test()
    }

    /// Starts a round of each, unless any is under way.
    pub fn start_all(requests: &mut [PersistentRequest]) -> Result<()> {
        if requests.iter().any(Self::is_active) {
            return Err(Error::Internal("a request is already active; wait for it first".into()));
        }
        requests.iter_mut().try_for_each(|request| request.plan.start())
    }

    /// Waits for all of them, and gives the first error.
    pub fn wait_all(requests: &mut [PersistentRequest]) -> Result<()> {
        first_error(requests.iter_mut().map(Self::wait))
    }
}

impl Drop for PersistentRequest {
    fn drop(&mut self) {
        if !thread::panicking() {
            let _ = self.wait();
        }
    }
}

/// Unlike `try_for_each`, it goes on to the end.
fn first_error(results: impl Iterator<Item = Result<()>>) -> Result<()> {
    results.reduce(Result::and).unwrap_or(Ok(()))
}

fn paired(counts: &[i32], displs: &[i32]) -> Result<()> {
    if counts.len() == displs.len() { Ok(()) } else { Err(Error::InvalidBuffer) }
}

macro_rules! started {
    ($($name:ident $(<$element:ident>)? ($($parameters:tt)*) => $operation:expr;)*) => {$(
        #[doc = concat!("Starts `", stringify!($operation), "`. See the warning on [`Request`].")]
        #[inline(always)]
        pub fn $name $(<$element: Pod>)? (&self, $($parameters)*) -> Result<Request> {
            // SAFETY: none. The caller is trusted, which is why this is behind a feature.
            let pending = unsafe { self.start_unchecked($operation) }?;
            Ok(Request { pending: Some(pending.without_output()), id: OnceLock::new() })
        }
    )*};
}

macro_rules! persistent {
    ($($name:ident($($parameters:tt)*) $(if $check:expr)? => $operation:expr;)*) => {$(
        #[doc = concat!("Prepares `", stringify!($operation), "`. See the warning on [`PersistentRequest`].")]
        pub fn $name<T: Pod>(&self, $($parameters)*) -> Result<PersistentRequest> {
            $($check?;)?
            // SAFETY: none. The caller is trusted, which is why this is behind a feature.
            let plan = unsafe { self.persistent_unchecked($operation) }?;
            Ok(PersistentRequest { plan: plan.without_output(), id: next_id() })
        }
    )*};
}

/// ferrompi's requests, with the `ferrompi-requests` feature.
impl Communicator {
    started! {
        isend<T>(data: &[T], dest: i32, tag: i32) => SendTo::new(data, dest, tag);
        irecv<T>(data: &mut [T], source: i32, tag: i32) => RecvFrom::new(data, source, tag);
        ibarrier() => Barrier;
        ibroadcast<T>(data: &mut [T], root: i32) => Broadcast::new(data, root);
        ireduce<T>(send: &[T], recv: &mut [T], op: impl Reduction<T>, root: i32) => Reduce::new(send, recv, op, root);
        iallreduce<T>(send: &[T], recv: &mut [T], op: impl Reduction<T>) => Allreduce::new(send, recv, op);
        iscan<T>(send: &[T], recv: &mut [T], op: impl Reduction<T>) => Scan::new(send, recv, op);
        iexscan<T>(send: &[T], recv: &mut [T], op: impl Reduction<T>) => Scan::new(send, recv, op).exclusive();
        ireduce_scatter_block<T>(send: &[T], recv: &mut [T], op: impl Reduction<T>)
            => ReduceScatterBlock::new(send, recv, op);
        igather<T>(send: &[T], recv: &mut [T], root: i32) => Gather::new(send, recv, root);
        iscatter<T>(send: &[T], recv: &mut [T], root: i32) => Scatter::new(send, recv, root);
        iallgather<T>(send: &[T], recv: &mut [T]) => Allgather::new(send, recv);
        ialltoall<T>(send: &[T], recv: &mut [T]) => Alltoall::new(send, recv);
        igatherv<T>(send: &[T], recv: &mut [T], recvcounts: &[i32], displs: &[i32], root: i32)
            => Gatherv::new(send, recv, recvcounts, displs, root);
        iscatterv<T>(send: &[T], recv: &mut [T], sendcounts: &[i32], displs: &[i32], root: i32)
            => Scatterv::new(send, sendcounts, displs, recv, root);
        iallgatherv<T>(send: &[T], recv: &mut [T], recvcounts: &[i32], displs: &[i32])
            => Allgatherv::new(send, recv, recvcounts, displs);
        ialltoallv<T>(
            send: &[T], recv: &mut [T], sendcounts: &[i32], sdispls: &[i32], recvcounts: &[i32], rdispls: &[i32]
        ) => Alltoallv::new(send, sendcounts, sdispls, recv, recvcounts, rdispls);
    }

    persistent! {
        bcast_init(data: &mut [T], root: i32) => Broadcast::new(data, root);
        reduce_init(send: &[T], recv: &mut [T], op: impl Reduction<T>, root: i32) => Reduce::new(send, recv, op, root);
        allreduce_init(send: &[T], recv: &mut [T], op: impl Reduction<T>) => Allreduce::new(send, recv, op);
        allreduce_init_inplace(data: &mut [T], op: impl Reduction<T>) => Allreduce::in_place(data, op);
        scan_init(send: &[T], recv: &mut [T], op: impl Reduction<T>) => Scan::new(send, recv, op);
        exscan_init(send: &[T], recv: &mut [T], op: impl Reduction<T>) => Scan::new(send, recv, op).exclusive();
        reduce_scatter_block_init(send: &[T], recv: &mut [T], op: impl Reduction<T>)
            => ReduceScatterBlock::new(send, recv, op);
        gather_init(send: &[T], recv: &mut [T], root: i32) => Gather::new(send, recv, root);
        scatter_init(send: &[T], recv: &mut [T], root: i32) => Scatter::new(send, recv, root);
        allgather_init(send: &[T], recv: &mut [T]) => Allgather::new(send, recv);
        alltoall_init(send: &[T], recv: &mut [T]) => Alltoall::new(send, recv);
        gatherv_init(send: &[T], recv: &mut [T], recvcounts: &[i32], displs: &[i32], root: i32)
            if paired(recvcounts, displs) => Gatherv::new(send, recv, recvcounts, displs, root);
        scatterv_init(send: &[T], sendcounts: &[i32], displs: &[i32], recv: &mut [T], root: i32)
            if paired(sendcounts, displs) => Scatterv::new(send, sendcounts, displs, recv, root);
        allgatherv_init(send: &[T], recv: &mut [T], recvcounts: &[i32], displs: &[i32])
            if paired(recvcounts, displs) => Allgatherv::new(send, recv, recvcounts, displs);
        alltoallv_init(
            send: &[T], sendcounts: &[i32], sdispls: &[i32], recv: &mut [T], recvcounts: &[i32], rdispls: &[i32]
        ) if paired(sendcounts, sdispls).and(paired(recvcounts, rdispls))
            => Alltoallv::new(send, sendcounts, sdispls, recv, recvcounts, rdispls);
    }
}
