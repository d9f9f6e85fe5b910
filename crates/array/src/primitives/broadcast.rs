//! Repeats an array along new or unit axes.

use tanjit_core::{Result, Shape, ensure, operands};
use tanjit_expr::{Indices, PrimExpr};

use crate::Array;
use crate::define::{DTypes, Defined, Definition, after_batch, check_axes, kept_axes, prepend};
use crate::harness::Case;
use crate::lax::{self, Reduction};
use crate::simplify::moved_splat;
use crate::stablehlo::Attributes;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Broadcast {
    shape: Shape,
    /// For each axis of the operand, the axis of the result that it becomes.
    pub(crate) axes: Shape,
}

pub static BROADCAST_IN_DIM: Defined<Broadcast> = Defined::new(|| {
    Definition::new("broadcast_in_dim", "Repeats an array along new or unit axes.", DTypes::ANY)
        .types(|Broadcast { shape, axes }, x| {
            let [x] = operands(x)?;
            check_axes(axes, shape.len())?;
            ensure!(axes.len() == x.rank(), Value, "expected {} axes, found {axes:?}", x.rank());
            let fits = x.shape().iter().zip(axes).all(|(&n, &axis)| n == 1 || n == shape[axis]);
            ensure!(fits, Type, "cannot broadcast to the axes {axes:?} of the shape {shape:?}");
            Ok(x.with_shape(shape))
        })
        .reference_at(|p, x, index| {
            let source = |(&n, &axis)| if n == 1 { 0 } else { index[axis] };
            x[0].element(&x[0].shape().iter().zip(&p.axes).map(source).collect::<Shape>())
        })
        .kernel_at(|p, x, index| {
            let source = |(&n, &axis): (_, &usize)| match n {
                1 => PrimExpr::index(0),
                _ => index[axis].clone(),
            };
            x[0].at(&x[0].shape().iter().zip(&p.axes).map(source).collect::<Indices>())
        })
        .linear(|p, ct, x, _| {
            let placed = x[0].shape().iter().zip(&p.axes);
            let kept: Shape = placed.filter(|&(&n, &a)| n == p.shape[a]).map(|(_, &a)| a).collect();
            let sum = lax::reduce(Reduction::Sum, ct, &kept_axes(p.shape.len(), &kept))?;
            let order: Shape =
                kept.iter().map(|a| kept.iter().filter(|&b| b < a).count()).collect();
            lax::reshape(&lax::transpose(&sum, &order)?, x[0].shape())
        })
        .batch(|p, x| {
            let (shape, axes) = (prepend(x[0].size(), &p.shape), prepend(0, &after_batch(&p.axes)));
            broadcast_in_dim(x[0].array(), &shape, &axes)
        })
        .simplify(
            |p, x| if x[0].literal().is_some() { Ok(None) } else { moved_splat(x[0], &p.shape) },
        )
        .stablehlo_attributes("stablehlo.broadcast_in_dim", |p| {
            Attributes::default().with("broadcast_dimensions", &p.axes[..])
        })
        .cases(|_| {
            let stacked = |x: &[Array]| {
                let axes: Shape = (1..=x[0].ndim()).collect();
                broadcast_in_dim(&x[0], &prepend(3, x[0].shape()), &axes)
            };
            let permuted = Case::new(|x| broadcast_in_dim(&x[0], &[3, 4, 5, 2], &[3, 2, 0]));
            let columns = Case::new(|x| broadcast_in_dim(&x[0], &[2, 3], &[0]));
            [
                Case::new(stacked),
                permuted.shapes(&[&[2, 1, 3]]),
                columns.on([[1.0, 2.0]]).gives([[1.0; 3], [2.0; 3]]).gradient([3.0; 2]),
            ]
        })
});

/// `x` repeated to fill `shape`. Its axis `k` becomes the result's axis `axes[k]`, and must have
/// that extent or 1.
#[track_caller]
pub fn broadcast_in_dim(x: &Array, shape: &[usize], axes: &[usize]) -> Result<Array> {
    if x.shape() == shape && axes.iter().copied().eq(0..shape.len()) {
        return Ok(x.clone());
    }
    BROADCAST_IN_DIM.bind(Broadcast { shape: shape.into(), axes: axes.into() }, [x])
}
