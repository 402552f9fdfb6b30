//! What is sent: buffers, MPI datatypes, layouts and reductions.

mod buffer;
mod copying;
pub(crate) mod datatype;
mod element;
mod layout;
mod reduction;
mod sendable;
mod temporary;

pub use buffer::{Buffer, BufferMut};
pub(crate) use buffer::{RawBuffer, Sealed, Span};
pub(crate) use copying::Copying;
#[cfg(feature = "ndarray")]
pub(crate) use copying::Level;
pub(crate) use datatype::Derived;
pub(crate) use element::Element;
pub use layout::Layout;
pub(crate) use layout::Shape;
pub(crate) use reduction::{
    Combiner, Operands, RawOp, Results, Source, StandIn, WithoutC, create_substitutes, free_operations,
};
pub use reduction::{ExactSum, Located, ReduceOp, Reducible, Reduction, UserOp};
pub use sendable::Sendable;
pub(crate) use sendable::{check_arrived, checked_value, checked_vec};
pub(crate) use temporary::Temporary;
