//! Solves square systems, with derivatives that reuse the factors.

use tanjit_core::{ArrayType, Result, ensure, operands, stop_gradient};
use tanjit_math::DType;

use super::lu::lu;
use super::scaling::{column_scales, scaled};
use super::triangular::{Triangle, as_more_columns, system, triangular_solve};
use super::{Matrices, all_mapped, column, in_native, regular, transposed};
use crate::Array;
use crate::define::{DTypes, Defined, Definition, total};
use crate::harness::Case;

/// The operands are the matrix, which only the derivative reads, its factors, their order of rows,
/// and the right-hand sides. The parameter says whether the matrix is transposed.
pub static SOLVE: Defined<bool> = Defined::new(|| {
    Definition::new(
        "solve",
        "Solves a square system from the LU factors of its matrix.",
        DTypes::INEXACT,
    )
    .types(|_: &bool, xs| {
        let [a, factors, order, b] = operands(xs)?;
        let sides = system(a, b)?;
        let fits = factors.matches(a)
            && order.matches(&ArrayType::new(DType::I32, &sides.each(&[sides.m])));
        ensure!(fits, Type, "expected the factors of {a}, found {factors} and {order}");
        Ok(b.with_weak(false))
    })
    .expansion(|&is_transposed, x| {
        let scales = column_scales(&x[3]);
        let solution = with_factors(&x[1], &x[2], &scaled(&x[3], &scales), is_transposed)?;
        Ok(scaled(&solution, &scales.recip()))
    })
    .jvp(|&is_transposed, x, y, t| {
        let from_a = t[0]
            .as_ref()
            .map(|t| -if is_transposed { transposed(t) } else { t.clone() }.matmul(&y[0]));
        let solve = |change| SOLVE.bind(is_transposed, [&x[0], &x[1], &x[2], &change]);
        total([t[3].clone(), from_a]).map(solve).transpose()
    })
    .transpose(|&is_transposed, ct, x, _| {
        SOLVE.bind(!is_transposed, [x[0].known()?, x[1].known()?, x[2].known()?, ct])
    })
    .batch(|&p, x| match x[..3].iter().any(|x| x.is_mapped()) {
        true => SOLVE.bind(p, &all_mapped(x)?),
        false => {
            as_more_columns(&x[3], |b| SOLVE.bind(p, [x[0].array(), x[1].array(), x[2].array(), b]))
        }
    })
    .cases(|_| {
        let given = [Array::from([[0.0, 2.0], [4.0, 1.0]]), Array::from([[6.0], [11.0]])];
        [
            regular(&[&[2, 3, 3], &[2, 3, 2]], |a, b| solve(&a.roll(1, -2), &b[0])),
            Case::new(|x| solve(&x[0], &x[1])).on(given).gives([[2.0], [3.0]]),
        ]
    })
});

/// The solution `x` of `a x = b`, for batches of matrices.
pub fn solve(a: &Array, b: &Array) -> Result<Array> {
    system(a.ty(), b.ty())?;
    let solve = |xs: &[Array]| {
        let scales = column_scales(&xs[0]);
        let a = scaled(&xs[0], &scales);
        let [factors, _, order] = lu(&stop_gradient(&a))?;
        let x = SOLVE.bind(false, [&a, &factors, &order, &xs[1]])?;
        Ok(vec![scaled(&x, &transposed(&scales))])
    };
    Ok(in_native(&[a, b], solve)?.remove(0))
}

/// The inverses of square matrices.
pub fn inverse(a: &Array) -> Result<Array> {
    let matrices = Matrices::square(a.ty())?;
    solve(a, &matrices.eye(matrices.n, matrices.n))
}

/// Solves with the matrix, or its transpose, whose rows in this `order` have these LU factors.
pub fn with_factors(
    factors: &Array,
    order: &Array,
    b: &Array,
    is_transposed: bool,
) -> Result<Array> {
    if !is_transposed {
        let ordered = b.take_along_axis(column(order), -2);
        let halfway = triangular_solve(factors, &ordered, Triangle::LOWER.unit())?;
        return triangular_solve(factors, &halfway, Triangle::UPPER);
    }
    let halfway = triangular_solve(&transposed(factors), b, Triangle::LOWER)?;
    let shuffled = triangular_solve(&transposed(factors), &halfway, Triangle::UPPER.unit())?;
    Ok(shuffled.take_along_axis(column(&order.argsort(-1)), -2))
}
