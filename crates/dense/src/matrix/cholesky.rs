//! The Cholesky factor, by `faer`.

use faer::linalg::cholesky::llt::factor as llt;
use faer::prelude::*;
use faer::traits::math_utils::{nan, zero};

use super::number::Number;
use super::storage::{Matrix, stack};
use super::{Results, lower_triangle};

pub(super) fn bytes<T: Number>(n: usize) -> usize {
    let stack = llt::cholesky_in_place_scratch::<T>(n, Par::Seq, Default::default());
    Matrix::<T>::bytes(n, n) + stack.unaligned_bytes_required()
}

pub(super) fn cholesky<T: Number>(
    input: MatRef<'_, T>,
    mut results: Results<'_, '_>,
    mut scratch: &mut [u8],
) {
    let (n, mut a) = (input.nrows(), lower_triangle(input, &mut scratch));
    let (regularization, parameters) = Default::default();
    let outcome =
        llt::cholesky_in_place(a.view_mut(), regularization, Par::Seq, stack(scratch), parameters);
    results.fill(0, n, |i, j| match outcome {
        _ if i < j => zero(),
        Ok(_) => a[(i, j)],
        Err(_) => nan(),
    });
}
