//! Magnitudes and signs.

use tanjit_math::{BinaryOp, Complex64, DType, UnaryOp};

use crate::define::{Defined, Definition};

use crate::where_;

pub static ABS: Defined = Defined::new(|| {
    Definition::math_unary(UnaryOp::Abs, "The magnitude; real for a complex operand.")
        .derivative(|t, x, _| (t * x.sign().conj()).real())
        .stablehlo_or("stablehlo.abs", DType::is_unsigned_int, |x| x[0].clone())
        .cases(|op| [op.case(()).like_pytorch("abs")])
});

pub static SIGN: Defined = Defined::new(|| {
    Definition::math_unary(UnaryOp::Sign, "`x / abs(x)`, but zeros are kept.")
        .jvp(|_, x, y, t| {
            // A point on the unit circle moves with the part of the tangent that is across it.
            Ok(t[0].as_ref().filter(|t| t.dtype().is_complex()).map(|t| {
                let length = where_(x[0].equal(0), 1, x[0].abs());
                (t * y[0].conj()).imag() / length * (Complex64::I * &y[0])
            }))
        })
        .stablehlo_or("stablehlo.sign", DType::is_unsigned_int, |x| x[0].minimum(1))
        .cases(|op| [op.case(()).like_pytorch("sign")])
});

pub static COPYSIGN: Defined = Defined::new(|| {
    Definition::math_binary(BinaryOp::Copysign, "The magnitude of `a` with the sign of `b`.")
        .jvp(|_, x, y, t| Ok(t[0].as_ref().map(|t| t * (x[0].sign() * y[0].sign()))))
        .stablehlo_as("abs, negate, select", |_, x| {
            Ok(where_(x[1].signbit(), -x[0].abs(), x[0].abs()))
        })
        .cases(|op| [op.case(()).like_pytorch("copysign")])
});
