//! Decompositions of batches of matrices in f64 or c128, by `faer`.

mod eig;
mod factor;

use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::Pod;
use faer::diag::DiagMut;
use faer::dyn_stack::{MemStack, StackReq};
use faer::linalg::cholesky::llt::factor as llt;
use faer::linalg::evd::{self, ComputeEigenvectors};
use faer::linalg::svd::{self, ComputeSvdVectors};
use faer::linalg::triangular_solve as triangular;
use faer::prelude::*;
use faer::traits::ComplexField;
use faer::traits::math_utils::{absmax, conj, from_real, is_finite, mul_real, nan, real, zero};

use crate::{Routine, claim, elements, elements_mut};

/// What is computed for each `m` by `n` matrix, with `k` the lesser of the two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Decomposition {
    /// From the lower triangle, the lower factor. It is NaN unless the matrix is positive definite.
    Cholesky,
    /// From a triangular `m` by `m` matrix `a` and an `m` by `n` one `b`, the solution of `a x = b`.
    TriangularSolve {
        /// Whether the lower triangle is read, and not the upper one.
        lower: bool,
        /// Whether the diagonal counts as ones.
        unit_diagonal: bool,
    },
    /// As LAPACK's `getrf`: both factors in one matrix, and the `k` rows that were swapped in as i32
    /// from 0. Then the `m` rows of the operand in their new order, also as i32.
    Lu,
    /// As LAPACK's `geqrf`: R with the reflectors below it, and their `k` factors.
    Householder,
    /// From the lower triangle, the ascending f64 eigenvalues, and if wanted their vectors.
    Eigh {
        /// Whether to give the vectors, as columns.
        vectors: bool,
    },
    /// The c128 eigenvalues of any square matrix, and if wanted their vectors, of any length.
    Eig {
        /// Whether to give the vectors, as columns.
        vectors: bool,
    },
    /// The `k` descending f64 singular values, and if wanted U and the adjoint of V.
    Svd {
        /// Whether to give the vectors.
        vectors: bool,
        /// Whether U and V are square. If not, they have `k` columns.
        full: bool,
    },
}

/// The routine for matrices with `m` rows and `n` columns, neither of which is 0.
pub fn decompose(
    decomposition: Decomposition,
    complex: bool,
    m: usize,
    n: usize,
) -> Box<dyn Routine> {
    match complex {
        true => Box::new(Matrices::<c64> { decomposition, m, n, element: PhantomData }),
        false => Box::new(Matrices::<f64> { decomposition, m, n, element: PhantomData }),
    }
}

trait Number: ComplexField<Real = f64> + Pod {}

impl<T: ComplexField<Real = f64> + Pod> Number for T {}

struct Matrices<T> {
    decomposition: Decomposition,
    m: usize,
    n: usize,
    element: PhantomData<fn() -> T>,
}

/// The results for one matrix.
struct Results<'a, 'b> {
    outputs: &'a mut [&'b mut [u8]],
    number: usize,
    count: usize,
}

impl Results<'_, '_> {
    fn get<E: Pod>(&mut self, output: usize) -> &mut [E] {
        let all = elements_mut(self.outputs[output]);
        let each = all.len() / self.count;
        &mut all[self.number * each..][..each]
    }

    fn matrix<E: Pod>(&mut self, output: usize, rows: usize, columns: usize) -> MatMut<'_, E> {
        MatMut::from_row_major_slice_mut(self.get(output), rows, columns)
    }
}

impl<T: Number> Routine for Matrices<T> {
    fn cost(&self) -> usize {
        use Decomposition::{Eig, Eigh, Svd};
        let is_iterative = matches!(self.decomposition, Eig { .. } | Eigh { .. } | Svd { .. });
        let products = (self.m * self.n).saturating_mul(self.m.min(self.n));
        (100 + products / 8).saturating_mul(if is_iterative { 16 } else { 1 })
    }

    fn scratch_bytes(&self) -> usize {
        let Self { m, n, .. } = *self;
        let (own, stack) = match self.decomposition {
            Decomposition::TriangularSolve { .. } => return 0,
            Decomposition::Cholesky => {
                (0, llt::cholesky_in_place_scratch::<T>(n, Par::Seq, Default::default()))
            }
            Decomposition::Lu => (0, StackReq::EMPTY),
            Decomposition::Householder => (factor::householder_room(m, n), StackReq::EMPTY),
            Decomposition::Eig { .. } => eig::room::<T>(n),
            Decomposition::Eigh { vectors } => {
                let wanted =
                    if vectors { ComputeEigenvectors::Yes } else { ComputeEigenvectors::No };
                (
                    n + n * n,
                    evd::self_adjoint_evd_scratch::<T>(n, wanted, Par::Seq, Default::default()),
                )
            }
            Decomposition::Svd { vectors, full } => {
                let [left, right] = self.singular_vectors(vectors, full);
                let wanted = match (vectors, full) {
                    (false, _) => ComputeSvdVectors::No,
                    (true, false) => ComputeSvdVectors::Thin,
                    (true, true) => ComputeSvdVectors::Full,
                };
                let stack =
                    svd::svd_scratch::<T>(m, n, wanted, wanted, Par::Seq, Default::default());
                (m.min(n) + m * left + n * right, stack)
            }
        };
        (m * n + own) * size_of::<T>() + stack.unaligned_bytes_required()
    }

    fn run(
        &self,
        items: Range<usize>,
        inputs: &[&[u8]],
        outputs: &mut [&mut [u8]],
        scratch: &mut [u8],
    ) {
        let (m, n, count) = (self.m, self.n, items.len());
        for (number, item) in items.enumerate() {
            let mut results = Results { outputs, number, count };
            let input = |k: usize, n: usize| {
                MatRef::from_row_major_slice(
                    &elements::<T>(inputs[k])[item * m * n..][..m * n],
                    m,
                    n,
                )
            };
            let mut scratch = &mut *scratch;
            let mut copy = || {
                let mut a = working(&mut scratch, m, n);
                a.copy_from(input(0, n));
                a
            };
            match self.decomposition {
                Decomposition::TriangularSolve { lower, unit_diagonal } => {
                    let (a, mut x) = (input(0, m), results.matrix(0, m, n));
                    x.copy_from(input(1, n));
                    match (lower, unit_diagonal) {
                        (true, true) => {
                            triangular::solve_unit_lower_triangular_in_place(a, x, Par::Seq)
                        }
                        (true, false) => {
                            triangular::solve_lower_triangular_in_place(a, x, Par::Seq)
                        }
                        (false, true) => {
                            triangular::solve_unit_upper_triangular_in_place(a, x, Par::Seq)
                        }
                        (false, false) => {
                            triangular::solve_upper_triangular_in_place(a, x, Par::Seq)
                        }
                    }
                }
                Decomposition::Cholesky => cholesky(copy(), results, scratch),
                Decomposition::Lu => lu(copy(), results),
                Decomposition::Householder => {
                    let mut a = copy();
                    factor::householder(a.rb_mut(), results.get(1), scratch);
                    results.matrix(0, m, n).copy_from(a);
                }
                Decomposition::Eig { vectors } => eig::eig(input(0, n), vectors, results, scratch),
                Decomposition::Eigh { vectors } => eigh(copy(), vectors, results, scratch),
                Decomposition::Svd { vectors, full } => {
                    svd(copy(), self.singular_vectors(vectors, full), results, scratch)
                }
            }
        }
    }
}

impl<T> Matrices<T> {
    /// How many columns U and V have.
    fn singular_vectors(&self, vectors: bool, full: bool) -> [usize; 2] {
        match (vectors, full) {
            (false, _) => [0; 2],
            (true, false) => [self.m.min(self.n); 2],
            (true, true) => [self.m, self.n],
        }
    }
}

/// A matrix in `scratch`, in the column-major order that `faer` is fastest on.
fn working<'a, T: Pod>(scratch: &mut &'a mut [u8], rows: usize, columns: usize) -> MatMut<'a, T> {
    MatMut::from_column_major_slice_mut(claim(scratch, rows * columns), rows, columns)
}

fn for_each<T>(mut a: MatMut<'_, T>, mut f: impl FnMut(usize, usize, &mut T)) {
    for j in 0..a.ncols() {
        (0..a.nrows()).for_each(|i| f(i, j, &mut a[(i, j)]));
    }
}

/// Makes `a` the lower triangle of a Hermitian matrix: nothing else of it may count.
fn keep_lower<T: Number>(a: MatMut<'_, T>) {
    for_each(a, |i, j, x| match i.cmp(&j) {
        std::cmp::Ordering::Less => *x = zero(),
        std::cmp::Ordering::Equal => *x = from_real(&real(x)),
        std::cmp::Ordering::Greater => {}
    });
}

/// Scales `a` by a power of two so that no square overflows or vanishes, and gives the factor that
/// undoes it. It gives nothing if an element is not finite.
fn normalize<T: Number>(mut a: MatMut<'_, T>) -> Option<f64> {
    let (mut greatest, mut are_finite) = (0f64, true);
    for_each(a.rb_mut(), |_, _, x| {
        (greatest, are_finite) = (greatest.max(absmax(x)), are_finite && is_finite(x))
    });
    let scale = f64::from_bits(greatest.clamp(1e-300, 1e300).to_bits() >> 52 << 52);
    for_each(a, |_, _, x| *x = mul_real(x, &scale.recip()));
    are_finite.then_some(scale)
}

fn cholesky<T: Number>(mut a: MatMut<'_, T>, mut results: Results<'_, '_>, scratch: &mut [u8]) {
    keep_lower(a.rb_mut());
    let (n, stack) = (a.nrows(), MemStack::new(uninitialized(scratch)));
    let failed =
        llt::cholesky_in_place(a.rb_mut(), Default::default(), Par::Seq, stack, Default::default())
            .is_err();
    for_each(results.matrix(0, n, n), |i, j, x| {
        *x = if i < j {
            zero()
        } else if failed {
            nan()
        } else {
            a[(i, j)]
        };
    });
}

fn lu<T: Number>(mut a: MatMut<'_, T>, mut results: Results<'_, '_>) {
    let (m, n) = a.shape();
    factor::lu(a.rb_mut(), results.get(1));
    results.matrix(0, m, n).copy_from(a);
    results.get::<i32>(2).iter_mut().zip(0..).for_each(|(row, number)| *row = number);
    for row in 0..m.min(n) {
        let other = results.get::<i32>(1)[row] as usize;
        results.get::<i32>(2).swap(row, other);
    }
}

fn eigh<T: Number>(
    mut a: MatMut<'_, T>,
    vectors: bool,
    mut results: Results<'_, '_>,
    mut scratch: &mut [u8],
) {
    keep_lower(a.rb_mut());
    let n = a.nrows();
    let (values, mut v) = (claim::<T>(&mut scratch, n), working::<T>(&mut scratch, n, n));
    let scale = normalize(a.rb_mut()).filter(|_| {
        let (s, stack) = (DiagMut::from_slice_mut(values), MemStack::new(uninitialized(scratch)));
        evd::self_adjoint_evd(
            a.rb(),
            s,
            vectors.then_some(v.rb_mut()),
            Par::Seq,
            stack,
            Default::default(),
        )
        .is_ok()
    });
    write_values(results.get(0), values, scale);
    if vectors {
        for_each(results.matrix(1, n, n), |i, j, x| *x = scale.map_or(nan(), |_| v[(i, j)]));
    }
}

fn svd<T: Number>(
    mut a: MatMut<'_, T>,
    [left, right]: [usize; 2],
    mut results: Results<'_, '_>,
    mut scratch: &mut [u8],
) {
    let ((m, n), vectors) = (a.shape(), left > 0);
    let values = claim::<T>(&mut scratch, m.min(n));
    let (mut u, mut v) =
        (working::<T>(&mut scratch, m, left), working::<T>(&mut scratch, n, right));
    // Of the square factor of a very long matrix, `faer` leaves one block as it finds it.
    u.fill(zero());
    v.fill(zero());
    let scale = normalize(a.rb_mut()).filter(|_| {
        let (s, stack) = (DiagMut::from_slice_mut(values), MemStack::new(uninitialized(scratch)));
        let (u, v) = (vectors.then_some(u.rb_mut()), vectors.then_some(v.rb_mut()));
        svd::svd(a.rb(), s, u, v, Par::Seq, stack, Default::default()).is_ok()
    });
    write_values(results.get(0), values, scale);
    if vectors {
        for_each(results.matrix(1, m, left), |i, j, x| *x = scale.map_or(nan(), |_| u[(i, j)]));
        for_each(results.matrix(2, right, n), |i, j, x| {
            *x = scale.map_or(nan(), |_| conj(&v[(j, i)]))
        });
    }
}

fn write_values<T: Number>(results: &mut [f64], values: &[T], scale: Option<f64>) {
    for (result, value) in results.iter_mut().zip(values) {
        *result = scale.map_or(f64::NAN, |scale| real(value) * scale);
    }
}

fn uninitialized(bytes: &mut [u8]) -> &mut [std::mem::MaybeUninit<u8>] {
    // SAFETY: the layouts are equal. `faer` stores only numbers there, which have no padding, so the
    // bytes stay initialized.
    unsafe { std::slice::from_raw_parts_mut(bytes.as_mut_ptr().cast(), bytes.len()) }
}
