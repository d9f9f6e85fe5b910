//! Triangular systems.
//!
//! `faer`'s solver divides the matrix by its diagonal first, which overflows where the solution need
//! not. This one substitutes as written.

use faer::prelude::*;

use super::blocks::subtract_product;
use super::number::Element;
use crate::{Threads, vectorized};

/// So many rows are solved by substitution, and not split again.
const LEAF_ROWS: usize = 8;

/// Replaces `x` by `a^-1 x`, for the `lower` or upper triangle of `a`. The rows of `x` are contiguous.
pub(super) fn solve<T: Element>(
    a: MatRef<'_, T>,
    x: &mut [T],
    lower: bool,
    unit_diagonal: bool,
    threads: &dyn Threads,
) {
    let (m, n) = (a.nrows(), x.len() / a.nrows());
    if m <= LEAF_ROWS {
        return vectorized(
            #[inline(always)]
            || substitute(a, x, lower, unit_diagonal),
        );
    }
    let half = (m / 2).next_multiple_of(LEAF_ROWS);
    let ((a00, a01, a10, a11), (top, bottom)) = (a.split_at(half, half), x.split_at_mut(half * n));
    let ([first, coupling, second], solved, rest) =
        if lower { ([a00, a10, a11], top, bottom) } else { ([a11, a01, a00], bottom, top) };
    solve(first, solved, lower, unit_diagonal, threads);
    let known = MatRef::from_row_major_slice(solved, first.nrows(), n);
    let unknown = MatMut::from_row_major_slice_mut(rest, second.nrows(), n);
    subtract_product(unknown, [coupling, known], threads);
    solve(second, rest, lower, unit_diagonal, threads);
}

/// The same for a few rows.
#[inline(always)]
fn substitute<T: Element>(a: MatRef<'_, T>, x: &mut [T], lower: bool, unit_diagonal: bool) {
    let (m, n) = (a.nrows(), x.len() / a.nrows());
    for i in (0..m).map(|step| if lower { step } else { m - 1 - step }) {
        let (above, rest) = x.split_at_mut(i * n);
        let (row, below) = rest.split_at_mut(n);
        let (solved, first) = if lower { (above, 0) } else { (below, i + 1) };
        for (other, j) in solved.chunks_exact(n).zip(first..) {
            let factor = a[(i, j)];
            for (x, &y) in row.iter_mut().zip(other) {
                *x -= factor * y;
            }
        }
        if !unit_diagonal {
            let divisor = a[(i, i)];
            for x in row {
                *x = x.over(divisor);
            }
        }
    }
}
