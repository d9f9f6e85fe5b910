//! The Cholesky factor of a positive definite matrix.

use tanjit_core::{Result, operands};
use tanjit_dense::Decomposition;

use super::triangular::{Triangle, triangular_solve};
use super::{Matrices, adjoint, decomposition, from_lower, in_native, lower_half, regular};
use crate::Array;
use crate::define::{Defined, emit_as};
use crate::stablehlo::Attributes;

pub static CHOLESKY: Defined = Defined::new(|| {
    let meaning = "The lower triangular factor of a positive definite matrix.";
    decomposition(&CHOLESKY, "cholesky", meaning, |_| Decomposition::Cholesky)
        .types(|_, xs| {
            let [x] = operands(xs)?;
            Matrices::square(x)?.filled().map(|_| x.with_weak(false))
        })
        .jvp(|_, _, y, t| {
            let tangent = from_lower(t[0].as_ref().expect("the only operand has a tangent"));
            let from_left = triangular_solve(&y[0], &tangent, Triangle::LOWER)?;
            let from_both = triangular_solve(&y[0], &adjoint(&from_left), Triangle::LOWER)?;
            Ok(y[0].matmul(lower_half(&from_both)))
        })
        .stablehlo_with("stablehlo.cholesky", |_, e, x, y| {
            let whole = emit_as(e, x, |x| Ok(from_lower(&x[0])))?;
            let factor =
                e.op("stablehlo.cholesky", &whole, Attributes::default().with("lower", true), y)?;
            emit_as(e, &factor, |factor| Ok(factor[0].tril(0)))
        })
        .cases(|op| {
            let stated = |a: [[f64; 2]; 2], factor: [[f64; 2]; 2]| {
                op.case(()).on([a]).gives(factor).kinked()
            };
            [
                regular(&[&[2, 3, 3]], |a, _| cholesky(a)),
                stated([[4.0, f64::NAN], [2.0, 10.0]], [[2.0, 0.0], [1.0, 3.0]]),
                stated([[1.0, 2.0], [2.0, 1.0]], [[f64::NAN, 0.0], [f64::NAN, f64::NAN]]),
            ]
        })
});

/// The lower triangular `l` for which `l l^H` has the lower triangle of `a`. It is NaN unless that
/// matrix is positive definite.
#[track_caller]
pub fn cholesky(a: &Array) -> Result<Array> {
    if Matrices::square(a.ty())?.k == 0 {
        return Ok(a.clone());
    }
    Ok(in_native(&[a], |a| CHOLESKY.bind_many((), a))?.remove(0))
}
