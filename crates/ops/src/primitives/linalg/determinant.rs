//! The determinant, with a derivative also where it is zero.

use tanjit_core::{OrRaise, Result, operands};
use tanjit_math::DType;

use super::lu::lu;
use super::solve::solve;
use super::svd::svd;
use super::{Matrices, column, in_native, regular, row, transposed};
use crate::control::cond;
use crate::define::{DTypes, Defined, Definition};
use crate::{Array, where_};

pub static DET: Defined = Defined::new(|| {
    Definition::new("det", "The determinant.", DTypes::INEXACT)
        .types(|_, xs| {
            let [x] = operands(xs)?;
            Matrices::square(x).map(|a| a.ty(a.dtype, &[]))
        })
        .expansion(|_, x| {
            // In f32 the product may leave the range on its way to a result within it.
            let (dtype, (sign, pivots)) = (x[0].dtype(), pivots(&x[0])?);
            Ok(sign * pivots.astype(dtype.promote(DType::F64)).prod_over(-1).astype(dtype))
        })
        .jvp(|_, x, y, t| {
            let tangent = t[0].as_ref().expect("the only operand has a tangent");
            Ok((cofactors(&x[0], &y[0])? * tangent).sum_over([-2, -1]))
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

/// The sign of the row swaps of the LU decomposition, and the diagonal of U.
pub(crate) fn pivots(a: &Array) -> Result<(Array, Array)> {
    let (n, [factors, swaps, _]) = (Matrices::square(a.ty())?.n, lu(a)?);
    let count = swaps.not_equal(Array::arange(n, DType::I32)).sum_over(-1);
    Ok(((1 - 2 * (count & 1)).astype(a.dtype()), factors.diagonal()))
}

/// The derivative of the determinants `det` of `x` in each element.
fn cofactors(x: &Array, det: &Array) -> Result<Array> {
    let (a, det) = (Matrices::square(x.ty())?, column(&column(det)));
    // A determinant that has overflowed or lost digits is of no more use than one that is 0.
    let least = a.dtype.format().map_or(0.0, |format| format.finfo().smallest_normal);
    let (is_singular, eye) = (det.abs().lt(least) | det.is_infinite(), a.eye(a.n, a.n));
    let by_inverse = &det * transposed(&solve(&where_(&is_singular, &eye, x), &eye)?);
    let by_singular_values = || -> Result<Array> {
        let [u, s, vh] = svd(x, false)?;
        let others = where_(eye.equal(1), 1.0, row(&s)).prod_over(-1);
        let phase = DET.bind((), [&u.matmul(&vh)])?;
        let found = column(&column(&phase)) * (u * row(&others)).matmul(vh).conj();
        Ok(where_(&is_singular, found, &by_inverse))
    };
    Ok(cond(is_singular.any(), || by_singular_values().or_raise(), || by_inverse.clone()))
}

pub(crate) fn det(a: &Array) -> Result<Array> {
    Ok(in_native(&[a], |a| DET.bind_many((), a))?.remove(0))
}
