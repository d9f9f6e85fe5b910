//! Looking at the values inside compiled programs. See also [`debug_nans`](tanjit_core::debug_nans)
//! and [`log_compiles`](tanjit_core::log_compiles).

mod nans;

use tanjit_core::{Flat, Flatten, OrRaise, Values};

pub(crate) use self::nans::run_tracking_nans;
use crate::{Array, Callback};

/// Calls `f` with the values of `tree` each time that the running program gets here: on every
/// step of a loop, and for every element under `vmap`. Derivatives do not repeat the call.
///
/// ```
/// use std::sync::mpsc;
///
/// use tanjit::debug;
/// use tanjit::prelude::*;
///
/// let (sender, receiver) = mpsc::channel();
/// let doubled = jit(|x: Array| {
///     let step = |_, x: Array| {
///         let sender = sender.clone();
///         debug::inspect(&x, move |x| sender.send(x.item::<f64>()).unwrap());
///         2.0 * x
///     };
///     fori_loop(0, 3, step, x)
/// });
/// doubled(Array::from(1.0));
/// assert_eq!(Vec::from_iter(receiver.try_iter()), [1.0, 2.0, 4.0]);
/// ```
#[track_caller]
pub fn inspect<X: Flatten>(tree: X, f: impl Fn(X::Tree) + Send + Sync + 'static) {
    let Flat { leaves, structure } = tree.flat();
    let callback = Callback::new(move |leaves| {
        f(structure.unflatten(leaves.into()));
        Ok(Values::new())
    });
    callback.call(&leaves, &[]).or_raise();
}

/// Prints `label` and the elements of `x` to standard output, whenever [`inspect`] would see them.
#[track_caller]
pub fn print(label: impl Into<String>, x: impl Into<Array>) {
    let label = label.into();
    inspect(x.into(), move |x| println!("{label}: {x}"));
}
