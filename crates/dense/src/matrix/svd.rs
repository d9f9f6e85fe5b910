//! The singular value decomposition, by way of a real bidiagonal matrix.

use faer::Conj;
use faer::linalg::qr::no_pivoting::factor::recommended_block_size;
use faer::linalg::svd::bidiag::{bidiag_in_place, bidiag_in_place_scratch};
use faer::prelude::*;
use faer::traits::math_utils::{abs, conj, mul_real, one, zero};

use super::blocks::{apply_reflectors, reflection_bytes};
use super::number::Number;
use super::storage::{Matrix, stack};
use super::{Results, banded, qr};
use crate::{Threads, claim};

/// The sizes of a decomposition. A wide matrix is decomposed as its adjoint, so `m >= n`.
#[derive(Clone, Copy)]
pub(super) struct Svd {
    m: usize,
    n: usize,
    /// How many columns U has, which is 0 if no vectors are wanted.
    left: usize,
}

impl Svd {
    pub fn new(rows: usize, columns: usize, vectors: bool, full: bool) -> Self {
        let (m, n) = (rows.max(columns), rows.min(columns));
        Self { m, n, left: usize::from(vectors) * if full { m } else { n } }
    }

    /// Whether a QR decomposition comes first, which leaves less for the slower bidiagonalization.
    fn is_tall(self) -> bool {
        6 * self.m > 11 * self.n
    }

    /// How many columns V has.
    fn right(self) -> usize {
        self.left.min(self.n)
    }

    pub fn bytes<T: Number>(self) -> usize {
        let (Self { m, n, left }, right) = (self, self.right());
        let (rows, for_qr) = match self.is_tall() {
            true => (n, Matrix::<T>::bytes(n, n) + qr::panel_bytes::<T>(m, left.max(n))),
            false => (m, 0),
        };
        let block = recommended_block_size::<T>(rows, n);
        let stack = bidiag_in_place_scratch::<T>(rows, n, Par::Seq, Default::default());
        let for_u = reflection_bytes::<T>(rows, block, if self.is_tall() { right } else { left });
        let stack = stack.unaligned_bytes_required().max(for_u).max(reflection_bytes::<T>(
            n - 1,
            block,
            right,
        ));
        let matrices = [(m, n), (m, left), (n, right), (block, n), (block, n)];
        matrices.iter().map(|&(rows, columns)| Matrix::<T>::bytes(rows, columns)).sum::<usize>()
            + 2 * Matrix::<f64>::bytes(right, n)
            + n * (2 * size_of::<f64>() + size_of::<usize>() + 3 * size_of::<T>())
            + for_qr
            + banded::bytes(right).max(stack)
    }

    /// Gives nothing if an element is not finite, or the iteration does not converge.
    pub fn run<T: Number>(
        self,
        input: MatRef<'_, T>,
        results: &mut Results<'_, '_>,
        mut scratch: &mut [u8],
    ) -> Option<()> {
        let (Self { m, n, left }, is_wide) = (self, input.nrows() < input.ncols());
        let [mut a, mut u, mut v] = [(m, n), (m, left), (n, self.right())]
            .map(|(rows, columns)| Matrix::<T>::claim(&mut scratch, rows, columns));
        match is_wide {
            true => a.view_mut().copy_from(input.adjoint()),
            false => a.view_mut().copy_from(input),
        }
        let (excess, threads, values) = (a.normalize()?, results.threads, results.get::<f64>(0));
        u.set_identity();
        if self.is_tall() {
            let (mut r, taus) = (Matrix::claim(&mut scratch, n, n), claim(&mut scratch, n));
            qr::factor(a.view_mut(), taus, scratch, threads);
            r.fill(|i, j| if i <= j { a[(i, j)] } else { zero() });
            decompose(&mut r, values, &mut u.block(0..n, 0..v.columns), &mut v, scratch, threads)?;
            if left > 0 {
                qr::apply(a.view(), taus, u.view_mut(), scratch, threads);
            }
        } else {
            decompose(&mut a, values, &mut u, &mut v, scratch, threads)?;
        }
        values.iter_mut().for_each(|value| *value = value.ldexp(excess));
        if left > 0 {
            let (u, v) = if is_wide { (v, u) } else { (u, v) };
            results.fill(1, u.columns, |i, j| u[(i, j)]);
            results.fill(2, v.rows, |i, j| conj(&v[(j, i)]));
        }
        Some(())
    }
}

/// Decomposes `a`, which is not wide. `u` starts as an identity. If it has no columns, nor has `v`.
fn decompose<T: Number>(
    a: &mut Matrix<'_, T>,
    values: &mut [f64],
    u: &mut Matrix<'_, T>,
    v: &mut Matrix<'_, T>,
    mut scratch: &mut [u8],
    threads: &dyn Threads,
) -> Option<()> {
    let (n, block) = (a.columns, recommended_block_size::<T>(a.rows, a.columns));
    let [mut of_u, mut of_v] = [n, n - 1].map(|count| Matrix::claim(&mut scratch, block, count));
    let (on_left, on_right) = (of_u.view_mut(), of_v.view_mut());
    bidiag_in_place(a.view_mut(), on_left, on_right, Par::Seq, stack(scratch), Default::default());

    // Phases on the rows and on the columns make the bidiagonal matrix real.
    let (d, e) = (claim::<f64>(&mut scratch, n), claim::<f64>(&mut scratch, n - 1));
    let [rows, columns] = [(); 2].map(|()| claim::<T>(&mut scratch, n));
    columns[0] = one();
    for i in 0..n {
        (d[i], rows[i]) = (abs(&a[(i, i)]), (a[(i, i)].phase() * columns[i]).phase());
        if i + 1 < n {
            let coupling = conj(&a[(i, i + 1)]);
            (e[i], columns[i + 1]) = (abs(&coupling), (coupling.phase() * rows[i]).phase());
        }
    }
    let [mut left, mut right] = [(); 2].map(|()| Matrix::claim(&mut scratch, v.columns, n));
    let order = claim::<usize>(&mut scratch, n);
    banded::svd(d, e, &mut left, &mut right, scratch, threads)?;
    banded::argsort(order, |i| -d[i]);
    values.iter_mut().zip(&*order).for_each(|(value, &i)| *value = d[i]);
    if v.columns > 0 {
        u.block(0..n, 0..n).fill(|i, j| mul_real(&rows[i], &left[(i, order[j])]));
        apply_reflectors([a.view(), of_u.view()], Conj::No, u.view_mut(), scratch, threads);
        v.fill(|i, j| mul_real(&columns[i], &right[(i, order[j])]));
        let (basis, below) =
            (a.view().get(..n - 1, 1..).transpose(), v.view_mut().get_mut(1.., ..));
        apply_reflectors([basis, of_v.view()], Conj::Yes, below, scratch, threads);
    }
    Some(())
}
