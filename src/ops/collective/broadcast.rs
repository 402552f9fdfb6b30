//! `MPI_Bcast`.

use std::ffi::c_void;

use bytemuck::Pod;

use crate::base::pieces::pieces;
use crate::comm::Communicator;
use crate::comm::acceleration::Collective;
use crate::data::{BufferMut, Span};
use crate::diagnostics;
use crate::error::Result;
use crate::library::Defect;
use crate::ops::accelerated::Accelerated;
use crate::ops::support::checks;
use crate::ops::support::large::Elements;
use crate::ops::support::macros::{gives_back_its_buffers, post};
use crate::ops::support::overrun::{self, SpareBuffer};
use crate::request::operation::Operation;
use crate::request::{Blocking, Mode, Posted};

/// Copies the root's buffer into every other rank's buffer. Collective.
///
/// The C call is `MPI_Bcast`, `MPI_Ibcast` or `MPI_Bcast_init`, according to the [mode](crate::ops).
///
/// # Errors
/// Class `Root` if `root` is no rank.
#[doc(alias("MPI_Ibcast", "MPI_Bcast_init", "ibroadcast", "bcast_init"))]
#[derive(Debug)]
#[must_use]
pub struct Broadcast<B> {
    buffers: B,
    root: i32,
}

impl<B: BufferMut> Broadcast<B> {
    /// Describes a broadcast of `data` from `root`. `data` must be equally long on all ranks.
    pub fn new(data: B, root: i32) -> Self {
        Self { buffers: data, root }
    }
}

impl<B: BufferMut> Operation for Broadcast<B> {
    type Output = B;
    const NAME: &'static str = "broadcast";
    const IS_ACCELERABLE: bool = true;

    #[inline(always)]
    unsafe fn post<M: Mode>(&mut self, comm: &Communicator, mode: &mut M) -> Posted<M> {
        let data = self.buffers.span();
        let root = self.root;
        checks::root(Self::NAME, comm, root)?;
        mode.declare(|call| call.elements::<B::Item>(data.len).root(root));
        if let Some(mut accelerated) = Accelerated::find::<M>(comm, Collective::Broadcast)?
            && accelerated.takes_broadcast(data.len * size_of::<B::Item>(), root as usize)?
        {
            // SAFETY: the caller leaves the buffer alone, and the root's is initialised.
            return Ok(accelerated.broadcast(unsafe { data.bytes_mut() }, root as usize)?);
        }
        if Defect::TruncationOverrun.is_present() && needs_protection::<B::Item, M>(comm, data.len, root) {
            M::leave_fast_path()?;
            return post_protected(comm, mode, data, root);
        }
        // For `Defect::LargeStarted`.
        let longest_piece = (M::int_limit() / size_of::<B::Item>()).max(1);
        if M::IS_BLOCKING || data.len <= longest_piece || M::has_large_counts() {
            return post_piece(comm, mode, data, root);
        }
        M::leave_fast_path()?;
        for piece in pieces(data.len, longest_piece) {
            post_piece(comm, mode, data.part(piece), root)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn count(&mut self) -> Option<usize> {
        Some(self.buffers.span().len)
    }

    gives_back_its_buffers!();
}

#[inline(always)]
fn post_piece<T: Pod, M: Mode>(comm: &Communicator, mode: &mut M, data: Span<T>, root: i32) -> Posted<M> {
    let elements = Elements::of::<T, M>(mode, data.len)?;
    post_elements(comm, mode, data.target(), elements, root)
}

/// Posts a blocking broadcast on an intercommunicator, whose `root` is as MPI takes it.
pub(crate) fn post_between_groups<T: Pod>(
    comm: &Communicator,
    mode: &mut Blocking<'_>,
    data: Span<T>,
    root: i32,
) -> Result<()> {
    let receives = root >= 0;
    let is_short = (1..=overrun::LONGEST).contains(&(data.len * size_of::<T>()));
    if receives && is_short && Defect::TruncationOverrun.is_present() {
        post_protected(comm, mode, data, root)
    } else {
        post_piece(comm, mode, data, root)
    }
}

/// Whether to keep a root's longer message from overrunning the buffers. See [`overrun`].
#[inline(always)]
fn needs_protection<T, M: Mode>(comm: &Communicator, len: usize, root: i32) -> bool {
    let bytes = len * size_of::<T>();
    // An empty broadcast receives nothing.
    if bytes == 0 {
        return false;
    }
    if M::IS_BLOCKING {
        return bytes <= overrun::LONGEST && comm.rank() != root;
    }
    // From `LONGEST` on, Open MPI cuts the message by its count, which would then differ from that of a rank in C.
    bytes < overrun::LONGEST || (diagnostics::checks() && bytes <= M::int_limit())
}

#[inline(always)]
fn post_protected<T: Pod, M: Mode>(comm: &Communicator, mode: &mut M, data: Span<T>, root: i32) -> Posted<M> {
    if !M::IS_BLOCKING {
        let elements = Elements::bounded(mode, data.len * size_of::<T>())?;
        return post_elements(comm, mode, data.target(), elements, root);
    }
    let spare = SpareBuffer::take()?;
    let arrived = spare.first::<T>(data.len);
    // If the root's message is shorter, the rest of the buffer must stay as it is.
    // SAFETY: the two are equally long, and a blocking mode takes this step at once.
    mode.before(move || unsafe { arrived.copy_from(data) });
    post_piece(comm, mode, arrived, root)?;
    // SAFETY: likewise.
    mode.after(move || unsafe { data.copy_from(arrived) });
    Ok(())
}

#[inline(always)]
fn post_elements<M: Mode>(
    comm: &Communicator,
    mode: &mut M,
    data: *mut c_void,
    elements: Elements,
    root: i32,
) -> Posted<M> {
    let Elements { count, datatype, is_large } = elements;
    post!(
        mode, comm, (data, count as _, datatype, root),
        [MPI_Bcast, MPI_Ibcast, MPI_Bcast_init],
        if is_large => [MPI_Bcast_c, MPI_Ibcast_c, MPI_Bcast_init_c]
    )
}

impl Communicator {
    /// Copies the root's `data` into every other rank's `data`, which must be just as long.
    ///
    /// If only the root knows the length, use [`Self::broadcast_vec`]. For the nonblocking and persistent modes, use
    /// [`Broadcast`].
    ///
    /// Calls `MPI_Bcast`. Collective.
    ///
    /// ```
    /// # let mpi = cobre_mpi::Mpi::init()?;
    /// # let world = mpi.world();
    /// // Only rank 0 knows the settings at first.
    /// let mut settings = if world.rank() == 0 { [0.1, 1e-9] } else { [0.0; 2] };
    /// world.broadcast(&mut settings, 0)?;
    /// assert_eq!(settings, [0.1, 1e-9]);
    /// # Ok::<(), cobre_mpi::Error>(())
    /// ```
    ///
    /// # Errors
    /// Class `Root` if `root` is no rank. Also the [usual errors](crate::Error#errors-of-every-call).
    #[doc(alias = "MPI_Bcast")]
    #[track_caller]
    #[inline(always)]
    pub fn broadcast<T: Pod>(&self, data: &mut [T], root: i32) -> Result<()> {
        self.execute(&mut Broadcast::new(data, root))
    }
}
