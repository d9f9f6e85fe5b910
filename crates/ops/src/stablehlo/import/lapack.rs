//! The calls to LAPACK that JAX emits for decompositions on the CPU.
//!
//! The present calls, whose names end in `_ffi`, have their settings as attributes. Those of JAX
//! 0.4 have them as integer operands before the matrices, and return their workspaces too.

use tanjit_core::{Result, ensure, error};
use tanjit_math::DType;

use super::Op;
use super::linalg::{factor, solve};
use crate::lax::{self, Triangle};
use crate::primitives::linalg::eigh::eigenvalues;
use crate::primitives::linalg::householder::{householder, reflect};
use crate::primitives::linalg::svd::singular_values;
use crate::primitives::linalg::{Matrices, adjoint};
use crate::{Array, where_};

/// What JAX now calls the routine that JAX 0.4 calls `target`.
pub(super) fn present_name(target: &str) -> Option<String> {
    let routine = target.strip_prefix("lapack_").or(target.strip_prefix("blas_"))?;
    Some(format!("lapack_{routine}_ffi"))
}

fn is_old(op: &Op<'_>) -> bool {
    op.get::<&str>("call_target_name").is_ok_and(|target| !target.ends_with("_ffi"))
}

fn matrices<const N: usize>(op: &Op<'_>) -> Result<[Array; N]> {
    if is_old(op) { op.last_operands() } else { op.operands() }
}

/// The one of the letters in `choices` that the operand at `position` gives by its index.
fn old_letter(op: &Op<'_>, position: usize, choices: &str) -> Result<char> {
    let index = op.constant_integers::<usize>(position)?;
    let letter = index.first().and_then(|&index| choices.chars().nth(index));
    let count = choices.len();
    letter.ok_or_else(|| error!(Value, "expected a number below {count} as operand {position}"))
}

/// The setting `name`, which is one of the letters in `choices`. An old call has it at `position`.
fn letter(op: &Op<'_>, name: &str, position: usize, choices: &str) -> Result<char> {
    if is_old(op) {
        return old_letter(op, position, choices);
    }
    let code: usize = op.attributes().fields("mhlo.backend_config")?.get(name)?;
    let letter = choices.chars().find(|&letter| letter as usize == code);
    letter.ok_or_else(|| {
        error!(Value, "expected the code of a letter in {choices} as `{name}`, found {code}")
    })
}

/// LAPACK's `info`: the number from 1 of the first failure along the last axis, or else 0.
fn info(failures: &Array) -> Array {
    if failures.size() == 0 {
        return failures.any_over(-1).astype(DType::I32);
    }
    where_(failures.any_over(-1), failures.argmax_over(-1) + 1, 0).astype(DType::I32)
}

fn zeros(op: &Op<'_>, result: usize) -> Result<Array> {
    Ok(Array::zeros(op.result_shape(result)?, op.result_dtype(result)?))
}

/// `results`, and zeros for any others: workspaces, and the `info` of a routine that cannot fail.
fn with_spare(op: &Op<'_>, results: impl Into<Vec<Array>>) -> Result<Vec<Array>> {
    let results = results.into();
    let spare = (results.len()..op.operation.results.len()).map(|result| zeros(op, result));
    results.into_iter().map(Ok).chain(spare).collect()
}

pub(super) fn trsm(op: &Op<'_>) -> Result<Array> {
    let triangle = Triangle {
        lower: letter(op, "uplo", 1, "UL")? == 'L',
        unit_diagonal: letter(op, "diag", 3, "NU")? == 'U',
    };
    let (from_left, form) = (letter(op, "side", 0, "RL")? == 'L', letter(op, "trans_x", 2, "NTC")?);
    let x = solve(matrices(op)?, from_left, triangle, form)?;
    Ok(if is_old(op) { x * op.operand(7)? } else { x })
}

pub(super) fn potrf(op: &Op<'_>) -> Result<Vec<Array>> {
    let ([a], lower) = (matrices(op)?, letter(op, "uplo", 0, "UL")? == 'L');
    let factor = factor(&a, lower)?;
    let info = info(&factor.diagonal().is_nan());
    Ok(vec![factor + if lower { a.triu(1) } else { a.tril(-1) }, info])
}

pub(super) fn getrf(op: &Op<'_>) -> Result<Vec<Array>> {
    let [a] = matrices(op)?;
    let [factors, pivots, _] = lax::lu(&a)?;
    let info = info(&factors.diagonal().equal(0));
    Ok(vec![factors, pivots + 1, info])
}

pub(super) fn geqrf(op: &Op<'_>) -> Result<Vec<Array>> {
    let [a] = matrices(op)?;
    with_spare(op, householder(&a)?)
}

pub(super) fn orgqr(op: &Op<'_>) -> Result<Vec<Array>> {
    let [packed, taus] = matrices(op)?;
    let a = Matrices::of(packed.ty())?;
    with_spare(op, [reflect(&packed, &taus, &a.eye(a.m, a.n), false)?])
}

pub(super) fn ormqr(op: &Op<'_>) -> Result<Array> {
    let ([packed, taus, c], settings) =
        (op.operands()?, op.attributes().fields("mhlo.backend_config")?);
    let inverse: bool = settings.get("transpose")?;
    match settings.get("left")? {
        true => reflect(&packed, &taus, &c, inverse),
        false => Ok(adjoint(&reflect(&packed, &taus, &adjoint(&c), !inverse)?)),
    }
}

pub(super) fn syevd(op: &Op<'_>) -> Result<Vec<Array>> {
    let [a] = matrices(op)?;
    let a = if letter(op, "uplo", 0, "UL")? == 'L' { a } else { adjoint(&a) };
    let has_vectors = is_old(op) || letter(op, "mode", 0, "NV")? == 'V';
    let [w, v] = if has_vectors { lax::eigh(&a)? } else { [eigenvalues(&a)?, a] };
    let info = info(&w.is_nan());
    with_spare(op, [v, w, info])
}

/// The first result is the operand, which LAPACK destroys.
pub(super) fn gesdd(op: &Op<'_>) -> Result<Vec<Array>> {
    let [a] = matrices(op)?;
    ensure!(op.operation.results.len() >= 5, Type, "expected at least 5 results");
    let lacks_vectors = is_old(op) && old_letter(op, 1, "NV")? == 'N';
    let [u, s, vh] = match if lacks_vectors { 'N' } else { letter(op, "mode", 0, "SAN")? } {
        'N' => [zeros(op, 2)?, singular_values(&a)?, zeros(op, 3)?],
        mode => lax::svd(&a, mode == 'A')?,
    };
    let info = info(&s.is_nan());
    with_spare(op, [a, s, u, vh, info])
}
