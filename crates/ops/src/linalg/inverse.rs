//! What the singular values give: ranks, pseudo-inverses and least squares.

use tanjit_core::{Result, custom_jvp, ensure, stop_gradient};
use tanjit_math::DType;

use super::{on_matrices, svd, svdvals};
use crate::define::DTypes;
use crate::numpy::promote::function;
use crate::primitives::linalg::{Matrices, adjoint, column};
use crate::{Array, Ellipsis, where_};

/// What [`lstsq`] finds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct LeastSquares {
    /// The shortest `x` that brings `a x` nearest to `b`.
    pub solution: Array,
    /// For each column of `b`, the squared length of `b - a x`.
    pub residuals: Array,
    /// The rank of `a`, as an i64.
    pub rank: Array,
    /// The singular values of `a`.
    pub singular_values: Array,
}

/// How many singular values exceed `rtol` times the greatest, as an i64. The default `rtol` is the
/// epsilon of the dtype times the longer side.
#[track_caller]
pub fn matrix_rank(a: &Array, rtol: Option<Array>) -> Array {
    on_matrices("matrix_rank", a, |a| {
        let rtol = tolerance(a, rtol, 1.0)?;
        Ok(is_significant(&svdvals(&stop_gradient(a)), &rtol).sum_over(-1))
    })
}

/// The pseudo-inverse, for which singular values up to `rtol` times the greatest count as zero. The
/// default is ten times that of [`matrix_rank`]. It has a derivative also where singular values
/// repeat.
#[track_caller]
pub fn pinv(a: &Array, rtol: Option<Array>) -> Array {
    on_matrices("pinv", a, |a| {
        let rtol = tolerance(a, rtol, 10.0)?;
        let value = |(a, rtol): &(Array, Array)| {
            let (u, s, vh) = svd(a);
            adjoint(&vh).matmul(column(&inverted(&s, rtol)) * adjoint(&u))
        };
        // Golub and Pereyra's formula, for a rank that stays the same.
        let rule = |(a, rtol): &(Array, Array), (t, _): &(Array, Array)| {
            let p = pinv(a, Some(rtol.clone()));
            let left = p.matmul(adjoint(&p)).matmul(adjoint(t));
            let right = adjoint(t).matmul(adjoint(&p).matmul(&p));
            let outside = &left - left.matmul(a).matmul(&p) + &right - p.matmul(a.matmul(&right));
            (p.clone(), outside - p.matmul(t).matmul(&p))
        };
        Ok(custom_jvp(value, rule)(&(a.clone(), rtol)))
    })
}

/// Solves `a x = b` for one matrix `a` as well as can be, with `rtol` as in [`matrix_rank`]. `b` is
/// a vector or a matrix.
///
/// ```
/// # use tanjit::{Array, linalg};
/// let level = linalg::lstsq(&Array::from([[1.0], [1.0]]), &Array::from([1.0, 3.0]), None);
/// assert!((level.solution.item::<f64>() - 2.0).abs() < 1e-15);
/// ```
#[track_caller]
pub fn lstsq(a: &Array, b: &Array, rtol: Option<Array>) -> LeastSquares {
    function("lstsq", DTypes::INEXACT, [a.clone(), b.clone()], |[a, b]| {
        let fits = a.ndim() == 2 && b.ndim() <= 2 && b.shape().first() == a.shape().first();
        ensure!(fits, Type, "expected a matrix, and a vector or a matrix with as many rows");
        let rtol = tolerance(a, rtol, 1.0)?;
        ensure!(rtol.ndim() == 0, Type, "expected one tolerance, found {}", rtol.ty());
        let targets = if b.ndim() == 1 { column(b) } else { b.clone() };
        // The factors give the value, which is more accurate than a product with the pseudo-inverse.
        let value = |(a, b, rtol): &(Array, Array, Array)| {
            let (u, s, vh) = svd(a);
            adjoint(&vh).matmul(column(&inverted(&s, rtol)) * adjoint(&u).matmul(b))
        };
        let rule = move |given: &(Array, Array, Array), tangent: &(Array, Array, Array)| {
            let product =
                |(a, b, rtol): &(Array, Array, Array)| pinv(a, Some(rtol.clone())).matmul(b);
            let (rough, change) = tanjit_core::jvp(product, given, tangent);
            let exact = value(&stop_gradient(given));
            (&rough + stop_gradient(exact - &rough), change)
        };
        let x = custom_jvp(value, rule)(&(a.clone(), targets.clone(), rtol.clone()));
        let (misfit, singular_values) = (targets - a.matmul(&x), svdvals(a));
        Ok(LeastSquares {
            solution: if b.ndim() == 1 { x.flatten() } else { x },
            residuals: (misfit.conj() * misfit).real().sum_over(0),
            rank: is_significant(&singular_values, &rtol).sum(),
            singular_values,
        })
    })
}

/// `rtol`, or else `times` as much as rounding can make of a singular value that should be zero,
/// relative to the greatest.
fn tolerance(a: &Array, rtol: Option<Array>, times: f64) -> Result<Array> {
    let Matrices { m, n, dtype, .. } = Matrices::of(a.ty())?;
    let rounding = m.max(n) as f64 * dtype.format().map_or(0.0, |format| format.finfo().eps);
    Ok(rtol.unwrap_or((times * rounding).into()).astype(DType::F64))
}

fn is_significant(s: &Array, rtol: &Array) -> Array {
    s.gt(column(rtol) * s.at((Ellipsis, ..1)))
}

fn inverted(s: &Array, rtol: &Array) -> Array {
    where_(is_significant(s, rtol), s, f64::INFINITY).recip()
}
