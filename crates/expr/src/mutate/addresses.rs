//! A map by the addresses of nodes.

use rustc_hash::{FxBuildHasher, FxHashMap};

/// So many entries are searched one by one.
const LISTED: usize = 12;

/// Most walks meet only a few shared nodes, for which making a hash table would be most of the work.
pub(super) struct ByAddress<V> {
    /// The entries, until there are too many.
    list: Vec<(usize, V)>,
    table: FxHashMap<usize, V>,
}

impl<V> Default for ByAddress<V> {
    #[inline]
    fn default() -> Self {
        Self { list: Vec::new(), table: FxHashMap::default() }
    }
}

impl<V> ByAddress<V> {
    #[inline]
    pub(super) fn get(&self, address: usize) -> Option<&V> {
        match self.table.is_empty() {
            true => self.list.iter().rev().find(|entry| entry.0 == address).map(|entry| &entry.1),
            false => self.table.get(&address),
        }
    }

    /// Adds an entry, which hides any earlier one with its address.
    #[inline]
    pub(super) fn insert(&mut self, address: usize, value: V) {
        if self.list.len() == LISTED || !self.table.is_empty() {
            return self.insert_in_table(address, value);
        }
        if self.list.capacity() == 0 {
            self.list = Vec::with_capacity(LISTED);
        }
        self.list.push((address, value));
    }

    #[inline(never)]
    fn insert_in_table(&mut self, address: usize, value: V) {
        if self.table.is_empty() {
            self.table = FxHashMap::with_capacity_and_hasher(8 * LISTED, FxBuildHasher);
            self.table.extend(self.list.drain(..));
        }
        self.table.insert(address, value);
    }

    #[inline]
    pub(super) fn clear(&mut self) {
        self.list.clear();
        if !self.table.is_empty() {
            self.table = FxHashMap::default();
        }
    }
}
