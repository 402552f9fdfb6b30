//! Refusing, while it is serialised, a value that would not come back from MessagePack as it went in.

use serde::ser::{self, Error as _, Serialize, Serializer};

/// How deep the decoder goes.
pub(super) const MAX_DEPTH: usize = 256;

/// Where a value stands in the whole.
#[derive(Clone, Copy, Default)]
struct Place {
    depth: usize,
    /// Whether nothing but `Some` stands for it in the encoding, so that a null would be read as `None`.
    is_in_some: bool,
}

impl Place {
    fn deeper<E: ser::Error>(self, levels: usize) -> Result<Self, E> {
        let depth = self.depth + levels;
        if depth > MAX_DEPTH {
            return Err(E::custom(format_args!("it nests more than {MAX_DEPTH} deep")));
        }
        Ok(Self { depth, is_in_some: false })
    }

    fn of<T>(self, inner: T) -> Faithful<T> {
        Faithful { inner, place: self }
    }
}

/// Wraps a value, a serializer or a part of one, and passes everything on to it with the checks.
pub(super) struct Faithful<T> {
    inner: T,
    place: Place,
}

impl<T> Faithful<T> {
    pub(super) fn new(value: T) -> Self {
        Place::default().of(value)
    }
}

impl<T: Serialize + ?Sized> Serialize for Faithful<&T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.inner.serialize(self.place.of(serializer))
    }
}

impl<S: Serializer> Faithful<S> {
    /// The serializer, for a value that is encoded as null.
    fn for_null(self) -> Result<S, S::Error> {
        if self.place.is_in_some {
            return Err(S::Error::custom(
                "it has a `Some(None)`, `Some(())` or the like, which would arrive as `None`",
            ));
        }
        Ok(self.inner)
    }
}

/// The encoder would keep only the lower 32 bits.
fn check_len<E: ser::Error>(len: usize) -> Result<(), E> {
    if u32::try_from(len).is_ok() {
        return Ok(());
    }
    Err(E::custom(format_args!("a length is {len}, but the limit is {}; cobre_mpi::bulk has none", u32::MAX)))
}

type Name = &'static str;

macro_rules! scalars {
    ($($method:ident($type:ty),)*) => {$(
        fn $method(self, value: $type) -> Result<S::Ok, S::Error> {
            self.inner.$method(value)
        }
    )*};
}

/// Each takes that many levels in the decoder.
macro_rules! compounds {
    ($($method:ident($($argument:ident: $type:ty),*) -> $compound:ident, levels: $levels:literal;)*) => {$(
        type $compound = Faithful<S::$compound>;

        fn $method(self, $($argument: $type),*) -> Result<Self::$compound, S::Error> {
            Ok(self.place.deeper($levels)?.of(self.inner.$method($($argument),*)?))
        }
    )*};
}

impl<S: Serializer> Serializer for Faithful<S> {
    type Ok = S::Ok;
    type Error = S::Error;

    scalars! {
        serialize_bool(bool), serialize_char(char),
        serialize_i8(i8), serialize_i16(i16), serialize_i32(i32), serialize_i64(i64), serialize_i128(i128),
        serialize_u8(u8), serialize_u16(u16), serialize_u32(u32), serialize_u64(u64), serialize_u128(u128),
        serialize_f32(f32), serialize_f64(f64),
    }

    compounds! {
        serialize_tuple(len: usize) -> SerializeTuple, levels: 1;
        serialize_struct(name: Name, len: usize) -> SerializeStruct, levels: 1;
        serialize_tuple_struct(name: Name, len: usize) -> SerializeTupleStruct, levels: 1;
        serialize_tuple_variant(name: Name, index: u32, variant: Name, len: usize) -> SerializeTupleVariant, levels: 2;
        serialize_struct_variant(name: Name, index: u32, variant: Name, len: usize) -> SerializeStructVariant, levels: 2;
    }

    type SerializeSeq = Faithful<S::SerializeSeq>;
    type SerializeMap = Faithful<S::SerializeMap>;

    fn serialize_seq(self, len: Option<usize>) -> Result<Self::SerializeSeq, S::Error> {
        check_len(len.unwrap_or(0))?;
        Ok(self.place.deeper(1)?.of(self.inner.serialize_seq(len)?))
    }

    fn serialize_map(self, len: Option<usize>) -> Result<Self::SerializeMap, S::Error> {
        check_len(len.unwrap_or(0))?;
        Ok(self.place.deeper(1)?.of(self.inner.serialize_map(len)?))
    }

    fn serialize_str(self, text: &str) -> Result<S::Ok, S::Error> {
        check_len(text.len())?;
        self.inner.serialize_str(text)
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Result<S::Ok, S::Error> {
        check_len(bytes.len())?;
        self.inner.serialize_bytes(bytes)
    }

    fn serialize_none(self) -> Result<S::Ok, S::Error> {
        self.for_null()?.serialize_none()
    }

    fn serialize_unit(self) -> Result<S::Ok, S::Error> {
        self.for_null()?.serialize_unit()
    }

    /// The encoder would make it an empty list, which an untagged enum could take for another variant.
    fn serialize_unit_struct(self, _: Name) -> Result<S::Ok, S::Error> {
        self.serialize_unit()
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<S::Ok, S::Error> {
        self.inner.serialize_some(&Place { is_in_some: true, ..self.place }.of(value))
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: Name, value: &T) -> Result<S::Ok, S::Error> {
        self.inner.serialize_newtype_struct(name, &self.place.of(value))
    }

    fn serialize_unit_variant(self, name: Name, index: u32, variant: Name) -> Result<S::Ok, S::Error> {
        self.place.deeper(1)?;
        self.inner.serialize_unit_variant(name, index, variant)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        name: Name,
        index: u32,
        variant: Name,
        value: &T,
    ) -> Result<S::Ok, S::Error> {
        self.inner.serialize_newtype_variant(name, index, variant, &self.place.deeper(1)?.of(value))
    }

    fn is_human_readable(&self) -> bool {
        self.inner.is_human_readable()
    }
}

/// Implements the trait of a compound, given its methods that take a value.
macro_rules! compound {
    ($trait:ident: $($method:ident($($key:ident)?)),*) => {
        impl<S: ser::$trait> ser::$trait for Faithful<S> {
            type Ok = S::Ok;
            type Error = S::Error;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $($key: Name,)? value: &T) -> Result<(), S::Error> {
                self.inner.$method($($key,)? &self.place.of(value))
            })*

            fn end(self) -> Result<S::Ok, S::Error> {
                self.inner.end()
            }
        }
    };
}

compound!(SerializeSeq: serialize_element());
compound!(SerializeTuple: serialize_element());
compound!(SerializeMap: serialize_key(), serialize_value());
compound!(SerializeStruct: serialize_field(key));
compound!(SerializeTupleStruct: serialize_field());
compound!(SerializeTupleVariant: serialize_field());
compound!(SerializeStructVariant: serialize_field(key));
