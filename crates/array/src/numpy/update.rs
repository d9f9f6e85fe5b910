//! Copies of an array with some elements changed.

use tanjit_core::{Result, ensure};
use tanjit_math::OperandType;

use super::index::Indices;
use super::promote::{broadcast_to, method, promote};
use super::selection::Selection;
use crate::define::DTypes;
use crate::lax::{self, Combine};
use crate::primitives::convert::convert_to;
use crate::{Array, where_};

/// Some elements of an array, chosen by [`Array::update`] and about to be changed.
///
/// Each method gives a new array; compiled code reuses the old one's memory if nothing else reads
/// it. The values are broadcast to the shape that [`Array::at`] would give. An element that is
/// chosen several times gets all of its values, and a computed index out of range is dropped.
/// A mask may be traced if it is the only index and there is one value.
#[derive(Clone, Debug)]
#[must_use = "an array is immutable: call `set`, `add`, `mul`, `min` or `max` to get a new one"]
pub struct Update {
    array: Array,
    indices: Indices,
}

impl Array {
    /// Chooses the elements that [`at`](Self::at) reads, to change them.
    ///
    /// ```
    /// use tanjit::Array;
    ///
    /// let x = Array::from([10, 20, 30]);
    /// assert_eq!(x.update(1..).set(0), Array::from([10, 0, 0]));
    /// assert_eq!(x.update(Array::from([0, 0, -1, 7])).add(1), Array::from([12, 20, 31]));
    /// ```
    pub fn update(&self, indices: impl Into<Indices>) -> Update {
        Update { array: self.clone(), indices: indices.into() }
    }
}

macro_rules! updates {
    ($($(#[$doc:meta])* $name:ident $combine:ident,)*) => {
        // These are named as in JAX, and are no arithmetic on the `Update` itself.
        #[allow(clippy::should_implement_trait)]
        impl Update {$(
            $(#[$doc])*
            #[track_caller]
            pub fn $name(self, values: impl Into<Array>) -> Array {
                self.apply(stringify!($name), Combine::$combine, &values.into())
            }
        )*}
    };
}

updates! {
    /// Replaces the elements. Of several values for one element, the last stays.
    set Set,
    /// Adds to the elements.
    add Add,
    /// Multiplies the elements.
    mul Mul,
    /// Lowers the elements to at most these values.
    min Min,
    /// Raises the elements to at least these values.
    max Max,
}

impl Update {
    /// Subtracts from the elements.
    #[track_caller]
    #[allow(clippy::should_implement_trait)]
    pub fn sub(self, values: impl Into<Array>) -> Array {
        // Only in the array's dtype is adding the negative the same as subtracting.
        let negated = method("sub", &self.array, || Ok(-converted(&values.into(), &self.array)?));
        self.apply("sub", Combine::Add, &negated)
    }

    /// The same choice, with each position out of range moved to the nearest end of its axis.
    #[track_caller]
    pub fn clamped(self) -> Self {
        let Self { array, indices } = self;
        let clamp = |axis: usize, at: Array| at.clip(0, array.shape()[axis].saturating_sub(1));
        let indices = method("clamped", &array, || indices.map_positions(array.shape(), clamp));
        Self { array, indices }
    }

    /// The chosen elements, as [`Array::at`] reads them.
    #[track_caller]
    pub fn get(self) -> Array {
        self.array.at(self.indices)
    }

    /// The chosen elements, with `fill` for each position that is out of range.
    ///
    /// ```
    /// # use tanjit::Array;
    /// let x = Array::from([10, 20]);
    /// assert_eq!(x.update(Array::from([-1, 2, -3])).get_or(0), Array::from([20, 0, 0]));
    /// ```
    #[track_caller]
    pub fn get_or(self, fill: impl Into<Array>) -> Array {
        let (Self { array, indices }, fill) = (self, fill.into());
        method("get_or", &array, || {
            // Whatever is out of range reads the padding after the end.
            let mut widths = vec![(0, 0); array.ndim()];
            let indices = indices.map_positions(array.shape(), |axis, positions| {
                widths[axis].1 = 1;
                where_(positions.lt(0), array.shape()[axis], positions)
            })?;
            Ok(array.pad(&widths, converted(&fill, &array)?).at(indices))
        })
    }

    #[track_caller]
    fn apply(self, name: &str, combine: Combine, values: &Array) -> Array {
        let Self { array, indices } = self;
        method(name, &array, || {
            let mut values = converted(values, &array)?;
            // One value for all that a mask selects needs no positions, so the mask may be traced.
            let mask = indices.as_mask().filter(|mask| array.shape().starts_with(mask.shape()));
            if let Some(mask) = mask.filter(|_| values.ndim() == 0) {
                let mask =
                    lax::broadcast_in_dim(mask, array.shape(), &Vec::from_iter(0..mask.ndim()))?;
                let Some(op) = combine.op() else { return lax::select(&mask, &values, &array) };
                return lax::select(&mask, &lax::binary(op, &array, &values)?, &array);
            }
            let Selection { targets, indices, blocks, shape } = Selection::new(&array, indices)?;
            while values.ndim() > shape.len() && values.shape()[0] == 1 {
                values = values.squeeze(0);
            }
            let values = lax::reshape(&broadcast_to(&values, &shape)?, &blocks)?;
            targets.apply(combine, &array, &indices, &values)
        })
    }
}

/// `values` in the dtype of `array`, which may be narrower but not of a lesser kind.
fn converted(values: &Array, array: &Array) -> Result<Array> {
    let kind = |x: &Array| [!x.dtype().is_bool(), x.dtype().is_inexact(), x.dtype().is_complex()];
    let (from, to) = (values.dtype(), array.dtype());
    ensure!(
        kind(values) <= kind(array),
        Type,
        "cannot store {from} in {to}; convert with `astype`"
    );
    if values.ty().is_weak() && !array.ty().is_weak() {
        let like = Array::scalar(tanjit_math::Scalar::zero(to));
        return Ok(promote(&[values.clone(), like], DTypes::ANY)?.swap_remove(0));
    }
    convert_to(values, OperandType { dtype: to, weak: values.ty().is_weak() })
}
