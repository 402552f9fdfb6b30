//! MPI's predefined reductions, on primitive numbers.

use std::any::type_name;

use super::raw::{RawOp, Reduction};
use super::substitutes;
use crate::api::{self, MPI_Op};
use crate::base::element::{DatatypeTag, MpiDatatype};
use crate::data::datatype;
use crate::error::{Error, MpiErrorClass, Result};
use crate::lifecycle::CallGuard;

/// One of MPI's predefined reductions. The bitwise and logical ones are for integers only. On an array, such as
/// `[f64; 3]`, it works element by element. [`Reduction`] lists the types.
///
/// As in C, the last bits of a floating-point sum or product depend on the library. With a NaN among the values,
/// `Max` and `Min` can even differ between ranks. An [accelerated](crate::Communicator::accelerated) communicator
/// promises more.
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

impl<T: MpiDatatype> Reduction<T> for ReduceOp {
    #[inline(always)]
    fn resolve(op: Self, guard: &CallGuard, operation: &'static str) -> Result<RawOp> {
        if !Reduction::<T>::suits(op) {
            return Err(op.is_not_for(operation, type_name::<T>()));
        }
        let datatype = datatype::of::<T>(guard)?;
        Ok(match substitutes::find(op, T::TAG) {
            Some(substitute) => RawOp::user_defined(substitute, datatype),
            None => RawOp::of_the_library(op, datatype),
        })
    }

    fn describe(op: Self) -> String {
        format!("{op:?}")
    }

    #[inline(always)]
    fn predefined(op: Self) -> Option<(ReduceOp, DatatypeTag)> {
        Some((op, T::TAG))
    }

    #[inline(always)]
    fn suits(op: Self) -> bool {
        !T::TAG.is_float() || matches!(op, Self::Sum | Self::Max | Self::Min | Self::Prod)
    }
}
