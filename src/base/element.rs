//! The element types that MPI knows by name.

use bytemuck::Pod;

mod sealed {
    pub trait Sealed {}
}

/// A primitive number. In generic code, prefer the bound `Reducible` to reduce, and `Plain` to only move data.
pub trait MpiDatatype: sealed::Sealed + Pod + Send + Sync {
    /// Which of MPI's fixed-width types it travels as.
    const TAG: DatatypeTag;
}

/// One of MPI's fixed-width types. `usize` and `isize` have the tag of the integer that is as wide.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[repr(i32)]
pub enum DatatypeTag {
    /// `MPI_FLOAT`
    F32,
    /// `MPI_DOUBLE`
    F64,
    /// `MPI_INT32_T`
    I32,
    /// `MPI_INT64_T`
    I64,
    /// `MPI_UINT8_T`
    U8,
    /// `MPI_UINT32_T`
    U32,
    /// `MPI_UINT64_T`
    U64,
    /// `MPI_INT8_T`
    I8,
    /// `MPI_INT16_T`
    I16,
    /// `MPI_UINT16_T`
    U16,
}

impl DatatypeTag {
    pub(crate) const ALL: [Self; 10] =
        [Self::F32, Self::F64, Self::I32, Self::I64, Self::U8, Self::U32, Self::U64, Self::I8, Self::I16, Self::U16];

    /// Such as "f64".
    pub(crate) fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    #[inline(always)]
    pub(crate) const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    pub(crate) const fn is_unsigned(self) -> bool {
        matches!(self, Self::U8 | Self::U16 | Self::U32 | Self::U64)
    }
}

macro_rules! primitives {
    ($($primitive:ty => $tag:expr,)*) => {
        $(
            impl sealed::Sealed for $primitive {}
            impl MpiDatatype for $primitive {
                const TAG: DatatypeTag = $tag;
            }
        )*

        /// `T`'s tag if it is a primitive. Optimised builds work this out at compile time.
        #[cfg(feature = "any-mpi")]
        #[inline(always)]
        pub(crate) fn tag_of<T: super::plain::Plain>() -> Option<DatatypeTag> {
            $(if super::opaque::is::<T, $primitive>() {
                return Some(<$primitive>::TAG);
            })*
            None
        }
    };
}

primitives! {
    f32 => DatatypeTag::F32,
    f64 => DatatypeTag::F64,
    i8 => DatatypeTag::I8,
    i16 => DatatypeTag::I16,
    i32 => DatatypeTag::I32,
    i64 => DatatypeTag::I64,
    isize => if isize::BITS == 64 { DatatypeTag::I64 } else { DatatypeTag::I32 },
    u8 => DatatypeTag::U8,
    u16 => DatatypeTag::U16,
    u32 => DatatypeTag::U32,
    u64 => DatatypeTag::U64,
    usize => if usize::BITS == 64 { DatatypeTag::U64 } else { DatatypeTag::U32 },
}
