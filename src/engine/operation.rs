//! What the engine asks of an operation.

use super::description::Description;
use crate::comm::Communicator;
use crate::data::Sealed;
use crate::error::Result;
use crate::request::{Kind, Label, Outcome};

/// One of the operations in [`ops`](crate::ops). Other crates cannot implement this trait.
pub trait Operation {
    /// What the operation gives back when it is complete: its buffers, and for a receive the [`Status`](crate::Status).
    type Output: Outcome;

    /// Its name in error messages.
    #[doc(hidden)]
    const NAME: &'static str;

    #[doc(hidden)]
    const KIND: Kind;

    /// Checks the arguments, and describes a call of [`Self::KIND`] that stays inside the buffers of the output.
    #[doc(hidden)]
    fn describe(&mut self, comm: &Communicator) -> Result<Description<'_>>;

    /// Nothing else in an operation needs dropping, so this can be moved out of it.
    #[doc(hidden)]
    fn output(&mut self, _: Sealed) -> &mut Self::Output;
}

#[inline]
pub(super) const fn label_of<O: Operation>() -> &'static Label {
    const { &Label { name: O::NAME, kind: O::KIND, element_size: O::Output::ELEMENT_SIZE } }
}
