//! The modes in which an operation can run. [`Operation::post`](super::operation::Operation::post) is generic over
//! them.
//!
//! | Mode | Makes | Public entry |
//! |---|---|---|
//! | [`blocking`] | `MPI_Allreduce` | `Communicator::run` |
//! | [`nonblocking`] | `MPI_Iallreduce` | `Communicator::start`, `Scope::start` |
//! | [`persistent`] | `MPI_Allreduce_init` | `Communicator::persistent` |
//! | [`checked`] | No call, but a signature to compare | `COBRE_MPI_CHECK=1` |
//!
//! The first two run an operation on the [fast path](stop) where they can.

pub(super) mod blocking;
mod checked;
pub(super) mod nonblocking;
pub(super) mod persistent;
pub(super) mod stop;

use std::any::Any;

use super::operation::Kind;
use crate::api::{self, MPI_Comm, MPI_Datatype, MPI_Info, MPI_Request};
use crate::comm::Communicator;
use crate::comm::checked::Signature;
use crate::comm::inbox::Header;
use crate::data::Derived;
use crate::diagnostics::Envelope;
use crate::error::Result;
use crate::library::{self, Defect};
use crate::lifecycle::CallGuard;
use stop::Stop;

/// What an MPI call returned.
pub type Called = Result<(), api::Error>;

/// Whether an operation was posted in the mode `M`.
pub type Posted<M> = Result<(), <M as Mode>::Stop>;

/// One MPI call in each mode, with all its arguments but the communicator and the request.
pub struct Calls<B, N, P> {
    /// For a collective, the C name of the persistent procedure.
    pub(crate) collective: Option<&'static str>,
    pub(crate) blocking: B,
    pub(crate) nonblocking: N,
    pub(crate) persistent: P,
}

/// Takes an operation's steps, and carries them out or keeps them for later. Making one takes a [`CallGuard`].
pub trait Mode {
    /// Why posting can end early in this mode.
    type Stop: Stop;

    /// Whether MPI has finished with a call's arguments once [`Mode::post`] returns.
    const IS_BLOCKING: bool;

    /// Whether this is the inlined first attempt.
    const FAST_PATH: bool = Self::Stop::FAST_PATH;

    /// Whether the operation may do its work by itself, at once, if its communicator is accelerated.
    const MAY_ACCELERATE: bool = false;

    /// An operation calls this, before it has posted anything, when it meets an unusual case or needs more than one MPI
    /// call. On the fast path it stops, and the operation is posted again out of line. Elsewhere it does nothing.
    #[inline(always)]
    fn leave_fast_path() -> Posted<Self> {
        Self::Stop::leave_fast_path()
    }

    /// [`library::int_limit`]. Where a test has lowered that, there is no fast path.
    #[inline(always)]
    fn int_limit() -> usize {
        if Self::FAST_PATH { i32::MAX as usize } else { library::int_limit() }
    }

    /// Whether the `_c` procedures of this mode can be given large counts.
    #[inline(always)]
    fn has_large_counts() -> bool {
        library::has_large_counts() && (Self::IS_BLOCKING || !Defect::LargeStarted.is_present())
    }

    fn guard(&self) -> &CallGuard;

    /// Makes this mode's call. After a failure, MPI is using nothing of the operation, not even for its earlier calls.
    fn post(
        &mut self,
        comm: &Communicator,
        calls: Calls<
            impl FnOnce(&CallGuard, MPI_Comm) -> Called,
            impl Fn(MPI_Comm, *mut MPI_Request) -> Called + 'static,
            impl FnOnce(MPI_Comm, MPI_Info, *mut MPI_Request) -> Called,
        >,
    ) -> Posted<Self>;

    /// Lets a collective that has passed its checks say what the ranks must agree on. Only checked mode listens.
    #[inline(always)]
    fn declare(&mut self, _describe: impl FnOnce(&mut Signature) -> &mut Signature) {}

    /// Keeps something that the calls posted so far use, for as long as they may. A blocking mode drops it at once.
    fn keep(&mut self, thing: impl Any);

    /// Keeps a datatype for calls that are still to be posted, and gives its handle.
    fn keep_datatype(&mut self, datatype: Derived) -> MPI_Datatype {
        let raw = datatype.raw();
        self.keep(datatype);
        raw
    }

    /// Makes it a truncation error if the receive that is posted next gets any data. A blocking mode cannot do that.
    fn expect_no_data(&mut self) {
        unreachable!("a blocking receive looks at the message first");
    }

    /// Whether a receive is to wait in the inbox. It then posts no call. Its arguments have passed their checks, its peer
    /// is not the null one, and it is off the fast path. A plan asks anew for each round.
    fn leaves_to_inbox(&mut self, _: &Communicator, _: Envelope, _: Kind) -> bool {
        false
    }

    /// Says which message the receive that is posted next has matched, and when.
    fn expect_message(&mut self, _: Header, _order: u64) {}

    /// A step that comes before the calls in each round. It must be given before them.
    fn before(&mut self, step: impl Fn() + 'static);

    /// A step that comes after the calls have succeeded. It must be given after them.
    fn after(&mut self, step: impl Fn() + 'static);

    /// A check of what has arrived, once the calls are complete. Its error becomes the operation's, in place of the
    /// library's. Only the nonblocking mode makes it, and keeps it until then.
    fn verify(&mut self, _check: impl FnOnce() -> Result<()> + 'static) {}
}

/// A closure that is always inlined. A portable call is too long for the compiler to choose that by itself.
macro_rules! inlined {
    ($($closure:tt)*) => {
        // Only an argument can have an attribute.
        std::convert::identity(#[inline(always)] $($closure)*)
    };
}

pub(crate) use inlined;
