//! A bounded cache that many threads can read at once.

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::fork::Lock;

/// Entries by hash. The caller confirms a match, so that a lookup has no key to build. When the
/// young generation is full it replaces the old one, so what has not been used since is dropped.
pub(crate) struct Cache<T> {
    generations: Lock<Generations<T>>,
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
        Self { generations: Lock::new(Generations { young, old }), capacity }
    }

    #[inline]
    pub fn get(&self, hash: u64, matches: impl Fn(&T) -> bool) -> Option<T> {
        let (entry, is_old) = self.generations.read(|Generations { young, old }| {
            let young = young.get(&hash);
            (young.or_else(|| old.get(&hash)).cloned(), young.is_none())
        });
        // Comparing keys may run the user's code, which must not find the lock held.
        let entry = entry.filter(matches)?;
        if is_old {
            self.insert(hash, entry.clone());
        }
        Some(entry)
    }

    /// All the entries, in any order.
    pub fn entries(&self) -> Vec<T> {
        self.generations.read(|all| all.old.values().chain(all.young.values()).cloned().collect())
    }

    pub fn insert(&self, hash: u64, entry: T) {
        // Dropping may run the user's code too, so what goes is taken out of the lock first.
        let _gone = self.generations.write(|Generations { young, old }| {
            let is_full = young.len() >= self.capacity;
            let evicted = is_full.then(|| std::mem::replace(old, std::mem::take(young)));
            (evicted, young.insert(hash, entry))
        });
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
