//! The math plugin: every elementwise operation, on every dtype and any number of lanes.
//!
//! Its operations are registered as `math.add`, `math.exp`, `math.cmp.ule` and so on. Their
//! normalizers fold constants, simplify as far as the [`Mode`] allows, and turn a call into a node
//! or an intrinsic where the language has one. A scalar operand is broadcast beside a vector.
//!
//! ```
//! # use tanjit_expr::{DType, Mode, Var, math};
//! # use tanjit_math::BinaryOp::Add;
//! let x = Var::new("x", DType::F32).expr();
//! let zero = x.like(0.0);
//! // The sum of -0 and +0 is +0, so only `nsz` lets the addition go.
//! assert_eq!(math::binary(Add, &x, &zero, Mode::NONE)?, &zero + &x);
//! assert_eq!(math::binary(Add, &x, &zero, Mode::NSZ)?, x);
//! # Ok::<(), tanjit_expr::Error>(())
//! ```

mod arithmetic;
mod fold;
mod normalize;
mod registry;
mod routines;
mod template;

use tanjit_math::{BinaryOp, DType, Mode, Predicate, UnaryOp};

use crate::{Error, Expr, PrimExpr, Result};
pub(crate) use arithmetic::regroup;
pub(crate) use registry::operations;
#[doc(hidden)]
pub use template::{Action, Signature, Step, Template};

/// The mode whose bits an integer literal gives.
pub fn mode_of(literal: &Expr) -> Result<Mode> {
    let bits = literal.as_literal().filter(|value| value.dtype().is_int()).ok_or_else(|| {
        Error::ill_typed(format!("expected an integer literal for a mode, found {literal}"))
    })?;
    bits.to_string().parse().map_err(|error: tanjit_math::Error| Error::new(error.to_string()))
}

/// `op(x)`. Fails if `op` does not accept the dtype.
pub fn unary(op: UnaryOp, x: &PrimExpr, mode: Mode) -> Result<PrimExpr> {
    registry::unary(op).call_prim([x], mode)
}

/// `op(a, b)`. Fails unless both have one dtype, which `op` accepts.
pub fn binary(op: BinaryOp, a: &PrimExpr, b: &PrimExpr, mode: Mode) -> Result<PrimExpr> {
    registry::binary(op).call_prim([a, b], mode)
}

/// Whether `a` and `b` stand in one of the relations of `predicate`. Fails unless both have one
/// dtype.
pub fn compare(predicate: Predicate, a: &PrimExpr, b: &PrimExpr, mode: Mode) -> Result<PrimExpr> {
    registry::compare(predicate).call_prim([a, b], mode)
}

/// `x` as a value of `dtype`, as [`Scalar::cast`](tanjit_math::Scalar::cast) converts it.
pub fn convert(x: &PrimExpr, dtype: DType, mode: Mode) -> Result<PrimExpr> {
    registry::convert().call_prim([x.into(), Expr::data_type(dtype)], mode)
}

/// `a * b + c`, rounded once if they are floats. Fails unless all have one dtype.
pub fn fma(a: &PrimExpr, b: &PrimExpr, c: &PrimExpr, mode: Mode) -> Result<PrimExpr> {
    registry::fma().call_prim([a, b, c], mode)
}
