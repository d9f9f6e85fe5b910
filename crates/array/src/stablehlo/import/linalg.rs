//! StableHLO's own decompositions.

use tanjit_core::{Result, error};

use super::Op;
use crate::Array;
use crate::lax::{self, Triangle};
use crate::primitives::linalg::triangular::solve_from_right;
use crate::primitives::linalg::{adjoint, transposed};

/// The factor in the triangle that is read.
pub(super) fn factor(a: &Array, lower: bool) -> Result<Array> {
    if lower { lax::cholesky(a) } else { Ok(adjoint(&lax::cholesky(&adjoint(a))?)) }
}

pub(super) fn cholesky(op: &Op<'_>) -> Result<Array> {
    let [a] = op.operands()?;
    factor(&a, op.attributes().or_default("lower")?)
}

/// `form` is LAPACK's letter for what is done to the matrix: nothing, transposed or conjugated too.
pub(super) fn solve(
    [a, b]: [Array; 2],
    from_left: bool,
    triangle: Triangle,
    form: char,
) -> Result<Array> {
    let (a, triangle) = match form {
        'N' => (a, triangle),
        'T' => (transposed(&a), triangle.transposed()),
        _ => (adjoint(&a), triangle.transposed()),
    };
    if from_left {
        lax::triangular_solve(&a, &b, triangle)
    } else {
        solve_from_right(&a, &b, triangle)
    }
}

pub(super) fn triangular_solve(op: &Op<'_>) -> Result<Array> {
    let form = match op.get("transpose_a")? {
        "NO_TRANSPOSE" => 'N',
        "TRANSPOSE" => 'T',
        "ADJOINT" => 'C',
        other => {
            return Err(error!(
                Value,
                "expected NO_TRANSPOSE, TRANSPOSE or ADJOINT, found {other}"
            ));
        }
    };
    let triangle = Triangle { lower: op.get("lower")?, unit_diagonal: op.get("unit_diagonal")? };
    solve(op.operands()?, op.get("left_side")?, triangle, form)
}
