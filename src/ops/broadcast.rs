use bytemuck::Pod;

use super::form::post;
use super::{BufferMut, Form, Operation, Span, checks, large};
use crate::{Communicator, Result};

/// Copies the root's buffer into every other rank's. Collective.
#[doc(alias("MPI_Ibcast", "MPI_Bcast_init", "ibroadcast", "bcast_init"))]
#[derive(Debug)]
#[must_use]
pub struct Broadcast<B> {
    buffers: B,
    root: i32,
}

impl<B: BufferMut> Broadcast<B> {
    /// `data` is equally long on all ranks.
    pub fn new(data: B, root: i32) -> Self {
        Self { buffers: data, root }
    }
}

impl<B: BufferMut> Operation for Broadcast<B> {
    type Output = B;
    const NAME: &'static str = "broadcast";

    #[inline(always)]
    unsafe fn post<F: Form>(&mut self, comm: &Communicator, form: &mut F) -> Result<()> {
        let data = self.buffers.span();
        let root = self.root;
        checks::root(Self::NAME, comm, root)?;
        form.declare(|call| call.elements::<B::Item>(data.len).root(root));
        // For `Defect::LargeStarted`.
        let most = (F::int_limit() / size_of::<B::Item>()).max(1);
        if F::BLOCKS || data.len <= most || F::has_large_counts() {
            return post_part(comm, form, data, root);
        }
        if F::HURRIED {
            return Ok(());
        }
        large::pieces(data.len, most).try_for_each(|piece| post_part(comm, form, data.part(piece), root))
    }

    gives_back_its_buffers!();
}

#[inline(always)]
fn post_part<T: Pod>(comm: &Communicator, form: &mut impl Form, data: Span<T>, root: i32) -> Result<()> {
    large::whole::<T, _>(
        form,
        data.len,
        #[inline(always)]
        |form, run| {
            post!(
                form, comm, (data.target(), run.count as _, run.datatype, root),
                [MPI_Bcast, MPI_Ibcast, MPI_Bcast_init],
                if run.large => [MPI_Bcast_c, MPI_Ibcast_c, MPI_Bcast_init_c]
            )
        },
    )
}

impl Communicator {
    /// Runs a [`Broadcast`].
    #[doc(alias = "MPI_Bcast")]
    #[inline(always)]
    pub fn broadcast<T: Pod>(&self, data: &mut [T], root: i32) -> Result<()> {
        self.execute(&mut Broadcast::new(data, root))
    }
}
