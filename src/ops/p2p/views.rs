//! Messages from and into `ndarray`'s views.

use ndarray::{ArrayViewMut, AsArray, Dimension};

use crate::base::plain::Plain;
use crate::comm::Communicator;
use crate::data::{Copying, Level, Sendable};
use crate::diagnostics::as_one_call;
use crate::error::Result;
use crate::request::status::Status;

/// Any array or view, with the `ndarray` feature.
///
/// The elements travel in the order in which `iter` gives them, with the last index running fastest, however they lie in
/// memory. So a column can be received into a row, or by [`Self::recv`]. The shape is not sent. A view that is not
/// contiguous in that order goes through a copy.
///
/// ```
/// # let mpi = cobre_mpi::Mpi::init()?;
/// # let world = mpi.world();
/// # let (left, right) = (0, 0);
/// use ndarray::{array, s};
///
/// let mut field = array![[0.0, 1.0, 2.0], [0.0, 3.0, 4.0]];
/// // The last column goes to the right, and the first is filled from the left.
/// let (ghost, edge) = field.multi_slice_mut((s![.., 0], s![.., -1]));
/// world.sendrecv_array(&edge, right, 0, ghost, left, 0)?;
/// assert_eq!(field.column(0), array![2.0, 4.0]);
/// # Ok::<(), cobre_mpi::Error>(())
/// ```
impl Communicator {
    /// Sends the elements of a view, or of a reference to an array, as [`Self::send`] sends a slice.
    ///
    /// Calls `MPI_Send`. Not collective.
    ///
    /// # Errors
    /// Those of [`Self::send`].
    #[track_caller]
    pub fn send_array<'a, T: Sendable, D: Dimension>(
        &self,
        data: impl AsArray<'a, T, D>,
        dest: i32,
        tag: i32,
    ) -> Result<()> {
        as_one_call("send_array", || with_elements(data, |data| self.send(data, dest, tag)))
    }

    /// Waits for a message, and receives it into the first elements of a mutable view, or of a mutable reference to an
    /// array.
    ///
    /// Calls `MPI_Recv`. Not collective.
    ///
    /// # Errors
    /// Those of [`Self::recv`].
    #[track_caller]
    pub fn recv_array<'a, T: Plain, D: Dimension>(
        &self,
        data: impl Into<ArrayViewMut<'a, T, D>>,
        source: i32,
        tag: i32,
    ) -> Result<Status> {
        as_one_call("recv_array", || with_room(data.into(), |room| self.recv(room, source, tag)))
    }

    /// Does [`Self::send_array`] and [`Self::recv_array`] at once, so that ranks in a ring do not wait for each other.
    ///
    /// Calls `MPI_Sendrecv`. Not collective.
    ///
    /// # Errors
    /// Those of [`Self::sendrecv`].
    #[track_caller]
    pub fn sendrecv_array<'s, 'r, T: Plain, S: Dimension, R: Dimension>(
        &self,
        send: impl AsArray<'s, T, S>,
        dest: i32,
        sendtag: i32,
        recv: impl Into<ArrayViewMut<'r, T, R>>,
        source: i32,
        recvtag: i32,
    ) -> Result<Status> {
        let exchange =
            |send: &[T]| with_room(recv.into(), |room| self.sendrecv(send, dest, sendtag, room, source, recvtag));
        as_one_call("sendrecv_array", || with_elements(send, exchange))
    }
}

fn with_elements<'a, T: Copy + 'a, D: Dimension, R>(array: impl AsArray<'a, T, D>, send: impl FnOnce(&[T]) -> R) -> R {
    let view = array.into();
    if let Some(elements) = view.as_slice() {
        return send(elements);
    }
    let mut packed = Vec::<T>::with_capacity(view.len());
    // SAFETY: the copying is the view's, and fills the vector with its elements.
    unsafe {
        packing::<T>(view.shape(), view.strides()).copy(view.as_ptr().cast(), packed.as_mut_ptr().cast());
        packed.set_len(view.len());
    }
    send(&packed)
}

fn packing<T>(shape: &[usize], strides: &[isize]) -> Copying {
    let level =
        |(&count, stride): (&usize, &isize)| Level { count, stride: stride.wrapping_mul(size_of::<T>() as isize) };
    Copying::packing(size_of::<T>(), shape.iter().zip(strides).rev().map(level))
}

/// `receive` gives the message's source, tag and length.
fn with_room<T: Plain, D: Dimension>(
    mut view: ArrayViewMut<'_, T, D>,
    receive: impl FnOnce(&mut [T]) -> Result<(i32, i32, i64)>,
) -> Result<Status> {
    if let Some(room) = view.as_slice_mut() {
        let (source, tag, count) = receive(room)?;
        return Ok(Status { source, tag, count });
    }
    let mut room = bytemuck::zeroed_vec::<T>(view.len());
    let (source, tag, count) = receive(&mut room)?;
    let arrived = usize::try_from(count).unwrap_or(0) * size_of::<T>();
    let unpacking = packing::<T>(view.shape(), view.strides()).reversed();
    // SAFETY: the copying is the view's, and the room has an element for each of its own.
    unsafe { unpacking.copy_part(0..arrived, room.as_ptr().cast(), view.as_mut_ptr().cast()) };
    Ok(Status { source, tag, count })
}
