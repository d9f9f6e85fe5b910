//! The rules that all reductions share.

use tanjit_core::{ArrayType, Result, Shape, Type, ensure, operands};
use tanjit_math::{DType, Scalar};

use super::{DTypes, Definition, OneOrMany, Shared, after_batch, check_axes, emit_as};
use crate::Array;
use crate::harness::Case;
use crate::numpy::promote::promote;
use crate::numpy::reduce::Axes;
use crate::primitives::convert::cast;
use crate::primitives::reduce::accumulator;
use crate::stablehlo::Attributes;

/// The parameters of a reduction.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Over {
    /// The axes that it removes, in ascending order.
    pub axes: Shape,
}

impl Definition<Over> {
    /// A reduction of one operand, complete but for its derivative and its test cases. Elements are
    /// joined by `combine` in any order, and `identity` must leave any element unchanged.
    pub fn reduction(
        name: &'static str,
        meaning: &'static str,
        dtypes: DTypes,
        identity: impl Fn(DType) -> Scalar + Shared,
        combine: impl Fn(&Array, &Array) -> Result<Array> + Shared,
    ) -> Self {
        let mut definition = Self::new(name, meaning, dtypes);
        definition.batch = Some(Box::new(|this, p, xs| {
            Ok(this.bind(Over { axes: after_batch(&p.axes) }, [xs[0].array()])?.into_list())
        }));
        definition
            .types(move |p, xs| {
                let [x] = operands(xs)?;
                dtypes.check(x.dtype())?;
                ensure!(p.axes.is_sorted(), Value, "expected ascending axes, found {:?}", p.axes);
                Ok(x.with_shape(&reduced_shape(x.shape(), &p.axes)?))
            })
            .stablehlo_with("stablehlo.reduce", move |p, e, xs, ys| {
                let dtype = e.dtype(xs[0]);
                let element = Type::from(ArrayType::scalar(dtype));
                let body = e.region_with(&[element.clone(), element], |e, pair| {
                    emit_as(e, pair, |pair| combine(&pair[0], &pair[1]))
                })?;
                let operands = [xs[0], e.constant(identity(dtype))?];
                let axes = Attributes::default().with("dimensions", &p.axes[..]);
                e.op_with_regions("stablehlo.reduce", &operands, axes, vec![body], ys)
            })
    }

    /// Applies the reduction. Floats narrower than f32 are joined as f32, and rounded at the end.
    #[track_caller]
    pub fn bind_over(&'static self, x: &Array, axes: &[usize]) -> Result<Array> {
        let mut over = Over { axes: axes.into() };
        over.axes.sort_unstable();
        cast(&self.bind(over, [&cast(x, accumulator(x.dtype()))?])?, x.dtype())
    }

    /// The function that users call for a reduction: axes may count from the end, and be kept.
    #[track_caller]
    pub fn apply_over(&'static self, x: &Array, axes: impl Into<Axes>) -> Array {
        axes.into().reduce(self.name, x, |axes| {
            self.bind_over(&promote(std::slice::from_ref(x), self.dtypes)?[0], axes)
        })
    }

    /// Test cases that reduce operands of every shape over all their axes, over the first one, and
    /// over the last one.
    pub fn axis_cases(&'static self) -> [Case; 3] {
        let over = move |axes: fn(usize) -> std::ops::Range<usize>| {
            Case::new(move |x| self.bind_over(&x[0], &Vec::from_iter(axes(x[0].ndim()))))
        };
        [over(|rank| 0..rank), over(|_| 0..1).min_rank(2), over(|rank| rank - 1..rank).min_rank(2)]
    }
}

/// The axes below `rank` that are not among `axes`.
pub fn kept_axes(rank: usize, axes: &[usize]) -> Shape {
    (0..rank).filter(|axis| !axes.contains(axis)).collect()
}

/// `shape` without `axes`.
pub(crate) fn reduced_shape(shape: &[usize], axes: &[usize]) -> Result<Shape> {
    check_axes(axes, shape.len())?;
    Ok(kept_axes(shape.len(), axes).iter().map(|&axis| shape[axis]).collect())
}

/// The row-major positions of all elements whose indices are zero but along `axes`.
pub(crate) fn offsets(shape: &[usize], axes: &[usize]) -> Vec<usize> {
    axes.iter().fold(vec![0], |offsets, &axis| {
        let stride: usize = shape[axis + 1..].iter().product();
        offsets.iter().flat_map(|at| (0..shape[axis]).map(move |i| at + i * stride)).collect()
    })
}

/// Joins the terms at these positions as a balanced tree, which keeps rounding errors small.
pub(crate) fn pairwise<T>(
    terms: std::ops::Range<usize>,
    term: &impl Fn(usize) -> T,
    combine: &impl Fn(T, T) -> T,
) -> Option<T> {
    if terms.len() < 2 {
        return terms.map(term).next();
    }
    let middle = terms.start + terms.len() / 2;
    let left = pairwise(terms.start..middle, term, combine)?;
    Some(combine(left, pairwise(middle..terms.end, term, combine)?))
}
