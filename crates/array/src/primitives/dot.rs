//! The general product of two arrays: batched, and summed over any axes.

use tanjit_core::{Result, Shape, Value, ensure, operands};
use tanjit_loops::Contraction;
use tanjit_math::{BinaryOp, DType, Scalar};

use super::convert::cast;
use super::reduce::accumulator;
use super::transpose::{inverse, permuted};
use crate::define::{
    DTypes, Defined, Definition, after_batch, check_axes, common_type, kept_axes, offsets,
    pairwise, prepend, total,
};
use crate::harness::Case;
use crate::stablehlo::precision;
use crate::stablehlo::{Attribute, Attributes};
use crate::{Array, lax};

/// The roles of the axes in [`dot_general`]. Axes are paired in the order in which they are listed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct DotDimensions {
    /// The axes of the first operand that are summed over.
    pub lhs_contracting: Vec<usize>,
    /// Their partners in the second operand.
    pub rhs_contracting: Vec<usize>,
    /// The axes of the first operand along which separate products are taken.
    pub lhs_batch: Vec<usize>,
    /// Their partners in the second operand.
    pub rhs_batch: Vec<usize>,
}

/// The roles of one operand's axes.
struct Side {
    batch: Shape,
    free: Shape,
    summed: Shape,
}

impl DotDimensions {
    fn sides(&self, lhs_rank: usize, rhs_rank: usize) -> [Side; 2] {
        let side = |rank, batch: &[usize], summed: &[usize]| {
            let mut free = kept_axes(rank, batch);
            free.retain(|axis| !summed.contains(axis));
            Side { batch: batch.into(), free, summed: summed.into() }
        };
        [
            side(lhs_rank, &self.lhs_batch, &self.lhs_contracting),
            side(rhs_rank, &self.rhs_batch, &self.rhs_contracting),
        ]
    }

    fn new([lhs_batch, rhs_batch]: [&[usize]; 2], [lhs, rhs]: [&[usize]; 2]) -> Self {
        let (lhs_batch, rhs_batch) = (lhs_batch.into(), rhs_batch.into());
        Self { lhs_contracting: lhs.into(), rhs_contracting: rhs.into(), lhs_batch, rhs_batch }
    }
}

pub static DOT_GENERAL: Defined<DotDimensions> = Defined::new(|| {
    Definition::new("dot_general", "Sums of products over paired axes, in batches.", DTypes::ANY)
        .types(|p: &DotDimensions, xs| {
            let [a, b] = operands(xs)?;
            let [left, right] = p.sides(a.rank(), b.rank());
            for (x, side) in [(a, &left), (b, &right)] {
                check_axes(&[&side.batch[..], &side.summed].concat(), x.rank())?;
            }
            let (a, b) = (|axes| permuted(a.shape(), axes), |axes| permuted(b.shape(), axes));
            let pairs =
                [("batch", &left.batch, &right.batch), ("summed", &left.summed, &right.summed)];
            for (role, a, b) in pairs.map(|(role, left, right)| (role, a(left), b(right))) {
                ensure!(a == b, Type, "expected equal {role} extents, found {a:?} and {b:?}");
            }
            Ok(common_type(xs)?
                .with_shape(&[&a(&left.batch)[..], &a(&left.free), &b(&right.free)].concat()))
        })
        .reference(|p, x, y| {
            let sides = p.sides(x[0].ndim(), x[1].ndim());
            let along =
                |role: fn(&Side) -> &Shape| [0, 1].map(|k| offsets(x[k].shape(), role(&sides[k])));
            let (batch, summed) = (along(|side| &side.batch), along(|side| &side.summed));
            let [rows, columns] = along(|side| &side.free);
            let [a, b] = [0, 1].map(|k| Vec::from_iter(x[k].scalars()));
            let element = |at: usize| {
                let (row, column) = (at / columns.len() % rows.len(), at % columns.len());
                let matrix = at / columns.len() / rows.len();
                let (i, j) = (batch[0][matrix] + rows[row], batch[1][matrix] + columns[column]);
                let term = |k: usize| BinaryOp::Mul.eval(a[i + summed[0][k]], b[j + summed[1][k]]);
                let sum = pairwise(0..summed[0].len(), &term, &|a, b| BinaryOp::Add.eval(a, b));
                sum.unwrap_or(Scalar::zero(y[0].dtype()))
            };
            Array::try_from(Value::from_fn(y[0].clone(), element)?)
        })
        .kernel(|p, b, x, _| {
            let batch = [&p.lhs_batch[..], &p.rhs_batch];
            let contracted = [&p.lhs_contracting[..], &p.rhs_contracting];
            b.contract(&x[0], &x[1], &Contraction { batch, contracted })
        })
        .jvp(|p, x, _, t| {
            let from_a = t[0].as_ref().map(|t| DOT_GENERAL.bind(p.clone(), [t, &x[1]]));
            let from_b = t[1].as_ref().map(|t| DOT_GENERAL.bind(p.clone(), [&x[0], t]));
            Ok(total([from_a.transpose()?, from_b.transpose()?]))
        })
        .transpose(|p, ct, x, k| {
            let sides = p.sides(x[0].shape().len(), x[1].shape().len());
            let (own, other, known) = (&sides[k], &sides[1 - k], x[1 - k].known()?);
            let batch: Shape = (0..own.batch.len()).collect();
            let first = batch.len() + if k == 0 { own.free.len() } else { 0 };
            let shared: Shape = (first..first + other.free.len()).collect();
            // The summed axes come out in the order in which the other operand has them.
            let mut pairs: Vec<_> = other.summed.iter().zip(&own.summed).collect();
            pairs.sort_unstable();
            let summed: Shape = pairs.into_iter().map(|(_, &axis)| axis).collect();
            // With the operands in their old places, a plain matrix product needs no transpose.
            let (product, axes) = if k == 0 {
                let p = DotDimensions::new([&batch, &other.batch], [&shared, &other.free]);
                (DOT_GENERAL.bind(p, [ct, known])?, [&own.batch[..], &own.free, &summed])
            } else {
                let p = DotDimensions::new([&other.batch, &batch], [&other.free, &shared]);
                (DOT_GENERAL.bind(p, [known, ct])?, [&own.batch[..], &summed, &own.free])
            };
            lax::transpose(&product, &inverse(&axes.concat()))
        })
        .batch(|p, x| {
            let mut sides = p.sides(x[0].shape().len(), x[1].shape().len());
            for (side, _) in sides.iter_mut().zip(x).filter(|(_, x)| x.is_mapped()) {
                (side.batch, side.summed) = (after_batch(&side.batch), after_batch(&side.summed));
            }
            let product = |k: usize, batch: [&[usize]; 2]| {
                let p = DotDimensions::new(batch, [&sides[k].summed, &sides[1 - k].summed]);
                DOT_GENERAL.bind(p, [x[k].array(), x[1 - k].array()])
            };
            if x[0].is_mapped() && x[1].is_mapped() {
                return product(0, [&prepend(0, &sides[0].batch), &prepend(0, &sides[1].batch)]);
            }
            // The batch becomes more rows of one larger product.
            let k = usize::from(x[1].is_mapped());
            let rows = product(k, [&sides[k].batch, &sides[1 - k].batch])?;
            let new = sides[k].batch.len();
            let others = new + 1 + sides[k].free.len();
            let mut free = [new + 1..others, others..rows.ndim()];
            free.swap(0, k);
            let order = [new].into_iter().chain(0..new).chain(free.into_iter().flatten());
            lax::transpose(&rows, &order.collect::<Shape>())
        })
        .stablehlo_attributes("stablehlo.dot_general", |p| {
            let fields = Attributes::default()
                .with("lhs_batching_dimensions", &p.lhs_batch[..])
                .with("rhs_batching_dimensions", &p.rhs_batch[..])
                .with("lhs_contracting_dimensions", &p.lhs_contracting[..])
                .with("rhs_contracting_dimensions", &p.rhs_contracting[..]);
            let numbers = Attribute::Record { name: "stablehlo.dot", fields };
            precision(Attributes::default().with("dot_dimension_numbers", numbers))
        })
        .cases(|_| {
            let case = |batch, summed, shapes: [&[usize]; 2]| {
                let p = DotDimensions::new(batch, summed);
                Case::new(move |x| dot_general(&x[0], &x[1], &p, x[0].dtype())).shapes(&shapes)
            };
            let none: [&[usize]; 2] = [&[], &[]];
            [
                case(none, [&[1], &[0]], [&[3, 5], &[5, 19]]).like_pytorch("matmul"),
                case(none, [&[0], &[0]], [&[19], &[19]]),
                case(none, none, [&[], &[3]]),
                case(none, [&[1], &[0]], [&[2, 0], &[0, 3]]),
                case([&[2], &[0]], [&[3, 0], &[1, 3]], [&[2, 5, 3, 4], &[3, 4, 6, 2]]),
            ]
        })
});

/// The sums of products of `a` and `b` over their paired contracting axes. The result has the batch
/// axes, then the other axes of `a`, then those of `b`. It is computed in a dtype that holds both
/// operands and `dtype`, and for floats in at least f32, and then converted to `dtype`.
#[track_caller]
pub fn dot_general(a: &Array, b: &Array, axes: &DotDimensions, dtype: DType) -> Result<Array> {
    let wide = accumulator(a.dtype().promote(b.dtype()).promote(dtype));
    cast(&DOT_GENERAL.bind(axes.clone(), [&cast(a, wide)?, &cast(b, wide)?])?, dtype)
}
