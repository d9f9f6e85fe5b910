//! The eigenvalues and eigenvectors of a Hermitian matrix.

use tanjit_core::{Result, operands};
use tanjit_dense::Decomposition;

use super::jacobi::diagonalize;
use super::scaling::normalized;
use super::{
    Matrices, adjoint, decomposition, fixed, from_lower, in_native, inverse_gaps, regular, row,
};
use crate::Array;
use crate::define::Defined;

/// The parameter says whether the vectors are wanted.
pub static EIGH: Defined<bool> = Defined::new(|| {
    let meaning = "The eigenvalues of a Hermitian matrix, and its eigenvectors.";
    decomposition(&EIGH, "eigh", meaning, |&vectors| Decomposition::Eigh { vectors })
        .types(|&vectors, xs| {
            let [x] = operands(xs)?;
            let a = Matrices::square(x)?.filled()?;
            Ok(Vec::from_iter(
                [a.ty(a.dtype.real(), &[a.n])]
                    .into_iter()
                    .chain(vectors.then(|| x.with_weak(false))),
            ))
        })
        .jvp(|&vectors, x, y, t| {
            let [w, v] = if vectors { fixed(y.to_vec()) } else { eigh(&x[0])? };
            let tangent = from_lower(t[0].as_ref().expect("the only operand has a tangent"));
            let inside = adjoint(&v).matmul(tangent).matmul(&v);
            let of_vectors = vectors.then(|| v.matmul(inverse_gaps(&w) * &inside));
            Ok(Vec::from_iter([inside.diagonal().real()].into_iter().chain(of_vectors)))
        })
        .stablehlo_as("Jacobi's method", |&vectors, x| {
            let (scaled, exponent) = normalized(&from_lower(&x[0]));
            let (diagonal, v) = diagonalize(&scaled, true)?;
            let w = diagonal.diagonal().real().ldexp(exponent.squeeze(-1));
            let order = w.argsort(-1);
            let v = vectors.then(|| v.take_along_axis(row(&order), -1));
            Ok(Vec::from_iter([w.take_along_axis(&order, -1)].into_iter().chain(v)))
        })
        .cases(|op| {
            // A function of the matrix does not depend on the phases of the vectors.
            let inverse = |a: &Array, _: &[Array]| {
                eigh(a).map(|[w, v]| [(&v / row(&w)).matmul(adjoint(&v)), w])
            };
            let stated = |a: [[f64; 2]; 2], values: [f64; 2]| op.case(false).on([a]).gives(values);
            [
                regular(&[&[2, 3, 3]], inverse),
                stated([[2.0, f64::NAN], [1.0, 2.0]], [1.0, 3.0]).kinked(),
                stated([[2e300, 0.0], [1e300, 2e300]], [1e300, 3e300]).kinked(),
                stated([[5.0, 0.0], [0.0, 5.0]], [5.0; 2]).gradient([[1.0, 0.0], [0.0, 1.0]]),
            ]
        })
});

/// The ascending eigenvalues of the Hermitian matrix that has the lower triangle of `a`, and its
/// eigenvectors as columns.
#[track_caller]
pub fn eigh(a: &Array) -> Result<[Array; 2]> {
    if Matrices::square(a.ty())?.k == 0 {
        return Ok([eigenvalues(a)?, a.clone()]);
    }
    in_native(&[a], |a| EIGH.bind_many(true, a)).map(fixed)
}

/// The ascending eigenvalues of Hermitian matrices, from their lower triangles.
pub fn eigenvalues(a: &Array) -> Result<Array> {
    if Matrices::square(a.ty())?.k == 0 {
        return Ok(a.diagonal().real());
    }
    Ok(in_native(&[a], |a| EIGH.bind_many(false, a))?.remove(0))
}
