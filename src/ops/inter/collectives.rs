//! The collectives between two groups. They have only a blocking mode.

use super::communicator::InterCommunicator;
use super::root::Root;
use crate::base::plain::Plain;
use crate::comm::Role;
use crate::data::{Buffer, Reduction, Span};
use crate::engine::{self, Description, Special};
use crate::error::{Error, Result};
use crate::ops::support::checks;
use crate::request::{Kind, Label};

impl InterCommunicator {
    /// Waits until every rank of the other group has called it.
    ///
    /// Calls `MPI_Barrier`. Collective.
    ///
    /// # Errors
    /// Only the [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    #[inline]
    pub fn barrier(&self) -> Result<()> {
        self.remote.barrier()
    }

    /// Copies the root's `data` into that of every rank of the other group, which must be just as long.
    ///
    /// Calls `MPI_Bcast`. Collective.
    ///
    /// # Errors
    /// Class `Root` if `root` is no rank. Also the [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    pub fn broadcast<T: Plain>(&self, mut data: &mut [T], root: Root) -> Result<()> {
        const LABEL: &Label = &Label::of_collective("broadcast", Kind::Broadcast);
        let data = data.span();
        self.run_rooted(LABEL, root, |role| {
            let data = if let Role::Beside(_) = role { Span::UNUSED } else { data };
            Description::new(LABEL.kind, None, data, data.len)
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
    pub fn gather<T: Plain>(&self, mut send: &[T], mut recv: &mut [T], root: Root) -> Result<()> {
        const LABEL: &Label = &Label::of_collective("gather", Kind::Gather);
        self.run_rooted(LABEL, root, |role| {
            let (block, blocks) = self.blocks(LABEL, role, send.span(), recv.span())?;
            Ok(Description::new(LABEL.kind, Some(send.span()), recv.span(), block)?.with_blocks(blocks))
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
    pub fn scatter<T: Plain>(&self, mut send: &[T], mut recv: &mut [T], root: Root) -> Result<()> {
        const LABEL: &Label = &Label::of_collective("scatter", Kind::Scatter);
        self.run_rooted(LABEL, root, |role| {
            let (block, blocks) = self.blocks(LABEL, role, recv.span(), send.span())?;
            Ok(Description::new(LABEL.kind, Some(send.span()), recv.span(), block)?.with_blocks(blocks))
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
    pub fn reduce<T: Plain, O: Reduction<T>>(
        &self,
        mut send: &[T],
        mut recv: &mut [T],
        op: O,
        root: Root,
    ) -> Result<()> {
        const LABEL: &Label = &Label::of_collective("reduce", Kind::Reduce);
        self.run_rooted(LABEL, root, |role| {
            let send = if let Role::Opposite(_) = role { send.span() } else { Span::UNUSED };
            let recv = if let Role::Root = role { recv.span() } else { Span::UNUSED };
            Description::reduction(LABEL.kind, Some(send), recv, send.len.max(recv.len), (op, LABEL.name))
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
    pub fn allreduce<T: Plain, O: Reduction<T>>(&self, send: &[T], recv: &mut [T], op: O) -> Result<()> {
        self.remote.allreduce(send, recv, op)
    }

    /// Runs a collective that has a root. `describe` gives a call that stays inside the method's buffers.
    #[track_caller]
    fn run_rooted(
        &self,
        label: &'static Label,
        root: Root,
        describe: impl FnOnce(Role) -> Result<Description<'static>>,
    ) -> Result<()> {
        let with_role = |role: Role| Ok(describe(role)?.with_root(role.raw()).with(Special::Between(role)));
        let described = root.role(label.name, self).and_then(with_role);
        // SAFETY: the method's buffers stay borrowed.
        unsafe { engine::run(&self.remote, label, described.as_ref().map_err(Error::clone)) }?;
        Ok(())
    }

    /// The length of the block that goes between the root and each rank opposite, and the number of those blocks. `own`
    /// is such a rank's buffer, and `all` is the root's.
    fn blocks<T>(&self, label: &Label, role: Role, own: Span<T>, all: Span<T>) -> Result<(usize, usize)> {
        Ok(match role {
            Role::Root => (checks::block_of(label.name, all.len, &self.remote)?, self.remote.size_usize()),
            Role::Beside(_) => (0, 0),
            Role::Opposite(_) => (own.len, self.size() as usize),
        })
    }
}
