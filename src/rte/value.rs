//! What the database holds.

use super::locality::Locality;
use crate::base::wire::{self, Sink, Wire};

/// A value in the database. Strings, numbers and bytes convert into it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// Text.
    String(String),
    /// An integer.
    Integer(i128),
    /// A floating-point number, stored from an `f32` or an `f64`.
    Float(f64),
    /// Bytes, for any other kind of data.
    Bytes(Vec<u8>),
    /// The value of the key [`LOCALITY`](super::LOCALITY). Only the run time can store one.
    Locality(Locality),
}

impl Value {
    /// The value as an error message names it.
    #[inline]
    pub(super) fn describe(&self) -> String {
        match self {
            Self::String(_) => "a string".into(),
            Self::Integer(number) => format!("the integer {number}"),
            Self::Float(number) => format!("the float {number:?}"),
            Self::Bytes(_) => "bytes".into(),
            Self::Locality(_) => "a locality".into(),
        }
    }
}

wire::for_enum!(Value {
    b's' => String(text),
    b'i' => Integer(number),
    b'f' => Float(number),
    b'b' => Bytes(bytes),
    b'l' => Locality(locality),
});

/// A locality holds only for the process that asks, so none is ever published, and a payload with one is malformed.
impl Wire for Locality {
    #[inline]
    fn write(&self, _: &mut Sink<'_>) {}

    #[inline]
    fn read(_: &mut &[u8]) -> Option<Self> {
        None
    }
}

/// A type that [`Runtime::fetch`](super::Runtime::fetch) can return. References borrow from the database.
pub trait FromValue<'a>: Sized {
    /// Converts a stored value. Not collective, and it makes no MPI call.
    ///
    /// The result is `None` if the value is of another kind, or is a number that this type cannot hold exactly.
    fn from_value(value: &'a Value) -> Option<Self>;
}

/// Implements `From<$type> for Value`. Each line gives a variant, the types that become it, and the conversion.
macro_rules! into_value {
    ($($variant:ident: $($type:ty),* => |$it:ident| $inner:expr;)*) => {$($(
        impl From<$type> for Value {
            #[allow(clippy::useless_conversion)]
            fn from($it: $type) -> Self {
                Self::$variant($inner)
            }
        }
    )*)*};
}

into_value! {
    String: String, &str, &String => |it| it.into();
    Integer: i8, i16, i32, i64, i128, u8, u16, u32, u64 => |it| it.into();
    Integer: isize, usize => |it| it as i128;
    Float: f32, f64 => |it| it.into();
    Bytes: Vec<u8>, &[u8] => |it| it.into();
    Bytes: &Vec<u8> => |it| it.clone();
}

impl<const N: usize> From<&[u8; N]> for Value {
    fn from(bytes: &[u8; N]) -> Self {
        Self::Bytes(bytes.into())
    }
}

/// Implements [`FromValue`]. Each line gives a variant, the types that it can become, and the conversion.
macro_rules! from_value {
    ($a:lifetime; $($variant:ident: $($type:ty),* => |$it:ident| $fetched:expr;)*) => {$($(
        impl<$a> FromValue<$a> for $type {
            #[allow(clippy::useless_conversion)]
            fn from_value(value: &$a Value) -> Option<Self> {
                if let Value::$variant($it) = value { $fetched } else { None }
            }
        }
    )*)*};
}

from_value! {
    'a;
    String: String, &'a str => |it| Some(it.as_str().into());
    Integer: i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, usize => |it| (*it).try_into().ok();
    Float: f64 => |it| Some(*it);
    Float: f32 => |it| exactly_f32(*it);
    Bytes: Vec<u8>, &'a [u8] => |it| Some(it.as_slice().into());
    Locality: Locality => |it| Some(*it);
}

#[inline]
fn exactly_f32(wide: f64) -> Option<f32> {
    let narrow = wide as f32;
    if f64::from(narrow) == wide || wide.is_nan() { Some(narrow) } else { None }
}

impl<'a> FromValue<'a> for &'a Value {
    #[inline]
    fn from_value(value: &'a Value) -> Option<Self> {
        Some(value)
    }
}
