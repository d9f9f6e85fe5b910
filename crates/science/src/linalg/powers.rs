//! Powers and the exponential of square matrices.

use tanjit_array::compose::matrices::{self, column};
use tanjit_array::compose::method;
use tanjit_array::{Array, where_};
use tanjit_core::{ensure, stop_gradient};

use super::{MatrixNorm, inv, matrix_norm, on_matrices};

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

/// The matrix exponential, by scaling and squaring, whose work grows with the logarithm of the norm.
/// If `max_squarings` is not `None`, a matrix whose 1-norm exceeds `5.37 * 2^max_squarings` gives NaN
/// without that work.
///
/// ```
/// # use tanjit::{Array, linalg};
/// let shear = linalg::expm(&Array::from([[0.0, 3e9], [0.0, 0.0]]), None);
/// assert_eq!(shear, Array::from([[1.0, 3e9], [0.0, 1.0]]));
/// ```
#[track_caller]
pub fn expm(a: &Array, max_squarings: impl Into<Option<usize>>) -> Array {
    on_matrices("expm", a, |a| match max_squarings.into() {
        None => matrices::expm(a),
        Some(most) => {
            let norm = matrix_norm(&stop_gradient(a), MatrixNorm::MaxColumn);
            let is_refused = column(&column(&(norm / 5.37).log2().gt(most as f64)));
            matrices::expm(&where_(is_refused, f64::NAN, a))
        }
    })
}
