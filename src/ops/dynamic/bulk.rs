//! Marks a vector of numbers or bytes inside a serialised value, so that it is copied whole and not element by element.
//!
//! It needs the feature `serde`. The elements travel as they lie in memory, so the mark is for messages and not for
//! files. Its functions make no MPI call.
//!
//! ```
//! #[derive(serde::Serialize, serde::Deserialize)]
//! struct Field {
//!     name: String,
//!     #[serde(with = "cobre_mpi::bulk")]
//!     values: Vec<f64>,
//! }
//!
//! # let mpi = cobre_mpi::Mpi::init()?;
//! # let world = mpi.world();
//! let field = Field { name: "pressure".into(), values: vec![0.5; 1000] };
//! assert_eq!(world.broadcast_value(Some(&field), 0)?.values, field.values);
//! # Ok::<(), cobre_mpi::Error>(())
//! ```

use std::fmt;

use bytemuck::Pod;
use serde::de::{self, DeserializeSeed, Deserializer, SeqAccess, Visitor};
use serde::ser::{Serialize, Serializer};

/// The vector is a list of strings of bytes, since the length of one has only 32 bits.
const LONGEST_PIECE: usize = 1 << 30;

struct Piece<'a>(&'a [u8]);

impl Serialize for Piece<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0)
    }
}

/// What serde calls to write the elements.
///
/// # Errors
/// Those of the serializer.
pub fn serialize<T: Pod, S: Serializer>(elements: &[T], serializer: S) -> Result<S::Ok, S::Error> {
    const { assert!(size_of::<T>() > 0, "the elements must have some bytes") };
    let pieces = elements.chunks(LONGEST_PIECE.div_ceil(size_of::<T>()));
    serializer.collect_seq(pieces.map(|piece| Piece(bytemuck::cast_slice(piece))))
}

/// What serde calls to read the elements.
///
/// # Errors
/// If the bytes are not whole elements, or there is no memory for them. Also those of the deserializer.
pub fn deserialize<'de, T: Pod, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<T>, D::Error> {
    let mut elements = Vec::new();
    deserializer.deserialize_seq(Appending(&mut elements))?;
    Ok(elements)
}

/// Reads the list, or one of its pieces.
struct Appending<'a, T>(&'a mut Vec<T>);

impl<'de, T: Pod> Visitor<'de> for Appending<'_, T> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the bytes of elements that have {} each", size_of::<T>())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut pieces: A) -> Result<(), A::Error> {
        while pieces.next_element_seed(Appending(&mut *self.0))?.is_some() {}
        Ok(())
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<(), E> {
        let count = bytes.len().checked_div(size_of::<T>()).filter(|count| count * size_of::<T>() == bytes.len());
        let count = count.ok_or_else(|| E::invalid_length(bytes.len(), &self))?;
        self.0.try_reserve_exact(count).map_err(E::custom)?;
        // SAFETY: there is room for that many more elements, and any bytes are some.
        unsafe {
            self.0.spare_capacity_mut().as_mut_ptr().cast::<u8>().copy_from_nonoverlapping(bytes.as_ptr(), bytes.len());
            self.0.set_len(self.0.len() + count);
        }
        Ok(())
    }
}

impl<'de, T: Pod> DeserializeSeed<'de> for Appending<'_, T> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_bytes(self)
    }
}
