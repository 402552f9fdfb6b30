//! What a parameter means, which decides how it is translated.

use std::ffi::c_int;
use std::ptr;

/// A kind of parameter whose values differ between libraries. Its functions need a loaded library.
pub(crate) trait Role {
    /// A value as `api` has it.
    type Value: Copy;
    /// A value as the library has it, in a type that is large enough for every family.
    type Native: Copy;

    fn to_native(value: Self::Value) -> Self::Native;

    fn from_native(native: Self::Native) -> Self::Value;

    /// What an output holds until the library writes it.
    fn unset() -> Self::Native;

    /// For an argument or a result that is passed by value, where the bytes beyond [`Self::size`] are garbage.
    #[inline]
    fn from_register(native: Self::Native) -> Self::Value {
        Self::from_native(native)
    }

    /// The size of a value in the library's memory.
    #[inline]
    fn size() -> usize {
        size_of::<Self::Native>()
    }

    /// # Safety
    /// There are [`Self::size`] bytes at the address.
    #[inline]
    unsafe fn load(address: *const u8) -> Self::Native {
        // SAFETY: the caller vouches for the bytes.
        unsafe { address.cast::<Self::Native>().read_unaligned() }
    }

    /// # Safety
    /// There is room for [`Self::size`] bytes at the address.
    #[inline]
    unsafe fn store(address: *mut u8, native: Self::Native) {
        // SAFETY: the caller vouches for the room.
        unsafe { address.cast::<Self::Native>().write_unaligned(native) }
    }

    /// Where the library is to find or put such a value.
    #[inline(always)]
    fn address(native: &mut Self::Native) -> *mut u8 {
        ptr::from_mut(native).cast()
    }

    /// What the library takes in place of a null pointer to such values.
    #[inline]
    fn ignored() -> *mut u8 {
        ptr::null_mut()
    }

    /// Gives the caller what the library has written in a call that returned `code`.
    ///
    /// # Safety
    /// `output` can be written.
    #[inline]
    unsafe fn write(output: *mut Self::Value, native: &Self::Native, _code: c_int) {
        // SAFETY: the caller vouches for the address.
        unsafe { output.write(Self::from_native(*native)) }
    }
}
