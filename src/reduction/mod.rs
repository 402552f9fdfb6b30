//! Reduction operations.

mod exact_sum;
mod located;
mod user;

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

use bytemuck::Pod;

pub use exact_sum::ExactSum;
pub use located::Located;
pub use user::UserOp;

use crate::api::{self, MPI_Datatype, MPI_Op};
use crate::library::Defect;
use crate::ops::form::Form;
use crate::{DatatypeTag, Error, MpiDatatype, MpiErrorClass, Result, datatype};

/// One of MPI's predefined reductions. The bitwise and logical ones are for integers only.
///
/// As in C, the last bits of a floating-point sum or product are the library's. With a NaN among the values,
/// `Max` and `Min` can even differ between ranks; the [backend's](crate::backend::ReduceOp) cannot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[repr(i32)]
pub enum ReduceOp {
    /// `MPI_SUM`. Integers wrap, but see [`Defect::NarrowSumSaturates`].
    Sum,
    /// `MPI_MAX`
    Max,
    /// `MPI_MIN`
    Min,
    /// `MPI_PROD`
    Prod,
    /// `MPI_BOR`
    BitwiseOr,
    /// `MPI_BAND`
    BitwiseAnd,
    /// `MPI_BXOR`
    BitwiseXor,
    /// `MPI_LOR`. As in C, any value but 0 is true, and one with nothing to combine it with stays as it is.
    LogicalOr,
    /// `MPI_LAND`
    LogicalAnd,
    /// `MPI_LXOR`
    LogicalXor,
}

/// A way to combine values of type `T`: a [`ReduceOp`] if `T` is a primitive, a [`Located`] or an [`ExactSum`], and
/// for any type a reference to a [`UserOp`].
pub trait Reduction<T: Pod>: Copy {
    #[doc(hidden)]
    fn resolve(self, operation: &'static str, form: &mut impl Form) -> Result<Reducer>;

    /// Whether it is defined for `T`.
    #[doc(hidden)]
    #[inline(always)]
    fn suits(self) -> bool {
        true
    }
}

/// A reduction as MPI takes it.
#[derive(Clone, Copy)]
pub struct Reducer {
    pub(crate) raw: MPI_Op,
    pub(crate) datatype: MPI_Datatype,
    /// If so it takes no large counts: MPICH narrows the length that it passes to the function.
    pub(crate) is_user_defined: bool,
}

impl<T: MpiDatatype> Reduction<T> for ReduceOp {
    #[inline(always)]
    fn suits(self) -> bool {
        !T::TAG.is_float() || matches!(self, Self::Sum | Self::Max | Self::Min | Self::Prod)
    }

    #[inline(always)]
    fn resolve(self, operation: &'static str, form: &mut impl Form) -> Result<Reducer> {
        if !Reduction::<T>::suits(self) {
            return Err(self.is_not_for(operation, std::any::type_name::<T>()));
        }
        form.declare(|call| call.add(format_args!("{self:?}")));
        let datatype = datatype::of::<T>()?;
        Ok(match self.substitute(T::TAG) {
            Some(raw) => Reducer { raw, datatype, is_user_defined: true },
            None => Reducer { raw: *PREDEFINED[self as usize], datatype, is_user_defined: false },
        })
    }
}

/// In the order of [`ReduceOp`].
static PREDEFINED: [&MPI_Op; 10] = {
    use api::*;
    [&MPI_SUM, &MPI_MAX, &MPI_MIN, &MPI_PROD, &MPI_BOR, &MPI_BAND, &MPI_BXOR, &MPI_LOR, &MPI_LAND, &MPI_LXOR]
};

/// For [`Defect::UnsignedMinMax`]: the maximum and the minimum for each of [`UNSIGNED`].
static SUBSTITUTES: OnceLock<[[MPI_Op; 2]; 4]> = OnceLock::new();
const UNSIGNED: [DatatypeTag; 4] = [u8::TAG, u16::TAG, u32::TAG, u64::TAG];

impl ReduceOp {
    #[cold]
    fn is_not_for(self, operation: &str, element: &str) -> Error {
        Error::invalid(MpiErrorClass::Op, operation, format_args!("{self:?} is for integers, not for {element}"))
    }

    #[inline(always)]
    fn substitute(self, tag: DatatypeTag) -> Option<MPI_Op> {
        let width = UNSIGNED.iter().position(|unsigned| *unsigned == tag)?;
        let which = [Self::Max, Self::Min].iter().position(|op| *op == self)?;
        Some(SUBSTITUTES.get()?[width][which])
    }
}

/// # Safety
/// MPI is initialised, and this thread may call it.
pub(crate) unsafe fn create_substitutes() -> Result<()> {
    fn both<T: Ord>() -> [api::MPI_User_function; 2] {
        [Some(extreme::<T, true>), Some(extreme::<T, false>)]
    }
    if Defect::UnsignedMinMax.is_present() {
        let functions = [both::<u8>(), both::<u16>(), both::<u32>(), both::<u64>()];
        let mut ops = [[api::MPI_OP_NULL; 2]; 4];
        for (function, op) in functions.into_iter().flatten().zip(ops.as_flattened_mut()) {
            // SAFETY: each function is only ever paired with its own datatype.
            unsafe { api::MPI_Op_create(function, 1, op) }?;
        }
        SUBSTITUTES.get_or_init(|| ops);
    }
    Ok(())
}

/// # Safety
/// The next MPI call is `MPI_Finalize`.
pub(crate) unsafe fn free_all() {
    // SAFETY: as for this function.
    unsafe { user::free_all() };
    for mut op in SUBSTITUTES.get().into_iter().flatten().flatten().copied() {
        // SAFETY: a live operation, which is never used afterwards.
        let _ = unsafe { api::MPI_Op_free(&mut op) };
    }
}

unsafe extern "C" fn extreme<T: Ord, const MAX: bool>(
    input: *mut c_void,
    output: *mut c_void,
    len: *mut c_int,
    _: *mut MPI_Datatype,
) {
    // SAFETY: MPI passes `len` elements at each address, but does not promise to align its own buffers.
    unsafe {
        for index in 0..*len as usize {
            let input = input.cast::<T>().add(index);
            let output = output.cast::<T>().add(index);
            let a = input.read_unaligned();
            let b = output.read_unaligned();
            output.write_unaligned(if MAX { a.max(b) } else { a.min(b) });
        }
    }
}
