//! Special functions of real floats, as in `scipy.special`.
//!
//! The error and gamma functions themselves are methods of [`Array`].
//!
//! ```
//! use tanjit::special;
//!
//! let quartile = special::ndtri(0.75);
//! assert!((special::ndtr(quartile).item::<f64>() - 0.75).abs() < 1e-15);
//! ```

mod bessel;
mod incomplete;

use std::f64::consts::{FRAC_1_SQRT_2, PI, SQRT_2, TAU};

use tanjit_core::{custom_jvp, stop_gradient};
use tanjit_math::DType;

pub use self::bessel::{i0, i0e, i1, i1e};
pub(crate) use self::incomplete::gamma_quantile_slope;
pub use self::incomplete::{gammainc, gammaincc};
use crate::define::DTypes;
use crate::numpy::promote::{formula, function};
use crate::{Array, Axes, Masked, keep, where_};

/// Functions that apply a formula to real floats.
macro_rules! functions {
    ($($(#[$doc:meta])* $name:ident |$($x:ident),+| $body:expr;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name($($x: impl Into<Array>),+) -> Array {
            let (floats, operands) = (crate::define::DTypes::FLOAT, [$($x.into()),+]);
            crate::numpy::promote::formula(stringify!($name), floats, operands, |[$($x),+]| $body)
        }
    )*};
}
use functions;

functions! {
    /// The probability that a standard normal variable is below `x`.
    ndtr |x| 0.5 * (-FRAC_1_SQRT_2 * x).erfc();
    /// The logarithm of [`ndtr`], accurate in both tails.
    log_ndtr |x| {
        let end = if x.dtype() == DType::F64 { -20.0 } else { -10.0 };
        let (is_far, is_high) = (x.lt(end), x.gt(0));
        let (far, near) = (where_(&is_far, x, end), where_(&is_far, end, x));
        let tail = ndtr(where_(&is_high, -&near, &near));
        let near = where_(&is_high, (-&tail).log1p(), where_(&is_high, 1, &tail).log());
        let square = far.square();
        let term = |sum: Array, k: i64| 1 - (2 * k - 1) / &square * sum;
        let series = (1..=10).rev().fold(Array::from(1), term);
        where_(is_far, series.log() - (-TAU.sqrt() * &far).log() - 0.5 * &far * &far, near)
    };
    /// The inverse of [`ndtr`], accurate also for tiny `p`.
    ndtri |p| {
        let rule = |p: &Array, t: &Array| {
            let x = ndtri(p);
            (x.clone(), t * (TAU.sqrt() * (0.5 * x.square()).exp()))
        };
        custom_jvp(normal_quantile, rule)(p)
    };
    /// `log(p / (1 - p))`, the inverse of [`Array::sigmoid`].
    logit |p| {
        let is_central = p.gt(0.25) & p.lt(0.75);
        let (central, outer) = (where_(&is_central, p, 0.5), where_(&is_central, 0.5, p));
        where_(is_central, 2 * (2 * central - 1).atanh(), (&outer / (1 - &outer)).log())
    };
    /// `x * log(y)`, which is 0 where `x` is, unless `y` is NaN.
    xlogy |x, y| x * where_(x.equal(0) & (y.le(0) | y.is_infinite()), 1, y).log() + 0.0;
    /// `x * log(1 + y)`, which is 0 where `x` is, unless `y` is NaN.
    xlog1py |x, y| x * where_(x.equal(0) & (y.le(-1) | y.is_infinite()), 0, y).log1p() + 0.0;
    /// `-x * log(x)`, which is 0 at 0 and minus infinity below.
    entr |x| {
        let inside = where_(x.lt(0), 1, x);
        where_(x.lt(0), f64::NEG_INFINITY, 0.0 - xlogy(&inside, &inside))
    };
    /// `p * log(p / q)`, which is 0 where `p` is, and infinite outside the domain.
    rel_entr |p, q| {
        let is_inside = p.gt(0) & q.gt(0);
        let [a, b] = [p, q].map(|x| where_(&is_inside, x, 1));
        let is_near = (&a - &b).abs().lt(0.5 * &b);
        let near = (where_(&is_near, &a - &b, 0) / &b).log1p();
        let inside = &a * where_(is_near, near, a.log() - b.log());
        let outside = where_(p.equal(0) & q.ge(0), 0.0, f64::INFINITY);
        where_(p.is_nan() | q.is_nan(), f64::NAN, where_(is_inside, inside, outside))
    };
    /// `rel_entr(p, q) - p + q`, the divergence of weights that need not sum to 1.
    kl_div |p, q| {
        let entropy = rel_entr(p, q);
        where_(entropy.equal(f64::INFINITY), &entropy, &entropy + (q - p))
    };
    /// The sign of the gamma function, which is NaN at the negative integers.
    gammasgn |x| {
        let is_negative = x.signbit() & (x.floor().fmod(2).not_equal(0) | x.equal(0));
        let is_undefined = x.is_nan() | (x.lt(0) & x.equal(x.floor()));
        where_(is_undefined, f64::NAN, where_(is_negative, -1, x.ones_like()))
    };
    /// `n!` as `gamma(n + 1)`, and 0 for a negative `n`.
    factorial |n| where_(n.lt(0), 0, (where_(n.lt(0), 0, n) + 1).gamma());
    /// The logarithm of the magnitude of [`beta`], accurate also if an argument is large.
    betaln |a, b| {
        let is_ordered = a.le(b);
        let (low, high) = (where_(&is_ordered, a, b), where_(&is_ordered, b, a));
        let is_large = high.ge(10) & (&low + &high).ge(10);
        let (small, large) = (where_(&is_large, &low, 1), where_(&is_large, &high, 10));
        let sum = &small + &large;
        // Stirling's formula for both gamma functions, with their great terms cancelled.
        let far = stirling_excess(&large) - stirling_excess(&sum) + &small * (1 - large.log())
            - (sum - 0.5) * (small / large).log1p();
        let value = low.lgamma() + where_(is_large, far, high.lgamma() - (&low + &high).lgamma());
        let vanishes = high.equal(f64::INFINITY) & low.gt(0);
        where_(vanishes, f64::NEG_INFINITY, where_(low.equal(0) & high.ge(0), f64::INFINITY, value))
    };
    /// `gamma(a) * gamma(b) / gamma(a + b)`.
    beta |a, b| {
        let sum = a + b;
        let sign = where_(sum.le(0) & sum.equal(sum.floor()), 1, gammasgn(&sum));
        gammasgn(a) * gammasgn(b) * sign * betaln(a, b).exp()
    };
}

/// The logarithm of the gamma function of the matrices of order `d`.
#[track_caller]
pub fn multigammaln(a: impl Into<Array>, d: usize) -> Array {
    formula("multigammaln", DTypes::FLOAT, [a.into()], |[a]| {
        let terms = (a.expand_dims(-1) - 0.5 * Array::arange(d, a.dtype())).lgamma();
        terms.sum_over(-1) + 0.25 * d as f64 * (d as f64 - 1.0) * PI.ln()
    })
}

/// The logarithm of the magnitude of `sum(weights * exp(x))` over `axes`, and the sign of that sum.
/// A term of weight 0 is left out, even if it is infinite.
#[track_caller]
pub fn signed_logsumexp(
    x: impl Into<Array>,
    weights: impl Into<Array>,
    axes: impl Into<Axes>,
) -> (Array, Array) {
    let axes = axes.into();
    function("signed_logsumexp", DTypes::INEXACT, [x.into(), weights.into()], |[x, weights]| {
        let is_absent = weights.equal(0);
        let present = where_(&is_absent, f64::NEG_INFINITY, stop_gradient(x.real()));
        let peak = Masked::from(&present).max_or(keep(axes.clone()), 0);
        let peak = where_(peak.is_finite(), &peak, 0);
        // Such a term stays, for the derivative in its weight, unless a tangent of it could overflow.
        let most = x.dtype().format().map_or(0.0, |format| format.finfo().max.ln() / 2.0);
        let shifted = x - &peak;
        let shifted = where_(is_absent & !shifted.real().lt(most), f64::NEG_INFINITY, shifted);
        let sum = (weights * shifted.exp()).sum_over(axes);
        Ok((sum.abs().log() + peak.reshape(sum.shape()), sum.sign()))
    })
}

fn normal_quantile(p: &Array) -> Array {
    // Below a quarter, `2p - 1` would round.
    let is_low = p.gt(0) & p.lt(0.25);
    let low = lower_quantile(&where_(&is_low, p, 0.25).log());
    where_(is_low, low, where_(p.lt(0), f64::NAN, SQRT_2 * (2 * p - 1).erf_inv()))
}

/// The inverse of [`log_ndtr`], for probabilities of at most a quarter.
pub(crate) fn lower_quantile(log: &Array) -> Array {
    // Mills's ratio, from `x` and its `log_ndtr`. Far out the exponent cancels, and a series takes over.
    let slope = |x: &Array, log: &Array| {
        let is_far = x.lt(-1e4);
        let exponent = where_(&is_far, 0, log + 0.5 * x.square());
        where_(is_far, -x.recip(), TAU.sqrt() * exponent.exp())
    };
    // Newton's method refines Hastings's approximation, which is good to three digits.
    let value = move |log: &Array| {
        let t = (-2 * log).sqrt();
        let start = (2.515517 + &t * (0.802853 + 0.010328 * &t))
            / (1 + &t * (1.432788 + &t * (0.189269 + 0.001308 * &t)))
            - t;
        (0..3).fold(start, |x, _| {
            let reached = log_ndtr(&x);
            &x - (&reached - log) * slope(&x, &reached)
        })
    };
    let rule = move |log: &Array, t: &Array| {
        let x = lower_quantile(log);
        (x.clone(), t * slope(&x, log))
    };
    custom_jvp(value, rule)(log)
}

/// `lgamma(x)` less Stirling's formula, for `x` of at least 10.
fn stirling_excess(x: &Array) -> Array {
    const WEIGHTS: [f64; 7] = [
        1.0 / 12.0,
        -1.0 / 360.0,
        1.0 / 1260.0,
        -1.0 / 1680.0,
        1.0 / 1188.0,
        -691.0 / 360360.0,
        1.0 / 156.0,
    ];
    let step = x.recip().square();
    WEIGHTS.iter().rev().fold(Array::from(0), |sum, &weight| weight + sum * &step) / x
}
