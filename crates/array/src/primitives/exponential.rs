//! Exponentials and logarithms.

use std::f64::consts::{LN_2, LN_10};

use tanjit_math::UnaryOp;

use super::beside::beside;
use super::trigonometry::TANH_SLOPE;
use crate::define::{Defined, Definition};
use crate::pow;

pub static EXP: Defined = Defined::new(|| {
    Definition::math_unary(UnaryOp::Exp, "`e^x`.")
        .derivative(|t, _, y| t * y)
        .stablehlo("stablehlo.exponential")
        .cases(|op| [op.case(()).like_pytorch("exp")])
});

pub static EXP2: Defined = Defined::new(|| {
    Definition::math_unary(UnaryOp::Exp2, "`2^x`.")
        .derivative(|t, _, y| t * (LN_2 * y))
        .stablehlo_as("power", |_, x| Ok(pow(2, &x[0])))
        .cases(|op| [op.case(()).like_pytorch("exp2")])
});

pub static EXP10: Defined = Defined::new(|| {
    Definition::math_unary(UnaryOp::Exp10, "`10^x`.")
        .derivative(|t, _, y| t * (LN_10 * y))
        .stablehlo_as("power", |_, x| Ok(pow(10, &x[0])))
        .cases(|op| [op.case(()), op.case(()).on([2.0]).gives(100.0).gradient(100.0 * LN_10)])
});

pub static EXPM1: Defined = Defined::new(|| {
    Definition::math_unary(UnaryOp::Expm1, "`e^x - 1`, accurate near 0.")
        .derivative(|t, x, _| t * x.exp())
        .stablehlo("stablehlo.exponential_minus_one")
        .cases(|op| [op.case(()).like_pytorch("expm1")])
});

pub static LOG: Defined = Defined::new(|| {
    Definition::math_unary(UnaryOp::Log, "The natural logarithm.")
        .derivative(|t, x, _| t / x)
        .stablehlo("stablehlo.log")
        .cases(|op| [op.case(()).within(0.1..9.0).like_pytorch("log")])
});

pub static LOG2: Defined = Defined::new(|| {
    Definition::math_unary(UnaryOp::Log2, "The logarithm to base 2.")
        .derivative(|t, x, _| t / (LN_2 * x))
        .stablehlo_as("log, divide", |_, x| Ok(x[0].log() / LN_2))
        .cases(|op| [op.case(()).within(0.1..9.0).like_pytorch("log2")])
});

pub static LOG10: Defined = Defined::new(|| {
    Definition::math_unary(UnaryOp::Log10, "The logarithm to base 10.")
        .derivative(|t, x, _| t / x / LN_10)
        .stablehlo_as("log, divide", |_, x| Ok(x[0].log() / LN_10))
        .cases(|op| [op.case(()).within(0.1..9.0).like_pytorch("log10")])
});

pub static LOG1P: Defined = Defined::new(|| {
    Definition::math_unary(UnaryOp::Log1p, "`log(1 + x)`, accurate near 0.")
        .derivative(|t, x, _| t / (1.0 + x))
        .stablehlo("stablehlo.log_plus_one")
        .cases(|op| [op.case(()).within(-0.8..4.0).like_pytorch("log1p")])
});

pub static LOGISTIC: Defined = Defined::new(|| {
    Definition::math_unary(UnaryOp::Logistic, "`1 / (1 + e^-x)`.")
        .derivative(|t, x, y| t * beside(&LOGISTIC_SLOPE.apply([x.clone()]), y))
        .stablehlo("stablehlo.logistic")
        .cases(|op| [op.case(()).like_pytorch("logistic")])
});

pub static LOGISTIC_SLOPE: Defined = Defined::new(|| {
    let meaning = "The derivative of `logistic`, accurate also where that rounds to 1.";
    Definition::math_unary(UnaryOp::LogisticSlope, meaning)
        .derivative(|t, x, y| t * (-y * (0.5 * x).tanh()))
        .stablehlo_as("exponential, divide", |_, x| {
            Ok(0.25 * TANH_SLOPE.apply([x[0].by_parts(|part| 0.5 * part)]))
        })
        .cases(|op| [op.case(()), op.case(()).on([0.0]).gives(0.25).gradient(0.0)])
});
