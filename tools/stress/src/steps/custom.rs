//! Steps that bring derivative rules of their own.

use tanjit_array::{Array, Callback};
use tanjit_core::{OrRaise, Value, custom_jvp, custom_vjp, smallvec};
use tanjit_math::{DType, UnaryOp};

use super::Made;
use crate::scope::{Scope, Spelling};

/// The rules are the true ones, so the unrolled spelling can do without them.
pub fn custom(scope: &mut Scope<'_>, x: Array) -> Made {
    let x = if x.dtype().is_float() { x } else { scope.operand(DType::F64, x.shape())? };
    let is_sine = scope.choices.one_in(2) && !scope.setting.is_exact();
    Ok(vec![match (scope.spelling, is_sine) {
        (Spelling::Unrolled, true) => x.sin(),
        (Spelling::Unrolled, false) => -x,
        (Spelling::Structured, true) => sine(&x),
        (Spelling::Structured, false) => negated(&x),
    }])
}

fn sine(x: &Array) -> Array {
    custom_vjp(|x: &Array| x.sin(), |x| (sine(x), x.cos()), |slope, cotangent| slope * cotangent)(x)
}

/// Computes `-x` on the host, where no derivative can follow.
fn negated(x: &Array) -> Array {
    let on_host = |x: &Array| {
        let negate = Callback::new(|inputs| {
            let element = |i| UnaryOp::Neg.eval(inputs[0].element(i));
            Ok(smallvec![Value::from_fn(inputs[0].ty().array()?.clone(), element)?])
        });
        let results = negate.call_pure(&[x.clone().into()], &[x.value().ty().clone()]);
        Array::try_from(results.or_raise().remove(0)).or_raise()
    };
    custom_jvp(on_host, |x, tangent| (negated(x), -tangent))(x)
}
