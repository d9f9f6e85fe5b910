//! Keeps two computations in one loop, so that they share their common subexpressions.

use tanjit_core::OrRaise;
use tanjit_expr::{PrimExpr, Var};

use crate::Array;
use crate::define::{DTypes, Defined, Definition};

/// `tanh(x)` and `tanh_slope(x)` differ only in their last operations, but neither reads the other,
/// so fusion need not join them. The kernel of `beside(tanh_slope(x), tanh(x))` reads both. Its
/// read of the second is dead, and is gone before code is generated.
pub static BESIDE: Defined = Defined::new(|| {
    Definition::binary("beside", "`a`, if possible computed in the loop of `b`.", DTypes::INEXACT)
        .scalar(|_, x| x[0])
        .expression(|_, x, _| Ok(PrimExpr::let_in(&Var::new("unused", x[1].ty()), &x[1], &x[0])))
        .jvp(|_, _, _, t| Ok(t[0].clone()))
        .stablehlo_as("its first operand", |_, x| Ok(x[0].clone()))
        .cases(|op| {
            [op.case(()), op.case(()).on([2.0, 3.0]).gives(2.0).gradient(1.0).gradient(0.0)]
        })
});

/// `a`, for operands of one type.
pub(super) fn beside(a: &Array, b: &Array) -> Array {
    BESIDE.bind((), [a, b]).or_raise()
}
