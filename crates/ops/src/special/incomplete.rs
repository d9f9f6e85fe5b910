//! The incomplete gamma functions, with their derivatives in both arguments.

use tanjit_core::{custom_jvp, jvp, stop_gradient};
use tanjit_math::DType;

use super::{functions, ndtr, xlogy};
use crate::control::fori_loop;
use crate::{Array, where_};

functions! {
    /// The probability that a gamma variable of shape `a` is below `x`.
    gammainc |a, x| probability(a, x, false);
    /// `1 - gammainc(a, x)`, accurate for large `x`.
    gammaincc |a, x| probability(a, x, true);
}

/// Beyond this shape the cube root of the variable is normal to 8 digits, as Wilson and Hilferty
/// found. The sums would take long, and rounding would leave them no better.
const LARGE: f64 = 1e6;

fn probability(a: &Array, x: &Array, upper: bool) -> Array {
    let value = move |(a, x): &(Array, Array)| {
        let (sum, is_upper) = tail(a, x);
        let side = (a * x.log() - x - a.lgamma()).exp() * sum;
        let side = side.minimum(1);
        let side = where_(
            x.equal(0) | x.is_infinite(),
            0,
            where_(a.equal(0), is_upper.equal(false), side),
        );
        let summed = where_(is_upper.equal(upper), &side, 1 - &side);
        let score = 3 * a.sqrt() * ((x / a).cbrt() - 1 + 1 / (9 * a));
        let value = where_(a.gt(LARGE), ndtr(if upper { -score } else { score }), summed);
        where_(a.ge(0) & x.ge(0) & (a + x).gt(0), value, f64::NAN)
    };
    let rule = move |(a, x): &(Array, Array), (da, dx): &(Array, Array)| {
        let is_end = x.is_infinite();
        let at = where_(&is_end, 1, x);
        let density = (xlogy(a - 1, &at) - &at - a.lgamma()).exp() * if upper { -1 } else { 1 };
        let density = where_(is_end, 0, density);
        let in_shape = where_(x.equal(0), 0, -&density * gamma_quantile_slope(a, &at));
        (probability(a, x, upper), da * in_shape + dx * density)
    };
    let wide = (a.astype(DType::F64), x.astype(DType::F64));
    custom_jvp(value, rule)(&wide).astype(a.dtype())
}

/// How fast `x` must grow with the shape `a` for [`gammainc`] to stay the same, in f64.
pub(crate) fn gamma_quantile_slope(a: &Array, x: &Array) -> Array {
    let (sum, slope) = jvp(|a: &Array| tail(a, x).0, a, &a.ones_like());
    let change = x * (sum * (x.log() - a.digamma()) + slope);
    let root = (x / a).cbrt();
    let large = root.square() * (1.5 - 0.5 * root);
    where_(x.equal(0), 0, where_(a.gt(LARGE), large, where_(x.gt(a + 2), &change, -&change)))
}

/// The lesser tail of the distribution without its factor `x^a e^-x / gamma(a)`, and whether that
/// is the upper one. The lower tail is a series, and the upper one Legendre's continued fraction.
fn tail(a: &Array, x: &Array) -> (Array, Array) {
    let is_upper = x.gt(a + 2);
    let (low, high) = (where_(&is_upper, 0, x), where_(&is_upper, x, a + 2));
    // Both converge slowest where they meet. They are summed from the far end, to a depth that
    // serves the derivative too: that goes on where a whole `a` would end the fraction.
    let widest = stop_gradient(a).masked(a.ge(0) & a.le(LARGE)).max_or(.., 0);
    let depth = (80 + 9 * widest.sqrt()).astype(DType::I64);
    let step = |i: Array, (series, fraction): (Array, Array)| {
        let k = &depth - i;
        (1 + &low / (a + &k) * series, &k * (a - &k) / (&high - a + 2 * &k + 1 + fraction))
    };
    let (series, fraction) = fori_loop(0, &depth, step, (low.ones_like(), low.zeros_like()));
    (where_(&is_upper, (high - a + 1 + fraction).recip(), series / a), is_upper)
}
