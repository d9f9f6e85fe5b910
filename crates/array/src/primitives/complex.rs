//! Complex numbers and their parts.
//!
//! A cotangent pairs with a tangent by `Re(ct * t)`, without conjugation, as in JAX. That is why
//! the transposes below negate imaginary parts.

use tanjit_math::{BinaryOp, Complex64, Scalar, UnaryOp};

use crate::define::{Defined, Definition};
use crate::harness::Case;
use crate::{Array, complex, lax};

const Z: Complex64 = Complex64::new(3.0, -4.0);

pub static COMPLEX: Defined = Defined::new(|| {
    Definition::math_binary(BinaryOp::Complex, "The complex number `a + ib`.")
        .linear(|_, ct, _, k| Ok(if k == 0 { ct.real() } else { -ct.imag() }))
        .stablehlo("stablehlo.complex")
        .cases(|op| {
            let promoted = Case::new(|x| Ok(complex(&x[0], &x[1]))).operands(2).elementwise();
            [promoted, op.case(()).on([3.0, -4.0]).gives(Z)]
        })
});

pub static REAL: Defined = Defined::new(|| {
    Definition::math_unary(UnaryOp::Real, "The real part.")
        .linear(|_, ct, x, _| lax::convert(ct, x[0].ty().dtype()))
        .stablehlo("stablehlo.real")
        .cases(|op| [op.case(()), op.case(()).on([Z]).gives(3.0).gradient(Complex64::ONE)])
});

pub static IMAG: Defined = Defined::new(|| {
    Definition::math_unary(UnaryOp::Imag, "The imaginary part; 0 for a float.")
        .linear(|_, ct, x, _| match x[0].ty().dtype().is_complex() {
            true => lax::binary(BinaryOp::Complex, &Array::from(Scalar::zero(ct.dtype())), &-ct),
            false => Ok(ct.zeros_like()),
        })
        .stablehlo("stablehlo.imag")
        .cases(|op| [op.case(()), op.case(()).on([Z]).gives(-4.0).gradient(-Complex64::I)])
});

pub static CONJ: Defined = Defined::new(|| {
    Definition::math_unary(UnaryOp::Conj, "The complex conjugate.")
        .linear(|_, ct, _, _| Ok(ct.conj()))
        .stablehlo_as("real, imag, complex", |_, x| match x[0].dtype().is_complex() {
            true => lax::binary(BinaryOp::Complex, &x[0].real(), &-x[0].imag()),
            false => Ok(x[0].clone()),
        })
        .cases(|op| [op.case(()), op.case(()).on([Z]).gives(Z.conj())])
});
