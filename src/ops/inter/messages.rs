//! Messages between two groups, which are those of a communicator in all but the numbering of peers.

use super::communicator::InterCommunicator;
use crate::base::plain::Plain;
#[cfg(doc)]
use crate::comm::Communicator;
use crate::data::{Buffer, BufferMut, Sendable};
use crate::engine::Operation;
use crate::error::Result;
use crate::ops::p2p::layout::{RecvLayout, SendLayout};
use crate::ops::p2p::recv::RecvFrom;
use crate::ops::p2p::recv_matched::{Message, RecvMatched};
use crate::ops::p2p::recv_vec::RecvVec;
use crate::ops::p2p::send::SendTo;
use crate::request::status::Status;
use crate::request::{Pending, Plan, Scope, Scoped};

/// The [operations](crate::ops) that send or receive a message, which an [`InterCommunicator`] can run too.
///
/// A collective operation checks its lengths against one group, so it does not compile there:
///
/// ```compile_fail,E0277
/// # fn on(inter: cobre_mpi::InterCommunicator) {
/// inter.start(cobre_mpi::ops::Allgather::new(vec![1], vec![0; 2]));
/// # }
/// ```
///
/// ```
/// # fn on(inter: cobre_mpi::InterCommunicator) {
/// inter.start(cobre_mpi::ops::SendTo::new(vec![1], 0, 0));
/// # }
/// ```
pub trait PointToPoint: Operation {}

impl<B: Buffer, const SYNCHRONOUS: bool> PointToPoint for SendTo<B, SYNCHRONOUS> {}
impl<B: Buffer> PointToPoint for SendLayout<'_, B> {}
impl<B: BufferMut> PointToPoint for RecvFrom<B> {}
impl<B: BufferMut> PointToPoint for RecvLayout<'_, B> {}
impl<B: BufferMut> PointToPoint for RecvMatched<'_, B> {}
impl<T: Plain> PointToPoint for RecvVec<T> {}

impl InterCommunicator {
    /// [`Communicator::send`], with a remote rank as the peer. Not collective.
    ///
    /// # Errors
    /// Those of [`Communicator::send`].
    #[track_caller]
    #[inline]
    pub fn send<T: Sendable>(&self, data: &[T], dest: i32, tag: i32) -> Result<()> {
        self.remote.send(data, dest, tag)
    }

    /// [`Communicator::ssend`], with a remote rank as the peer. Not collective.
    ///
    /// # Errors
    /// Those of [`Communicator::ssend`].
    #[track_caller]
    #[inline]
    pub fn ssend<T: Sendable>(&self, data: &[T], dest: i32, tag: i32) -> Result<()> {
        self.remote.ssend(data, dest, tag)
    }

    /// [`Communicator::recv`], with a remote rank as the peer. Not collective.
    ///
    /// # Errors
    /// Those of [`Communicator::recv`].
    #[track_caller]
    #[inline]
    pub fn recv<T: Plain>(&self, data: &mut [T], source: i32, tag: i32) -> Result<(i32, i32, i64)> {
        self.remote.recv(data, source, tag)
    }

    /// [`Communicator::sendrecv`], with remote ranks as the peers. Not collective.
    ///
    /// # Errors
    /// Those of [`Communicator::sendrecv`].
    #[track_caller]
    #[inline]
    pub fn sendrecv<T: Plain>(
        &self,
        send: &[T],
        dest: i32,
        sendtag: i32,
        recv: &mut [T],
        source: i32,
        recvtag: i32,
    ) -> Result<(i32, i32, i64)> {
        self.remote.sendrecv(send, dest, sendtag, recv, source, recvtag)
    }

    /// [`Communicator::recv_vec`], with a remote rank as the peer. Not collective.
    ///
    /// # Errors
    /// Those of [`Communicator::recv_vec`].
    #[track_caller]
    #[inline]
    pub fn recv_vec<T: Sendable>(&self, source: i32, tag: i32) -> Result<(Vec<T>, Status)> {
        self.remote.recv_vec(source, tag)
    }

    /// [`Communicator::try_recv_vec`], with a remote rank as the peer. Not collective.
    ///
    /// # Errors
    /// Those of [`Communicator::try_recv_vec`].
    #[track_caller]
    #[inline]
    pub fn try_recv_vec<T: Sendable>(&self, source: i32, tag: i32) -> Result<Option<(Vec<T>, Status)>> {
        self.remote.try_recv_vec(source, tag)
    }

    /// [`Communicator::probe`], with a remote rank as the peer. Not collective.
    ///
    /// # Errors
    /// Those of [`Communicator::probe`].
    #[track_caller]
    #[inline]
    pub fn probe<T: Plain>(&self, source: i32, tag: i32) -> Result<Status> {
        self.remote.probe::<T>(source, tag)
    }

    /// [`Communicator::iprobe`], with a remote rank as the peer. Not collective.
    ///
    /// # Errors
    /// Those of [`Communicator::iprobe`].
    #[track_caller]
    #[inline]
    pub fn iprobe<T: Plain>(&self, source: i32, tag: i32) -> Result<Option<Status>> {
        self.remote.iprobe::<T>(source, tag)
    }

    /// [`Communicator::mprobe`], with a remote rank as the peer. Not collective.
    ///
    /// # Errors
    /// Those of [`Communicator::mprobe`].
    #[track_caller]
    #[inline]
    pub fn mprobe<T: Plain>(&self, source: i32, tag: i32) -> Result<Message<T>> {
        self.remote.mprobe(source, tag)
    }

    /// [`Communicator::improbe`], with a remote rank as the peer. Not collective.
    ///
    /// # Errors
    /// Those of [`Communicator::improbe`].
    #[track_caller]
    #[inline]
    pub fn improbe<T: Plain>(&self, source: i32, tag: i32) -> Result<Option<Message<T>>> {
        self.remote.improbe(source, tag)
    }

    /// [`Communicator::send_value`], with a remote rank as the peer. Not collective.
    ///
    /// # Errors
    /// Those of [`Communicator::send_value`].
    #[cfg(feature = "serde")]
    #[track_caller]
    #[inline]
    pub fn send_value<T: serde::Serialize + ?Sized>(&self, value: &T, dest: i32, tag: i32) -> Result<()> {
        self.remote.send_value(value, dest, tag)
    }

    /// [`Communicator::recv_value`], with a remote rank as the peer. Not collective.
    ///
    /// # Errors
    /// Those of [`Communicator::recv_value`].
    #[cfg(feature = "serde")]
    #[track_caller]
    #[inline]
    pub fn recv_value<T: serde::de::DeserializeOwned>(&self, source: i32, tag: i32) -> Result<(T, Status)> {
        self.remote.recv_value(source, tag)
    }

    /// Runs a send or a receive in blocking mode, with a remote rank as the peer. Not collective.
    ///
    /// # Errors
    /// Those of [`Communicator::run`].
    #[track_caller]
    #[inline]
    pub fn run<O: PointToPoint>(&self, operation: O) -> Result<O::Output> {
        self.remote.run(operation)
    }

    /// Starts a send or a receive that owns its buffer, with a remote rank as the peer. Not collective.
    ///
    /// # Errors
    /// Those of [`Communicator::start`].
    #[track_caller]
    #[inline]
    pub fn start<O: PointToPoint<Output: 'static>>(&self, operation: O) -> Result<Pending<O::Output>> {
        self.remote.start(operation)
    }

    /// Starts a send or a receive that may borrow its buffer, with a remote rank as the peer. Not collective.
    ///
    /// # Errors
    /// Those of [`Scope::start`].
    #[track_caller]
    #[inline]
    pub fn start_in<'scope, O: PointToPoint<Output: 'scope>>(
        &self,
        scope: &'scope Scope<'scope, '_>,
        operation: O,
    ) -> Result<Pending<O::Output, Scoped<'scope>>> {
        scope.start(&self.remote, operation)
    }

    /// Makes a persistent send or receive, with a remote rank as the peer. Not collective.
    ///
    /// # Errors
    /// Those of [`Communicator::persistent`].
    #[track_caller]
    #[inline]
    pub fn persistent<O: PointToPoint<Output: 'static>>(&self, operation: O) -> Result<Plan<O::Output>> {
        self.remote.persistent(operation)
    }
}
