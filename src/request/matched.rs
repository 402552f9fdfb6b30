//! Receiving a matched message into a new vector, without waiting.

use std::ffi::c_int;

use bytemuck::Pod;

use crate::api::{self, MPI_Message, MPI_Request};
use crate::data::{Buffer, Derived, RawBuffer, datatype};
use crate::error::Result;
use crate::library;
use crate::lifecycle::CallGuard;

/// A receive that is under way. It must not be dropped before its request is complete.
pub(super) struct Receiving {
    pub(super) request: MPI_Request,
    pub(super) room: Box<dyn Room>,
}

// SAFETY: it is a handle, and memory that holds no value yet.
unsafe impl Send for Receiving {}

/// A vector that MPI is filling, with its element type erased.
pub(super) trait Room {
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

impl<T: Pod> Room for Unfilled<T> {
    unsafe fn move_to(mut self: Box<Self>, target: *mut ()) {
        // SAFETY: the receive has written that many elements, and the caller vouches for the target.
        unsafe {
            self.values.set_len(self.len);
            *target.cast::<Vec<T>>() = self.values;
        }
    }
}

impl Receiving {
    /// # Safety
    /// The message is `len` elements long, and has not been received.
    pub(super) unsafe fn start<T: Pod>(guard: &CallGuard, mut message: MPI_Message, len: usize) -> Result<Self> {
        let mut values = Vec::<T>::with_capacity(len);
        // SAFETY: the vector has that much room, which the result keeps.
        let start = unsafe { RawBuffer::new(values.as_mut_ptr(), len, ()) }.span().target();
        let mut request = api::MPI_REQUEST_NULL;
        if len <= library::int_limit() {
            // SAFETY: there is room for the message.
            unsafe { api::MPI_Imrecv(start, len as c_int, datatype::of::<T>(guard)?, &mut message, &mut request) }?;
        } else {
            let whole = Derived::elements::<T>(guard, 0..len)?;
            // SAFETY: likewise for one element of that datatype, which MPI keeps for as long as it needs it.
            unsafe { api::MPI_Imrecv(start, 1, whole.raw(), &mut message, &mut request) }?;
        }
        Ok(Self { request, room: Box::new(Unfilled { values, len }) })
    }
}
