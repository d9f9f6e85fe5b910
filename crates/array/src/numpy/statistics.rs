//! Means, spreads and norms.

use tanjit_core::{OrRaise, Result, ensure};

use super::masked::Masked;
use super::promote::{formula, promote};
use super::reduce::{Axes, keep, reductions};
use crate::define::DTypes;
use crate::lax::{self, Reduction};
use crate::primitives::convert::cast;
use crate::primitives::norm::{norm, parts};
use crate::primitives::reduce::accumulator;
use crate::{Array, where_};

reductions! {
    /// The mean of the elements.
    mean mean_over |x, axes| Masked::from(x).mean(axes);
    /// The mean squared distance of the elements from their mean. For the estimate from a sample,
    /// see [`var_with`](Self::var_with).
    var var_over |x, axes| Masked::from(x).spread(axes, 0.0, Array::clone);
    /// The square root of [`var`](Self::var). Where it is 0, so is its gradient.
    std std_over |x, axes| Masked::from(x).spread(axes, 0.0, root);
    /// The square root of the sum of the squared magnitudes, also where those overflow or underflow.
    /// At the origin its gradient is 0.
    norm norm_over |x, axes| in_floats(x, |x| norm(x, axes));
}

impl Array {
    /// The sum of the squared distances from the mean, divided by their number less `ddof`.
    ///
    /// ```
    /// # use tanjit::Array;
    /// assert_eq!(Array::from([1.0, 3.0]).var_with(.., 1.0).item::<f64>(), 2.0);
    /// ```
    #[track_caller]
    pub fn var_with(&self, axes: impl Into<Axes>, ddof: f64) -> Array {
        Masked::from(self).var_with(axes, ddof)
    }

    /// The square root of [`var_with`](Self::var_with).
    #[track_caller]
    pub fn std_with(&self, axes: impl Into<Axes>, ddof: f64) -> Array {
        Masked::from(self).std_with(axes, ddof)
    }

    /// The mean over `axes` in which each element counts by its weight. The weights are broadcast
    /// to the array.
    #[track_caller]
    pub fn weighted_mean(&self, weights: impl Into<Array>, axes: impl Into<Axes>) -> Array {
        let axes = axes.into();
        formula("weighted_mean", DTypes::INEXACT, [self.clone(), weights.into()], |[x, weights]| {
            let weights = weights.broadcast_to(x.shape());
            (x * &weights).sum_over(axes.clone()) / weights.sum_over(axes)
        })
    }

    /// The covariances between the rows of a matrix whose columns are observations, with the
    /// number of those less `ddof` as the divisor.
    #[track_caller]
    pub fn cov(&self, ddof: f64) -> Array {
        self.weighted_cov(1, 1, ddof)
    }

    /// [`cov`](Self::cov) of observations that each occurred `counts` times, and that are trusted
    /// in proportion to `weights`.
    #[track_caller]
    pub fn weighted_cov(
        &self,
        counts: impl Into<Array>,
        weights: impl Into<Array>,
        ddof: f64,
    ) -> Array {
        let operands = [self.clone(), counts.into(), weights.into()];
        formula("cov", DTypes::INEXACT, operands, |[x, counts, weights]| {
            check_observations(x).or_raise();
            let shares = (counts * weights).broadcast_to(&x.shape()[1..]);
            let (total, centred) = (shares.sum(), x - x.weighted_mean(&shares, keep(1)));
            let freedom = (&total - ddof * (&shares * weights).sum() / &total).real().maximum(0);
            (&centred * shares).matmul(centred.t().conj()) / freedom
        })
    }

    /// Pearson's correlations between the rows of a matrix whose columns are observations.
    #[track_caller]
    pub fn corrcoef(&self) -> Array {
        formula("corrcoef", DTypes::INEXACT, [self.clone()], |[x]| {
            check_observations(x).or_raise();
            let centred = x - x.mean_over(keep(1));
            let units = &centred / centred.norm_over(keep(1));
            units.matmul(units.t().conj()).by_parts(|x| x.clip(-1, 1))
        })
    }
}

fn check_observations(x: &Array) -> Result<()> {
    ensure!(x.ndim() == 2, Type, "expected a matrix with a row for each variable");
    Ok(())
}

/// Applies `f` to `x` as floats of at least 32 bits, and rounds the result to the format of `x`.
pub(super) fn in_floats(x: &Array, f: impl FnOnce(&Array) -> Result<Array>) -> Result<Array> {
    let x = &promote(std::slice::from_ref(x), DTypes::INEXACT)?[0];
    let wide = accumulator(x.dtype());
    let result = f(&cast(x, wide)?)?;
    if wide == x.dtype() { Ok(result) } else { cast(&result, x.dtype()) }
}

pub(super) fn sum(x: &Array, axes: &[usize]) -> Result<Array> {
    lax::reduce(Reduction::Sum, x, axes)
}

pub(super) fn squared_magnitude(x: &Array) -> Array {
    parts(x).map(|part| part.square()).sum()
}

/// The square root, with slope 0 at 0.
pub(super) fn root(x: &Array) -> Array {
    let zero = x.equal(0);
    where_(&zero, 0, where_(&zero, 1, x).sqrt())
}
