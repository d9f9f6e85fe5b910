//! The eigenvalues and eigenvectors of any square matrix.

use bytemuck::{cast_slice, cast_slice_mut};
use faer::diag::DiagMut;
use faer::dyn_stack::{MemStack, StackReq};
use faer::linalg::evd::{self, ComputeEigenvectors};
use faer::prelude::*;
use faer::traits::math_utils::{abs1, imag, mul_real, real};

use super::{Number, Results, normalize, uninitialized};
use crate::claim;

/// The elements that [`eig`] claims beside its copy of the matrix, and what `faer` needs after them.
pub(super) fn room<T: Number>(n: usize) -> (usize, StackReq) {
    let (left, right) = (ComputeEigenvectors::No, ComputeEigenvectors::Yes);
    (n * n + 3 * n, evd::evd_scratch::<T>(n, left, right, Par::Seq, Default::default()))
}

pub(super) fn eig<T: Number>(
    input: MatRef<'_, T>,
    vectors: bool,
    mut results: Results<'_, '_>,
    mut scratch: &mut [u8],
) {
    let n = input.nrows();
    let [a, v] = [(); 2].map(|_| claim::<T>(&mut scratch, n * n));
    let scales = claim::<f64>(&mut scratch, n);
    let mut copy = MatMut::from_column_major_slice_mut(a, n, n);
    copy.copy_from(input);
    let values = results.get::<c64>(0);
    let scale = normalize(copy.rb_mut()).inspect(|_| balance(copy, scales));
    let scale = scale.filter(|_| solve(a, values, vectors.then_some(&mut *v), scratch));
    values.iter_mut().for_each(|value| *value *= scale.unwrap_or(f64::NAN));
    let mut j = 0;
    while vectors && j < n {
        // For a real matrix, two columns hold the parts of the vectors of a conjugate pair.
        let is_pair = T::IS_REAL && j + 1 < n && results.get::<c64>(0)[j].im != 0.0;
        let mut result = results.matrix::<c64>(1, n, n);
        for i in 0..n {
            let own = &v[j * n + i];
            let im = if is_pair { real(&v[(j + 1) * n + i]) } else { imag(own) };
            let x = c64::new(real(own), im) * scale.map_or(f64::NAN, |_| scales[i]);
            result[(i, j + usize::from(is_pair))] = x.conj();
            result[(i, j)] = x;
        }
        j += 1 + usize::from(is_pair);
    }
    if vectors {
        // As they come, the vectors may be far too long or too short for an f32.
        for vector in results.matrix::<c64>(1, n, n).col_iter_mut() {
            normalize(vector.as_mat_mut());
        }
    }
}

/// Parlett and Reinsch's balancing: `a` becomes `d^-1 a d`, in which each row is about as large as
/// its column, for the powers of two `d`. Rounding errors then grow with a far smaller norm. The
/// diagonal counts too, as James, Langou and Lowery advise: scaling beyond it spoils the vectors.
fn balance<T: Number>(mut a: MatMut<'_, T>, d: &mut [f64]) {
    d.fill(1.0);
    let (n, mut has_changed) = (d.len(), true);
    while std::mem::take(&mut has_changed) {
        for k in 0..n {
            let column: f64 = (0..n).map(|i| abs1(&a[(i, k)])).sum();
            let row: f64 = (0..n).map(|j| abs1(&a[(k, j)])).sum();
            let factor = (0.5 * (row / column).log2()).round().exp2();
            let is_tame = (1e-100..1e100).contains(&(d[k] * factor));
            if is_tame && column * factor + row / factor < 0.95 * (column + row) {
                for i in (0..n).filter(|&i| i != k) {
                    a[(i, k)] = mul_real(&a[(i, k)], &factor);
                    a[(k, i)] = mul_real(&a[(k, i)], &factor.recip());
                }
                (d[k], has_changed) = (d[k] * factor, true);
            }
        }
    }
}

/// Whether the iteration converged. The matrices are in column-major order.
fn solve<T: Number>(
    a: &[T],
    values: &mut [c64],
    vectors: Option<&mut [T]>,
    mut scratch: &mut [u8],
) -> bool {
    let n = values.len();
    let [re, im] = [(); 2].map(|_| claim::<f64>(&mut scratch, n));
    let stack = MemStack::new(uninitialized(scratch));
    if !T::IS_REAL {
        let a = MatRef::<c64>::from_column_major_slice(cast_slice(a), n, n);
        let v = vectors.map(|v| MatMut::from_column_major_slice_mut(cast_slice_mut(v), n, n));
        let s = DiagMut::from_slice_mut(values);
        return evd::evd_cplx(a, s, None, v, Par::Seq, stack, Default::default()).is_ok();
    }
    let a = MatRef::<f64>::from_column_major_slice(cast_slice(a), n, n);
    let v = vectors.map(|v| MatMut::from_column_major_slice_mut(cast_slice_mut(v), n, n));
    let (s_re, s_im) = (DiagMut::from_slice_mut(re), DiagMut::from_slice_mut(im));
    let outcome = evd::evd_real(a, s_re, s_im, None, v, Par::Seq, stack, Default::default());
    values.iter_mut().enumerate().for_each(|(k, value)| *value = c64::new(re[k], im[k]));
    outcome.is_ok()
}
