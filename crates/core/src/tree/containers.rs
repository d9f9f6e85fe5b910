//! The standard containers as trees.

use std::any::Any;
use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, Hash};

use crate::{Flat, Flatten, Key, Nest, Parts, Tree, Value, child_name};

impl Flatten for Value {
    type Tree = Self;

    #[inline]
    fn flatten_into(&self, flat: &mut Flat) {
        flat.leaves.push(self.clone());
    }
}

impl Tree for Value {
    #[inline]
    fn unflatten(parts: &mut Parts<'_>) -> Self {
        parts.leaf()
    }
}

impl Nest for Value {
    type Of<T: Tree> = T;

    fn nest<T: Tree>(&self, next: &mut dyn FnMut() -> T) -> T {
        next()
    }
}

impl<X: Flatten + ?Sized> Flatten for &X {
    type Tree = X::Tree;

    fn flatten_into(&self, flat: &mut Flat) {
        X::flatten_into(self, flat);
    }

    fn name_leaves(&self, prefix: &str, names: &mut Vec<String>) {
        X::name_leaves(self, prefix, names);
    }
}

impl<X: Flatten> Flatten for Box<X> {
    type Tree = Box<X::Tree>;

    fn flatten_into(&self, flat: &mut Flat) {
        X::flatten_into(self, flat);
    }

    fn name_leaves(&self, prefix: &str, names: &mut Vec<String>) {
        X::name_leaves(self, prefix, names);
    }
}

impl<X: Tree> Tree for Box<X> {
    fn unflatten(parts: &mut Parts<'_>) -> Self {
        Box::new(X::unflatten(parts))
    }
}

impl<X: Flatten> Flatten for [X] {
    type Tree = Vec<X::Tree>;

    fn flatten_into(&self, flat: &mut Flat) {
        flat.push_length(self.len());
        self.iter().for_each(|item| item.flatten_into(flat));
    }

    fn name_leaves(&self, prefix: &str, names: &mut Vec<String>) {
        for (index, item) in self.iter().enumerate() {
            item.name_leaves(&child_name(prefix, index), names);
        }
    }
}

impl<X: Flatten> Flatten for Vec<X> {
    type Tree = Vec<X::Tree>;

    fn flatten_into(&self, flat: &mut Flat) {
        self.as_slice().flatten_into(flat);
    }

    fn name_leaves(&self, prefix: &str, names: &mut Vec<String>) {
        self.as_slice().name_leaves(prefix, names);
    }
}

impl<X: Tree> Tree for Vec<X> {
    fn unflatten(parts: &mut Parts<'_>) -> Self {
        (0..parts.length()).map(|_| X::unflatten(parts)).collect()
    }
}

impl<X: Nest> Nest for Vec<X> {
    type Of<T: Tree> = Vec<X::Of<T>>;

    fn nest<T: Tree>(&self, next: &mut dyn FnMut() -> T) -> Self::Of<T> {
        self.iter().map(|item| item.nest(next)).collect()
    }
}

impl<X: Flatten, const N: usize> Flatten for [X; N] {
    type Tree = [X::Tree; N];

    fn flatten_into(&self, flat: &mut Flat) {
        self.iter().for_each(|item| item.flatten_into(flat));
    }

    fn name_leaves(&self, prefix: &str, names: &mut Vec<String>) {
        self.as_slice().name_leaves(prefix, names);
    }
}

impl<X: Tree, const N: usize> Tree for [X; N] {
    fn unflatten(parts: &mut Parts<'_>) -> Self {
        std::array::from_fn(|_| X::unflatten(parts))
    }
}

impl<X: Nest, const N: usize> Nest for [X; N] {
    type Of<T: Tree> = [X::Of<T>; N];

    fn nest<T: Tree>(&self, next: &mut dyn FnMut() -> T) -> Self::Of<T> {
        self.each_ref().map(|item| item.nest(next))
    }
}

impl<X: Flatten> Flatten for Option<X> {
    type Tree = Option<X::Tree>;

    fn flatten_into(&self, flat: &mut Flat) {
        self.as_slice().flatten_into(flat);
    }

    fn name_leaves(&self, prefix: &str, names: &mut Vec<String>) {
        self.iter().for_each(|item| item.name_leaves(prefix, names));
    }
}

impl<X: Tree> Tree for Option<X> {
    fn unflatten(parts: &mut Parts<'_>) -> Self {
        (parts.length() == 1).then(|| X::unflatten(parts))
    }
}

impl<X: Nest> Nest for Option<X> {
    type Of<T: Tree> = Option<X::Of<T>>;

    fn nest<T: Tree>(&self, next: &mut dyn FnMut() -> T) -> Self::Of<T> {
        self.as_ref().map(|item| item.nest(next))
    }
}

/// The entries by key, so that equal maps flatten alike.
fn sorted<'a, K: Ord, X>(map: impl IntoIterator<Item = (&'a K, &'a X)>) -> Vec<(&'a K, &'a X)> {
    let mut entries = Vec::from_iter(map);
    entries.sort_by_key(|(key, _)| *key);
    entries
}

/// A string is its own name, and any other key is named as `{:?}` prints it.
fn key_name(key: &impl Key) -> String {
    let any = key as &dyn Any;
    let text = any.downcast_ref::<String>().map(String::as_str).or(any.downcast_ref().copied());
    text.map_or_else(|| format!("{key:?}"), str::to_owned)
}

macro_rules! map_tree {
    ($Map:ident $(, $S:ident)?) => {
        impl<K, X: Flatten $(, $S: BuildHasher + Default + 'static)?> Flatten for $Map<K, X $(, $S)?>
        where
            K: Key + std::fmt::Debug + Clone + Ord + Hash,
        {
            type Tree = $Map<K, X::Tree $(, $S)?>;

            fn flatten_into(&self, flat: &mut Flat) {
                let entries = sorted(self);
                flat.push_static(Vec::from_iter(entries.iter().map(|(key, _)| K::clone(key))));
                entries.iter().for_each(|(_, item)| item.flatten_into(flat));
            }

            fn name_leaves(&self, prefix: &str, names: &mut Vec<String>) {
                for (key, item) in sorted(self) {
                    item.name_leaves(&child_name(prefix, key_name(key)), names);
                }
            }
        }

        impl<K, X: Tree $(, $S: BuildHasher + Default + 'static)?> Tree for $Map<K, X $(, $S)?>
        where
            K: Key + std::fmt::Debug + Clone + Ord + Hash,
        {
            fn unflatten(parts: &mut Parts<'_>) -> Self {
                let keys: Vec<K> = parts.static_data();
                keys.into_iter().map(|key| (key, X::unflatten(parts))).collect()
            }
        }

        impl<K, X: Nest $(, $S: BuildHasher + Default + 'static)?> Nest for $Map<K, X $(, $S)?>
        where
            K: Key + std::fmt::Debug + Clone + Ord + Hash,
        {
            type Of<T: Tree> = $Map<K, X::Of<T> $(, $S)?>;

            fn nest<T: Tree>(&self, next: &mut dyn FnMut() -> T) -> Self::Of<T> {
                sorted(self).into_iter().map(|(key, item)| (key.clone(), item.nest(next))).collect()
            }
        }
    };
}

map_tree!(BTreeMap);
map_tree!(HashMap, S);

macro_rules! tuple_tree {
    ($($X:ident $index:tt)*) => {
        #[allow(unused_variables, clippy::unused_unit, reason = "the empty tuple has no parts")]
        const _: () = {
            impl<$($X: Flatten),*> Flatten for ($($X,)*) {
                type Tree = ($($X::Tree,)*);

                fn flatten_into(&self, flat: &mut Flat) {
                    $(self.$index.flatten_into(flat);)*
                }

                fn name_leaves(&self, prefix: &str, names: &mut Vec<String>) {
                    $(self.$index.name_leaves(&child_name(prefix, $index), names);)*
                }
            }

            impl<$($X: Tree),*> Tree for ($($X,)*) {
                fn unflatten(parts: &mut Parts<'_>) -> Self {
                    ($($X::unflatten(parts),)*)
                }
            }

            impl<$($X: Nest),*> Nest for ($($X,)*) {
                type Of<T: Tree> = ($($X::Of<T>,)*);

                fn nest<T: Tree>(&self, next: &mut dyn FnMut() -> T) -> Self::Of<T> {
                    ($(self.$index.nest(next),)*)
                }
            }
        };
    };
}

tuple_tree!();
tuple_tree!(A 0);
tuple_tree!(A 0 B 1);
tuple_tree!(A 0 B 1 C 2);
tuple_tree!(A 0 B 1 C 2 D 3);
tuple_tree!(A 0 B 1 C 2 D 3 E 4);
tuple_tree!(A 0 B 1 C 2 D 3 E 4 F 5);
tuple_tree!(A 0 B 1 C 2 D 3 E 4 F 5 G 6);
tuple_tree!(A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7);
tuple_tree!(A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8);
tuple_tree!(A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9);
tuple_tree!(A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10);
tuple_tree!(A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11);
