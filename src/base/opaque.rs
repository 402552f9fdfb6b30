//! Elements with padding, or with invalid values, while MPI moves them.

use std::any::TypeId;
use std::mem::MaybeUninit;
use std::slice;

use bytemuck::{AnyBitPattern, Zeroable};

use super::plain::Plain;

/// The bytes of a `T`. They may be uninitialised, and need not be a valid `T`.
///
/// It is [`Plain`], so that the operations take it.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Opaque<T: Copy>(MaybeUninit<T>);

// SAFETY: any bytes will do.
unsafe impl<T: Copy> Zeroable for Opaque<T> {}
// SAFETY: any bytes will do.
unsafe impl<T: Copy + 'static> AnyBitPattern for Opaque<T> {}

impl<T: Copy> Opaque<T> {
    #[inline(always)]
    pub(crate) fn new(value: T) -> Self {
        Self(MaybeUninit::new(value))
    }

    #[inline(always)]
    pub(crate) fn slice(values: &[T]) -> &[Self] {
        // SAFETY: the layout is the same, and nothing can be written through the result.
        unsafe { slice::from_raw_parts(values.as_ptr().cast(), values.len()) }
    }

    /// # Safety
    /// Each element is a valid `T` again by the time that the borrow ends.
    #[inline(always)]
    pub(crate) unsafe fn slice_mut(values: &mut [T]) -> &mut [Self] {
        // SAFETY: the layout is the same.
        unsafe { slice::from_raw_parts_mut(values.as_mut_ptr().cast(), values.len()) }
    }
}

/// Whether the element type `T` is `U`, opaque or not. Optimised builds work this out at compile time.
#[inline(always)]
pub(crate) fn is<T: Plain, U: Plain>() -> bool {
    TypeId::of::<T>() == TypeId::of::<U>() || TypeId::of::<T>() == TypeId::of::<Opaque<U>>()
}

/// The name that the user knows an element type by, with its path.
pub(crate) fn type_name<T>() -> &'static str {
    let name = std::any::type_name::<T>();
    let inner = name.strip_prefix(concat!(module_path!(), "::Opaque<")).and_then(|rest| rest.strip_suffix('>'));
    inner.unwrap_or(name)
}

/// A type's name without its paths, which differ between programs.
pub(crate) fn without_paths(name: &str) -> String {
    let paths = name.split_inclusive(|letter: char| !(letter.is_alphanumeric() || "_:".contains(letter)));
    String::from_iter(paths.filter_map(|path| path.rsplit("::").next()))
}
