//! The determinant.

use tanjit_core::{Result, operands};
use tanjit_math::DType;

use super::cofactors::cofactors;
use super::lu::lu;
use super::scaling::{column_scales, ldexp, product, scaled};
use super::{Matrices, fixed, in_native, regular};
use crate::Array;
use crate::define::{DTypes, Defined, Definition};

pub static DET: Defined = Defined::new(|| {
    Definition::new("det", "The determinant.", DTypes::INEXACT)
        .types(|_, xs| {
            let [x] = operands(xs)?;
            Matrices::square(x).map(|a| a.ty(a.dtype, &[]))
        })
        .expansion(|_, x| {
            let scales = column_scales(&x[0]);
            let [factors, swaps, _] = lu(&scaled(&x[0], &scales))?;
            Ok(from_factors(&factors, &swaps, &scales))
        })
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
fn sign(swaps: &Array, dtype: DType) -> Array {
    let count = swaps.not_equal(Array::arange(swaps.shape()[swaps.ndim() - 1], DType::I32));
    (1 - 2 * (count.sum_over(-1) & 1)).astype(dtype)
}

/// The determinant from an LU decomposition of the matrix times its [`column_scales`].
pub(super) fn from_factors(factors: &Array, swaps: &Array, scales: &Array) -> Array {
    let (dtype, (factor, exponent)) = (factors.dtype(), product(&factors.diagonal()));
    let exponent = exponent - scales.log2().round().astype(DType::I64).sum_over([-2, -1]);
    sign(swaps, dtype) * ldexp(&factor, &exponent).astype(dtype)
}

/// The determinant.
pub fn det(a: &Array) -> Result<Array> {
    Ok(in_native(&[a], |a| DET.bind_many((), a))?.remove(0))
}

/// The sign of the determinant, and the logarithm of its magnitude.
pub fn slogdet(a: &Array) -> Result<[Array; 2]> {
    Matrices::square(a.ty())?;
    let both = |a: &[Array]| {
        let scales = column_scales(&a[0]);
        let [factors, swaps, _] = lu(&scaled(&a[0], &scales))?;
        let (sign, pivots) = (sign(&swaps, factors.dtype()), factors.diagonal());
        let logs = pivots.abs().log() - scales.squeeze(-2).log();
        Ok(vec![sign * pivots.sign().prod_over(-1), logs.sum_over(-1)])
    };
    in_native(&[a], both).map(fixed)
}
