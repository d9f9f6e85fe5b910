//! Reorders the axes of an array.

use tanjit_core::{Result, Shape, ensure, operands};
use tanjit_expr::Indices;

use crate::Array;
use crate::define::{DTypes, Defined, Definition, after_batch, check_axes, prepend};
use crate::harness::Case;
use crate::simplify::{moved_splat, shape};
use crate::stablehlo::Attributes;

pub static TRANSPOSE: Defined<Shape> = Defined::new(|| {
    Definition::new("transpose", "Reorders the axes.", DTypes::ANY)
        .types(|order: &Shape, x| {
            let [x] = operands(x)?;
            check_axes(order, x.rank())?;
            ensure!(order.len() == x.rank(), Value, "expected {} axes, found {order:?}", x.rank());
            Ok(x.with_shape(&permuted(x.shape(), order)))
        })
        .reference_at(|order, x, index| x[0].element(&permuted(index, &inverse(order))))
        .kernel_at(|order, x, index| {
            x[0].at(&inverse(order).iter().map(|&k| index[k].clone()).collect::<Indices>())
        })
        .linear(|order, ct, _, _| transpose(ct, &inverse(order)))
        .batch(|order, x| transpose(x[0].array(), &prepend(0, &after_batch(order))))
        .simplify(|order, x| moved_splat(x[0], &permuted(shape(x[0]), order)))
        .stablehlo_attributes("stablehlo.transpose", |order| {
            Attributes::default().with("permutation", &order[..])
        })
        .cases(|_| {
            let order = |rank| (1..=rank).map(|axis| axis % rank).collect::<Shape>();
            let rotated = Case::new(move |x| transpose(&x[0], &order(x[0].ndim()))).min_rank(2);
            [rotated.clone(), rotated.on([[[1, 2, 3], [4, 5, 6]]]).gives([[1, 4], [2, 5], [3, 6]])]
        })
});

/// The array whose axis `k` is the axis `order[k]` of `x`.
#[track_caller]
pub fn transpose(x: &Array, order: &[usize]) -> Result<Array> {
    if order.iter().copied().eq(0..x.ndim()) {
        return Ok(x.clone());
    }
    TRANSPOSE.bind(order.into(), [x])
}

/// The items at these positions.
pub(crate) fn permuted(items: &[usize], positions: &[usize]) -> Shape {
    positions.iter().map(|&k| items[k]).collect()
}

/// The permutation that undoes `order`.
pub(crate) fn inverse(order: &[usize]) -> Shape {
    let mut inverse = Shape::from_slice(order);
    for (k, &axis) in order.iter().enumerate() {
        inverse[axis] = k;
    }
    inverse
}
