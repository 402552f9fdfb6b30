//! An ordered map and an ordered set, for keys of up to three integers.
//!
//! The standard B-tree is compiled anew for each type of key and of value, which takes 10 to 20 kB of machine code each
//! time. Here all types share one B-tree, which gives a key's position in a list of the entries.

use std::collections::{BTreeMap, btree_map};
use std::mem::{self, ManuallyDrop};

/// A key as the B-tree has it.
pub(crate) type Words = [u64; 3];

pub(crate) trait Key: Copy {
    /// The map is in the order of these.
    fn words(self) -> Words;
}

pub(crate) trait Integer: Copy {
    /// It keeps the order.
    fn word(self) -> u64;
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        impl Integer for $type {
            fn word(self) -> u64 {
                self.abs_diff(Self::MIN) as u64
            }
        }
    )*};
}

integers!(i32, u32, u64, usize);

impl<A: Integer> Key for A {
    fn words(self) -> Words {
        [self.word(), 0, 0]
    }
}

impl<A: Integer, B: Integer> Key for (A, B) {
    fn words(self) -> Words {
        [self.0.word(), self.1.word(), 0]
    }
}

impl<A: Integer, B: Integer, C: Integer> Key for (A, B, C) {
    fn words(self) -> Words {
        [self.0.word(), self.1.word(), self.2.word()]
    }
}

/// The position of each key's entry. Its methods and its drop are not inlined, so that each is compiled once.
struct Index(ManuallyDrop<BTreeMap<Words, usize>>);

impl Index {
    #[inline(never)]
    fn get(&self, key: Words) -> Option<usize> {
        self.0.get(&key).copied()
    }

    /// Gives the key's position, which is `if_new` unless it has one.
    #[inline(never)]
    fn get_or_insert(&mut self, key: Words, if_new: usize) -> usize {
        *self.0.entry(key).or_insert(if_new)
    }

    /// Takes a key out, and gives its position to the key of the last entry.
    #[inline(never)]
    fn swap_remove(&mut self, key: Words, last: Words) -> Option<usize> {
        let position = self.0.remove(&key)?;
        if let Some(moved) = self.0.get_mut(&last) {
            *moved = position;
        }
        Some(position)
    }

    #[inline(never)]
    fn all(&self) -> Positions<'_> {
        self.range([0; 3], [u64::MAX; 3])
    }

    #[inline(never)]
    fn range(&self, first: Words, last: Words) -> Positions<'_> {
        Positions(self.0.range(first..=last))
    }
}

impl Drop for Index {
    #[inline(never)]
    fn drop(&mut self) {
        drop(mem::take(&mut *self.0));
    }
}

struct Positions<'a>(btree_map::Range<'a, Words, usize>);

impl Iterator for Positions<'_> {
    type Item = usize;

    #[inline(never)]
    fn next(&mut self) -> Option<usize> {
        self.0.next().map(|(_, position)| *position)
    }
}

/// Its methods do what those of `BTreeMap` do.
pub(crate) struct Map<K, V> {
    index: Index,
    /// In no order.
    entries: Vec<(K, V)>,
}

impl<K: Key, V> Map<K, V> {
    pub(crate) const fn new() -> Self {
        Self { index: Index(ManuallyDrop::new(BTreeMap::new())), entries: Vec::new() }
    }

    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(crate) fn get(&self, key: K) -> Option<&V> {
        Some(&self.entries[self.index.get(key.words())?].1)
    }

    pub(crate) fn get_mut(&mut self, key: K) -> Option<&mut V> {
        Some(&mut self.entries[self.index.get(key.words())?].1)
    }

    pub(crate) fn get_or_default(&mut self, key: K) -> &mut V
    where
        V: Default,
    {
        let position = self.index.get_or_insert(key.words(), self.len());
        if position == self.len() {
            self.entries.push((key, V::default()));
        }
        &mut self.entries[position].1
    }

    pub(crate) fn insert(&mut self, key: K, value: V) {
        let position = self.index.get_or_insert(key.words(), self.len());
        match self.entries.get_mut(position) {
            Some((_, old)) => *old = value,
            None => self.entries.push((key, value)),
        }
    }

    pub(crate) fn remove(&mut self, key: K) -> Option<V> {
        let (last, _) = self.entries.last()?;
        let position = self.index.swap_remove(key.words(), last.words())?;
        Some(self.entries.swap_remove(position).1)
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (K, &V)> {
        self.entries_at(self.index.all())
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &V> {
        self.iter().map(|(_, value)| value)
    }

    /// It includes `last`.
    pub(crate) fn range(&self, first: K, last: K) -> impl Iterator<Item = (K, &V)> {
        self.entries_at(self.index.range(first.words(), last.words()))
    }

    fn entries_at(&self, positions: Positions<'_>) -> impl Iterator<Item = (K, &V)> {
        positions.map(|position| {
            let (key, value) = &self.entries[position];
            (*key, value)
        })
    }
}

impl<K: Key, V> Default for Map<K, V> {
    fn default() -> Self {
        Self::new()
    }
}

impl<K: Key, V: Clone> Clone for Map<K, V> {
    fn clone(&self) -> Self {
        let mut copy = Self::new();
        for (key, value) in &self.entries {
            copy.insert(*key, value.clone());
        }
        copy
    }
}

impl<K: Key, V> std::ops::Index<K> for Map<K, V> {
    type Output = V;

    fn index(&self, key: K) -> &V {
        self.get(key).expect("the map has the key")
    }
}

/// Its methods do what those of `BTreeSet` do.
pub(crate) struct Set<K>(Map<K, ()>);

impl<K: Key> Set<K> {
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(crate) fn contains(&self, key: K) -> bool {
        self.0.get(key).is_some()
    }

    #[inline(never)]
    pub(crate) fn insert(&mut self, key: K) {
        self.0.insert(key, ());
    }

    pub(crate) fn remove(&mut self, key: K) {
        self.0.remove(key);
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = K> {
        self.0.iter().map(|(key, ())| key)
    }

    /// It includes `last`.
    pub(crate) fn range(&self, first: K, last: K) -> impl Iterator<Item = K> {
        self.0.range(first, last).map(|(key, ())| key)
    }
}

impl<K: Key> Default for Set<K> {
    fn default() -> Self {
        Self(Map::new())
    }
}

impl<K: Key> Extend<K> for Set<K> {
    fn extend<I: IntoIterator<Item = K>>(&mut self, keys: I) {
        for key in keys {
            self.insert(key);
        }
    }
}

impl<K: Key> FromIterator<K> for Set<K> {
    fn from_iter<I: IntoIterator<Item = K>>(keys: I) -> Self {
        let mut set = Self::default();
        set.extend(keys);
        set
    }
}

#[test]
fn the_map_does_what_the_standard_one_does() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut map = Map::<(u64, i32), u32>::new();
    let mut model = BTreeMap::new();
    for _ in 0..5000 {
        let key = ([0, 1, u64::MAX][random.usize(..3)], random.i32(-9..9));
        let value = random.u32(..100);
        match random.u8(..3) {
            0 => assert_eq!(map.remove(key), model.remove(&key)),
            1 => {
                map.insert(key, value);
                model.insert(key, value);
            }
            _ => {
                *map.get_or_default(key) += value;
                *model.entry(key).or_default() += value;
            }
        }
        assert_eq!(map.get(key), model.get(&key));
        assert!(map.clone().iter().eq(model.iter().map(|(key, value)| (*key, value))));
        let first = (key.0, i32::MIN);
        assert!(map.range(first, key).eq(model.range(first..=key).map(|(key, value)| (*key, value))));
    }
}
