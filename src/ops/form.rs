//! The ways to carry out an operation. Its one description, [`Operation::post`](super::Operation::post), is generic over them.

use std::any::Any;
use std::mem::MaybeUninit;
use std::ptr;

use bytemuck::Pod;

use super::{Buffer, Span};
use crate::api::{self, MPI_Comm, MPI_Request};
use crate::checked::Call;
use crate::library::Defect;
use crate::{Communicator, Error, Result, library};

pub type Called = Result<(), api::Error>;

/// One MPI call in each form, with all its arguments but the communicator and the request.
pub struct Calls<B, S, P> {
    /// For a collective, the C name of the persistent procedure.
    pub(crate) collective: Option<&'static str>,
    pub(crate) blocking: B,
    pub(crate) started: S,
    pub(crate) persistent: P,
}

/// Takes an operation's steps, and carries them out or keeps them for later.
pub trait Form {
    /// Whether MPI has finished with a call's arguments once [`Form::post`] returns.
    const BLOCKS: bool;
    /// Whether this is an inlined first attempt. An operation that meets an unusual case then returns `Ok`
    /// having posted nothing, and is posted again out of line.
    const HURRIED: bool = false;

    /// [`library::int_limit`]. Where a test has lowered that, nothing is hurried.
    #[inline(always)]
    fn int_limit() -> usize {
        if Self::HURRIED { i32::MAX as usize } else { library::int_limit() }
    }

    /// Whether the `_c` procedures of this form can be given large counts.
    #[inline(always)]
    fn has_large_counts() -> bool {
        library::has_large_counts() && (Self::BLOCKS || !Defect::LargeStarted.is_present())
    }

    /// After a failure, MPI is using nothing of the operation, not even for its earlier calls.
    fn post(
        &mut self,
        comm: &Communicator,
        calls: Calls<
            impl FnOnce(MPI_Comm) -> Called,
            impl Fn(MPI_Comm, *mut MPI_Request) -> Called + 'static,
            impl FnOnce(MPI_Comm, *mut MPI_Request) -> Called,
        >,
    ) -> Result<()>;

    /// Lets a collective that has passed its checks say what the ranks must agree on. Only checked mode listens.
    #[inline(always)]
    fn declare(&mut self, _describe: impl FnOnce(&mut Call) -> &mut Call) {}

    /// Keeps something that the calls posted so far use, for as long as they may.
    fn keep(&mut self, thing: impl Any);

    /// A step that comes before the calls in each round. It must be given before them.
    fn before(&mut self, step: impl Fn() + 'static);

    /// A step that comes after the calls have succeeded. It must be given after them.
    fn after(&mut self, step: impl Fn() + 'static);

    /// For a call that a library cannot make in place: lends `post` a copy of `data`, made anew in each round.
    #[cold]
    fn send_from_a_copy<T: Pod>(
        &mut self,
        data: Span<T>,
        post: impl FnOnce(&mut Self, Span<T>) -> Result<()>,
    ) -> Result<()> {
        if Self::HURRIED {
            return Ok(());
        }
        let mut copy = bytemuck::zeroed_vec::<T>(data.len);
        let span = copy.span();
        // SAFETY: the two are equally long, `data` is the operation's, and the copy is kept.
        self.before(move || unsafe { span.copy_from(data) });
        post(self, span)?;
        self.keep(copy);
        Ok(())
    }
}

/// Posts a collective, given the arguments before the communicator and its three C procedures. A condition
/// chooses the large-count procedures instead; `as _` then gives a count the width that the procedure takes.
macro_rules! post {
    ($form:ident, $comm:ident, $arguments:tt, $narrow:tt, if $large:expr => $wide:tt) => {
        if $large { post!($form, $comm, $arguments, $wide) } else { post!($form, $comm, $arguments, $narrow) }
    };
    ($form:ident, $comm:ident, ($($argument:expr),*), [$blocking:ident, $started:ident, $persistent:ident]) => {{
        use $crate::api::{self, MPI_Comm, MPI_INFO_NULL, MPI_Request};
        // SAFETY: the operation has checked its arguments, and the caller of its `post` keeps them alive.
        let calls = unsafe {
            $crate::ops::form::Calls {
                collective: Some(stringify!($persistent)),
                blocking: move |comm: MPI_Comm| api::$blocking($($argument,)* comm),
                started: move |comm: MPI_Comm, request: *mut MPI_Request| api::$started($($argument,)* comm, request),
                persistent: move |comm: MPI_Comm, request: *mut MPI_Request| {
                    api::$persistent($($argument,)* comm, MPI_INFO_NULL, request)
                },
            }
        };
        $form.post($comm, calls)
    }};
}
pub(crate) use post;

/// Calls `rare` on a moved copy of `value`, and moves it back. The original's address is thus never taken,
/// so on the usual path it can stay in registers.
///
/// # Safety
/// If `rare` panics, it has dropped or replaced nothing in the value that the original would drop.
#[inline(always)]
pub(crate) unsafe fn out_of_line<T, R>(value: &mut T, rare: impl FnOnce(&mut T) -> R) -> R {
    let value = ptr::from_mut(value);
    let mut moved = MaybeUninit::<T>::uninit();
    // SAFETY: only one of the two is in use at a time. Untyped copies keep MPI's pointers into buffers valid.
    unsafe {
        moved.as_mut_ptr().copy_from_nonoverlapping(value, 1);
        let result = rare(moved.assume_init_mut());
        value.copy_from_nonoverlapping(moved.as_ptr(), 1);
        result
    }
}

/// An error that is one pointer wide travels in a register, and the compiler can see that it is not `Ok`.
#[cold]
#[inline(never)]
pub(crate) fn boxed(error: Error) -> Box<Error> {
    Box::new(error)
}

#[cold]
#[inline(never)]
pub(crate) fn failed(operation: &str, error: api::Error) -> Box<Error> {
    Box::new(Error::from_api(operation, error))
}
