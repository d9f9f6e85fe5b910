//! The eigenvalues and eigenvectors of any square matrix.

use tanjit_core::{Result, operands, stop_gradient};
use tanjit_dense::Decomposition;

use super::solve::inverse;
use super::solve::solve;
use super::{Matrices, decomposition, fixed, in_native, inverse_gaps, qr_algorithm, regular, row};
use crate::Array;
use crate::define::Defined;
use crate::harness::Case;

/// The parameter says whether the vectors are wanted. They have any length and phase, so only what
/// depends on neither has a true derivative.
pub static EIG: Defined<bool> = Defined::new(|| {
    let meaning = "The eigenvalues of a square matrix, and its eigenvectors.";
    decomposition(&EIG, "eig", meaning, |&vectors| Decomposition::Eig { vectors })
        .types(|&vectors, xs| {
            let [x] = operands(xs)?;
            let a = Matrices::square(x)?.filled()?;
            let result = |rank: usize| a.ty(a.dtype.to_complex(), &[a.n; 2][..rank]);
            Ok(Vec::from_iter((1..=1 + usize::from(vectors)).map(result)))
        })
        .jvp(|&vectors, x, y, t| {
            let [w, v] = fixed(if vectors { y.to_vec() } else { EIG.bind_many(true, x)? });
            let tangent = t[0].as_ref().expect("the only operand has a tangent");
            let inside = solve(&v, &tangent.matmul(&v))?;
            let of_vectors = vectors.then(|| v.matmul(inverse_gaps(&w) * &inside));
            Ok(Vec::from_iter([inside.diagonal()].into_iter().chain(of_vectors)))
        })
        .stablehlo_as("the QR algorithm", |&vectors, x| {
            let a = Matrices::square(x[0].ty())?;
            let all =
                x[0].astype(a.dtype.to_complex()).reshape(&[a.batch.iter().product(), a.n, a.n]);
            let unbatched = |y: Array| y.reshape(&a.each(&y.shape()[1..]));
            Ok(Vec::from_iter(qr_algorithm::eig(&all, vectors).into_iter().map(unbatched)))
        })
        .cases(|_| {
            // These depend neither on the order of the values nor on the phases of the vectors.
            let square = |a: &Array, _: &[Array]| {
                let [w, v] = eig(a)?;
                Ok((&v * row(&w.square())).matmul(inverse(&v)?))
            };
            let turning = Case::new(|x| Ok(eigenvalues(&x[0])?.imag().sort(0)));
            let cycle = [[0.0, 1.0, 0.0], [0.0, 0.0, 1.0], [1.0, 0.0, 0.0]];
            [
                regular(&[&[2, 3, 3]], square),
                turning.on([cycle]).gives([-0.75f64.sqrt(), 0.0, 0.75f64.sqrt()]),
            ]
        })
});

/// The eigenvalues of `a` in no particular order, and its eigenvectors as columns, all complex. Each
/// vector has length 1, and its greatest element is real.
#[track_caller]
pub fn eig(a: &Array) -> Result<[Array; 2]> {
    if Matrices::square(a.ty())?.k == 0 {
        return Ok([eigenvalues(a)?, a.astype(a.dtype().to_complex())]);
    }
    let [w, v] = fixed(in_native(&[a], |a| EIG.bind_many(true, a))?);
    let greatest = v.take_along_axis(row(&stop_gradient(&v).abs().argmax_over(-2)), -2);
    let v = v / greatest;
    Ok([w, &v / row(&v.norm_over(-2))])
}

/// The eigenvalues of any square matrices.
pub fn eigenvalues(a: &Array) -> Result<Array> {
    if Matrices::square(a.ty())?.k == 0 {
        return Ok(a.diagonal().astype(a.dtype().to_complex()));
    }
    Ok(in_native(&[a], |a| EIG.bind_many(false, a))?.remove(0))
}
