//! Powers and the exponential of square matrices.

use tanjit_core::{ensure, stop_gradient};
use tanjit_math::DType;

use super::{MatrixNorm, inv, matrix_norm, on_matrices, solve};
use crate::control::{cond, fori_loop};
use crate::numpy::promote::method;
use crate::primitives::linalg::Matrices;
use crate::{Array, where_};

/// The product of `n` copies of each matrix, or of `-n` copies of its inverse.
#[track_caller]
pub fn matrix_power(a: &Array, n: i64) -> Array {
    method("matrix_power", a, || {
        let side = a.shape().last_chunk().filter(|[rows, columns]| rows == columns);
        ensure!(side.is_some(), Type, "expected square matrices");
        let Some(top) = n.unsigned_abs().checked_ilog2() else {
            return Ok(Array::eye(a.shape()[a.ndim() - 1], a.dtype()).broadcast_to(a.shape()));
        };
        let base = if n < 0 { inv(a) } else { a.clone() };
        Ok((0..top).rev().fold(base.clone(), |power, bit| {
            let square = power.matmul(&power);
            if n.unsigned_abs() >> bit & 1 == 1 { square.matmul(&base) } else { square }
        }))
    })
}

/// The matrix exponential, by Higham's scaling and squaring. Reverse mode needs a bound on the loop:
/// the result is NaN for a matrix whose 1-norm exceeds about `4 * 2^max_squarings`.
///
/// ```
/// # use tanjit::{Array, linalg};
/// let shear = linalg::expm(&Array::from([[0.0, 3.0], [0.0, 0.0]]), 16);
/// assert!(shear.is_close([[1.0, 3.0], [0.0, 1.0]], 1e-15, 0).all().item::<bool>());
/// ```
#[track_caller]
pub fn expm(a: &Array, max_squarings: usize) -> Array {
    on_matrices("expm", a, |a| {
        let Matrices { n, dtype, .. } = Matrices::square(a.ty())?;
        // The degree of the Padé approximant, and the norm up to which it is good to the last digit.
        let (degree, reach) = if dtype.real() == DType::F64 { (13, 5.37) } else { (7, 3.92) };
        let a = a.astype(dtype.promote(DType::F32));
        let norm = matrix_norm(&stop_gradient(&a), MatrixNorm::MaxColumn);
        let squarings = (norm / reach).log2().ceil().maximum(0).expand_dims(-1).expand_dims(-1);
        let a = a * (-&squarings).exp2();

        let mut weights = vec![1.0];
        for k in 1..=degree {
            weights
                .push(weights[k - 1] * (degree + 1 - k) as f64 / ((2 * degree + 1 - k) * k) as f64);
        }
        let (square, mut power) = (a.matmul(&a), Array::eye(n, a.dtype()));
        let (mut even, mut odd) = (Array::from(0), Array::from(0));
        for (k, pair) in weights.chunks(2).enumerate() {
            power = match k {
                0 => power,
                1 => square.clone(),
                _ => power.matmul(&square),
            };
            (even, odd) = (even + pair[0] * &power, odd + pair[1] * &power);
        }
        let odd = a.matmul(odd);
        let step = |k: Array, x: Array| {
            let is_due = k.lt(&squarings);
            cond(is_due.any(), || where_(&is_due, x.matmul(&x), &x), || x.clone())
        };
        let result = fori_loop(0, max_squarings, step, solve(&(&even - &odd), &(even + odd)));
        Ok(where_(squarings.le(max_squarings), result, f64::NAN).astype(dtype))
    })
}
