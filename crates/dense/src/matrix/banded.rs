//! Diagonalizes real tridiagonal and bidiagonal matrices by divide and conquer.
//!
//! A matrix is its diagonal `d` and the elements `e` beside it. `d` becomes the values, in any order.
//! Matrices of vectors that have no rows are not wanted. Nothing is given if an iteration fails.

mod iteration;
mod merge;
mod rotation;
mod secular;

use self::merge::{Merge, Problem};
use self::rotation::Rotation;
use super::storage::Matrix;
use crate::{Threads, claim};

/// Up to so many rows, the QR iteration is faster than another division.
const LEAF_ROWS: usize = 32;

/// The working memory for vectors with `n` rows.
pub(super) fn bytes(n: usize) -> usize {
    if n <= LEAF_ROWS { 0 } else { merge::bytes(n) + n * size_of::<f64>() }
}

/// Fills `order` with the positions of ascending keys.
pub(super) fn argsort(order: &mut [usize], key: impl Fn(usize) -> f64) {
    order.iter_mut().enumerate().for_each(|(i, position)| *position = i);
    order.sort_unstable_by(|&i, &j| key(i).total_cmp(&key(j)).then(i.cmp(&j)));
}

/// The eigenvalues of a symmetric tridiagonal matrix whose `e` is not negative, and its vectors `q`.
pub(super) fn eigh(
    d: &mut [f64],
    e: &mut [f64],
    q: &mut Matrix<'_, f64>,
    mut scratch: &mut [u8],
    threads: &dyn Threads,
) -> Option<()> {
    q.set_identity();
    if q.rows <= LEAF_ROWS {
        return iteration::tridiagonal(d, e, q);
    }
    // The matrix is two tridiagonal blocks plus `rho w w^T`, where `w` has ones beside the cut.
    let (n, cut) = (d.len(), d.len() / 2);
    let rho = e[cut - 1];
    (d[cut - 1], d[cut]) = (d[cut - 1] - rho, d[cut] - rho);
    for part in [0..cut, cut..n] {
        let vectors = &mut q.block(part.clone(), part.clone());
        eigh(&mut d[part.clone()], &mut e[part.start..part.end - 1], vectors, scratch, threads)?;
    }
    let z = claim::<f64>(&mut scratch, n);
    z.iter_mut().enumerate().for_each(|(j, z)| *z = q[(cut - usize::from(j < cut), j)]);
    Merge { problem: Problem::Eigen { rho }, d, z, cut, right: q }.run(scratch, threads);
    Some(())
}

/// The singular values of an upper bidiagonal matrix, and its vectors `u` and `v`. If `e` is as long
/// as `d`, the matrix has one more column than rows, and `v` ends with its null vector.
pub(super) fn svd(
    d: &mut [f64],
    e: &mut [f64],
    u: &mut Matrix<'_, f64>,
    v: &mut Matrix<'_, f64>,
    mut scratch: &mut [u8],
    threads: &dyn Threads,
) -> Option<()> {
    let (n, columns) = (d.len(), e.len() + 1);
    u.set_identity();
    v.set_identity();
    if u.rows <= LEAF_ROWS {
        return iteration::bidiagonal(d, e, u, v);
    }
    // Without its middle row, the matrix is two bidiagonal blocks.
    let (middle, cut) = (n / 2, n / 2 + 1);
    let (alpha, beta) = (d[middle], e[middle]);
    for (rows, columns) in [(0..middle, 0..cut), (cut..n, cut..columns)] {
        let left = &mut u.block(rows.clone(), rows.clone());
        let right = &mut v.block(columns.clone(), columns.clone());
        svd(&mut d[rows], &mut e[columns.start..columns.end - 1], left, right, scratch, threads)?;
    }
    let z = claim::<f64>(&mut scratch, n);
    for (j, z) in z.iter_mut().enumerate() {
        *z = if j < cut { alpha * v[(middle, j)] } else { beta * v[(cut, j)] };
    }
    if columns > n {
        // One combination of the blocks' null vectors is null for the middle row too.
        let rotation;
        (rotation, z[middle]) = Rotation::zeroing(z[middle], beta * v[(cut, n)]);
        rotation.apply(v, [middle, n]);
    }
    d[middle] = 0.0;
    Merge { problem: Problem::Singular { left: u }, d, z, cut, right: v }.run(scratch, threads);
    Some(())
}
