//! Nonlinear least squares by the Levenberg-Marquardt method.

use tanjit::linalg::{self, Triangle};
use tanjit::prelude::*;

const MOST_STEPS: usize = 5000;
/// With this much damping, a step changes no digit of the residuals.
const MOST_DAMPING: f64 = 1e20;

/// The parameters, from near `start`, at which the sum of the squared residuals is least.
pub fn least_squares(
    residuals: impl Fn(&Array) -> Array + Sync,
    start: Array,
) -> Result<Array, String> {
    let cost = jit(|p: Array| residuals(&p).square().sum());
    // Each parameter is damped by the most that it has moved the residuals so far.
    let propose = jit(|(p, scale, damping): (Array, Array, Array)| {
        let jacobian = jacfwd(&residuals)(&p);
        let scale = scale.maximum(jacobian.norm_over(0));
        let matrix = concatenate([jacobian, (damping.sqrt() * &scale).diag()], 0);
        let step = solve(&matrix, &concatenate([residuals(&p), p.zeros_like()], 0));
        let length = (&step * &scale).square().sum();
        (p - step, scale, length)
    });

    let mut scale = start.full_like(f64::MIN_POSITIVE.sqrt().sqrt());
    let (mut least, mut best, mut damping) = (cost.call(&start).item::<f64>(), start, 1e-3);
    if !least.is_finite() {
        return Err(format!("the sum of squares is {least} at the starting point"));
    }
    let mut steps = 0..MOST_STEPS;
    while damping < MOST_DAMPING {
        steps.next().ok_or_else(|| format!("the fit did not settle in {MOST_STEPS} steps"))?;
        let trial;
        (trial, scale, _) = propose.call((&best, scale, Array::scalar(damping)));
        match cost.call(&trial).item::<f64>() {
            lower if lower < least => {
                (least, best, damping) = (lower, trial, (damping / 5.0).max(1e-30))
            }
            _ => damping *= 4.0,
        }
    }

    // At its minimum the cost is flat, and tells apart only half the digits of a parameter.
    // Undamped steps find the rest, for as long as each is shorter than the one before.
    let undamped = |p: &Array| propose.call((p, &scale, Array::scalar(0.0)));
    let (mut next, _, mut length) = undamped(&best);
    for _ in steps {
        let (further, _, shorter) = undamped(&next);
        if !(shorter.lt(&length) & cost.call(&next).le(least * (1.0 + 1e-3))).item::<bool>() {
            break;
        }
        (best, next, length) = (next, further, shorter);
    }
    Ok(best)
}

/// The `x` that brings `matrix * x` nearest to `target`, from the QR factors: the normal equations
/// would square the condition number.
fn solve(matrix: &Array, target: &Array) -> Array {
    let (q, r) = linalg::qr(matrix);
    linalg::solve_triangular(&r, &target.matmul(q), Triangle::UPPER)
}
