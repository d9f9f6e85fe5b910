//! The modified Bessel functions of the first kind, of orders 0 and 1.

use std::f64::consts::TAU;

use tanjit_math::DType;

use super::functions;
use crate::{Array, where_};

functions! {
    /// The modified Bessel function of the first kind and order 0.
    i0 |x| unscaled(i0e(x), x);
    /// `exp(-abs(x)) * i0(x)`, which does not overflow.
    i0e |x| scaled(0.0, x);
    /// The modified Bessel function of the first kind and order 1.
    i1 |x| unscaled(i1e(x), x);
    /// `exp(-abs(x)) * i1(x)`, which does not overflow.
    i1e |x| scaled(1.0, x);
}

fn scaled(order: f64, x: &Array) -> Array {
    // From here on the least term of the asymptotic series is below the rounding error.
    const FAR: f64 = 20.0;
    let (dtype, x) = (x.dtype(), x.astype(DType::F64));
    // `1 + t r(1) (1 + t r(2) (1 + ...))`
    let series = |t: Array, terms: u32, ratio: &dyn Fn(f64) -> f64| {
        (1..=terms).rev().fold(Array::from(1.0), |sum, k| 1.0 + &t * ratio(k.into()) * sum)
    };
    let is_far = x.abs().gt(FAR);
    let (near, far) = (where_(&is_far, 0.0, &x), where_(&is_far, x.abs(), FAR));
    let power = series(&near * &near, 36, &|k| 0.25 / (k * (k + order))) * (-near.abs()).exp();
    let ratio = |k: f64| ((2.0 * k - 1.0).powi(2) - 4.0 * order) / (8.0 * k);
    let asymptotic = series(1.0 / &far, 28, &ratio) / (TAU.sqrt() * far.sqrt());
    let value = match order {
        0.0 => where_(is_far, asymptotic, power),
        _ => where_(is_far, asymptotic * x.sign(), power * 0.5 * near),
    };
    value.astype(dtype)
}

/// In two steps, since the exponential overflows before the product does.
fn unscaled(value: Array, x: &Array) -> Array {
    let root = (0.5 * x.abs()).exp();
    where_(x.is_infinite(), x.abs().copysign(&value), value * &root * &root)
}
