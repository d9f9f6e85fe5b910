//! The LU decomposition in LAPACK's form, from `faer`'s products.
//!
//! Programs from JAX rely on LAPACK's treatment of singular matrices, and `faer`'s own LU divides by
//! a zero pivot.

use faer::linalg::triangular_solve::solve_unit_lower_triangular_in_place;
use faer::prelude::*;
use faer::traits::math_utils::{abs1, zero};

use super::Results;
use super::blocks::{MOVE_PRODUCTS, column_blocks, copy, subtract_product};
use super::number::Element;
use super::storage::Matrix;
use crate::{Threads, vectorized};

/// This many columns are eliminated one by one, and not halved again.
const LEAF_COLUMNS: usize = 16;

pub(super) fn lu<T: Element>(
    input: MatRef<'_, T>,
    mut results: Results<'_, '_>,
    mut scratch: &mut [u8],
) {
    let ((m, n), threads) = (input.shape(), results.threads);
    let mut a = Matrix::claim(&mut scratch, m, n);
    copy(a.view_mut(), input, threads);
    factor(a.view_mut(), results.get(1), threads);
    copy(MatMut::from_column_major_slice_mut(results.get(0), n, m), a.view().transpose(), threads);
    results.get::<i32>(2).iter_mut().zip(0..).for_each(|(row, number)| *row = number);
    for row in 0..m.min(n) {
        let other = results.get::<i32>(1)[row] as usize;
        results.get::<i32>(2).swap(row, other);
    }
}

/// Factors the column-major `a` in place. Row `i` was swapped with row `pivots[i]`.
fn factor<T: Element>(a: MatMut<'_, T>, pivots: &mut [i32], threads: &dyn Threads) {
    if a.ncols() <= LEAF_COLUMNS {
        return vectorized(
            #[inline(always)]
            || eliminate(a, pivots),
        );
    }
    let half = pivots.len().div_ceil(2).next_multiple_of(LEAF_COLUMNS).min(pivots.len());
    let ((mut left, mut right), (first, second)) =
        (a.split_at_col_mut(half), pivots.split_at_mut(half));
    factor(left.rb_mut(), first, threads);
    let (corner, below) = left.split_at_row_mut(half);
    let (corner, first) = (corner.rb(), &*first);
    let blocks = column_blocks(right.rb_mut(), half * (half / 2 + MOVE_PRODUCTS));
    threads.for_each(blocks, |(_, mut block)| {
        swap_rows(block.rb_mut(), first);
        solve_unit_lower_triangular_in_place(corner, block.subrows_mut(0, half), Par::Seq);
    });
    if !second.is_empty() {
        let (top, mut rest) = right.split_at_row_mut(half);
        subtract_product(rest.rb_mut(), [below.rb(), top.rb()], threads);
        factor(rest, second, threads);
        let blocks = column_blocks(below, second.len() * MOVE_PRODUCTS);
        threads.for_each(blocks, |(_, block)| swap_rows(block, second));
        second.iter_mut().for_each(|pivot| *pivot += half as i32);
    }
}

/// The same for a few columns.
#[inline(always)]
fn eliminate<T: Element>(mut a: MatMut<'_, T>, pivots: &mut [i32]) {
    for (j, pivot) in pivots.iter_mut().enumerate() {
        let row = j + greatest_at(&column(a.rb_mut(), j)[j..]);
        *pivot = row as i32;
        for k in 0..a.ncols() {
            column(a.rb_mut(), k).swap(j, row);
        }
        let (left, mut right) = a.rb_mut().split_at_col_mut(j + 1);
        let (&mut head, factors) = column(left, j)[j..].split_first_mut().expect("the row exists");
        if head != zero() {
            for x in &mut *factors {
                *x = x.over(head);
            }
        }
        for k in 0..right.ncols() {
            let (top, rest) = column(right.rb_mut(), k).split_at_mut(j + 1);
            let top = top[j];
            for (x, &factor) in rest.iter_mut().zip(&*factors) {
                *x -= factor * top;
            }
        }
    }
}

/// The first position of the greatest size. A NaN counts only if it comes first.
#[inline(always)]
fn greatest_at<T: Element>(column: &[T]) -> usize {
    /// This many running maxima fill a vector, and do not wait for one another.
    const LANES: usize = 16;
    let greater = |a: T::Real, b: T::Real| if b > a { b } else { a };
    let mut sizes: [T::Real; LANES] = std::array::from_fn(|_| abs1(&column[0]));
    let (chunks, rest) = column.as_chunks::<LANES>();
    for chunk in chunks {
        for (size, x) in sizes.iter_mut().zip(chunk) {
            *size = greater(size.clone(), abs1(x));
        }
    }
    let greatest = sizes.into_iter().chain(rest.iter().map(abs1)).reduce(greater);
    column.iter().position(|x| Some(abs1(x)) == greatest).unwrap_or(0)
}

#[inline(always)]
fn column<T>(a: MatMut<'_, T>, j: usize) -> &mut [T] {
    a.col_mut(j).try_as_col_major_mut().expect("columns are contiguous").as_slice_mut()
}

fn swap_rows<T: Element>(mut a: MatMut<'_, T>, pivots: &[i32]) {
    for j in 0..a.ncols() {
        let column = column(a.rb_mut(), j);
        pivots.iter().enumerate().for_each(|(row, &pivot)| column.swap(row, pivot as usize));
    }
}
