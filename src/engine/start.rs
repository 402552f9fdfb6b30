//! The nonblocking and persistent modes, in which a request takes an operation's buffers over.

use std::mem::{ManuallyDrop, MaybeUninit};
use std::ptr;

use super::description::Description;
use super::operation::{Operation, label_of};
use super::staged;
use super::submit::{Submitted, Wanted, shortcut, start_one_call, submit};
use crate::comm::checked::Mode;
use crate::comm::{Communicator, Info, inbox};
use crate::data::Sealed;
use crate::diagnostics;
use crate::error::{Error, Result};
use crate::lifecycle::FinalizeGuard;
use crate::request::{Home, Kind, Label, Outcome, Owned, Pending, Plan, RawRequest, Scope, Scoped, limit};

impl Communicator {
    /// Starts one of the [`ops`](crate::ops) in nonblocking mode. The result holds the operation's buffers, and gives
    /// them back when you [wait](Pending::wait) for it.
    ///
    /// The operation must own its buffers. To lend it a slice, start it in a [`scope`](crate::scope).
    ///
    /// Calls the operation's nonblocking procedure, such as `MPI_Iallreduce`. Collective if the operation is.
    ///
    /// ```
    /// # use cobre_mpi::{ReduceOp, ops::Allreduce};
    /// # let mpi = cobre_mpi::Mpi::init()?;
    /// # let world = mpi.world();
    /// let pending = world.start(Allreduce::new(vec![1.5; 4], vec![0.0; 4], ReduceOp::Max))?;
    /// // Do other work here.
    /// let (_send, greatest) = pending.wait()?;
    /// assert_eq!(greatest, [1.5; 4]);
    /// # Ok::<(), cobre_mpi::Error>(())
    /// ```
    ///
    /// # Errors
    /// Those that the operation lists for its arguments, and the [usual errors](crate::Error#errors-of-every-call). The
    /// buffers are then dropped.
    #[track_caller]
    #[inline(always)]
    pub fn start<O: Operation<Output: 'static>>(&self, mut operation: O) -> Result<Pending<O::Output>> {
        // A future needs it, and cannot look at the buffers while MPI has them.
        let bytes = operation.output(Sealed).bytes(Sealed);
        // SAFETY: the output borrows nothing that could end.
        let mut pending = unsafe { self.start_unchecked(operation) }?;
        pending.request_mut().set_bytes(bytes);
        Ok(pending)
    }

    /// # Safety
    /// What the output borrows is left alone until the operation is complete.
    #[track_caller]
    #[inline(always)]
    pub(crate) unsafe fn start_unchecked<O: Operation>(&self, operation: O) -> Result<Pending<O::Output>> {
        let keeps_running = FinalizeGuard::new();
        let may_have_many = limit::main_thread_may_have_many();
        // SAFETY: the result holds the output, and the caller vouches for what that borrows.
        unsafe { start(self, operation, may_have_many, || false, |request| Owned::new(request, keeps_running)) }
    }

    /// The blocking mode of a receive of unknown length.
    #[track_caller]
    pub(super) fn start_and_wait<O: Operation>(&self, operation: O) -> Result<O::Output> {
        debug_assert_eq!(O::KIND, Kind::RecvVec);
        // SAFETY: its output borrows nothing.
        diagnostics::as_one_call(O::NAME, || unsafe { self.start_unchecked(operation) }?.wait())
    }

    /// Makes a persistent request of one of the [`ops`](crate::ops), which must own its buffers. No round is started.
    ///
    /// Calls the operation's persistent procedure, such as `MPI_Allreduce_init`. Where the library lacks that or gets
    /// it wrong, it calls `MPI_Comm_dup`, and each round makes the nonblocking call on the duplicate. Collective if the
    /// operation is.
    ///
    /// # Errors
    /// Those that the operation lists for its arguments, and the [usual errors](crate::Error#errors-of-every-call). A
    /// [`RecvMatched`](crate::ops::RecvMatched) or a [`RecvVec`](crate::ops::RecvVec) gives [`Error::NotSupported`].
    #[track_caller]
    pub fn persistent<O: Operation<Output: 'static>>(&self, operation: O) -> Result<Plan<O::Output>> {
        self.persistent_with(operation, &Info::null())
    }

    /// Does what [`Self::persistent`] does, with hints for a collective's persistent procedure. They have no effect
    /// where that is emulated.
    ///
    /// # Errors
    /// Those of [`Self::persistent`].
    #[track_caller]
    pub fn persistent_with<O: Operation<Output: 'static>>(
        &self,
        operation: O,
        hints: &Info,
    ) -> Result<Plan<O::Output>> {
        // SAFETY: the output borrows nothing that could end.
        unsafe { self.persistent_unchecked(operation, hints) }
    }

    /// # Safety
    /// What the output borrows outlives the plan, and is left alone during rounds.
    #[track_caller]
    pub(crate) unsafe fn persistent_unchecked<O: Operation>(
        &self,
        operation: O,
        hints: &Info,
    ) -> Result<Plan<O::Output>> {
        let refuse =
            |reason: &str| Err(Error::NotSupported(format!("{reason}, so {} has no persistent form", O::NAME)));
        match O::KIND {
            Kind::Mrecv => return refuse("a message is received once"),
            Kind::RecvVec => return refuse("each message needs a new vector"),
            _ => {}
        }
        let keeps_running = FinalizeGuard::new();
        let mut operation = ManuallyDrop::new(operation);
        let described = operation.describe(self);
        let described = described.as_ref().map_err(Error::clone);
        // SAFETY: the plan holds the output, and lends it only between rounds. The caller vouches for what it borrows.
        unsafe {
            let request = request_for(self, label_of::<O>(), described, Wanted::Persistent { hints });
            hand_over(&mut operation, request.map(|request| Owned::new(request, keeps_running))).map(Plan)
        }
    }
}

impl<'scope> Scope<'scope, '_> {
    /// Starts one of the [`ops`](crate::ops) on `comm` in nonblocking mode. The operation may borrow its buffers.
    ///
    /// To use a buffer before the scope ends, [wait](Pending::wait) for the result. Otherwise just drop the result.
    /// That never waits, and leaves the operation to the scope.
    ///
    /// Calls the operation's nonblocking procedure, such as `MPI_Isend`. Collective if the operation is.
    ///
    /// # Errors
    /// Those that the operation lists for its arguments, and the [usual errors](crate::Error#errors-of-every-call).
    #[track_caller]
    #[inline(always)]
    pub fn start<O>(&'scope self, comm: &Communicator, operation: O) -> Result<Pending<O::Output, Scoped<'scope>>>
    where
        O: Operation<Output: 'scope>,
    {
        // SAFETY: the borrows last until the scope has completed every request.
        unsafe {
            start(
                comm,
                operation,
                false,
                || self.has_many(),
                #[inline(always)]
                |request| self.adopt(request),
            )
        }
    }
}

/// Starts an operation, and has `home` take charge of its request.
///
/// # Safety
/// What the output borrows stays borrowed until the request is complete.
#[track_caller]
#[inline(always)]
unsafe fn start<O: Operation, H: Home>(
    comm: &Communicator,
    operation: O,
    process_may_have_many: bool,
    scope_has_many: impl Fn() -> bool,
    home: impl FnOnce(RawRequest) -> H,
) -> Result<Pending<O::Output, H>> {
    let mut operation = ManuallyDrop::new(operation);
    let label = label_of::<O>();
    // SAFETY: the result holds the output, and the caller vouches for what that borrows.
    unsafe {
        let home = match operation.describe(comm) {
            Ok(description)
                if shortcut(comm, &description, Mode::Nonblocking).is_some()
                    && !process_may_have_many
                    && !scope_has_many() =>
            {
                description.count_as_begun(comm);
                let procedure = const { O::KIND.procedures(false).nonblocking };
                start_one_call(comm, label, &description, procedure, inbox::next_order_on_main_thread).map(home)
            }
            // Only this copy is put into memory, so the shortcut keeps its arguments in registers.
            Ok(description) => {
                request_for(comm, label, Ok(&{ description }), Wanted::Nonblocking { has_many: scope_has_many() })
                    .map(home)
            }
            Err(error) => {
                request_for(comm, label, Err(error), Wanted::Nonblocking { has_many: scope_has_many() }).map(home)
            }
        };
        hand_over(&mut operation, home)
    }
}

/// [`submit`] in a mode that leaves a request.
///
/// # Safety
/// As for [`submit`].
#[track_caller]
#[cold]
pub(super) unsafe fn request_for(
    comm: &Communicator,
    label: &'static Label,
    described: Result<&Description<'_>>,
    wanted: Wanted<'_>,
) -> Result<RawRequest> {
    if let (Ok(description), Wanted::Nonblocking { has_many: false }) = (&described, wanted)
        && staged::shortcut(description).is_some()
        && description.peer >= 0
        && !limit::main_thread_may_have_many()
    {
        // SAFETY: the caller makes the same promise, and the wildcard is negative.
        return unsafe { staged::start(comm, label, description) };
    }
    // SAFETY: the caller makes the same promise.
    match unsafe { submit(comm, label, described, wanted, diagnostics::caller()) }? {
        Submitted::Request(request) => Ok(request),
        Submitted::Complete(_) => unreachable!("only a blocking call leaves no request"),
    }
}

/// Puts an operation's output beside its request, or drops the operation if it has failed to get one.
///
/// # Safety
/// The request is the operation's, which is never used again.
#[inline(always)]
unsafe fn hand_over<O: Operation, H: Home>(
    operation: &mut ManuallyDrop<O>,
    home: Result<H>,
) -> Result<Pending<O::Output, H>> {
    // SAFETY: the caller gives the operation up. The output moves as mere bytes, since moving a `Box` or a `&mut` would
    // claim that nothing else points there.
    unsafe {
        match home {
            Ok(home) => Ok(Pending::new(home, ptr::from_mut(operation.output(Sealed)).cast::<MaybeUninit<_>>().read())),
            Err(error) => {
                drop(ManuallyDrop::take(operation));
                Err(error)
            }
        }
    }
}
