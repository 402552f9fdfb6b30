//! The format of all that the crate sends for itself: reports, errors, and what a modex publishes.
//!
//! A number is its little-endian bytes. A string or a list is its length in four bytes, and then its contents. A struct
//! is its fields in order. An enum is one byte for the variant, and then the variant's fields.
//!
//! Any bytes may be decoded. That never panics, and takes memory only for contents that are really there.

use super::map::{Key, Map};

/// Most values fit in this, so that their bytes are allocated once.
const USUAL_LEN: usize = 256;

/// What takes the bytes of a value, piece by piece.
pub(crate) type Sink<'a> = dyn FnMut(&[u8]) + 'a;

pub(crate) trait Wire {
    fn write(&self, sink: &mut Sink<'_>);

    /// Takes a value off the front of `bytes`. `None` if they do not begin with one.
    fn read(bytes: &mut &[u8]) -> Option<Self>
    where
        Self: Sized;
}

#[inline(never)]
pub(crate) fn encode(value: &dyn Wire) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(USUAL_LEN);
    value.write(&mut |piece| bytes.extend_from_slice(piece));
    bytes
}

/// How many bytes [`encode`] would give.
pub(crate) fn len_of(value: &dyn Wire) -> usize {
    let mut len = 0;
    value.write(&mut |piece| len += piece.len());
    len
}

/// `None` unless the bytes are exactly one value.
pub(crate) fn decode<T: Wire>(mut bytes: &[u8]) -> Option<T> {
    let value = T::read(&mut bytes)?;
    bytes.is_empty().then_some(value)
}

/// Implements [`Wire`] for a struct, given all its fields.
macro_rules! for_struct {
    ($type:ty { $($field:ident),* }) => {
        impl $crate::base::wire::Wire for $type {
            fn write(&self, sink: &mut $crate::base::wire::Sink<'_>) {
                $($crate::base::wire::Wire::write(&self.$field, sink);)*
            }

            fn read(bytes: &mut &[u8]) -> Option<Self> {
                Some(Self { $($field: $crate::base::wire::Wire::read(bytes)?),* })
            }
        }
    };
}

/// Implements [`Wire`] for an enum, given each variant's byte and a pattern that names all its fields.
macro_rules! for_enum {
    ($type:ty { $($byte:literal => $variant:ident $(($only:ident))? $({ $($field:ident),* })?,)* }) => {
        impl $crate::base::wire::Wire for $type {
            fn write(&self, sink: &mut $crate::base::wire::Sink<'_>) {
                match self {
                    $(Self::$variant $(($only))? $({ $($field),* })? => {
                        sink(&[$byte]);
                        $($crate::base::wire::Wire::write($only, sink);)?
                        $($($crate::base::wire::Wire::write($field, sink);)*)?
                    })*
                }
            }

            fn read(bytes: &mut &[u8]) -> Option<Self> {
                match bytes.split_off_first()? {
                    $($byte => {
                        $(let $only = $crate::base::wire::Wire::read(bytes)?;)?
                        $($(let $field = $crate::base::wire::Wire::read(bytes)?;)*)?
                        Some(Self::$variant $(($only))? $({ $($field),* })?)
                    })*
                    _ => None,
                }
            }
        }
    };
}

pub(crate) use {for_enum, for_struct};

macro_rules! for_numbers {
    ($($type:ty),*) => {$(
        impl Wire for $type {
            fn write(&self, sink: &mut Sink<'_>) {
                sink(&self.to_le_bytes());
            }

            fn read(bytes: &mut &[u8]) -> Option<Self> {
                let (first, rest) = bytes.split_first_chunk()?;
                *bytes = rest;
                Some(Self::from_le_bytes(*first))
            }
        }
    )*};
}

for_numbers!(u16, u32, u64, i32, i64, i128, f64);

impl Wire for usize {
    fn write(&self, sink: &mut Sink<'_>) {
        (*self as u64).write(sink);
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        u64::read(bytes)?.try_into().ok()
    }
}

impl Wire for () {
    fn write(&self, _: &mut Sink<'_>) {}

    fn read(_: &mut &[u8]) -> Option<Self> {
        Some(())
    }
}

impl Wire for bool {
    fn write(&self, sink: &mut Sink<'_>) {
        sink(&[u8::from(*self)]);
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        match bytes.split_off_first()? {
            0 => Some(false),
            1 => Some(true),
            _ => None,
        }
    }
}

/// No message has room for a longer list, so sending one fails.
#[inline(never)]
fn write_len(len: usize, sink: &mut Sink<'_>) {
    u32::try_from(len).unwrap_or(u32::MAX).write(sink);
}

/// Each element takes a byte at least.
fn read_len(bytes: &mut &[u8]) -> Option<usize> {
    let len = u32::read(bytes)? as usize;
    (len <= bytes.len()).then_some(len)
}

impl Wire for Vec<u8> {
    fn write(&self, sink: &mut Sink<'_>) {
        write_len(self.len(), sink);
        sink(self);
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        let len = read_len(bytes)?;
        Some(bytes.split_off(..len)?.to_vec())
    }
}

impl Wire for String {
    fn write(&self, sink: &mut Sink<'_>) {
        write_len(self.len(), sink);
        sink(self.as_bytes());
    }

    #[inline(never)]
    fn read(bytes: &mut &[u8]) -> Option<Self> {
        Self::from_utf8(Wire::read(bytes)?).ok()
    }
}

impl<T: Wire> Wire for Vec<T> {
    fn write(&self, sink: &mut Sink<'_>) {
        write_len(self.len(), sink);
        for element in self {
            element.write(sink);
        }
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        let mut elements = Self::new();
        for _ in 0..read_len(bytes)? {
            elements.push(T::read(bytes)?);
        }
        Some(elements)
    }
}

impl<K: Key + Wire, V: Wire> Wire for Map<K, V> {
    fn write(&self, sink: &mut Sink<'_>) {
        write_len(self.len(), sink);
        for (key, value) in self.iter() {
            key.write(sink);
            value.write(sink);
        }
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        let mut map = Self::new();
        for _ in 0..read_len(bytes)? {
            map.insert(K::read(bytes)?, V::read(bytes)?);
        }
        Some(map)
    }
}

impl<T: Wire> Wire for Option<T> {
    fn write(&self, sink: &mut Sink<'_>) {
        self.is_some().write(sink);
        if let Some(value) = self {
            value.write(sink);
        }
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        Some(if bool::read(bytes)? { Some(T::read(bytes)?) } else { None })
    }
}

impl<A: Wire, B: Wire> Wire for (A, B) {
    fn write(&self, sink: &mut Sink<'_>) {
        self.0.write(sink);
        self.1.write(sink);
    }

    fn read(bytes: &mut &[u8]) -> Option<Self> {
        Some((A::read(bytes)?, B::read(bytes)?))
    }
}

#[cfg(test)]
mod tests {
    use super::{decode, encode, len_of};

    #[derive(Debug, PartialEq)]
    enum Shape {
        Empty,
        Named(String),
        Pairs { list: Vec<(i32, Option<u16>)>, is_last: bool },
    }

    for_enum!(Shape { 0 => Empty, 1 => Named(name), 2 => Pairs { list, is_last }, });

    const BYTES: &[u8] = b"\x03\0\0\0\0\x01\x02\0\0\0\xc3\xa9\x02\x01\0\0\0\xfe\xff\xff\xff\x01\x02\x01\0";

    #[test]
    fn a_value_has_the_bytes_that_the_format_says() {
        let pairs = Shape::Pairs { list: vec![(-2, Some(258))], is_last: false };
        let shapes = vec![Shape::Empty, Shape::Named("é".into()), pairs];
        assert_eq!(encode(&shapes), BYTES);
        assert_eq!(len_of(&shapes), BYTES.len());
        assert_eq!(decode(BYTES), Some(shapes));
    }

    #[test]
    fn too_few_or_too_many_bytes_are_refused() {
        assert!((0..BYTES.len()).all(|end| decode::<Vec<Shape>>(&BYTES[..end]).is_none()));
        assert_eq!(decode::<Vec<Shape>>(&[BYTES, &[0]].concat()), None);
        assert_eq!(decode::<Vec<()>>(&[0xff; 4]), None);
    }

    #[test]
    fn damaged_bytes_are_refused_or_mean_exactly_what_they_say() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let mut damaged = BYTES.to_vec();
            for _ in 0..random.u8(1..4) {
                damaged[random.usize(..BYTES.len())] = random.u8(..);
            }
            assert!(decode::<Vec<Shape>>(&damaged).is_none_or(|shapes| encode(&shapes) == damaged));
        }
    }
}
