//! Divergences between two positive weights, accurate also where those are close.

use tanjit_core::custom_jvp;

use crate::{Array, where_};

/// `log(p / q)` for positive `p` and `q`, whose difference is `gap`.
fn log_ratio(p: &Array, q: &Array, gap: &Array) -> Array {
    let value = |(p, q, gap): &(Array, Array, Array)| {
        let ratio = p / q;
        let far = where_(ratio.gt(1e-30) & ratio.lt(1e30), ratio.log(), p.log() - q.log());
        where_(gap.abs().lt(0.5 * q), (gap / q).log1p(), far)
    };
    let rule = |(p, q, gap): &(Array, Array, Array), (dp, dq, _): &(Array, Array, Array)| {
        (log_ratio(p, q, gap), dp / p - dq / q)
    };
    custom_jvp(value, rule)(&(p.clone(), q.clone(), gap.clone()))
}

/// `p log(p / q)` for positive `p` and `q`.
pub fn relative_entropy(p: &Array, q: &Array) -> Array {
    let rule = |(p, q): &(Array, Array), (dp, dq): &(Array, Array)| {
        (relative_entropy(p, q), dp * (log_ratio(p, q, &(p - q)) + 1) - dq * (p / q))
    };
    custom_jvp(|(p, q): &(Array, Array)| p * log_ratio(p, q, &(p - q)), rule)(&(
        p.clone(),
        q.clone(),
    ))
}

/// `p log(p / q) - p + q` for positive `p` and `q`, whose difference is `gap`.
pub fn deviance(p: &Array, q: &Array, gap: &Array) -> Array {
    let value = |(p, q, gap): &(Array, Array, Array)| {
        // The logarithm is `2 atanh(v)`, and the first term of that series cancels.
        let v = 0.5 * gap / (0.5 * p + 0.5 * q);
        let square = v.square();
        let term = |sum: Array, k: i32| (2.0 / f64::from(2 * k + 1) + sum) * &square;
        let near = &v * (gap + p * (1..=13).rev().fold(Array::from(0), term));
        let far = where_(gap.is_infinite(), f64::INFINITY, p * log_ratio(p, q, gap) - gap);
        where_(v.abs().lt(0.25), near, far)
    };
    let rule = |(p, q, gap): &(Array, Array, Array), (dp, dq, _): &(Array, Array, Array)| {
        (deviance(p, q, gap), dp * log_ratio(p, q, gap) - dq * excess_ratio(p, q, gap))
    };
    custom_jvp(value, rule)(&(p.clone(), q.clone(), gap.clone()))
}

/// `p / q - 1`, with the derivatives of `p / q`: those of `gap / q` cancel where `p` is small.
fn excess_ratio(p: &Array, q: &Array, gap: &Array) -> Array {
    where_(gap.abs().lt(0.5 * q), gap / q, p / q - 1)
}
