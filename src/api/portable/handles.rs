//! Translating handles.
//!
//! A predefined handle is a small number of the standard ABI's, which a table translates. Any other handle is the
//! library's own value, which is never that small, so `api` also takes the library's own predefined handles.

use std::sync::atomic::Ordering::Relaxed;

use super::family::{Constant, is_mpich};
use super::generated::values;
use super::role::Role;
use super::tables::TABLES;

pub(super) struct Predefined {
    pub(super) handle: &'static Constant,
    /// The null handle of its type, which stands in for it where the library lacks it.
    pub(super) null: &'static Constant,
}

/// The loader calls this once it has chosen the family.
pub(super) fn fill_table() {
    for Predefined { handle, null } in values::HANDLES {
        let own = handle.own().or_else(|| null.own()).unwrap_or(0) as usize;
        TABLES.handles[handle.ours as usize].store(if is_mpich() { own as u32 as usize } else { own }, Relaxed);
    }
}

pub(crate) trait Handle: Copy + 'static {
    /// The null handle comes first.
    const PREDEFINED: &[Self];
    const IS_INT_ON_MPICH: bool;

    fn bits(self) -> usize;
    fn from_bits(bits: usize) -> Self;

    #[inline(always)]
    fn is_int() -> bool {
        Self::IS_INT_ON_MPICH && is_mpich()
    }

    /// The same bits for all values that mean one handle.
    #[inline]
    fn meaning(self) -> usize {
        if self.bits() < TABLES.handles.len() { self.bits() } else { Self::from_register(self.bits()).bits() }
    }
}

/// A library that has `int` handles reads and writes the low half of the `usize`.
impl<H: Handle> Role for H {
    type Value = H;
    type Native = usize;

    #[inline(always)]
    fn to_native(handle: H) -> usize {
        match TABLES.handles.get(handle.bits()) {
            Some(native) => native.load(Relaxed),
            None => handle.bits(),
        }
    }

    #[inline]
    fn from_native(native: usize) -> H {
        for &predefined in H::PREDEFINED {
            if H::to_native(predefined) == native {
                return predefined;
            }
        }
        H::from_bits(native)
    }

    #[inline(always)]
    fn unset() -> usize {
        H::to_native(H::PREDEFINED[0])
    }

    #[inline]
    fn from_register(native: usize) -> H {
        H::from_native(if H::is_int() { native as u32 as usize } else { native })
    }

    #[inline]
    fn size() -> usize {
        if H::is_int() { size_of::<u32>() } else { size_of::<usize>() }
    }

    #[inline]
    unsafe fn load(address: *const u8) -> usize {
        // SAFETY: the caller gives a handle of the library's size.
        unsafe { if H::is_int() { address.cast::<u32>().read() as usize } else { address.cast::<usize>().read() } }
    }

    #[inline]
    unsafe fn store(address: *mut u8, native: usize) {
        // SAFETY: the caller gives room for a handle of the library's size.
        unsafe {
            if H::is_int() { address.cast::<u32>().write(native as u32) } else { address.cast::<usize>().write(native) }
        }
    }
}

macro_rules! handle {
    ($name:ident, is_int_on_mpich: $is_int:literal, predefined: $($predefined:ident),*) => {
        impl Handle for $name {
            const PREDEFINED: &[Self] = &[$($predefined),*];
            const IS_INT_ON_MPICH: bool = $is_int;

            #[inline(always)]
            fn bits(self) -> usize {
                self.0
            }

            #[inline(always)]
            fn from_bits(bits: usize) -> Self {
                Self(bits)
            }
        }
    };
}

/// Makes the library's own value of a predefined handle equal to the constant.
macro_rules! compare_by_meaning {
    ($name:ident) => {
        impl PartialEq for $name {
            #[inline]
            fn eq(&self, other: &Self) -> bool {
                self.0 == other.0 || self.meaning() == other.meaning()
            }
        }

        impl Eq for $name {}

        impl std::hash::Hash for $name {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                self.meaning().hash(state);
            }
        }
    };
}

pub(super) use {compare_by_meaning, handle};
