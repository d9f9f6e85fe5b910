//! The Euclidean norm, for elements whose squares may be out of range.

use tanjit_core::{ArrayType, Result, operands};
use tanjit_math::{Complex64, DType, Scalar};

use super::reduce::{Reduction, reduce, restore};
use crate::define::{DTypes, Defined, Definition, Over, after_batch, reduced_shape};
use crate::harness::Case;
use crate::{Array, where_};

/// The operand has at least 32 bits.
pub static NORM: Defined<Over> = Defined::new(|| {
    let meaning = "The Euclidean norm over axes, without needless overflow.";
    Definition::new("norm", meaning, DTypes::INEXACT)
        .types(|p: &Over, xs| {
            let [x] = operands(xs)?;
            DTypes::INEXACT.check(x.dtype())?;
            Ok(ArrayType::new(x.dtype().real(), &reduced_shape(x.shape(), &p.axes)?))
        })
        .expansion(|p, x| scaled_norm(&x[0], &p.axes))
        .jvp(|p, x, y, t| {
            let tangent = t[0].as_ref().expect("the only operand has a tangent");
            // At the origin this makes the derivatives of every order 0.
            let length = where_(y[0].equal(0), f64::INFINITY, &y[0]);
            let length = restore(&length, x[0].shape(), &p.axes)?;
            let terms = parts(&x[0]).zip(parts(tangent)).map(|(x, t)| x / &length * t);
            reduce(Reduction::Sum, &terms.sum(), &p.axes)
        })
        .batch(|p, x| norm(x[0].array(), &after_batch(&p.axes)))
        .cases(|_| {
            let rows = Case::new(|x| Ok(x[0].norm_over(-1))).min_rank(1);
            let stated = rows.clone().on([[[3e30f32, -4e30], [0.0, 0.0]]]).gives([5e30f32, 0.0]);
            [
                rows.clone(),
                stated.gradient([[0.6f32, -0.8], [0.0, 0.0]]),
                rows.on([[Complex64::new(3e200, 4e200)]]).gives(5e200).kinked(),
            ]
        })
});

/// The norm of `x`, which has at least 32 bits, over the ascending `axes`.
#[track_caller]
pub(crate) fn norm(x: &Array, axes: &[usize]) -> Result<Array> {
    NORM.bind(Over { axes: axes.into() }, [x])
}

/// Where the plain sum of squares overflows, or is so small that it has lost digits, the elements
/// are first scaled by a power of two that brings all that count into range.
fn scaled_norm(x: &Array, axes: &[usize]) -> Result<Array> {
    let dtype = x.dtype().real();
    let (least, shift) = if dtype == DType::F64 { (-900, 600) } else { (-100, 90) };
    let power = |exponent| Scalar::from_f64(dtype, 2f64.powi(exponent));
    let plain = reduce(Reduction::Sum, &parts(x).map(|x| x.square()).sum(), axes)?;
    let (is_small, is_large) = (plain.lt(power(least)), plain.equal(f64::INFINITY));
    let factor = |up: i32| where_(&is_small, power(up), where_(&is_large, power(-up), power(0)));
    let scale = restore(&factor(shift), x.shape(), axes)?;
    let scaled = reduce(Reduction::Sum, &parts(x).map(|x| (x * &scale).square()).sum(), axes)?;
    Ok(scaled.sqrt() * factor(-shift))
}

/// The real part, and the imaginary one if there is any.
pub(crate) fn parts(x: &Array) -> impl Iterator<Item = Array> {
    std::iter::once(x.real()).chain(x.dtype().is_complex().then(|| x.imag()))
}
