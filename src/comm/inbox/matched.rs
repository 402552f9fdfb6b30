//! Receiving a matched message, without waiting.

use std::ffi::{c_int, c_void};

use super::discard::discard_message;
use super::pattern::Header;
use crate::api::{self, MPI_Datatype, MPI_Message, MPI_Request};
use crate::base::plain::Plain;
use crate::data::{Buffer, Derived, RawBuffer};
use crate::error::{Error, MpiErrorClass, Result};
use crate::library::{self, Defect};
use crate::lifecycle::CallGuard;

/// Where a receive puts its message.
#[derive(Clone, Copy)]
pub enum Destination {
    Buffer {
        start: *mut c_void,
        bytes: usize,
    },
    /// One element of the datatype, which has that many bytes.
    Layout {
        start: *mut c_void,
        bytes: usize,
        datatype: MPI_Datatype,
    },
    /// A vector that is made for a message of that many bytes.
    NewVector(fn(usize) -> Result<Box<dyn Vector>>),
}

// SAFETY: it points to a buffer of plain data, whose own type decides where the receive may go.
unsafe impl Send for Destination {}

/// A receive that is under way. It must not be dropped before its request is complete.
pub(crate) struct Receiving {
    pub(crate) request: MPI_Request,
    pub(crate) vector: Option<Box<dyn Vector>>,
}

/// A vector that MPI fills, with its element type erased.
pub trait Vector: Send {
    fn start(&mut self) -> *mut c_void;

    /// Replaces the vector at `target` with this one.
    ///
    /// # Safety
    /// The receive has succeeded, and `target` points to a vector of the same type.
    unsafe fn move_to(self: Box<Self>, target: *mut ());
}

struct Unfilled<T> {
    values: Vec<T>,
    len: usize,
}

// SAFETY: it holds no value yet.
unsafe impl<T> Send for Unfilled<T> {}

impl<T: Plain> Vector for Unfilled<T> {
    fn start(&mut self) -> *mut c_void {
        // SAFETY: the vector has that much room.
        unsafe { RawBuffer::new(self.values.as_mut_ptr(), self.values.capacity(), ()) }.span().target()
    }

    unsafe fn move_to(mut self: Box<Self>, target: *mut ()) {
        // SAFETY: the receive has written that many elements, and the caller vouches for the target.
        unsafe {
            self.values.set_len(self.len);
            *target.cast::<Vec<T>>() = self.values;
        }
    }
}

/// Room for a message, even if that ends in a part of an element.
pub(crate) fn new_vector<T: Plain>(bytes: usize) -> Result<Box<dyn Vector>> {
    let mut values = Vec::<T>::new();
    if values.try_reserve_exact(bytes.div_ceil(size_of::<T>())).is_err() {
        let problem = format_args!("there is no memory for a message of {bytes} bytes");
        return Err(Error::invalid(MpiErrorClass::NoMem, "recv", problem));
    }
    Ok(Box::new(Unfilled { values, len: bytes / size_of::<T>() }))
}

/// Makes a call with the count and the datatype for that many bytes. MPI keeps a datatype for as long as it needs it.
pub(super) fn with_bytes(
    guard: &CallGuard,
    bytes: usize,
    call: impl FnOnce(c_int, MPI_Datatype) -> Result<(), api::Error>,
) -> Result<()> {
    if bytes <= library::int_limit() {
        return Ok(call(bytes as c_int, api::MPI_BYTE)?);
    }
    let whole = Derived::elements::<u8>(guard, 0..bytes)?;
    Ok(call(1, whole.raw())?)
}

impl Destination {
    /// How many bytes fit, or `None` for any number.
    pub(crate) fn room(self) -> Option<usize> {
        match self {
            Self::Buffer { bytes, .. } | Self::Layout { bytes, .. } => Some(bytes),
            Self::NewVector(_) => None,
        }
    }

    /// Starts to receive a message. One that does not fit is thrown away.
    ///
    /// # Safety
    /// The message has that header and has not been received, and the destination can be written.
    pub(super) unsafe fn receive(
        self,
        guard: &CallGuard,
        mut message: MPI_Message,
        header: Header,
    ) -> Result<Receiving> {
        let room = header.check_fits(self.room()).and_then(|()| match self {
            Self::NewVector(new_vector) => new_vector(header.bytes).map(|mut new| (new.start(), Some(new))),
            Self::Buffer { start, .. } | Self::Layout { start, .. } => Ok((start, None)),
        });
        // SAFETY: the caller vouches for the message.
        let (start, vector) = room.inspect_err(|_| unsafe { discard_message(guard, message, header.bytes) })?;
        let mut request = api::MPI_REQUEST_NULL;
        // SAFETY: the message fits.
        let mut receive =
            |count, datatype| unsafe { api::MPI_Imrecv(start, count, datatype, &mut message, &mut request) };
        match self {
            Self::Layout { datatype, .. } => receive(1, datatype)?,
            _ => with_bytes(guard, header.bytes, receive)?,
        }
        Ok(Receiving { request, vector })
    }
}

impl Header {
    /// A part of an element is no value.
    #[inline]
    pub(crate) fn check_is_whole(self, operation: &str, element_size: usize) -> Result<()> {
        // Where the size is known only at run time, the first test spares most messages a division.
        let is_whole = element_size.is_power_of_two() && self.bytes & (element_size - 1) == 0;
        if is_whole || self.bytes.is_multiple_of(element_size) {
            Ok(())
        } else {
            Err(not_whole(operation, self.source, element_size))
        }
    }

    /// `room` is in bytes, and `None` takes any message.
    #[inline]
    pub(crate) fn check_fits(self, room: Option<usize>) -> Result<()> {
        let Self { source, bytes, .. } = self;
        match room {
            Some(room) if bytes > room => Err(too_long(source, room, bytes)),
            _ => Ok(()),
        }
    }
}

#[cold]
fn too_long(source: i32, room: usize, bytes: usize) -> Error {
    let bound = if Defect::SilentTruncation.is_present() { "at least " } else { "" };
    let problem = format_args!("the buffer has {room} bytes, but rank {source}'s message has {bound}{bytes}");
    Error::invalid(MpiErrorClass::Truncate, "recv", problem)
}

#[cold]
fn not_whole(operation: &str, source: i32, element_size: usize) -> Error {
    let problem = format_args!("rank {source}'s message is not made of {element_size}-byte elements");
    Error::invalid(MpiErrorClass::Type, operation, problem)
}
