//! A bounded cache that many threads can read at once.

use std::sync::{PoisonError, RwLock};

use rustc_hash::{FxBuildHasher, FxHashMap};

/// Entries by hash. The caller confirms a match, so that a lookup has no key to build. When the
/// young generation is full it replaces the old one, so what has not been used since is dropped.
pub(crate) struct Cache<T> {
    generations: RwLock<Generations<T>>,
    capacity: usize,
}

struct Generations<T> {
    young: FxHashMap<u64, T>,
    old: FxHashMap<u64, T>,
}

impl<T: Clone> Cache<T> {
    /// A cache that keeps the last `capacity` entries used, and at most twice as many.
    pub const fn new(capacity: usize) -> Self {
        let young = FxHashMap::with_hasher(FxBuildHasher);
        let old = FxHashMap::with_hasher(FxBuildHasher);
        Self { generations: RwLock::new(Generations { young, old }), capacity }
    }

    #[inline]
    pub fn get(&self, hash: u64, matches: impl Fn(&T) -> bool) -> Option<T> {
        let generations = self.generations.read().unwrap_or_else(PoisonError::into_inner);
        let young = generations.young.get(&hash);
        let is_old = young.is_none();
        let entry = young.or_else(|| generations.old.get(&hash)).cloned();
        // Comparing keys may run the user's code, which must not find the lock held.
        drop(generations);
        let entry = entry.filter(matches)?;
        if is_old {
            self.insert(hash, entry.clone());
        }
        Some(entry)
    }

    /// All the entries, in any order.
    pub fn entries(&self) -> Vec<T> {
        let generations = self.generations.read().unwrap_or_else(PoisonError::into_inner);
        generations.old.values().chain(generations.young.values()).cloned().collect()
    }

    pub fn insert(&self, hash: u64, entry: T) {
        // Declared first so that they are dropped after the lock is released.
        let (_replaced, _evicted);
        let mut generations = self.generations.write().unwrap_or_else(PoisonError::into_inner);
        let Generations { young, old } = &mut *generations;
        if young.len() >= self.capacity {
            _evicted = std::mem::replace(old, std::mem::take(young));
        }
        _replaced = young.insert(hash, entry);
    }
}

#[cfg(test)]
mod tests {
    use super::Cache;

    #[test]
    fn keeps_what_is_used_and_drops_the_rest() {
        let cache = Cache::new(4);
        for entry in 0..100 {
            cache.insert(entry, entry);
            assert_eq!(cache.get(0, |_| true), Some(0));
        }
        assert_eq!(cache.get(99, |_| true), Some(99));
        assert_eq!(cache.get(50, |_| true), None);
    }

    #[test]
    fn an_equal_hash_is_not_a_match() {
        let cache = Cache::new(4);
        cache.insert(7, "one");
        assert_eq!(cache.get(7, |entry| *entry == "another"), None);
    }
}
