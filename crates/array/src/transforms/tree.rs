//! Functions on trees of arrays.

use tanjit_core::{Flat, Flatten, Nest, OrRaise, Parts, Tree};

use crate::Array;

impl Flatten for Array {
    type Tree = Self;

    #[inline]
    fn flatten_into(&self, flat: &mut Flat) {
        flat.leaves.push(self.value().clone());
    }
}

impl Tree for Array {
    #[inline]
    fn unflatten(parts: &mut Parts<'_>) -> Self {
        Self::from_value(parts.leaf())
    }
}

impl Nest for Array {
    type Of<T: Tree> = T;

    fn nest<T: Tree>(&self, next: &mut dyn FnMut() -> T) -> T {
        next()
    }
}

/// The arrays in `tree`, from left to right.
#[track_caller]
pub fn leaves(tree: impl Flatten) -> Vec<Array> {
    tree.flat().leaves.into_iter().map(Array::try_from).collect::<Result<_, _>>().or_raise()
}

/// The tree with `f` applied to each array.
#[track_caller]
pub fn map<X: Flatten>(tree: X, f: impl FnMut(Array) -> Array) -> X::Tree {
    let mapped = leaves(&tree).into_iter().map(f).map(Array::into_value).collect();
    tree.flat().structure.unflatten(mapped)
}

/// The tree with `f` applied to each pair of arrays at one place in two trees of one structure.
///
/// ```
/// # use tanjit::prelude::*;
/// let weights = vec![Array::from([1.0, 2.0]), Array::from(3.0)];
/// let slopes = vec![Array::from([2.0, 2.0]), Array::from(4.0)];
/// let stepped = tree::zip(&weights, &slopes, |weight, slope| weight - 0.5 * slope);
/// assert_eq!(stepped, [Array::from([0.0, 1.0]), Array::from(1.0)]);
/// ```
#[track_caller]
pub fn zip<X: Flatten>(
    first: X,
    second: impl Flatten<Tree = X::Tree>,
    mut f: impl FnMut(Array, Array) -> Array,
) -> X::Tree {
    first.flat().structure.check("tree::zip", &second.flat().structure).or_raise();
    let mut second = leaves(second).into_iter();
    map(first, |first| f(first, second.next().expect("the structures are equal")))
}
