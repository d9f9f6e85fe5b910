//! The two formats that have routines, and how an error in them is counted.

use tanjit_math::Element;

use crate::{Function, Loop};

/// `f32` or `f64`.
pub trait Float: Element + Default + Into<f64> {
    /// The distance from 1 to the next float.
    const EPSILON: f64;
    /// The least positive normal number.
    const LEAST_NORMAL: f64;
    /// The greatest finite number.
    const MAX: f64;
    /// The most that `afn` may err by, in ULP: a third of the significand.
    const AFN_BOUND: f64;

    /// The nearest float.
    fn nearest(x: f64) -> Self;

    /// The float whose encoding is the low bits of `bits`.
    fn decode(bits: u64) -> Self;

    /// The standard library's version of `function`.
    fn std(function: &Function) -> Option<Loop<Self>>;
}

macro_rules! floats {
    ($($type:ident $afn_bits:literal $field:tt),*) => {$(
        impl Float for $type {
            const EPSILON: f64 = $type::EPSILON as f64;
            const LEAST_NORMAL: f64 = $type::MIN_POSITIVE as f64;
            const MAX: f64 = $type::MAX as f64;
            const AFN_BOUND: f64 = (1 << $afn_bits) as f64;

            fn nearest(x: f64) -> Self {
                x as Self
            }

            fn decode(bits: u64) -> Self {
                Self::from_bits(bits as _)
            }

            fn std(function: &Function) -> Option<Loop<Self>> {
                function.std.map(|loops| loops.$field)
            }
        }
    )*};
}

floats!(f32 8 0, f64 18 1);

/// The spacing of `T` at `x`.
fn ulp<T: Float>(x: f64) -> f64 {
    f64::from_bits(x.to_bits() & f64::INFINITY.to_bits()).max(T::LEAST_NORMAL) * T::EPSILON
}

/// How far `found` is from `exact`, in ULP at `exact` or at `floor`, whichever is larger.
///
/// It is infinite for a wrong NaN, a wrong infinity, or a wrong sign even of a zero.
pub fn error<T: Float>(found: T, exact: f64, floor: f64) -> f64 {
    let (found, rounded): (f64, f64) = (found.into(), T::nearest(exact).into());
    if !found.is_finite() || !rounded.is_finite() {
        let agree = found == rounded || (found.is_nan() && exact.is_nan());
        return if agree { 0.0 } else { f64::INFINITY };
    }
    if floor == 0.0 && found.is_sign_negative() != exact.is_sign_negative() {
        return f64::INFINITY;
    }
    (found - exact).abs() / ulp::<T>(exact.abs().max(floor))
}
