//! Chooses between two arrays, element by element.

use tanjit_core::{Result, ensure, operands};
use tanjit_expr::PrimExpr;

use crate::define::{DTypes, Defined, Definition, common_type, elementwise_shape};
use crate::harness::Case;
use crate::simplify::{array, guarded_updates, shape, splat};
use crate::{Array, where_};

pub static SELECT: Defined = Defined::new(|| {
    Definition::elementwise("select", "`a` where the condition holds, else `b`.", DTypes::ANY, 3)
        .types(|_, x| {
            let [condition, a, b] = operands(x)?;
            ensure!(condition.dtype().is_bool(), Type, "expected a condition of bools");
            Ok(common_type(&[a, b])?.with_shape(elementwise_shape(x)?))
        })
        .scalar(|_, x| if x[0].to_bool() { x[1] } else { x[2] })
        .expression(|_, x, _| Ok(PrimExpr::select(&x[0], &x[1], &x[2])))
        .linear(|_, ct, x, k| match k {
            1 => Ok(where_(x[0].known()?, ct, 0)),
            _ => Ok(where_(x[0].known()?, 0, ct)),
        })
        .simplify(|_, x| {
            let chosen = match splat(x[0]) {
                Some(flag) => x[if flag.to_bool() { 1 } else { 2 }],
                None if x[1] == x[2] => x[1],
                None => return guarded_updates(x[0], x[1], x[2]),
            };
            let whole = x.iter().map(|&x| shape(x)).max_by_key(|shape| shape.len());
            Ok(Some(array(chosen).broadcast_to(whole.unwrap_or_default())))
        })
        .stablehlo("stablehlo.select")
        .cases(|op| {
            let lesser = Case::new(|x| select(&x[0].lt(&x[1]), &x[0], &x[1]));
            let given = [Array::from([true, false]), [1.0, f64::NAN].into(), Array::scalar(7.0)];
            let stated = op.case(()).on(given).gives([1.0, 7.0]).gradient([1.0, 0.0]).gradient(1.0);
            [lesser.operands(2).elementwise(), stated]
        })
});

/// `on_true` where `condition` holds, and elsewhere `on_false`. Any operand may have rank 0.
#[track_caller]
pub fn select(condition: &Array, on_true: &Array, on_false: &Array) -> Result<Array> {
    SELECT.bind((), [condition, on_true, on_false])
}
