//! The distribution function of a standard normal variable, with its logarithm and their inverses.

use std::f64::consts::{FRAC_1_SQRT_2, SQRT_2, TAU};

use tanjit_math::DType;

use crate::define::with_slope;
use crate::special_functions;
use crate::{Array, where_};

special_functions! {
    /// The probability that a standard normal variable is below `x`.
    ndtr |x| 0.5 * (-FRAC_1_SQRT_2 * x).erfc();
    /// The logarithm of [`ndtr`], accurate in both tails.
    log_ndtr |x| {
        let value = |x: &Array| {
            let (is_far, far, near) = split(x);
            let tail = ndtr(-near.abs());
            let near = where_(near.gt(0), (-&tail).log1p(), tail.log());
            let log_slope = (far_excess(&far) - &far).log();
            where_(is_far, -0.5 * TAU.ln() - log_slope - 0.5 * &far * &far, near)
        };
        with_slope(x, value, |x, _| log_ndtr_slope(x))
    };
    /// The inverse of [`ndtr`], accurate also for tiny `p`.
    ndtri |p| {
        // The density of `x` would magnify the rounding of `x`, and the slope of `log_ndtr` does not.
        let slope = |p: &Array, x: &Array| {
            let (is_far, far, near) = split(&-x.abs());
            let tail = where_(&is_far, where_(x.gt(0), 1 - p, p), 1);
            let far = where_(tail.equal(0), f64::INFINITY, tail.recip() / log_ndtr_slope(&far));
            let near = where_(&is_far, near, x);
            where_(is_far, far, TAU.sqrt() * (0.5 * near.square()).exp())
        };
        with_slope(p, quantile, slope)
    };
}

/// Where `x` is far in the lower tail, and `x` made harmless for the formulas there and elsewhere.
fn split(x: &Array) -> (Array, Array, Array) {
    let seam = if x.dtype() == DType::F64 { -5.0 } else { -2.5 };
    let is_far = x.lt(seam);
    (is_far.clone(), where_(&is_far, x, seam), where_(&is_far, seam, x))
}

/// The density over [`ndtr`]: the inverse of Mills's ratio.
fn log_ndtr_slope(x: &Array) -> Array {
    let value = |x: &Array| {
        let (is_far, far, near) = split(x);
        let density = (-0.5 * near.square()).exp() / TAU.sqrt();
        where_(is_far, far_excess(&far) - &far, density / ndtr(near))
    };
    let slope = |x: &Array, y: &Array| {
        let (is_far, far, near) = split(x);
        let excess = where_(is_far, far_excess(&far), where_(x.is_infinite(), 0, near) + y);
        where_(x.equal(f64::NEG_INFINITY), -1, -y * excess)
    };
    with_slope(x, value, slope)
}

/// `log_ndtr_slope(x) + x` far in the lower tail, where that sum cancels. This is Laplace's
/// continued fraction, two steps at a time.
fn far_excess(x: &Array) -> Array {
    let depth = if x.dtype() == DType::F64 { 14 } else { 9 };
    let inverse = -x.recip();
    let w = inverse.square();
    let step = |rest: Array, k: i64| 2 * k * (2 * k - 1) * &w / (1 + &w * (4 * k + 1 - rest));
    inverse * (1 - (1..=depth).rev().fold(Array::from(0), step))
}

fn quantile(p: &Array) -> Array {
    // Below a quarter, `2p - 1` would round.
    let is_low = p.gt(0) & p.lt(0.25);
    let low = lower_quantile(&where_(&is_low, p, 0.25).log());
    where_(is_low, low, where_(p.lt(0), f64::NAN, SQRT_2 * (2 * p - 1).erf_inv()))
}

/// The inverse of [`log_ndtr`], for probabilities of at most a quarter.
pub fn lower_quantile(log: &Array) -> Array {
    // Newton's method refines Hastings's approximation, which is good to three digits.
    let value = |log: &Array| {
        let t = (-2 * log).sqrt();
        let start = (2.515517 + &t * (0.802853 + 0.010328 * &t))
            / (1 + &t * (1.432788 + &t * (0.189269 + 0.001308 * &t)))
            - t;
        (0..3).fold(start, |x, _| &x - (log_ndtr(&x) - log) / log_ndtr_slope(&x))
    };
    with_slope(log, value, |_, x| log_ndtr_slope(x).recip())
}
