//! The eigenvalues and eigenvectors of any square matrix.

use tanjit_core::{Result, operands, stop_gradient, vmap};
use tanjit_dense::Decomposition;
use tanjit_math::{Complex64, DType};

use super::solve::solve;
use super::{
    Matrices, adjoint, column, decomposition, fixed, in_native, inverse_gaps, regular, row,
    transposed,
};
use crate::control::while_loop;
use crate::define::Defined;
use crate::harness::Case;
use crate::lax::Triangle;
use crate::{Array, linalg, where_};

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
            let (t, z) = vmap(schur)(&all);
            let v = vectors.then(|| z.matmul(vmap(triangle_vectors)(&t)).reshape(x[0].shape()));
            Ok(Vec::from_iter([t.diagonal().reshape(&a.each(&[a.n]))].into_iter().chain(v)))
        })
        .cases(|_| {
            // These depend neither on the order of the values nor on the phases of the vectors.
            let square = |a: &Array, _: &[Array]| {
                let [w, v] = eig(a)?;
                Ok((&v * row(&w.square())).matmul(linalg::inv(&v)))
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

pub(crate) fn eigenvalues(a: &Array) -> Result<Array> {
    if Matrices::square(a.ty())?.k == 0 {
        return Ok(a.diagonal().astype(a.dtype().to_complex()));
    }
    Ok(in_native(&[a], |a| EIG.bind_many(false, a))?.remove(0))
}

/// `(t, z)` with `a = z t z^H` and `t` upper triangular. Shifted QR steps on the leading rows and
/// columns go on until the last of those rows is done.
fn schur(a: &Array) -> (Array, Array) {
    let (n, small) = (a.shape()[0], rounding_error(a));
    let (index, eye) = (Array::arange(n, DType::I64), Array::eye(n, a.dtype()));
    let step = |(t, z, last, count): (Array, Array, Array, Array)| {
        let (above, corner) = (&last - 1, t.at((&last, &last)));
        let rest = where_(index.lt(&last), t.at(&last), 0).abs().sum();
        // Wilkinson's shift, and now and then another that breaks a cycle.
        let half = 0.5 * (t.at((&above, &above)) - &corner);
        let root = (half.square() + t.at((&above, &last)) * t.at((&last, &above))).sqrt();
        let nearer =
            where_((&half + &root).abs().lt((&half - &root).abs()), &half + &root, half - root);
        let shift =
            corner + where_((&count % 8).equal(7), Complex64::new(0.6, 0.4) * &rest, nearer);
        let is_done = rest.le(&small);
        let is_active = index.le(&last) & column(&index).le(&last) & !&is_done;
        let q = linalg::qr(&where_(is_active, &t - shift * &eye, &eye)).0;
        (adjoint(&q).matmul(t).matmul(&q), z.matmul(q), last - is_done, count + 1)
    };
    let start = (a.clone(), eye.clone(), Array::from(n - 1), Array::from(0));
    let (t, z, last, _) =
        while_loop(|(_, _, last, count)| last.gt(0) & count.lt(60 * n), step, start);
    (where_(last.gt(0), f64::NAN, t), z)
}

/// The eigenvectors of the upper triangle of `t`, by back substitution.
fn triangle_vectors(t: &Array) -> Array {
    let (n, small) = (t.shape()[0], rounding_error(t));
    let (index, eye) = (Array::arange(n, DType::I64), Array::eye(n, t.dtype()));
    let vector = |k: &Array| {
        let gaps = t.diagonal() - t.at((k, k));
        let shifted = t.triu(1) + where_(gaps.abs().lt(&small), &small, gaps).diag();
        let system = where_(column(&index).lt(k), shifted, &eye);
        linalg::solve_triangular(&system, &eye.at(k), Triangle::UPPER)
    };
    transposed(&vmap(vector)(&index))
}

fn rounding_error(a: &Array) -> Array {
    let finfo = a.dtype().format().expect("the matrix is complex").finfo();
    (finfo.eps * a.norm()).maximum(finfo.smallest_normal)
}
