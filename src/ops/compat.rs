//! ferrompi 0.2's nonblocking and persistent methods, as thin wrappers of the operations.

use std::sync::OnceLock;
use std::thread;

use super::collective::allgather::Allgather;
use super::collective::allgatherv::Allgatherv;
use super::collective::alltoall::Alltoall;
use super::collective::alltoallv::Alltoallv;
use super::collective::barrier::Barrier;
use super::collective::broadcast::Broadcast;
use super::collective::gather::Gather;
use super::collective::gatherv::Gatherv;
use super::collective::scatter::Scatter;
use super::collective::scatterv::Scatterv;
use super::p2p::recv::RecvFrom;
use super::p2p::send::SendTo;
use super::reduction::allreduce::Allreduce;
use super::reduction::reduce::Reduce;
use super::reduction::reduce_scatter_block::ReduceScatterBlock;
use super::reduction::scan::Scan;
use crate::base::ids::next_id;
use crate::base::plain::Plain;
use crate::comm::{Communicator, Info};
use crate::data::Reduction;
use crate::diagnostics::as_one_call;
use crate::error::{Error, Result};
use crate::request::{Pending, Plan};

/// The request of a nonblocking operation, as in ferrompi. Dropping it waits. None of its methods is collective.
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
    /// A number that tells this request from others. It means nothing to MPI, and makes no MPI call.
    pub fn raw_handle(&self) -> i64 {
        (*self.id.get_or_init(next_id)).into()
    }

    /// Whether [`Request::test`] has found the operation complete. It makes no MPI call.
    pub fn is_completed(&self) -> bool {
        self.pending.is_none()
    }

    /// Waits until the operation is complete. Calls `MPI_Wait`.
    ///
    /// # Errors
    /// Those of [`Pending::wait`].
    #[track_caller]
    #[inline(always)]
    pub fn wait(self) -> Result<()> {
        match std::mem::ManuallyDrop::new(self).pending.take() {
            Some(pending) => pending.wait(),
            None => Ok(()),
        }
    }

    /// Whether the operation is complete. Calls `MPI_Test`.
    ///
    /// # Errors
    /// Those of [`Pending::test`].
    #[track_caller]
    pub fn test(&mut self) -> Result<bool> {
        if let Some(pending) = &mut self.pending
            && !pending.test()?
        {
            return Ok(false);
        }
        self.pending = None;
        Ok(true)
    }

    /// Waits until all the operations are complete. Calls `MPI_Wait` for each.
    ///
    /// # Errors
    /// The first error of [`Request::wait`], once all have been waited for.
    #[track_caller]
    pub fn wait_all(requests: Vec<Request>) -> Result<()> {
        as_one_call("wait_all", || first_error(requests.into_iter().map(Self::wait)))
    }
}

impl Drop for Request {
    #[inline(always)]
    fn drop(&mut self) {
        #[cold]
        fn finish(mut pending: Pending<()>) {
            if thread::panicking() {
                pending.end_while_unwinding();
            } else {
                let _ = pending.wait();
            }
        }
        if let Some(pending) = self.pending.take() {
            finish(pending)
        }
    }
}

/// A persistent request, as in ferrompi, but on every library. Dropping it waits for a round that is under way.
///
/// **It is not sound.** It borrows nothing, so it is up to you to keep the buffers alive and in place, and untouched
/// during rounds. [`Communicator::persistent`] has the compiler see to that.
#[derive(Debug)]
pub struct PersistentRequest {
    plan: Plan<()>,
    id: i32,
}

impl PersistentRequest {
    /// A number that tells this request from others. It means nothing to MPI, and makes no MPI call.
    pub fn raw_handle(&self) -> i64 {
        self.id.into()
    }

    /// Whether a round has been started, and not yet been found to have ended. It makes no MPI call.
    pub fn is_active(&self) -> bool {
        self.plan.is_active()
    }

    /// Starts a round. Calls `MPI_Start`. Collective if the operation is.
    ///
    /// # Errors
    /// [`Error::Internal`] if a round is under way, and those of [`Plan::start`].
    #[track_caller]
    pub fn start(&mut self) -> Result<()> {
        Self::start_all(std::slice::from_mut(self))
    }

    /// Waits for the round to end, if one is under way. Calls `MPI_Wait`. Not collective.
    ///
    /// # Errors
    /// Those of [`Plan::wait`].
    #[track_caller]
    pub fn wait(&mut self) -> Result<()> {
        self.plan.wait()
    }

    /// Whether the round has ended. Calls `MPI_Test`. Not collective.
    ///
    /// # Errors
    /// Those of [`Plan::test`].
    #[track_caller]
    pub fn test(&mut self) -> Result<bool> {
        self.plan.test()
    }

    /// Starts a round of each request. Calls `MPI_Start` for each. Collective if the operations are.
    ///
    /// # Errors
    /// [`Error::Internal`] if a round of any is under way, in which case none is started. Also those of
    /// [`Plan::start`].
    #[track_caller]
    pub fn start_all(requests: &mut [PersistentRequest]) -> Result<()> {
        if requests.iter().any(Self::is_active) {
            return Err(Error::Internal("a request is already active; wait for it first".into()));
        }
        for request in requests {
            request.plan.start()?;
        }
        Ok(())
    }

    /// Waits for the round of each request to end. Calls `MPI_Wait` for each. Not collective.
    ///
    /// # Errors
    /// The first error of [`PersistentRequest::wait`], once all have been waited for.
    #[track_caller]
    pub fn wait_all(requests: &mut [PersistentRequest]) -> Result<()> {
        as_one_call("wait_all", || first_error(requests.iter_mut().map(Self::wait)))
    }
}

impl Drop for PersistentRequest {
    fn drop(&mut self) {
        if thread::panicking() {
            self.plan.end_while_unwinding();
        } else {
            let _ = self.wait();
        }
    }
}

/// Goes through all the results, even after an error.
fn first_error(results: impl Iterator<Item = Result<()>>) -> Result<()> {
    let mut first = Ok(());
    for result in results {
        if first.is_ok() {
            first = result;
        }
    }
    first
}

fn paired(counts: &[i32], displs: &[i32]) -> Result<()> {
    if counts.len() == displs.len() { Ok(()) } else { Err(Error::InvalidBuffer) }
}

macro_rules! nonblocking {
    ($(
        #[doc = $what:literal]
        $name:ident $(<$element:ident>)? ($($parameters:tt)*) => $operation:expr;
    )*) => {$(
        #[doc = $what]
        ///
        /// The request borrows nothing: see the warning on [`Request`].
        ///
        /// # Errors
        /// Those that the operation lists, and the [usual errors](crate::Error#errors-of-every-call).
        #[track_caller]
        #[inline(always)]
        pub fn $name $(<$element: Plain>)? (&self, $($parameters)*) -> Result<Request> {
            // SAFETY: none. The caller is trusted, which is why this is behind a feature.
            let pending = unsafe { self.start_unchecked($operation) }?;
            Ok(Request { pending: Some(pending.without_output()), id: OnceLock::new() })
        }
    )*};
}

macro_rules! persistent {
    ($(
        #[doc = $what:literal]
        $name:ident($($parameters:tt)*) $(if $check:expr)? => $operation:expr;
    )*) => {$(
        #[doc = $what]
        ///
        /// The request borrows nothing: see the warning on [`PersistentRequest`].
        ///
        /// # Errors
        /// Those that the operation lists, and the [usual errors](crate::Error#errors-of-every-call). Counts and
        /// displacements that differ in number give [`Error::InvalidBuffer`].
        #[track_caller]
        pub fn $name<T: Plain>(&self, $($parameters)*) -> Result<PersistentRequest> {
            $($check?;)?
            // SAFETY: none. The caller is trusted, which is why this is behind a feature.
            let plan = unsafe { self.persistent_unchecked($operation, &Info::null()) }?;
            Ok(PersistentRequest { plan: plan.without_output(), id: next_id() })
        }
    )*};
}

/// ferrompi's requests, with the `ferrompi-requests` feature.
impl Communicator {
    nonblocking! {
        /// Starts a nonblocking [`SendTo`]. Calls `MPI_Isend`. Not collective.
        isend<T>(data: &[T], dest: i32, tag: i32) => SendTo::new(data, dest, tag);
        /// Starts a nonblocking [`RecvFrom`]. Calls `MPI_Irecv`. Not collective.
        irecv<T>(data: &mut [T], source: i32, tag: i32) => RecvFrom::new(data, source, tag);
        /// Starts a nonblocking [`Barrier`]. Calls `MPI_Ibarrier`. Collective.
        ibarrier() => Barrier;
        /// Starts a nonblocking [`Broadcast`]. Calls `MPI_Ibcast`. Collective.
        ibroadcast<T>(data: &mut [T], root: i32) => Broadcast::new(data, root);
        /// Starts a nonblocking [`Reduce`]. Calls `MPI_Ireduce`. Collective.
        ireduce<T>(send: &[T], recv: &mut [T], op: impl Reduction<T>, root: i32) => Reduce::new(send, recv, op, root);
        /// Starts a nonblocking [`Allreduce`]. Calls `MPI_Iallreduce`. Collective.
        iallreduce<T>(send: &[T], recv: &mut [T], op: impl Reduction<T>) => Allreduce::new(send, recv, op);
        /// Starts a nonblocking [`Scan`]. Calls `MPI_Iscan`. Collective.
        iscan<T>(send: &[T], recv: &mut [T], op: impl Reduction<T>) => Scan::new(send, recv, op);
        /// Starts a nonblocking exclusive [`Scan`]. Calls `MPI_Iexscan`. Collective.
        iexscan<T>(send: &[T], recv: &mut [T], op: impl Reduction<T>) => Scan::new(send, recv, op).exclusive();
        /// Starts a nonblocking [`ReduceScatterBlock`]. Calls `MPI_Ireduce_scatter_block`. Collective.
        ireduce_scatter_block<T>(send: &[T], recv: &mut [T], op: impl Reduction<T>)
            => ReduceScatterBlock::new(send, recv, op);
        /// Starts a nonblocking [`Gather`]. Calls `MPI_Igather`. Collective.
        igather<T>(send: &[T], recv: &mut [T], root: i32) => Gather::new(send, recv, root);
        /// Starts a nonblocking [`Scatter`]. Calls `MPI_Iscatter`. Collective.
        iscatter<T>(send: &[T], recv: &mut [T], root: i32) => Scatter::new(send, recv, root);
        /// Starts a nonblocking [`Allgather`]. Calls `MPI_Iallgather`. Collective.
        iallgather<T>(send: &[T], recv: &mut [T]) => Allgather::new(send, recv);
        /// Starts a nonblocking [`Alltoall`]. Calls `MPI_Ialltoall`. Collective.
        ialltoall<T>(send: &[T], recv: &mut [T]) => Alltoall::new(send, recv);
        /// Starts a nonblocking [`Gatherv`]. Calls `MPI_Igatherv`. Collective.
        igatherv<T>(send: &[T], recv: &mut [T], recvcounts: &[i32], displs: &[i32], root: i32)
            => Gatherv::new(send, recv, recvcounts, displs, root);
        /// Starts a nonblocking [`Scatterv`]. Calls `MPI_Iscatterv`. Collective.
        iscatterv<T>(send: &[T], recv: &mut [T], sendcounts: &[i32], displs: &[i32], root: i32)
            => Scatterv::new(send, sendcounts, displs, recv, root);
        /// Starts a nonblocking [`Allgatherv`]. Calls `MPI_Iallgatherv`. Collective.
        iallgatherv<T>(send: &[T], recv: &mut [T], recvcounts: &[i32], displs: &[i32])
            => Allgatherv::new(send, recv, recvcounts, displs);
        /// Starts a nonblocking [`Alltoallv`]. Calls `MPI_Ialltoallv`. Collective.
        ialltoallv<T>(
            send: &[T], recv: &mut [T], sendcounts: &[i32], sdispls: &[i32], recvcounts: &[i32], rdispls: &[i32]
        ) => Alltoallv::new(send, sendcounts, sdispls, recv, recvcounts, rdispls);
    }

    persistent! {
        /// Makes a persistent [`Broadcast`]. Calls `MPI_Bcast_init`. Collective.
        bcast_init(data: &mut [T], root: i32) => Broadcast::new(data, root);
        /// Makes a persistent [`Reduce`]. Calls `MPI_Reduce_init`. Collective.
        reduce_init(send: &[T], recv: &mut [T], op: impl Reduction<T>, root: i32) => Reduce::new(send, recv, op, root);
        /// Makes a persistent [`Allreduce`]. Calls `MPI_Allreduce_init`. Collective.
        allreduce_init(send: &[T], recv: &mut [T], op: impl Reduction<T>) => Allreduce::new(send, recv, op);
        /// Makes a persistent in-place [`Allreduce`]. Calls `MPI_Allreduce_init`. Collective.
        allreduce_init_inplace(data: &mut [T], op: impl Reduction<T>) => Allreduce::in_place(data, op);
        /// Makes a persistent [`Scan`]. Calls `MPI_Scan_init`. Collective.
        scan_init(send: &[T], recv: &mut [T], op: impl Reduction<T>) => Scan::new(send, recv, op);
        /// Makes a persistent exclusive [`Scan`]. Calls `MPI_Exscan_init`. Collective.
        exscan_init(send: &[T], recv: &mut [T], op: impl Reduction<T>) => Scan::new(send, recv, op).exclusive();
        /// Makes a persistent [`ReduceScatterBlock`]. Calls `MPI_Reduce_scatter_block_init`. Collective.
        reduce_scatter_block_init(send: &[T], recv: &mut [T], op: impl Reduction<T>)
            => ReduceScatterBlock::new(send, recv, op);
        /// Makes a persistent [`Gather`]. Calls `MPI_Gather_init`. Collective.
        gather_init(send: &[T], recv: &mut [T], root: i32) => Gather::new(send, recv, root);
        /// Makes a persistent [`Scatter`]. Calls `MPI_Scatter_init`. Collective.
        scatter_init(send: &[T], recv: &mut [T], root: i32) => Scatter::new(send, recv, root);
        /// Makes a persistent [`Allgather`]. Calls `MPI_Allgather_init`. Collective.
        allgather_init(send: &[T], recv: &mut [T]) => Allgather::new(send, recv);
        /// Makes a persistent [`Alltoall`]. Calls `MPI_Alltoall_init`. Collective.
        alltoall_init(send: &[T], recv: &mut [T]) => Alltoall::new(send, recv);
        /// Makes a persistent [`Gatherv`]. Calls `MPI_Gatherv_init`. Collective.
        gatherv_init(send: &[T], recv: &mut [T], recvcounts: &[i32], displs: &[i32], root: i32)
            if paired(recvcounts, displs) => Gatherv::new(send, recv, recvcounts, displs, root);
        /// Makes a persistent [`Scatterv`]. Calls `MPI_Scatterv_init`. Collective.
        scatterv_init(send: &[T], sendcounts: &[i32], displs: &[i32], recv: &mut [T], root: i32)
            if paired(sendcounts, displs) => Scatterv::new(send, sendcounts, displs, recv, root);
        /// Makes a persistent [`Allgatherv`]. Calls `MPI_Allgatherv_init`. Collective.
        allgatherv_init(send: &[T], recv: &mut [T], recvcounts: &[i32], displs: &[i32])
            if paired(recvcounts, displs) => Allgatherv::new(send, recv, recvcounts, displs);
        /// Makes a persistent [`Alltoallv`]. Calls `MPI_Alltoallv_init`. Collective.
        alltoallv_init(
            send: &[T], sendcounts: &[i32], sdispls: &[i32], recv: &mut [T], recvcounts: &[i32], rdispls: &[i32]
        ) if paired(sendcounts, sdispls).and(paired(recvcounts, rdispls))
            => Alltoallv::new(send, sendcounts, sdispls, recv, recvcounts, rdispls);
    }
}
