//! Comparisons, by any of the 16 predicates.

use tanjit_core::Result;
use tanjit_expr::math;
use tanjit_math::Predicate;

use crate::define::{DTypes, Defined, Definition, emit_as};
use crate::harness::Case;
use crate::stablehlo::{Attribute, Attributes};
use crate::{Array, lax};

pub static COMPARE: Defined<Predicate> = Defined::new(|| {
    Definition::comparison("compare", "Whether a predicate holds for `a` and `b`.", DTypes::ANY)
        .scalar(|p: &Predicate, x| p.eval(x[0], x[1]))
        .expression(|&p, x, mode| math::compare(p, &x[0], &x[1], mode))
        .stablehlo_with("stablehlo.compare", |&p, e, x, y| {
            let complex = e.dtype(x[0]).is_complex();
            let case = match p {
                Predicate::Eq => "EQ",
                Predicate::Une => "NE",
                Predicate::Lt if !complex => "LT",
                Predicate::Le if !complex => "LE",
                Predicate::Gt if !complex => "GT",
                Predicate::Ge if !complex => "GE",
                _ => return emit_as(e, x, |x| by_outcomes(p, &x[0], &x[1])),
            };
            let direction = Attribute::Enum { kind: "comparison_direction", case };
            let attributes = Attributes::default().with("comparison_direction", direction);
            e.elementwise("stablehlo.compare", x, attributes, y)
        })
        .cases(|op| {
            let all = move |x: &[Array]| Predicate::ALL.iter().map(|&p| op.bind(p, x)).collect();
            let all = Case::new::<Vec<Array>>(all).operands(2).elementwise();
            let (a, b) = ([1.0, 2.0, 3.0, f64::NAN], [2.0; 4]);
            let stated = |p, holds: [bool; 4]| op.case(p).on([a, b]).gives(holds);
            let (ne, ule) = ([true, false, true, false], [true, true, false, true]);
            [all, stated(Predicate::Ne, ne), stated(Predicate::Ule, ule)]
        })
});

/// Whether `predicate` holds, element by element. Complex numbers are ordered by their real parts,
/// then by their imaginary parts.
#[track_caller]
pub fn compare(predicate: Predicate, a: &Array, b: &Array) -> Result<Array> {
    COMPARE.bind(predicate, [a, b])
}

/// A predicate as the union of the outcomes that it accepts.
fn by_outcomes(predicate: Predicate, a: &Array, b: &Array) -> Result<Array> {
    let unordered = a.is_nan() | b.is_nan();
    let less = |a: &Array, b: &Array| match a.dtype().is_complex() {
        true => {
            let (x, y) = (a.real(), b.real());
            !&unordered & (x.lt(&y) | (x.equal(y) & a.imag().lt(b.imag())))
        }
        false => a.lt(b),
    };
    let outcomes = [a.equal(b), less(a, b), less(b, a), unordered.clone()];
    let accepted = (0..).zip(outcomes).filter(|(bit, _)| predicate.mask() >> bit & 1 == 1);
    let union = accepted.map(|(_, outcome)| outcome).reduce(|a, b| a | b);
    union.map_or_else(|| lax::broadcast_in_dim(&false.into(), unordered.shape(), &[]), Ok)
}
