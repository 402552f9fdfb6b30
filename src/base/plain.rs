//! The element types that can be moved as their bytes, with no check.

use std::mem::MaybeUninit;
use std::slice;

use bytemuck::AnyBitPattern;

/// An element type that every message, collective, window and file takes: a number, or an array or a struct of numbers.
/// Any bytes make a value of it.
///
/// For a struct, derive bytemuck's [`AnyBitPattern`], which allows padding, or its `Pod`, which does not:
///
/// ```
/// # let mpi = cobre_mpi::Mpi::init()?;
/// # let world = mpi.world();
/// #[derive(Clone, Copy, Debug, PartialEq, bytemuck::AnyBitPattern)]
/// #[repr(C)]
/// struct Particle {
///     position: [f64; 3],
///     kind: u8,
/// }
///
/// let mut particles = [Particle { position: [0.0; 3], kind: 1 }; 4];
/// world.broadcast(&mut particles, 0)?;
/// # Ok::<(), cobre_mpi::Error>(())
/// ```
///
/// The elements travel as they lie in memory, padding included, so all ranks must have the same definition, with
/// `#[repr(C)]`. bytemuck has arrays only of `Pod` types, so pass others through `as_flattened`. For a type
/// with a `bool` or an enum, see [`Sendable`](crate::Sendable).
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not plain data, so this call cannot move it as its bytes",
    note = "in place of a tuple, use an array, or a struct with `#[derive(Clone, Copy, bytemuck::AnyBitPattern)]` and `#[repr(C)]`",
    note = "for a `String`, a `Vec` or a type that holds one, turn on the feature `serde` and use a call such as `send_value` or `broadcast_value`",
    note = "for a `bool` or an enum, use a call that returns what has arrived, such as `recv_vec` or `broadcast_vec`",
    note = "for a type parameter, add the bound `cobre_mpi::Plain`, or `cobre_mpi::Reducible` if you also reduce it"
)]
pub trait Plain: AnyBitPattern {}

#[diagnostic::do_not_recommend]
impl<T: AnyBitPattern> Plain for T {}

#[inline(always)]
pub(crate) fn bytes_of<T: Plain>(elements: &[T]) -> &[MaybeUninit<u8>] {
    // SAFETY: any memory is bytes that need not be initialised.
    unsafe { slice::from_raw_parts(elements.as_ptr().cast(), size_of_val(elements)) }
}

/// # Safety
/// Only initialised bytes, or those of whole elements, are written to the result.
#[inline(always)]
pub(crate) unsafe fn bytes_of_mut<T: Plain>(elements: &mut [T]) -> &mut [MaybeUninit<u8>] {
    // SAFETY: any such bytes make a `T`.
    unsafe { slice::from_raw_parts_mut(elements.as_mut_ptr().cast(), size_of_val(elements)) }
}
