//! Reverses the order of the elements along axes.

use tanjit_core::{Result, Shape, operands};
use tanjit_expr::Indices;

use crate::Array;
use crate::define::{DTypes, Defined, Definition, after_batch, check_axes};
use crate::harness::Case;
use crate::stablehlo::Attributes;

pub static REVERSE: Defined<Shape> = Defined::new(|| {
    Definition::new("reverse", "Reverses the order of the elements along axes.", DTypes::ANY)
        .types(|axes: &Shape, x| {
            let [x] = operands(x)?;
            check_axes(axes, x.rank())?;
            Ok((*x).clone())
        })
        .reference_at(|axes, x, index| {
            let mut index = Shape::from_slice(index);
            axes.iter().for_each(|&axis| index[axis] = x[0].shape()[axis] - 1 - index[axis]);
            x[0].element(&index)
        })
        .kernel_at(|axes, x, index| {
            let mut index = Indices::from(index);
            axes.iter().for_each(|&k| index[k] = x[0].shape()[k] as i64 - 1 - &index[k]);
            x[0].at(&index)
        })
        .linear(|axes, ct, _, _| reverse(ct, axes))
        .batch(|axes, x| reverse(x[0].array(), &after_batch(axes)))
        .stablehlo_attributes("stablehlo.reverse", |axes| {
            Attributes::default().with("dimensions", &axes[..])
        })
        .cases(|_| {
            let last = Case::new(|x| reverse(&x[0], &[x[0].ndim() - 1])).min_rank(1);
            let outer = Case::new(|x| reverse(&x[0], &[1, 0])).min_rank(2);
            [last.clone(), outer, last.on([[[1, 2], [3, 4]]]).gives([[2, 1], [4, 3]])]
        })
});

/// `x` back to front along each of `axes`.
#[track_caller]
pub fn reverse(x: &Array, axes: &[usize]) -> Result<Array> {
    if axes.is_empty() { Ok(x.clone()) } else { REVERSE.bind(axes.into(), [x]) }
}
