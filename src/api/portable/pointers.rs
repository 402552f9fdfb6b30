//! The translated copies of what a caller passes through pointers.
//!
//! Each function asks that the caller's pointer be null, or valid for what the procedure does with it.

use std::ffi::c_int;
use std::marker::PhantomData;
use std::sync::{Mutex, PoisonError};
use std::{iter, ptr};

use super::generated::types::{MPI_BYTE, MPI_Datatype};
use super::role::Role;
use crate::api::error::{Error, narrow};
use crate::base::map::Map;
use crate::base::scratch::Scratch;

/// The library's form of one value that a procedure reads.
#[inline(always)]
pub(super) unsafe fn read<R: Role>(callers: *const R::Value) -> R::Native {
    // SAFETY: the procedure reads it.
    if callers.is_null() { R::unset() } else { R::to_native(unsafe { callers.read() }) }
}

/// What to give the library in place of the caller's pointer to one value.
#[inline(always)]
pub(super) fn substitute<R: Role>(callers: *const R::Value, native: &mut R::Native) -> *mut u8 {
    if callers.is_null() { R::ignored() } else { R::address(native) }
}

/// For one value that a procedure writes.
#[inline(always)]
pub(super) unsafe fn write_back<R: Role>(callers: *mut R::Value, native: &R::Native, code: c_int) {
    if !callers.is_null() {
        // SAFETY: the procedure writes it.
        unsafe { R::write(callers, native, code) };
    }
}

/// Several values, as far apart as the library has them.
pub(super) struct Array<R: Role> {
    callers: *mut R::Value,
    /// How many of the values are the caller's.
    len: usize,
    words: Scratch<u64>,
}

fn zeroed_words(bytes: usize) -> Scratch<u64> {
    Scratch::collect(iter::repeat_n(0, bytes.div_ceil(size_of::<u64>())))
}

impl<R: Role> Array<R> {
    fn from_fn(callers: *mut R::Value, len: usize, native: impl Fn(usize) -> R::Native) -> Self {
        let len = if callers.is_null() { 0 } else { len };
        let size = R::size();
        let mut words = zeroed_words(len * size);
        let start = words.as_mut_ptr().cast::<u8>();
        for index in 0..len {
            // SAFETY: there is room for that many.
            unsafe { R::store(start.add(index * size), native(index)) };
        }
        Self { callers, len, words }
    }

    pub(super) unsafe fn input(callers: *mut R::Value, len: usize) -> Self {
        // SAFETY: the procedure reads that many.
        Self::from_fn(callers, len, |index| R::to_native(unsafe { callers.add(index).read() }))
    }

    pub(super) unsafe fn output(callers: *mut R::Value, len: usize) -> Self {
        Self::from_fn(callers, len, |_| R::unset())
    }

    pub(super) fn as_mut_ptr(&mut self) -> *mut u8 {
        if self.callers.is_null() { R::ignored() } else { self.words.as_mut_ptr().cast() }
    }

    /// Has only the first `len` values written back.
    pub(super) fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    /// # Safety
    /// The procedure writes them.
    pub(super) unsafe fn write_back(&self, code: c_int) {
        let size = R::size();
        let start = self.words.as_ptr().cast::<u8>();
        for index in 0..self.len {
            // SAFETY: both arrays have that many.
            unsafe { R::write(self.callers.add(index), &R::load(start.add(index * size)), code) };
        }
    }
}

impl Array<MPI_Datatype> {
    /// A copy that outlives the call. See [`keep`].
    pub(super) fn keep(&mut self) -> *mut u8 {
        static KEPT: Kept = Mutex::new(Map::new());
        keep(&KEPT, self.callers.cast(), self.len, &self.words).cast_mut()
    }

    /// Some libraries read a datatype for each neighbour, however many there should be. See `Defect::TypesPastTheEnd`.
    #[inline(never)]
    pub(super) fn padded(self, len: usize) -> Self {
        if len <= self.len {
            return self;
        }
        let start = self.words.as_ptr().cast::<u8>();
        let padded = Self::from_fn(self.callers, len, |index| {
            if index >= self.len {
                return MPI_Datatype::to_native(MPI_BYTE);
            }
            // SAFETY: the index is inside the copy.
            unsafe { MPI_Datatype::load(start.add(index * MPI_Datatype::size())) }
        });
        Self { len: self.len, ..padded }
    }
}

/// For an array of integers that the library has written.
///
/// # Safety
/// The pointer is null, or there are `len` integers at it.
pub(super) unsafe fn translate_in_place<R: Role<Value = c_int, Native = c_int>>(integers: *mut c_int, len: usize) {
    for index in 0..if integers.is_null() { 0 } else { len } {
        // SAFETY: the index is inside the array.
        unsafe { integers.add(index).write(R::from_native(integers.add(index).read())) };
    }
}

/// An array of counts, for a narrow twin.
pub(super) struct Narrowed<N> {
    callers: *const u8,
    len: usize,
    words: Scratch<u64>,
    element: PhantomData<N>,
}

/// # Safety
/// The pointer is null, or there are `len` counts at it.
#[inline(never)]
pub(super) unsafe fn narrow_all<W, N>(
    procedure: &'static str,
    counts: *const W,
    len: usize,
) -> Result<Narrowed<N>, Error>
where
    W: Copy + TryInto<N> + TryInto<i64>,
{
    let len = if counts.is_null() { 0 } else { len };
    let mut words = zeroed_words(len * size_of::<N>());
    let start = words.as_mut_ptr().cast::<N>();
    for index in 0..len {
        // SAFETY: both arrays have that many.
        unsafe { start.add(index).write(narrow(procedure, counts.add(index).read())?) };
    }
    Ok(Narrowed { callers: counts.cast(), len, words, element: PhantomData })
}

impl<N> Narrowed<N> {
    pub(super) fn as_ptr(&self) -> *const N {
        if self.callers.is_null() { ptr::null() } else { self.words.as_ptr().cast() }
    }
}

impl Narrowed<c_int> {
    /// A copy that outlives the call. See [`keep`].
    pub(super) fn keep(&self) -> *const c_int {
        static KEPT: Kept = Mutex::new(Map::new());
        keep(&KEPT, self.callers, self.len, &self.words).cast()
    }
}

/// Copies of arrays of one type, by the address and the length of the caller's array, and the length of the copy.
type Kept = Mutex<Map<(usize, usize, usize), Vec<u64>>>;

/// Keeps the translation of an array that a nonblocking or persistent operation goes on reading.
///
/// A request cannot tell when to free it, since completed requests may share one handle. But MPI has the caller leave
/// its own array alone for just as long. So there is one copy for each address and length, and it is replaced when the
/// caller's array has changed.
#[inline(never)]
fn keep(kept: &Kept, callers: *const u8, len: usize, words: &[u64]) -> *const u8 {
    if callers.is_null() {
        return ptr::null();
    }
    let mut kept = kept.lock().unwrap_or_else(PoisonError::into_inner);
    let copy = kept.get_or_default((callers.addr(), len, words.len()));
    if copy.is_empty() {
        copy.extend_from_slice(words);
    } else if copy != words {
        copy.copy_from_slice(words);
    }
    copy.as_ptr().cast()
}
