//! The ways from a description to C calls: the call itself, the emulation of large counts, and the ways round defects.
//!
//! A route makes a simpler description, or several, and takes those in turn until each is one call. All ranks of a
//! collective must make matching calls, so a choice between calls depends only on what every rank knows.

mod alltoallw;
mod arrays;
mod large;
mod messages;
mod reductions;
mod rows;

pub(crate) use rows::{row_mismatch, row_of};

use super::description::Description;
use crate::comm::Communicator;
use crate::comm::checked::Mode;
use crate::comm::inbox::{self, Header};
use crate::data::{Span, Temporary};
use crate::diagnostics::Tracked;
use crate::error::{Error, Result};
use crate::library::{self, Defect};
use crate::lifecycle::CallGuard;
use crate::request::call::RawCall;
use crate::request::{Kind, Schedule};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Route {
    /// The named call, with the arguments as they are.
    Direct,
    /// There is no call to make, as for the null peer or a receive of unknown length.
    NoCall,
    FromACopy,
    LargeCount,
    InPieces,
    Probe,
    Staged,
    TwiceOver,
    Packed,
    StandIn,
    NoResult,
    SpareResult,
    EmptyReduction,
    Disguised,
    OneRootAtATime,
    Arrays,
    Lone,
    Alltoallw,
    Rows,
}

/// What a route depends on, besides the description and the library.
#[derive(Clone, Copy)]
pub(super) struct Conditions {
    pub(super) mode: Mode,
    /// Whether sends and receives must poll where they would otherwise block in the library.
    pub(super) is_polling: bool,
    /// Whether the library has [`Defect::SilentTruncation`].
    cuts_in_silence: bool,
    /// Whether the call is a blocking one, and the library has [`Defect::FewElementAllreduce`].
    may_abort: bool,
    /// The largest count that is passed as an `int`.
    int_limit: usize,
}

impl Conditions {
    #[inline]
    pub(super) fn now(mode: Mode) -> Self {
        Self {
            mode,
            cuts_in_silence: Defect::SilentTruncation.is_present(),
            may_abort: mode == Mode::Blocking && Defect::FewElementAllreduce.is_present(),
            is_polling: inbox::is_in_use() || Tracked::follows_messages(),
            int_limit: library::int_limit(),
        }
    }

    /// [`Self::now`], for a call that has no reason to go slowly.
    #[inline(always)]
    pub(super) fn usual(mode: Mode) -> Self {
        Self { mode, is_polling: false, cuts_in_silence: false, may_abort: false, int_limit: i32::MAX as usize }
    }
}

#[inline(always)]
pub(super) fn choose(comm: &Communicator, description: &Description<'_>, conditions: Conditions) -> Route {
    let Conditions { mode, int_limit, .. } = conditions;
    let Description { kind, count, total, .. } = *description;
    if !kind.is_collective() {
        return messages::choose(description, conditions);
    }
    if kind.is_reduction() {
        return reductions::choose(comm, description, conditions);
    }
    if kind.has_displacements() {
        return arrays::choose(comm, description, mode);
    }
    // For `Defect::LargeStarted`, which is about bytes.
    let has_too_many_bytes = || mode != Mode::Blocking && count > large::most_elements(description, int_limit);
    match kind {
        Kind::Barrier => Route::Direct,
        Kind::Broadcast if has_too_many_bytes() && !has_large_counts(mode) => Route::InPieces,
        Kind::Alltoall if has_too_many_bytes() && description.send.is_none() && Defect::LargeStarted.is_present() => {
            Route::FromACopy
        }
        Kind::NeighborAlltoall if alltoallw::confuses_neighbors(comm) => Route::Alltoallw,
        _ if total > int_limit => Route::LargeCount,
        _ => Route::Direct,
    }
}

/// Whether the `_c` procedures of this mode can be given large counts.
fn has_large_counts(mode: Mode) -> bool {
    library::has_large_counts() && (mode == Mode::Blocking || !Defect::LargeStarted.is_present())
}

/// Takes an operation's steps. In blocking mode it carries each out at once, and otherwise it puts it into a schedule.
pub(super) struct Steps<'a> {
    pub(super) guard: &'a CallGuard,
    pub(super) comm: &'a Communicator,
    pub(super) operation: &'static str,
    pub(super) conditions: Conditions,
    /// `None` in blocking mode.
    pub(super) schedule: Option<&'a mut Schedule>,
    /// What a blocking `MPI_Recv` has got.
    pub(super) message: Option<Header>,
}

impl Steps<'_> {
    /// Takes the steps of a description's route.
    ///
    /// # Safety
    /// The description is for this communicator, and its buffers are left alone until all the steps are complete. Each
    /// route asks the same.
    pub(super) unsafe fn take(&mut self, description: &Description<'_>) -> Result<()> {
        // SAFETY: the caller makes the same promise.
        unsafe {
            match choose(self.comm, description, self.conditions) {
                Route::Direct => self.call(&description.to_call(self.comm)),
                Route::NoCall => Ok(()),
                Route::FromACopy => self.send_from_a_copy(description, description.recv, |_, _| {}),
                Route::LargeCount => large::large_count(self, description),
                Route::InPieces => large::in_pieces(self, description),
                Route::Probe => messages::probe_first(self, description),
                Route::Staged => messages::staged(self, description),
                Route::TwiceOver => messages::twice_over(self, description),
                Route::Packed => messages::packed(self, description),
                Route::StandIn => reductions::with_stand_in(self, description),
                Route::NoResult => reductions::without_result(self, description),
                Route::SpareResult => reductions::into_a_spare_buffer(self, description),
                Route::EmptyReduction => reductions::empty(self, description),
                Route::Disguised => self.take(&Description { op: description.op.disguised(), ..*description }),
                Route::OneRootAtATime => reductions::one_root_at_a_time(self, description),
                Route::Arrays => arrays::converted(self, description),
                Route::Lone => arrays::lone(self, description),
                Route::Alltoallw => alltoallw::in_place_of(self, description),
                Route::Rows => rows::with_check(self, description),
            }
        }
    }

    /// # Safety
    /// What the call points to is the operation's, or is [kept](Self::keep).
    unsafe fn call(&mut self, call: &RawCall) -> Result<()> {
        if let Some(schedule) = &mut self.schedule {
            schedule.add(*call);
            return Ok(());
        }
        // SAFETY: the caller vouches for the call.
        let called = unsafe { call.run(self.guard, call.procedures().blocking) };
        self.message = called.map_err(|error| Error::from_api(self.operation, error))?;
        Ok(())
    }

    /// Keeps something that the steps so far use, for as long as they may. The blocking mode drops it at once.
    fn keep(&mut self, thing: impl Sized + 'static) {
        if let Some(schedule) = &mut self.schedule {
            schedule.kept.push(Box::new(thing));
        }
    }

    /// A step that comes before the calls in each round. It must be given before them.
    fn before(&mut self, step: impl Fn() + 'static) {
        match &mut self.schedule {
            Some(schedule) => schedule.before.push(Box::new(step)),
            None => step(),
        }
    }

    /// A step that comes after the calls have succeeded. It must be given after them.
    fn after(&mut self, step: impl Fn() + 'static) {
        match &mut self.schedule {
            Some(schedule) => schedule.after.push(Box::new(step)),
            None => step(),
        }
    }

    /// Sends from a copy of `data`, which is made anew in each round. `prepare` may add a step that changes the copy.
    ///
    /// # Safety
    /// As for [`Self::take`], and `data` is one of the description's buffers.
    unsafe fn send_from_a_copy(
        &mut self,
        description: &Description<'_>,
        data: Span<u8>,
        prepare: impl FnOnce(&mut Self, Span<u8>),
    ) -> Result<()> {
        let copy = Temporary::uninitialized(description.element, data.len);
        let span = copy.span;
        // SAFETY: the two are equally long, `data` is the operation's, and the copy is kept.
        self.before(move || unsafe { span.copy_from(data) });
        prepare(self, span);
        // SAFETY: likewise.
        unsafe { self.take(&Description { send: Some(span), ..*description }) }?;
        self.keep(copy);
        Ok(())
    }
}
