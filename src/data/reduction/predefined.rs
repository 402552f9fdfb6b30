//! MPI's predefined reductions, on primitive numbers.

use std::any::type_name;

use bytemuck::cast;

use super::raw::{RawOp, Reducible, Source};
use super::substitutes;
use crate::api::{self, MPI_Op};
use crate::base::element::{DatatypeTag, MpiDatatype};
use crate::data::datatype;
use crate::error::{Error, MpiErrorClass, Result};

/// One of MPI's predefined reductions. The bitwise and logical ones are for integers only. On an array, such as
/// `[f64; 3]`, it works element by element. [`Reducible`] lists the types.
///
/// As in C, the last bits of a floating-point sum or product depend on the library. An
/// [accelerated](crate::Communicator::accelerated) communicator promises more.
///
/// # `Max` and `Min` of floats
///
/// NaN wins over every number, -0 is less than 0, and all ranks get the same bits. Ranks in C can take part, as long as
/// no value is NaN.
///
/// For their sake, a reduce or an allreduce of more than one float differs in three ways, unless the library is Open MPI
/// or the call is accelerated. A result of zero is always 0. The infinity that the operation prefers, and the last
/// finite float on that side, win over NaN. And the float next to that last one is rounded to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[repr(i32)]
pub enum ReduceOp {
    /// The sum, `MPI_SUM`. Integers wrap.
    Sum,
    /// The greatest value, `MPI_MAX`.
    Max,
    /// The least value, `MPI_MIN`.
    Min,
    /// The product, `MPI_PROD`.
    Prod,
    /// The bitwise or, `MPI_BOR`.
    BitwiseOr,
    /// The bitwise and, `MPI_BAND`.
    BitwiseAnd,
    /// The bitwise exclusive or, `MPI_BXOR`.
    BitwiseXor,
    /// The logical or, `MPI_LOR`. As in C, any value but 0 is true, and a value that is combined with no other stays
    /// as it is.
    LogicalOr,
    /// The logical and, `MPI_LAND`.
    LogicalAnd,
    /// The logical exclusive or, `MPI_LXOR`.
    LogicalXor,
}

impl ReduceOp {
    pub(crate) const ALL: [Self; 10] = [
        Self::Sum,
        Self::Max,
        Self::Min,
        Self::Prod,
        Self::BitwiseOr,
        Self::BitwiseAnd,
        Self::BitwiseXor,
        Self::LogicalOr,
        Self::LogicalAnd,
        Self::LogicalXor,
    ];

    /// A reference, so that the compiler can turn the `match` into a table.
    #[inline(always)]
    pub(crate) fn handle(self) -> &'static MPI_Op {
        match self {
            Self::Sum => &api::MPI_SUM,
            Self::Max => &api::MPI_MAX,
            Self::Min => &api::MPI_MIN,
            Self::Prod => &api::MPI_PROD,
            Self::BitwiseOr => &api::MPI_BOR,
            Self::BitwiseAnd => &api::MPI_BAND,
            Self::BitwiseXor => &api::MPI_BXOR,
            Self::LogicalOr => &api::MPI_LOR,
            Self::LogicalAnd => &api::MPI_LAND,
            Self::LogicalXor => &api::MPI_LXOR,
        }
    }

    #[cold]
    fn is_not_for(self, operation: &str, element: &str) -> Error {
        Error::invalid(MpiErrorClass::Op, operation, format_args!("{self:?} is for integers, not for {element}"))
    }
}

#[diagnostic::do_not_recommend]
impl<T: MpiDatatype> Reducible for T {
    type Scalar = T;

    #[inline(always)]
    fn resolve(op: ReduceOp, operation: &'static str) -> Result<RawOp> {
        if T::TAG.is_float() && !matches!(op, ReduceOp::Sum | ReduceOp::Max | ReduceOp::Min | ReduceOp::Prod) {
            return Err(op.is_not_for(operation, type_name::<T>()));
        }
        let datatype = datatype::of::<T>()?;
        let Some(ours) = substitutes::find(op, T::TAG) else {
            return Ok(RawOp::of_the_library(op, datatype, Some(T::TAG)));
        };
        let source = if T::TAG.is_float() { Source::WithStandIn } else { Source::UserDefined };
        Ok(RawOp { op: ours, datatype, source, name: Some(op), numbers: Some(T::TAG) })
    }

    fn identity(op: ReduceOp) -> Option<T> {
        macro_rules! of {
            ($number:ident, $least:ident, $greatest:ident) => {
                match op {
                    ReduceOp::Sum
                    | ReduceOp::BitwiseOr
                    | ReduceOp::BitwiseXor
                    | ReduceOp::LogicalOr
                    | ReduceOp::LogicalXor => T::zeroed(),
                    ReduceOp::Prod | ReduceOp::LogicalAnd => cast(1 as $number),
                    ReduceOp::BitwiseAnd => cast([u8::MAX; size_of::<$number>()]),
                    ReduceOp::Max => cast($number::$least),
                    ReduceOp::Min => cast($number::$greatest),
                }
            };
        }
        Some(match T::TAG {
            DatatypeTag::F32 => of!(f32, NEG_INFINITY, INFINITY),
            DatatypeTag::F64 => of!(f64, NEG_INFINITY, INFINITY),
            DatatypeTag::I8 => of!(i8, MIN, MAX),
            DatatypeTag::I16 => of!(i16, MIN, MAX),
            DatatypeTag::I32 => of!(i32, MIN, MAX),
            DatatypeTag::I64 => of!(i64, MIN, MAX),
            DatatypeTag::U8 => of!(u8, MIN, MAX),
            DatatypeTag::U16 => of!(u16, MIN, MAX),
            DatatypeTag::U32 => of!(u32, MIN, MAX),
            DatatypeTag::U64 => of!(u64, MIN, MAX),
        })
    }
}
