//! Takes evenly spaced elements at fixed positions.

use tanjit_core::{Result, Shape, ensure, operands};
use tanjit_expr::Indices;
use tanjit_math::Scalar;

use crate::define::{DTypes, Defined, Definition, prepend};
use crate::harness::Case;
use crate::stablehlo::Attributes;
use crate::{Array, lax};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Slice {
    pub(crate) starts: Shape,
    pub(crate) limits: Shape,
    pub(crate) strides: Shape,
}

pub static SLICE: Defined<Slice> = Defined::new(|| {
    Definition::new("slice", "Evenly spaced elements between fixed positions.", DTypes::ANY)
        .types(|Slice { starts, limits, strides }, x| {
            let [x] = operands(x)?;
            let complete = [starts, limits, strides].iter().all(|list| list.len() == x.rank());
            ensure!(complete, Value, "expected a start, a limit and a stride for each axis");
            let extent = |axis: usize| {
                let (start, limit, n) = (starts[axis], limits[axis], x.shape()[axis]);
                let inside = start <= limit && limit <= n;
                ensure!(inside, Index, "expected a range within 0..{n}, found {start}..{limit}");
                ensure!(strides[axis] > 0, Value, "expected a positive stride, found 0");
                Ok((limit - start).div_ceil(strides[axis]))
            };
            Ok(x.with_shape(&(0..x.rank()).map(extent).collect::<Result<Shape>>()?))
        })
        .reference_at(|p, x, index| {
            let source = |axis: usize| p.starts[axis] + index[axis] * p.strides[axis];
            x[0].element(&(0..index.len()).map(source).collect::<Shape>())
        })
        .kernel_at(|p, x, index| {
            let source =
                |axis: usize| &index[axis] * p.strides[axis] as i64 + p.starts[axis] as i64;
            x[0].at(&(0..index.len()).map(source).collect::<Indices>())
        })
        .linear(|p, ct, x, _| {
            let (mut low, mut high, mut interior) = (vec![], vec![], vec![]);
            for (axis, &count) in ct.shape().iter().enumerate() {
                let gap = if count > 1 { p.strides[axis] - 1 } else { 0 };
                let end = p.starts[axis] + count + count.saturating_sub(1) * gap;
                low.push(p.starts[axis] as isize);
                high.push((x[0].shape()[axis] - end) as isize);
                interior.push(gap);
            }
            lax::pad(ct, &Scalar::zero(ct.dtype()).into(), &low, &high, &interior)
        })
        .batch(|p, x| {
            let (starts, strides) = (prepend(0, &p.starts), prepend(1, &p.strides));
            slice(x[0].array(), &starts, &prepend(x[0].size(), &p.limits), &strides)
        })
        .stablehlo_attributes("stablehlo.slice", |p| {
            Attributes::default()
                .with("start_indices", &p.starts[..])
                .with("limit_indices", &p.limits[..])
                .with("strides", &p.strides[..])
        })
        .cases(|_| {
            let every = |stride| {
                Case::new(move |x| {
                    let starts: Shape = x[0].shape().iter().map(|&n| n.min(1)).collect();
                    slice(&x[0], &starts, x[0].shape(), &vec![stride; x[0].ndim()])
                })
            };
            let stated = every(2).on([[0.0, 1.0, 2.0, 3.0, 4.0]]).gives([1.0, 3.0]);
            [every(1).min_rank(1), every(3).min_rank(1), stated.gradient([0.0, 1.0, 0.0, 1.0, 0.0])]
        })
});

/// Along each axis, every `stride`-th element from `start` up to but not including `limit`.
#[track_caller]
pub fn slice(x: &Array, starts: &[usize], limits: &[usize], strides: &[usize]) -> Result<Array> {
    let all = |list: &[usize], value| list.len() == x.ndim() && list.iter().all(|&n| n == value);
    if limits == x.shape() && all(starts, 0) && all(strides, 1) {
        return Ok(x.clone());
    }
    SLICE.bind(Slice { starts: starts.into(), limits: limits.into(), strides: strides.into() }, [x])
}

/// The elements of `x` whose index along `axis` is in `range`.
pub(crate) fn slice_axis(x: &Array, axis: usize, range: std::ops::Range<usize>) -> Result<Array> {
    let (mut starts, mut limits) = (Shape::from_elem(0, x.ndim()), Shape::from_slice(x.shape()));
    (starts[axis], limits[axis]) = (range.start, range.end);
    slice(x, &starts, &limits, &Shape::from_elem(1, x.ndim()))
}
