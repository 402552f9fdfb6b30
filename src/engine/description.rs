//! An operation as plain data. The route, the signature that ranks compare, and the profile's bytes all follow from it.

use std::any::Any;
use std::cell::Cell;
use std::ffi::c_int;
use std::ops::Range;
use std::sync::Arc;

use super::blocks::AnyBlocks;
use crate::api::{self, MPI_Datatype, MPI_Message, MPI_Request};
use crate::base::plain::Plain;
use crate::comm::inbox::{Destination, Header, Vector};
use crate::comm::{Communicator, RawEnvelope, Role};
use crate::data::{Element, RawOp, ReduceOp, Reduction, Shape, Span, datatype};
use crate::error::Result;
use crate::library::Defect;
use crate::lifecycle::Subject;
use crate::request::call::{Arrays, RawCall};
use crate::request::{Kind, Label, RawRequest};

/// One operation whose arguments have passed their checks.
#[derive(Clone, Copy)]
pub struct Description<'a> {
    pub(crate) kind: Kind,
    pub(crate) element: &'static Element,
    /// `None` in place. A buffer that this rank does not use is empty.
    pub(crate) send: Option<Span<u8>>,
    pub(crate) recv: Span<u8>,
    /// The count that the C call takes, and what it counts.
    pub(crate) count: usize,
    pub(crate) datatype: MPI_Datatype,
    /// The greatest number that a library works out from the counts, and keeps in an `int`. It is `count`, unless
    /// the call moves [several blocks](Self::with_blocks) of that length.
    pub(crate) total: usize,
    pub(crate) sent: AnyBlocks<'a>,
    pub(crate) received: AnyBlocks<'a>,
    /// It means nothing unless the kind is a reduction.
    pub(crate) op: RawOp,
    /// A message's peer or a collective's root, and a message's tag, in the library's numbers.
    pub(crate) peer: c_int,
    pub(crate) tag: c_int,
    pub(crate) special: Special<'a>,
}

/// What only a few operations have.
#[derive(Clone, Copy)]
pub(crate) enum Special<'a> {
    Nothing,
    /// The datatype is this layout's, which has that many bytes.
    Layout {
        shape: &'a Arc<Shape>,
        bytes: usize,
    },
    /// The receive is of this message, whose handle is taken when the call is made.
    Matched {
        message: &'a Cell<MPI_Message>,
        header: Header,
        order: u64,
    },
    /// The receive is into a vector that this makes for a message of that many bytes.
    NewVector(fn(usize) -> Result<Box<dyn Vector>>),
    /// The rank is the first in an exclusive scan. In place, this fills its buffer with the operation's identity.
    NoResult(unsafe fn(ReduceOp, Span<u8>)),
    /// The collective is between two groups.
    Between(Role),
    /// The blocks are rows with that many columns of that type, which the two ends of each block compare.
    Rows {
        columns: usize,
        element: &'static Element,
    },
}

impl<'a> Description<'a> {
    /// A call that moves `count` elements of `T`, or a block of that many for each rank.
    #[inline(always)]
    pub(crate) fn new<T: Plain>(kind: Kind, send: Option<Span<T>>, recv: Span<T>, count: usize) -> Result<Self> {
        Ok(Self::of_datatype(kind, send, recv, count, datatype::of::<T>()?))
    }

    #[inline(always)]
    pub(crate) fn of_datatype<T: Plain>(
        kind: Kind,
        send: Option<Span<T>>,
        recv: Span<T>,
        count: usize,
        datatype: MPI_Datatype,
    ) -> Self {
        Self {
            kind,
            element: Element::of::<T>(),
            send: send.map(Span::in_bytes),
            recv: recv.in_bytes(),
            count,
            datatype,
            total: count,
            sent: AnyBlocks::none(),
            received: AnyBlocks::none(),
            op: RawOp::unused(),
            peer: 0,
            tag: 0,
            special: Special::Nothing,
        }
    }

    /// A reduction of `len` elements. It is described as one of their scalars, so that arrays on one rank match their
    /// elements on another.
    #[inline(always)]
    pub(crate) fn reduction<T: Plain, O: Reduction<T>>(
        kind: Kind,
        send: Option<Span<T>>,
        recv: Span<T>,
        len: usize,
        (op, operation): (O, &'static str),
    ) -> Result<Self> {
        let op = O::resolve(op, operation)?;
        let count = len * const { size_of::<T>() / size_of::<O::Scalar>() };
        let element = Element::of::<O::Scalar>();
        Ok(Self { element, op, ..Self::of_datatype(kind, send, recv, count, op.datatype) })
    }

    #[inline(always)]
    pub(crate) fn send<T: Plain>(kind: Kind, data: Span<T>, to: RawEnvelope) -> Result<Self> {
        Ok(Self::new(kind, Some(data), Span::UNUSED, data.len)?.with_envelope(to))
    }

    #[inline(always)]
    pub(crate) fn receive<T: Plain>(data: Span<T>, from: RawEnvelope) -> Result<Self> {
        let (count, datatype) = if Defect::PartialElement.is_present() {
            (data.in_bytes().len, api::MPI_UINT8_T)
        } else {
            (data.len, datatype::of::<T>()?)
        };
        Ok(Self::of_datatype(Kind::Recv, None, data, count, datatype).with_envelope(from))
    }

    #[inline(always)]
    pub(crate) fn with_envelope(self, RawEnvelope { peer, tag }: RawEnvelope) -> Self {
        Self { peer, tag, ..self }
    }

    #[inline(always)]
    pub(crate) fn with_root(self, root: c_int) -> Self {
        Self { peer: root, ..self }
    }

    /// For a call that moves that many blocks of `count` elements. Open MPI multiplies the two in an `int`.
    #[inline(always)]
    pub(crate) fn with_blocks(self, blocks: usize) -> Self {
        Self { total: self.count.saturating_mul(blocks.max(1)), ..self }
    }

    #[inline(always)]
    pub(crate) fn with_sent(self, blocks: impl Into<AnyBlocks<'a>>) -> Self {
        Self { sent: blocks.into(), ..self }
    }

    #[inline(always)]
    pub(crate) fn with_received(self, blocks: impl Into<AnyBlocks<'a>>) -> Self {
        Self { received: blocks.into(), ..self }
    }

    #[inline(always)]
    pub(crate) fn with(self, special: Special<'a>) -> Self {
        Self { special, ..self }
    }

    /// The C call with the arguments as they are. It takes the handle of a matched message.
    #[inline(always)]
    pub(super) fn to_call(self, comm: &Communicator) -> RawCall {
        let (send, recv) = match self.send {
            Some(send) => (send.source(), self.recv.target()),
            None if self.kind == Kind::Scatter => (self.recv.source(), api::MPI_IN_PLACE),
            None => (api::MPI_IN_PLACE.cast_const(), self.recv.target()),
        };
        RawCall {
            kind: self.kind,
            is_large: false,
            send,
            recv,
            count: self.count,
            datatype: self.datatype,
            sent: self.sent.as_arrays().unwrap_or(Arrays::NONE),
            received: self.received.as_arrays().unwrap_or(Arrays::NONE),
            op: self.op.op,
            peer: self.peer,
            tag: self.tag,
            message: match self.special {
                Special::Matched { message, .. } => message.replace(api::MPI_MESSAGE_NULL),
                _ => api::MPI_MESSAGE_NULL,
            },
            comm: comm.as_raw(),
        }
    }

    /// A receive's C call into `stage`, which has room for one byte more than the receive.
    #[inline(always)]
    pub(super) fn to_staged_call(self, comm: &Communicator, stage: Span<u8>) -> RawCall {
        RawCall { recv: stage.target(), count: self.recv.len + 1, datatype: api::MPI_UINT8_T, ..self.to_call(comm) }
    }

    #[inline(always)]
    pub(super) fn envelope(&self) -> RawEnvelope {
        RawEnvelope { peer: self.peer, tag: self.tag }
    }

    /// What the record of calls has of it.
    #[inline(always)]
    pub(super) fn subject(&self, comm: &Communicator) -> Subject {
        if self.kind.is_collective() { comm.tally.subject } else { self.envelope().as_subject() }
    }

    /// Counts a collective, and gives [`Self::subject`].
    #[inline(always)]
    pub(super) fn count_as_begun(&self, comm: &Communicator) -> Subject {
        let tally = &*comm.tally;
        if !self.kind.is_collective() {
            return self.envelope().as_subject();
        }
        tally.add_collective();
        tally.subject
    }

    /// What a send has or a receive has room for. For a collective it is the longer of its buffers.
    #[inline(always)]
    pub(super) fn bytes(&self) -> usize {
        match self.special {
            Special::Layout { bytes, .. } => bytes,
            _ => self.send.map_or(0, |send| send.len).max(self.recv.len),
        }
    }

    /// Where a receive puts its message, unless that is simply `recv`.
    pub(super) fn unusual_destination(&self) -> Option<Destination> {
        match self.special {
            Special::NewVector(new_vector) => Some(Destination::NewVector(new_vector)),
            Special::Layout { bytes, .. } => {
                Some(Destination::Layout { start: self.recv.target(), bytes, datatype: self.datatype })
            }
            _ => None,
        }
    }

    /// Whether its handles are those of a user's layout or closure, which the user may drop while the call goes on.
    #[inline(always)]
    pub(super) fn has_owner(&self) -> bool {
        matches!(self.special, Special::Layout { .. }) || self.op.name.is_none()
    }

    /// What keeps those handles alive.
    pub(super) fn owner(&self) -> Option<Arc<dyn Any>> {
        match self.special {
            Special::Layout { shape, .. } => Some(shape.clone()),
            _ if self.op.name.is_none() => self.op.owner(),
            _ => None,
        }
    }

    /// Those elements of a buffer. Of one that this rank does not use, it is nothing.
    pub(super) fn part(&self, buffer: Span<u8>, Range { start, end }: Range<usize>) -> Span<u8> {
        if buffer.len == 0 { buffer } else { buffer.part(start * self.element.size..end * self.element.size) }
    }

    /// In a collective whose blocks differ, or one among neighbours, the elements of `send` that go to a rank or a slot.
    pub(super) fn block_for(&self, peer: usize) -> Range<usize> {
        match self.kind {
            Kind::Gatherv if peer != self.peer as usize => 0..0,
            Kind::Gatherv | Kind::NeighborAllgather | Kind::NeighborAllgatherv => 0..self.count,
            Kind::NeighborAlltoall => peer * self.count..(peer + 1) * self.count,
            _ => self.sent.range(peer),
        }
    }

    /// Likewise, the elements of `recv` that come from there.
    pub(super) fn block_from(&self, peer: usize) -> Range<usize> {
        match self.kind {
            Kind::Scatterv if peer == self.peer as usize => 0..self.count,
            Kind::NeighborAllgather | Kind::NeighborAlltoall => peer * self.count..(peer + 1) * self.count,
            _ => self.received.range(peer),
        }
    }
}

/// # Safety
/// `current` is null, or is the description's live request.
#[inline(always)]
pub(super) unsafe fn new_request(
    current: MPI_Request,
    order: u64,
    comm: &Communicator,
    label: &'static Label,
    description: &Description<'_>,
) -> RawRequest {
    let Subject { peer, tag } = description.subject(comm);
    // SAFETY: a message's subject is its envelope, which is checked.
    unsafe { RawRequest::new(current, order, label, comm.target(), RawEnvelope { peer, tag }, description.recv) }
}
