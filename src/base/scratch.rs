//! Working memory that a thread reuses, so that repeated calls allocate nothing.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::mem;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;

/// More than one call ever needs at once, and few enough that a burst of requests leaves little behind.
const MAX_CACHED: usize = 8;

thread_local! {
    static CACHE: RefCell<Vec<Vec<u64>>> = const { RefCell::new(Vec::new()) };
}

/// A slice that stays at one address. Meant for about one element a rank.
pub(crate) struct Scratch<T> {
    words: Vec<u64>,
    len: usize,
    element: PhantomData<T>,
}

impl<T: Pod> Scratch<T> {
    pub(crate) fn collect(items: impl ExactSizeIterator<Item = T>) -> Self {
        let words = take_words(items.len() * size_of::<T>());
        let mut scratch = Self { words, len: items.len(), element: PhantomData };
        for (slot, item) in scratch.iter_mut().zip(items) {
            *slot = item;
        }
        scratch
    }
}

impl<T: Pod> Deref for Scratch<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&bytemuck::cast_slice::<_, u8>(&self.words)[..self.len * size_of::<T>()])
    }
}

impl<T: Pod> DerefMut for Scratch<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut bytemuck::cast_slice_mut::<_, u8>(&mut self.words)[..self.len * size_of::<T>()])
    }
}

impl<T> Drop for Scratch<T> {
    fn drop(&mut self) {
        give_back(mem::take(&mut self.words));
    }
}

/// Room for that many bytes. It is not inlined, since there are many users and each would get a copy.
#[inline(never)]
fn take_words(bytes: usize) -> Vec<u64> {
    let mut words = CACHE.try_with(|cache| cache.borrow_mut().pop()).ok().flatten().unwrap_or_default();
    words.resize(bytes.div_ceil(size_of::<u64>()), 0);
    words
}

#[inline(never)]
fn give_back(words: Vec<u64>) {
    // A thread that is ending has no cache any more.
    let _ = CACHE.try_with(|cache| {
        let mut cache = cache.borrow_mut();
        if cache.len() < MAX_CACHED {
            cache.push(words);
        }
    });
}
