//! The singular value decomposition.

use tanjit_core::{Result, operands};
use tanjit_dense::Decomposition;

use super::jacobi::diagonalize;
use super::qr::qr;
use super::scaling::normalized;
use super::{
    Matrices, adjoint, column, decomposition, fixed, in_native, inverse_gaps, on_diagonal, regular,
    resized, row,
};
use crate::define::{DTypes, Defined};
use crate::{Array, Ellipsis, concatenate, lax, where_};

/// The results are the singular values and, with `vectors`, U and the adjoint of V.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Svd {
    vectors: bool,
    full: bool,
}

pub static SVD: Defined<Svd> = Defined::new(|| {
    let meaning = "The singular values of a matrix, and its singular vectors.";
    decomposition(&SVD, "svd", meaning, |&Svd { vectors, full }| Decomposition::Svd {
        vectors,
        full,
    })
    .types(|p, xs| {
        let [x] = operands(xs)?;
        let a = Matrices::of(x)?.filled()?;
        let [left, right] = if p.full { [a.m, a.n] } else { [a.k; 2] };
        Ok(p.wanted([
            a.ty(a.dtype.real(), &[a.k]),
            a.ty(a.dtype, &[a.m, left]),
            a.ty(a.dtype, &[right, a.n]),
        ]))
    })
    .jvp(|p, x, y, t| {
        let Matrices { m, n, k, .. } = Matrices::of(x[0].ty())?;
        let tangent = t[0].as_ref().expect("the only operand has a tangent");
        let [all_u, s, vh] =
            if p.vectors { [1, 0, 2].map(|at| y[at].clone()) } else { svd(&x[0], false)? };
        let (u, v) = (resized(&all_u, m, k)?, resized(&adjoint(&vh), n, k)?);
        let inside = adjoint(&u).matmul(tangent).matmul(&v);
        let of_s = inside.diagonal().real();
        if !p.vectors {
            return Ok(vec![of_s]);
        }
        // The gaps between the squares of `s` are kept as two factors, which do not overflow.
        let gaps = inverse_gaps(&s);
        let sums = where_(on_diagonal(&gaps), f64::INFINITY, row(&s) + column(&s));
        let turn = |s: Array| {
            let scaled = &inside * (s / &sums);
            &gaps * (adjoint(&scaled) + scaled)
        };
        let (mut of_u, mut of_v) = (turn(row(&s)), v.matmul(turn(column(&s))));
        if inside.dtype().is_complex() {
            of_u +=
                where_(on_diagonal(&inside), (&inside - adjoint(&inside)) / row(&(2.0 * &s)), 0.0);
        }
        of_u = u.matmul(of_u);
        if m > k {
            of_u += (tangent.matmul(&v) - u.matmul(&inside)) / row(&s);
        }
        if n > k {
            of_v += (adjoint(tangent).matmul(&u) - v.matmul(adjoint(&inside))) / row(&s);
        }
        Ok(vec![of_s, completed(&all_u, of_u)?, adjoint(&completed(&adjoint(&vh), of_v)?)])
    })
    .stablehlo_as("Jacobi's method", |p, x| {
        let a = Matrices::of(x[0].ty())?;
        let [s, u, v] =
            by_rotations(&if a.m < a.n { adjoint(&x[0]) } else { x[0].clone() }, p.full)?;
        Ok(p.wanted(if a.m < a.n { [s, v, adjoint(&u)] } else { [s, u, adjoint(&v)] }))
    })
    .cases(|op| {
        // Neither the polar factor nor a projection depends on the phases of the vectors.
        let polar = |a: &Array, _: &[Array]| svd(a, false).map(|[u, s, vh]| [u.matmul(vh), s]);
        let kernel = |a: &Array, _: &[Array]| {
            svd(a, true).map(|[_, _, vh]| adjoint(&vh.at(2..)).matmul(vh.at(2..)))
        };
        let values = op.case(Svd { vectors: false, full: false });
        [
            regular(&[&[2, 3, 2]], polar),
            regular(&[&[2, 3]], polar).dtypes(DTypes::COMPLEX),
            regular(&[&[2, 4]], kernel).dtypes(DTypes::COMPLEX),
            values.clone().on([[[0.0, 3.0], [-4.0, 0.0]]]).gives([4.0, 3.0]),
            values.on([[[3e200, 0.0], [4e200, 0.0]]]).gives([5e200, 0.0]).kinked(),
        ]
    })
});

impl Svd {
    fn wanted<T>(&self, results: [T; 3]) -> Vec<T> {
        results.into_iter().take(if self.vectors { 3 } else { 1 }).collect()
    }
}

/// The tangent of unitary matrices `q` from that of their first columns. The other columns turn no
/// more than they must to stay orthogonal to those.
fn completed(q: &Array, tangent: Array) -> Result<Array> {
    let (Matrices { m, n, .. }, k) = (Matrices::of(q.ty())?, tangent.shape()[q.ndim() - 1]);
    if k == n {
        return Ok(tangent);
    }
    let others = -resized(q, m, k)?.matmul(adjoint(&tangent).matmul(q.at((Ellipsis, k..))));
    lax::concatenate(&[tangent, others], q.ndim() - 1)
}

/// The singular values, U and V of matrices that are not wide.
fn by_rotations(x: &Array, full: bool) -> Result<[Array; 3]> {
    let (a, (scaled, exponent)) = (Matrices::of(x.ty())?, normalized(x));
    let (columns, v) = diagonalize(&scaled, false)?;
    let lengths = columns.abs().square().sum_over(-2).sqrt();
    let order = (-&lengths).argsort(-1);
    let [columns, v] = [columns, v].map(|x| x.take_along_axis(row(&order), -1));
    // Unlike a division by the lengths, this gives unit vectors also for lengths of zero.
    let [q, r] = qr(&columns, full)?;
    let others = Array::ones(&a.each(&[if full { a.m - a.k } else { 0 }]), a.dtype);
    let signs = where_(concatenate([r.diagonal(), others], -1).real().lt(0), -1.0, 1.0);
    let values = lengths.take_along_axis(order, -1).ldexp(exponent.squeeze(-1));
    Ok([values, q * row(&signs.astype(a.dtype)), v])
}

/// Factors `a = u diag(s) vh`, with `s` descending. With `full`, `u` and `vh` are square; otherwise
/// they have a column and a row for each of `s`.
#[track_caller]
pub fn svd(a: &Array, full: bool) -> Result<[Array; 3]> {
    let matrices @ Matrices { m, n, k, .. } = Matrices::of(a.ty())?;
    if k == 0 {
        let [left, right] = if full { [m, n] } else { [0; 2] };
        return Ok([matrices.eye(m, left), singular_values(a)?, matrices.eye(right, n)]);
    }
    let [s, u, vh] = fixed(in_native(&[a], |a| SVD.bind_many(Svd { vectors: true, full }, a))?);
    Ok([u, s, vh])
}

/// The singular values, in descending order.
pub fn singular_values(a: &Array) -> Result<Array> {
    if Matrices::of(a.ty())?.k == 0 {
        return Ok(a.diagonal().real());
    }
    Ok(in_native(&[a], |a| SVD.bind_many(Svd { vectors: false, full: false }, a))?.remove(0))
}
