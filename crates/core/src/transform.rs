//! The transforms of graphs.
//!
//! Each walks a graph and binds what the primitives' rules say, so under a trace it yields a new
//! graph. Each has the signature of the rule that it applies, which is how the rule of a loop or a
//! branch recurses into its body.

mod batch;
mod expand;
mod jvp;
mod memo;
mod prune;
mod split;
mod transpose;
mod transposed;

pub use self::memo::with_memo;
pub(crate) use self::prune::Pruning;
pub use self::split::merge;
pub(crate) use self::transposed::tangents_from_pullback;
use crate::{Result, Tangents, Type, Value, Values};

/// The items whose entry in `mask` is set.
pub fn masked<T>(items: impl IntoIterator<Item = T>, mask: &[bool]) -> impl Iterator<Item = T> {
    items.into_iter().zip(mask).filter_map(|(item, &keep)| keep.then_some(item))
}

/// The inverse of [`masked`]: the next of `values` where `mask` is set, and `None` elsewhere.
pub fn unmasked(values: impl IntoIterator<Item = Value>, mask: &[bool]) -> Tangents {
    let mut values = values.into_iter();
    mask.iter().map(|&present| if present { values.next() } else { None }).collect()
}

/// Which of `values` are there.
pub fn presence<T>(values: &[Option<T>]) -> Vec<bool> {
    values.iter().map(Option::is_some).collect()
}

/// The derivative, or for a symbolic zero the zero of type `ty`.
pub fn or_zero(derivative: &Option<Value>, ty: &Type) -> Result<Value> {
    derivative.clone().map_or_else(|| ty.zero(), Ok)
}

/// Values and then their tangents as one list, which a trace can return. `nonzero` is set to tell
/// which tangents are in it.
pub fn pack((mut values, tangents): (Values, Tangents), nonzero: &mut Vec<bool>) -> Values {
    *nonzero = presence(&tangents);
    values.extend(tangents.into_iter().flatten());
    values
}

/// The inverse of [`pack`].
pub fn unpack(mut values: Values, nonzero: &[bool]) -> (Values, Tangents) {
    let tangents = unmasked(values.drain(nonzero.len()..), nonzero);
    (values, tangents)
}
