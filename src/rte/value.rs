//! What the database holds.

use super::Locality;

/// A value in the database. Strings, numbers and bytes convert into it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// Text.
    String(String),
    /// An integer.
    Integer(i128),
    /// An `f32` or an `f64`.
    Float(f64),
    /// Anything else.
    Bytes(Vec<u8>),
    /// What [`LOCALITY`](super::LOCALITY) holds. It cannot be stored.
    Locality(Locality),
}

impl Value {
    /// For an error message.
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

/// What [`Runtime::fetch`](super::Runtime::fetch) can give. References borrow from the database.
pub trait FromValue<'a>: Sized {
    /// `None` if the value is of another kind, or is a number that this type cannot hold exactly.
    fn from_value(value: &'a Value) -> Option<Self>;
}

macro_rules! stored {
    ($($variant:ident: $($type:ty),* => |$it:ident| $inner:expr;)*) => {$($(
        impl From<$type> for Value {
            #[allow(clippy::useless_conversion)]
            fn from($it: $type) -> Self {
                Self::$variant($inner)
            }
        }
    )*)*};
}

stored! {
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

macro_rules! fetched {
    ($a:lifetime; $($variant:ident: $($type:ty),* => |$it:ident| $fetched:expr;)*) => {$($(
        impl<$a> FromValue<$a> for $type {
            #[allow(clippy::useless_conversion)]
            fn from_value(value: &$a Value) -> Option<Self> {
                if let Value::$variant($it) = value { $fetched } else { None }
            }
        }
    )*)*};
}

fetched! {
    'a;
    String: String, &'a str => |it| Some(it.as_str().into());
    Integer: i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, usize => |it| (*it).try_into().ok();
    Float: f64 => |it| Some(*it);
    Float: f32 => |it| Some(*it as f32).filter(|narrow| f64::from(*narrow) == *it || it.is_nan());
    Bytes: Vec<u8>, &'a [u8] => |it| Some(it.as_slice().into());
    Locality: Locality => |it| Some(*it);
}

impl<'a> FromValue<'a> for &'a Value {
    fn from_value(value: &'a Value) -> Option<Self> {
        Some(value)
    }
}
