//! Decompositions of batches of matrices in f64 or c128.
//!
//! `faer` supplies the matrix products, Cholesky, and the reductions to tridiagonal, bidiagonal and
//! Hessenberg form. The iterations that follow those are here: `faer`'s divide and conquer loses
//! repeated singular values, and its QR algorithm reports neither its Schur form nor a failure.

mod banded;
mod cholesky;
mod eig;
mod eigh;
mod lu;
mod number;
mod qr;
mod reflector;
mod storage;
mod svd;
mod triangular;

use std::cmp::Ordering;
use std::marker::PhantomData;
use std::ops::Range;

use bytemuck::Pod;
use faer::prelude::*;
use faer::traits::math_utils::{from_real, real, zero};

use self::number::Number;
use self::storage::Matrix;
use self::svd::Svd;
use crate::{Routine, elements, elements_mut};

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

    /// Sets each element of a matrix with so many `columns`.
    fn fill<E: Pod>(&mut self, output: usize, columns: usize, element: impl Fn(usize, usize) -> E) {
        for (i, row) in self.get(output).chunks_exact_mut(columns).enumerate() {
            row.iter_mut().enumerate().for_each(|(j, x)| *x = element(i, j));
        }
    }

    /// Makes all results NaN, unless there was an `outcome`. They must be f64 or c128.
    fn require(&mut self, outcome: Option<()>) {
        if outcome.is_none() {
            (0..self.outputs.len()).for_each(|output| self.get(output).fill(f64::NAN));
        }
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
        match self.decomposition {
            Decomposition::TriangularSolve { .. } => 0,
            Decomposition::Cholesky => cholesky::bytes::<T>(n),
            Decomposition::Lu => Matrix::<T>::bytes(m, n),
            Decomposition::Householder => qr::bytes::<T>(m, n),
            Decomposition::Eig { vectors } => eig::bytes::<T>(n, vectors),
            Decomposition::Eigh { vectors } => eigh::bytes::<T>(n, vectors),
            Decomposition::Svd { vectors, full } => Svd::new(m, n, vectors, full).bytes::<T>(),
        }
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
            let input = |k: usize, n: usize| &elements::<T>(inputs[k])[item * m * n..][..m * n];
            let matrix = |n: usize| MatRef::from_row_major_slice(input(0, n), m, n);
            match self.decomposition {
                Decomposition::TriangularSolve { lower, unit_diagonal } => {
                    results.get(0).copy_from_slice(input(1, n));
                    triangular::solve(matrix(m), results.get(0), lower, unit_diagonal);
                }
                Decomposition::Cholesky => cholesky::cholesky(matrix(n), results, scratch),
                Decomposition::Lu => lu::lu(matrix(n), results, scratch),
                Decomposition::Householder => qr::householder(matrix(n), results, scratch),
                Decomposition::Eig { vectors } => {
                    let outcome = eig::eig(matrix(n), vectors, &mut results, scratch);
                    results.require(outcome);
                }
                Decomposition::Eigh { vectors } => {
                    let outcome = eigh::eigh(matrix(n), vectors, &mut results, scratch);
                    results.require(outcome);
                }
                Decomposition::Svd { vectors, full } => {
                    let outcome =
                        Svd::new(m, n, vectors, full).run(matrix(n), &mut results, scratch);
                    results.require(outcome);
                }
            }
        }
    }
}

/// A copy of the lower triangle of a Hermitian matrix: nothing else of it may count.
fn lower_triangle<'a, T: Number>(a: MatRef<'_, T>, scratch: &mut &'a mut [u8]) -> Matrix<'a, T> {
    let mut copy = Matrix::claim(scratch, a.nrows(), a.nrows());
    copy.fill(|i, j| match i.cmp(&j) {
        Ordering::Less => zero(),
        Ordering::Equal => from_real(&real(&a[(i, j)])),
        Ordering::Greater => a[(i, j)],
    });
    copy
}
