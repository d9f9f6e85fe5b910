//! The LU decomposition in LAPACK's form, from `faer`'s products.
//!
//! Programs from JAX rely on LAPACK's treatment of singular matrices, and `faer`'s own LU divides by
//! a zero pivot.

use faer::Accum;
use faer::linalg::matmul::matmul;
use faer::linalg::triangular_solve::solve_unit_lower_triangular_in_place;
use faer::prelude::*;
use faer::traits::math_utils::{abs1, one, zero};

use super::Results;
use super::number::Number;
use super::storage::Matrix;

pub(super) fn lu<T: Number>(
    input: MatRef<'_, T>,
    mut results: Results<'_, '_>,
    mut scratch: &mut [u8],
) {
    let (m, n) = input.shape();
    let mut a = Matrix::claim(&mut scratch, m, n);
    a.view_mut().copy_from(input);
    factor(a.view_mut(), results.get(1));
    results.fill(0, n, |i, j| a[(i, j)]);
    results.get::<i32>(2).iter_mut().zip(0..).for_each(|(row, number)| *row = number);
    for row in 0..m.min(n) {
        let other = results.get::<i32>(1)[row] as usize;
        results.get::<i32>(2).swap(row, other);
    }
}

/// Factors `a` in place with partial pivoting. Row `i` was swapped with row `pivots[i]`.
fn factor<T: Number>(mut a: MatMut<'_, T>, pivots: &mut [i32]) {
    if a.ncols() == 1 {
        let size = |i: usize| abs1(&a[(i, 0)]);
        let pivot = (1..a.nrows()).fold(0, |best, i| if size(i) > size(best) { i } else { best });
        pivots[0] = pivot as i32;
        swap_rows(a.rb_mut(), pivots);
        let (head, tail) = a.split_at_row_mut(1);
        let pivot = head[(0, 0)];
        if pivot != zero() {
            tail.col_mut(0).iter_mut().for_each(|x| *x = x.over(pivot));
        }
        return;
    }
    let half = pivots.len().div_ceil(2);
    let ((mut left, mut right), (first, second)) =
        (a.split_at_col_mut(half), pivots.split_at_mut(half));
    factor(left.rb_mut(), first);
    swap_rows(right.rb_mut(), first);
    let ((corner, below), (mut top, mut rest)) =
        (left.split_at_row_mut(half), right.split_at_row_mut(half));
    solve_unit_lower_triangular_in_place(corner.rb(), top.rb_mut(), Par::Seq);
    if !second.is_empty() {
        matmul(rest.rb_mut(), Accum::Add, below.rb(), top.rb(), -one::<T>(), Par::Seq);
        factor(rest, second);
        swap_rows(below, second);
        second.iter_mut().for_each(|pivot| *pivot += half as i32);
    }
}

fn swap_rows<T: Number>(a: MatMut<'_, T>, pivots: &[i32]) {
    for mut column in a.col_iter_mut() {
        for (row, &pivot) in pivots.iter().enumerate() {
            (column[row], column[pivot as usize]) = (column[pivot as usize], column[row]);
        }
    }
}
