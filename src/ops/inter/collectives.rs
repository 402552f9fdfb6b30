//! The collectives between two groups. They have only a blocking mode.

use std::ffi::c_int;

use bytemuck::Pod;

use super::communicator::InterCommunicator;
use super::root::{Direction, Role, Root};
use crate::api;
use crate::base::pieces::pieces;
use crate::data::{Buffer, RawOp, Reduction, Span};
use crate::error::{Error, Result};
use crate::library;
use crate::ops::collective::broadcast;
use crate::ops::reduction::pieces::scalars;
use crate::ops::reduction::stand_in;
use crate::ops::support::checks;
use crate::ops::support::large::Elements;
use crate::ops::support::macros::post;
use crate::request::{Blocking, Mode};

/// The checked arguments of a collective that has a root.
#[derive(Clone, Copy)]
struct Rooted {
    role: Role,
    /// The elements that go between the root and each rank opposite. It is 0 on the ranks beside the root.
    len: usize,
}

impl InterCommunicator {
    /// Waits until every rank of the other group has called it.
    ///
    /// Calls `MPI_Barrier`. Collective.
    ///
    /// # Errors
    /// Only the [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    pub fn barrier(&self) -> Result<()> {
        let comm = &self.remote;
        self.collective("barrier", |mode| {
            self.check("barrier", Ok(()), |(), _, call| call)?;
            post!(mode, comm, (), [MPI_Barrier, MPI_Ibarrier, MPI_Barrier_init])
        })
    }

    /// Copies the root's `data` into that of every rank of the other group, which must be just as long.
    ///
    /// Calls `MPI_Bcast`. Collective.
    ///
    /// # Errors
    /// Class `Root` if `root` is no rank. Also the [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    pub fn broadcast<T: Pod>(&self, mut data: &mut [T], root: Root) -> Result<()> {
        const NAME: &str = "broadcast";
        let data = data.span();
        self.collective(NAME, |mode| {
            let Rooted { role, len } = self.rooted::<T>(NAME, root, Direction::FromRoot, Ok(data.len), data.len)?;
            broadcast::post_piece(&self.remote, mode, data.part(0..len), role.raw())
        })
    }

    /// Puts the `send` of every rank of the other group into the root's `recv`, in rank order. `recv` is exactly one
    /// block for each of those ranks. The root does not use its `send`, nor the others their `recv`.
    ///
    /// Calls `MPI_Gather`. Collective.
    ///
    /// # Errors
    /// Class `Root` if `root` is no rank. At the root, class `Count` if the length of `recv` is no multiple of the
    /// other group's size. Also the [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    pub fn gather<T: Pod>(&self, mut send: &[T], mut recv: &mut [T], root: Root) -> Result<()> {
        const NAME: &str = "gather";
        let comm = &self.remote;
        let send = send.span();
        let recv = recv.span();
        self.collective(NAME, |mode| {
            let block = checks::block_of(NAME, recv.len, comm);
            let rooted = self.rooted::<T>(NAME, root, Direction::ToRoot, block, send.len)?;
            let Elements { count, datatype, is_large } = self.blocks::<T>(mode, rooted)?;
            let root = rooted.role.raw();
            post!(
                mode, comm, (send.source(), count as _, datatype, recv.target(), count as _, datatype, root),
                [MPI_Gather, MPI_Igather, MPI_Gather_init],
                if is_large => [MPI_Gather_c, MPI_Igather_c, MPI_Gather_init_c]
            )
        })
    }

    /// Gives each rank of the other group its block of the root's `send`, in rank order. `send` is exactly one block
    /// for each of those ranks. The root does not use its `recv`, nor the others their `send`.
    ///
    /// Calls `MPI_Scatter`. Collective.
    ///
    /// # Errors
    /// Class `Root` if `root` is no rank. At the root, class `Count` if the length of `send` is no multiple of the
    /// other group's size. Also the [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    pub fn scatter<T: Pod>(&self, mut send: &[T], mut recv: &mut [T], root: Root) -> Result<()> {
        const NAME: &str = "scatter";
        let comm = &self.remote;
        let send = send.span();
        let recv = recv.span();
        self.collective(NAME, |mode| {
            let block = checks::block_of(NAME, send.len, comm);
            let rooted = self.rooted::<T>(NAME, root, Direction::FromRoot, block, recv.len)?;
            let Elements { count, datatype, is_large } = self.blocks::<T>(mode, rooted)?;
            let root = rooted.role.raw();
            post!(
                mode, comm, (send.source(), count as _, datatype, recv.target(), count as _, datatype, root),
                [MPI_Scatter, MPI_Iscatter, MPI_Scatter_init],
                if is_large => [MPI_Scatter_c, MPI_Iscatter_c, MPI_Scatter_init_c]
            )
        })
    }

    /// Combines the `send` of all ranks of the other group element by element, into the root's `recv`, which is just as
    /// long. The root does not use its `send`, nor the others their `recv`.
    ///
    /// Calls `MPI_Reduce`. Collective.
    ///
    /// # Errors
    /// Class `Root` if `root` is no rank, and class `Op` if the reduction is not defined for the element type. Also the
    /// [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    pub fn reduce<T: Pod, O: Reduction<T>>(&self, mut send: &[T], mut recv: &mut [T], op: O, root: Root) -> Result<()> {
        const NAME: &str = "reduce";
        let send = send.span();
        let recv = recv.span();
        self.collective(NAME, |mode| {
            let at_root = Ok(scalars::<T, O>(recv.len));
            let opposite = scalars::<T, O>(send.len);
            let Rooted { role, .. } = self.rooted::<O::Scalar>(NAME, root, Direction::ToRoot, at_root, opposite)?;
            let op = self.resolve(mode, NAME, op)?;
            let (send, recv) = match role {
                Role::Root => (Span::UNUSED, Some(recv)),
                Role::Beside(_) => (Span::UNUSED, None),
                Role::Opposite(_) => (send, None),
            };
            stand_in::around(mode, Some(send), recv, op, |_, send, raw @ RawOp { op, datatype, .. }| {
                let send = send.unwrap_or(Span::UNUSED);
                for piece in pieces(recv.unwrap_or(send).len, raw.most_elements(library::int_limit())) {
                    let count = raw.count(piece.len()) as c_int;
                    let (send, recv) = match recv {
                        Some(recv) => (send, recv.part(piece)),
                        None => (send.part(piece), Span::UNUSED),
                    };
                    // SAFETY: the buffer that this rank's role uses has the piece.
                    unsafe {
                        api::MPI_Reduce(send.source(), recv.target(), count, datatype, op, role.raw(), self.as_raw())
                    }
                    .map_err(|error| Error::from_api(NAME, error))?;
                }
                Ok(())
            })
        })
    }

    /// Combines the `send` of all ranks of each group element by element, into the `recv` of every rank of the *other*
    /// group. All the buffers are equally long.
    ///
    /// Calls `MPI_Allreduce`. Collective.
    ///
    /// # Errors
    /// [`Error::InvalidBuffer`] unless `recv` is as long as `send`, and class `Op` if the reduction is not defined for
    /// the element type. Also the [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    pub fn allreduce<T: Pod, O: Reduction<T>>(&self, mut send: &[T], mut recv: &mut [T], op: O) -> Result<()> {
        const NAME: &str = "allreduce";
        let send = send.span();
        let recv = recv.span();
        self.collective(NAME, |mode| {
            let checked = if send.len == recv.len { Ok(()) } else { Err(Error::InvalidBuffer) };
            self.check(NAME, checked, |(), _, call| call.elements::<O::Scalar>(scalars::<T, O>(send.len)))?;
            let op = self.resolve(mode, NAME, op)?;
            stand_in::around(mode, Some(send), Some(recv), op, |_, send, raw @ RawOp { op, datatype, .. }| {
                let send = send.unwrap_or(recv);
                // An empty one is left out, for `Defect::EmptyAllreduce`.
                for piece in pieces(send.len, raw.most_elements(library::int_limit())).filter(|piece| !piece.is_empty())
                {
                    let count = raw.count(piece.len()) as c_int;
                    let send = send.part(piece.clone()).source();
                    // SAFETY: both buffers have the piece.
                    unsafe { api::MPI_Allreduce(send, recv.part(piece).target(), count, datatype, op, self.as_raw()) }
                        .map_err(|error| Error::from_api(NAME, error))?;
                }
                Ok(())
            })
        })
    }

    /// Has `post` check the arguments and make the calls, in this thread's turn.
    #[track_caller]
    fn collective(&self, name: &'static str, post: impl FnOnce(&mut Blocking<'_>) -> Result<()>) -> Result<()> {
        let turn = self.remote.take_turn(name)?;
        post(&mut Blocking::new(turn.guard(), name))
    }

    /// Takes the length of a block at the root, and on the ranks opposite.
    fn rooted<T: Pod>(
        &self,
        name: &'static str,
        root: Root,
        direction: Direction,
        at_root: Result<usize>,
        opposite: usize,
    ) -> Result<Rooted> {
        let checked = Role::of(name, self, root).and_then(|role| {
            let len = match role {
                Role::Root => at_root?,
                Role::Beside(_) => 0,
                Role::Opposite(_) => opposite,
            };
            Ok(Rooted { role, len })
        });
        self.check(name, checked, |Rooted { role, len }, first, call| {
            role.describe(self, first, direction, *len, call.element_type::<T>())
        })
    }

    /// One of the blocks that go between the root and each rank opposite.
    fn blocks<T: Pod>(&self, mode: &mut Blocking<'_>, Rooted { role, len }: Rooted) -> Result<Elements> {
        let blocks = if let Role::Opposite(_) = role { self.size() } else { self.remote_size() };
        Elements::of_blocks::<T, _>(mode, len, blocks as usize)
    }

    fn resolve<T: Pod, O: Reduction<T>>(&self, mode: &Blocking<'_>, name: &'static str, op: O) -> Result<RawOp> {
        self.check(name, O::resolve(op, mode.guard(), name), |_, _, call| call.add(O::describe(op)))
    }
}
