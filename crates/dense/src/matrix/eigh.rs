//! The eigenvalues and eigenvectors of a Hermitian matrix, by way of a real tridiagonal one.

use faer::Conj;
use faer::linalg::evd::tridiag::{tridiag_in_place, tridiag_in_place_scratch};
use faer::linalg::qr::no_pivoting::factor::recommended_block_size;
use faer::prelude::*;
use faer::traits::math_utils::{abs, mul_real, one, real};

use super::blocks::{apply_reflectors, reflection_bytes};
use super::number::Number;
use super::storage::{Matrix, stack};
use super::{Results, banded, lower_triangle};
use crate::claim;

pub(super) fn bytes<T: Number>(n: usize, vectors: bool) -> usize {
    let (block, rows) = (recommended_block_size::<T>(n, n), if vectors { n } else { 0 });
    let stack = tridiag_in_place_scratch::<T>(n, Par::Seq, Default::default());
    let stack = stack.unaligned_bytes_required().max(reflection_bytes::<T>(n - 1, block, rows));
    let tracked = if vectors { n } else { banded::rows_for_values(n) };
    let finish = Matrix::<T>::bytes(rows, n) + stack;
    Matrix::<T>::bytes(n, n)
        + Matrix::<T>::bytes(block, n - 1)
        + Matrix::<f64>::bytes(tracked, n)
        + n * (2 * size_of::<f64>() + size_of::<usize>() + size_of::<T>())
        + finish.max(banded::bytes(if tracked > 0 { n } else { 0 }))
}

/// Gives nothing if an element is not finite, or the iteration does not converge.
pub(super) fn eigh<T: Number>(
    input: MatRef<'_, T>,
    vectors: bool,
    results: &mut Results<'_, '_>,
    mut scratch: &mut [u8],
) -> Option<()> {
    let (n, mut a) = (input.nrows(), lower_triangle(input, &mut scratch));
    let excess = a.normalize()?;
    let mut factors = Matrix::claim(&mut scratch, recommended_block_size::<T>(n, n), n - 1);
    let parameters = Default::default();
    tridiag_in_place(a.view_mut(), factors.view_mut(), Par::Seq, stack(scratch), parameters);

    // Phases on the rows, and their conjugates on the columns, make the tridiagonal matrix real.
    let (d, e) = (claim::<f64>(&mut scratch, n), claim::<f64>(&mut scratch, n - 1));
    let phases = claim::<T>(&mut scratch, n);
    (d[0], phases[0]) = (real(&a[(0, 0)]), one());
    for i in 1..n {
        let coupling = a[(i, i - 1)];
        (d[i], e[i - 1]) = (real(&a[(i, i)]), abs(&coupling));
        phases[i] = (coupling.phase() * phases[i - 1]).phase();
    }
    let mut q =
        Matrix::claim(&mut scratch, if vectors { n } else { banded::rows_for_values(n) }, n);
    let order = claim::<usize>(&mut scratch, n);
    banded::eigh(d, e, &mut q, scratch, results.threads)?;
    banded::argsort(order, |i| d[i]);
    results.fill(0, n, |_, j| d[order[j]].ldexp(excess));
    if vectors {
        let mut v = Matrix::claim(&mut scratch, n, n);
        v.for_each_column(results.threads, |j, column| {
            let real = phases.iter().zip(q.column(order[j]));
            column.iter_mut().zip(real).for_each(|(x, (phase, y))| *x = mul_real(phase, y));
        });
        let (basis, below) = (a.view().get(1.., ..n - 1), v.view_mut().get_mut(1.., ..));
        apply_reflectors([basis, factors.view()], Conj::No, below, scratch, results.threads);
        results.fill(1, n, |i, j| v[(i, j)]);
    }
    Some(())
}
