//! Element types of which not all bytes are a valid value.

use std::any::{TypeId, type_name};
use std::mem::ManuallyDrop;
use std::ptr;

use bytemuck::CheckedBitPattern;

use crate::base::opaque::Opaque;
use crate::error::{Error, MpiErrorClass, Result};

/// An element type that can be sent, and that is checked when it arrives.
///
/// Every [`Plain`](crate::Plain) type is one, and so are `bool` and `char`. For a struct with `bool` or enum fields, derive
/// bytemuck's [`CheckedBitPattern`]:
///
/// ```
/// # let mpi = cobre_mpi::Mpi::init()?;
/// # let world = mpi.world();
/// use bytemuck::CheckedBitPattern;
///
/// #[derive(Clone, Copy, Debug, PartialEq, CheckedBitPattern)]
/// #[repr(u8)]
/// enum Charge {
///     Positive,
///     Negative,
/// }
///
/// #[derive(Clone, Copy, Debug, PartialEq, CheckedBitPattern)]
/// #[repr(C)]
/// struct Particle {
///     position: [f64; 3],
///     charge: Charge,
///     is_fixed: bool,
/// }
///
/// let mine = Particle { position: [0.0; 3], charge: Charge::Negative, is_fixed: false };
/// let all = world.allgatherv_vec(&[mine])?;
/// assert_eq!(all[0], mine);
/// # Ok::<(), cobre_mpi::Error>(())
/// ```
///
/// The blocking sends take such a type, and so does every call that gives a new value or a new vector. If what has
/// arrived is not a valid value, the call gives an error of class `Type`, on that rank. A call that receives into your
/// own buffer needs a `Plain` type, since it could not take back what MPI has written there, and so do the
/// [operations](crate::ops).
///
/// bytemuck has arrays only of `Pod` types, so write a field such as `[bool; 3]` as three fields.
///
/// The elements travel as they lie in memory, padding included, so all ranks must have the same definition.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be sent as the bytes that it lies in",
    note = "in place of a tuple, use an array, or a struct with `#[derive(Clone, Copy, bytemuck::AnyBitPattern)]` and `#[repr(C)]`",
    note = "for a struct with a `bool` or an enum, derive `bytemuck::CheckedBitPattern` instead",
    note = "for a `String`, a `Vec` or a type that holds one, turn on the feature `serde` and use a call such as `send_value` or `broadcast_value`",
    note = "for a type parameter, add the bound `cobre_mpi::Plain`, or `cobre_mpi::Reducible` if you also reduce it"
)]
pub trait Sendable: CheckedBitPattern + 'static {}

#[diagnostic::do_not_recommend]
impl<T: CheckedBitPattern + 'static> Sendable for T {}

/// Checks elements that have arrived.
///
/// # Safety
/// They are copies of initialised memory, or of values of `T`.
#[inline]
pub(crate) unsafe fn check_arrived<T: Sendable>(operation: &str, arrived: &[Opaque<T>]) -> Result<()> {
    if TypeId::of::<T::Bits>() == TypeId::of::<T>() {
        return Ok(());
    }
    // SAFETY: `Bits` has the layout of `T`, and any initialised bytes are a value of it.
    let is_valid = |element| T::is_valid_bit_pattern(unsafe { &*ptr::from_ref::<Opaque<T>>(element).cast() });
    let Some(index) = arrived.iter().position(|element| !is_valid(element)) else { return Ok(()) };
    let problem = format_args!("element {index} of what has arrived is no valid {}", type_name::<T>());
    Err(Error::invalid(MpiErrorClass::Type, operation, problem))
}

/// # Safety
/// As for [`check_arrived`].
#[inline]
pub(crate) unsafe fn checked_value<T: Sendable>(operation: &str, arrived: Opaque<T>) -> Result<T> {
    // SAFETY: the caller vouches for the bytes, which are read only once they are known to be a `T`.
    unsafe {
        check_arrived(operation, std::slice::from_ref(&arrived))?;
        Ok((&raw const arrived).cast::<T>().read())
    }
}

/// # Safety
/// As for [`check_arrived`].
pub(crate) unsafe fn checked_vec<T: Sendable>(operation: &str, arrived: Vec<Opaque<T>>) -> Result<Vec<T>> {
    // SAFETY: the caller vouches for the bytes.
    unsafe { check_arrived(operation, &arrived) }?;
    let mut arrived = ManuallyDrop::new(arrived);
    // SAFETY: the layout is the same, and every element is a `T`.
    Ok(unsafe { Vec::from_raw_parts(arrived.as_mut_ptr().cast(), arrived.len(), arrived.capacity()) })
}
