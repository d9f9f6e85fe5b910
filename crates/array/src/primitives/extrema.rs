//! The lesser and the greater of two elements.

use tanjit_core::Result;
use tanjit_math::{BinaryOp, DType};

use crate::define::{DTypes, Defined, Definition, total};
use crate::{Array, where_};

pub static MAX: Defined = Defined::new(|| {
    Definition::math_binary(BinaryOp::Max, "The greater operand; NaN if either is.")
        .partials(|t, a, b, _| share(t, a.lt(b), a, b), |t, a, b, _| share(t, b.lt(a), a, b))
        .stablehlo_or("stablehlo.maximum", DType::is_complex, |x| first_if(x[0].ge(&x[1]), x))
        .cases(|op| [op.case(()).like_pytorch("max")])
});

pub static MIN: Defined = Defined::new(|| {
    Definition::math_binary(BinaryOp::Min, "The lesser operand; NaN if either is.")
        .partials(|t, a, b, _| share(t, a.gt(b), a, b), |t, a, b, _| share(t, b.gt(a), a, b))
        .stablehlo_or("stablehlo.minimum", DType::is_complex, |x| first_if(x[0].le(&x[1]), x))
        .cases(|op| [op.case(()).like_pytorch("min")])
});

/// An extreme by selection. XLA's own would compare only the real parts of complex numbers.
fn first_if(wins: Array, x: &[Array]) -> Array {
    where_(wins | x[0].is_nan(), &x[0], &x[1])
}

/// An operand's part of the tangent: none where it has lost, and half in a tie.
fn share(t: &Array, lost: Array, a: &Array, b: &Array) -> Array {
    where_(lost, 0, where_(a.equal(b), 0.5 * t, t))
}

pub static FMAX: Defined = Defined::new(|| {
    Definition::math_binary(BinaryOp::FMax, "The greater operand; a NaN loses to a number.")
        .jvp(|_, x, _, t| Ok(choose(x[0].ge(&x[1]) | x[1].is_nan(), t)))
        .stablehlo_as("maximum, select", |_, x| Ok(skipping_nan(x, x[0].maximum(&x[1]))))
        .cases(|op| [op.case(()).like_pytorch("fmax")])
});

pub static FMIN: Defined = Defined::new(|| {
    Definition::math_binary(BinaryOp::FMin, "The lesser operand; a NaN loses to a number.")
        .jvp(|_, x, _, t| Ok(choose(x[0].le(&x[1]) | x[1].is_nan(), t)))
        .stablehlo_as("minimum, select", |_, x| Ok(skipping_nan(x, x[0].minimum(&x[1]))))
        .cases(|op| [op.case(()).like_pytorch("fmin")])
});

fn choose(first: Array, tangents: &[Option<Array>]) -> Array {
    let or_zero = |k: usize| tangents[k].clone().unwrap_or(0.into());
    where_(first, or_zero(0), or_zero(1))
}

fn skipping_nan(x: &[Array], otherwise: Array) -> Array {
    where_(x[0].is_nan(), &x[1], where_(x[1].is_nan(), &x[0], otherwise))
}

pub static CLAMP: Defined = Defined::new(|| {
    Definition::elementwise("clamp", "`min(max(low, x), high)`.", DTypes::ANY, 3)
        .expansion(|_, x| Ok(x[1].maximum(&x[0]).minimum(&x[2])))
        .jvp(|_, operands, _, t| {
            let (low, x, high) = (&operands[0], &operands[1], &operands[2]);
            Ok(total([
                t[0].as_ref().map(|t| where_(x.lt(low) & low.le(high), t, 0)),
                t[1].as_ref().map(|t| where_(x.ge(low) & x.le(high), t, 0)),
                t[2].as_ref().map(|t| where_(x.gt(high) | high.lt(low), t, 0)),
            ]))
        })
        .cases(|op| [op.case(()).like_pytorch("clamp")])
});

/// `x`, raised to `low` and then lowered to `high`.
#[track_caller]
pub fn clamp(low: &Array, x: &Array, high: &Array) -> Result<Array> {
    CLAMP.bind((), [low, x, high])
}
