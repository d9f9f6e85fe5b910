//! The determinant.

use tanjit_core::{Result, operands};
use tanjit_math::DType;

use super::cofactors::cofactors;
use super::lu::lu;
use super::scaling::{ldexp, product};
use super::{Matrices, in_native, regular};
use crate::Array;
use crate::define::{DTypes, Defined, Definition};

pub static DET: Defined = Defined::new(|| {
    Definition::new("det", "The determinant.", DTypes::INEXACT)
        .types(|_, xs| {
            let [x] = operands(xs)?;
            Matrices::square(x).map(|a| a.ty(a.dtype, &[]))
        })
        .expansion(|_, x| lu(&x[0]).map(|[factors, swaps, _]| from_factors(&factors, &swaps)))
        .jvp(|_, x, _, t| {
            let tangent = t[0].as_ref().expect("the only operand has a tangent");
            Ok((cofactors(&x[0])? * tangent).sum_over([-2, -1]))
        })
        .batch(|_, x| DET.bind((), [x[0].array()]))
        .cases(|op| {
            let singular = op
                .case(())
                .on([[[[0.0, 2.0], [0.0, 3.0]], [[1.0, 2.0], [3.0, 4.0]]]])
                .gives([0.0, -2.0]);
            [
                regular(&[&[2, 2]], |a, _| Ok(det(&a.flip(-2))? / 16.0)),
                singular.gradient([[[3.0, 0.0], [-2.0, 0.0]], [[4.0, -3.0], [-2.0, 1.0]]]),
            ]
        })
});

/// The sign of the row `swaps` of an LU decomposition.
pub(crate) fn sign(swaps: &Array, dtype: DType) -> Array {
    let count = swaps.not_equal(Array::arange(swaps.shape()[swaps.ndim() - 1], DType::I32));
    (1 - 2 * (count.sum_over(-1) & 1)).astype(dtype)
}

/// The determinant from an LU decomposition.
pub(super) fn from_factors(factors: &Array, swaps: &Array) -> Array {
    let (dtype, (factor, exponent)) = (factors.dtype(), product(&factors.diagonal()));
    sign(swaps, dtype) * ldexp(&factor, &exponent).astype(dtype)
}

pub(crate) fn det(a: &Array) -> Result<Array> {
    Ok(in_native(&[a], |a| DET.bind_many((), a))?.remove(0))
}
