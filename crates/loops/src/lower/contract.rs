//! The form for matrix products and their generalizations.

mod tiles;

use tanjit_core::{Result, Shape, ensure};
use tanjit_expr::{BinaryKind, Combiner, Indices, PrimExpr};
use tanjit_math::{DType, Mode, Scalar};

use self::tiles::Tiling;
use super::element::SHORT;
use super::reduce::joining;
use super::{Builder, Tensor};
use crate::audit::Optimization;

/// A product with fewer multiplications than this is a plain reduction, which fuses more freely.
const TILED: usize = 1 << 10;
/// So is one whose rows are shorter than this, which are unrolled.
const NARROWEST: usize = SHORT + 1;
/// A sum of this many terms repays writing its results one by one.
const LONG_SUM: usize = 64;
/// From this length on, folding the lanes of a row's sum costs little beside the sum.
const SHORT_ROW: usize = 128;
/// A matrix with more elements than this is not worth a second, transposed copy.
const CACHED: usize = 1 << 17;
/// The terms in each block of a very long sum.
const BLOCK: usize = 256;

/// Which axes of a product's two operands are paired.
#[derive(Clone, Copy, Debug)]
pub struct Contraction<'a> {
    /// The axes along which separate products are taken.
    pub batch: [&'a [usize]; 2],
    /// The axes that are summed over.
    pub contracted: [&'a [usize]; 2],
}

/// One operand, with its axes sorted into the three groups.
#[derive(Clone)]
struct Factor<'a> {
    tensor: Tensor,
    batch: &'a [usize],
    free: Shape,
    contracted: &'a [usize],
}

impl Factor<'_> {
    fn extents(&self, axes: &[usize]) -> Shape {
        axes.iter().map(|axis| self.tensor.shape()[*axis]).collect()
    }

    fn at(&self, batch: &[PrimExpr], free: &[PrimExpr], contracted: &[PrimExpr]) -> PrimExpr {
        let axes = self.batch.iter().chain(&self.free).chain(self.contracted);
        let mut index: Vec<_> = axes.zip(batch.iter().chain(free).chain(contracted)).collect();
        index.sort_unstable_by_key(|(axis, _)| **axis);
        self.tensor.at(&index.into_iter().map(|(_, entry)| entry.clone()).collect::<Indices>())
    }
}

/// Two factors, and how their elements are multiplied and summed.
struct Product<'a> {
    lhs: Factor<'a>,
    rhs: Factor<'a>,
    shape: Shape,
    sum: Combiner,
    multiply: BinaryKind,
    mode: Mode,
}

impl Builder {
    /// The sums of products of two tensors of one dtype. The result has the batch axes, then the
    /// other axes of `lhs`, then those of `rhs`. Floats narrower than f32 accumulate in f32.
    pub fn contract(
        &mut self,
        lhs: &Tensor,
        rhs: &Tensor,
        axes: &Contraction<'_>,
    ) -> Result<Tensor> {
        let dtype = lhs.dtype();
        ensure!(dtype == rhs.dtype(), Type, "cannot contract {dtype} with {}", rhs.dtype());
        let wide = match dtype {
            DType::Float(format) => DType::Float(format.to_native()),
            _ => dtype,
        };
        let mut factor = |side: usize, tensor: &Tensor| -> Result<Factor<'_>> {
            let (batch, contracted) = (axes.batch[side], axes.contracted[side]);
            let is_free = |axis: &usize| !batch.contains(axis) && !contracted.contains(axis);
            let free = (0..tensor.shape().len()).filter(is_free).collect();
            Ok(Factor { tensor: self.convert(tensor, wide)?, batch, free, contracted })
        };
        let (lhs, rhs) = (factor(0, lhs)?, factor(1, rhs)?);
        let product = Product::new(lhs, rhs, self.mode)?;
        // Even an unrolled product may round in two ways, since it may use FMA.
        self.footprint.has_sum |= dtype.is_inexact();
        let total = match self.swapped(&product)? {
            Some(total) => total,
            None => self.product(&product)?,
        };
        self.convert(&total, dtype)
    }

    fn product(&mut self, product: &Product<'_>) -> Result<Tensor> {
        if !product.is_worth_tiling() {
            return self.in_one_sum(product);
        }
        if let Some(total) = self.in_blocks(product)? {
            return Ok(total);
        }
        // A tile is bound by its arithmetic, so the two products in each part of a complex term join
        // the sum one by one.
        let Product { lhs, rhs, mode, .. } = product;
        let mode = if lhs.tensor.dtype().is_complex() { *mode | Mode::REASSOC } else { *mode };
        self.in_tiles(&Product::new(lhs.clone(), rhs.clone(), mode)?)
    }

    /// A product that is about to be transposed, as a view of the one with its factors exchanged.
    fn swapped(&mut self, product: &Product<'_>) -> Result<Option<Tensor>> {
        let Product { lhs, rhs, shape, .. } = product;
        let (rows, columns) = (lhs.batch.len(), lhs.batch.len() + lhs.free.len());
        if !product.is_worth_tiling() || self.axis_read_last(shape) != Some(columns - 1) {
            return Ok(None);
        }
        let swapped = Product::new(rhs.clone(), lhs.clone(), product.mode)?;
        if !swapped.is_worth_tiling() {
            return Ok(None);
        }
        let total = self.product(&swapped)?;
        self.symbols.audit.note(Optimization::SwappedProduct);
        let back =
            |i: &[PrimExpr]| Ok(total.at(&[&i[..rows], &i[columns..], &i[rows..columns]].concat()));
        self.element(shape, back).map(Some)
    }

    /// A very long sum as a batch of short ones, whose operands fit the cache and which threads can
    /// share. Nothing if the sum is short, or if the partial results would outweigh the operands.
    fn in_blocks(&mut self, product: &Product<'_>) -> Result<Option<Tensor>> {
        let Product { lhs, rhs, shape, sum, .. } = product;
        let count =
            |factor: &Factor<'_>, axes: &[usize]| factor.extents(axes).iter().product::<usize>();
        let (m, n, terms) = (count(lhs, &lhs.free), count(rhs, &rhs.free), product.terms());
        let extents = lhs.extents(lhs.contracted);
        let block = self.symbols.audit.scaled(BLOCK);
        let is_long = terms >= 8 * block && m * n <= (m + n) * block / 4;
        let Some(cut) = extents.iter().position(|extent| *extent > 1).filter(|_| is_long) else {
            return Ok(None);
        };
        let length = (block * extents[cut] / terms).max(1);
        let (blocks, left) = (extents[cut] / length, extents[cut] % length);

        let whole = self.blocks(product, cut, 0, [blocks, length])?;
        let rest = self.blocks(product, cut, blocks * length, [1, left])?;
        let read = |all: &Tensor, block: &PrimExpr, index: &[PrimExpr]| {
            all.at(&[std::slice::from_ref(block), index].concat())
        };
        let total = self
            .reduce(shape, &[blocks], sum, |index, along| Ok(vec![read(&whole, &along[0], index)]))?
            .remove(0);
        if left == 0 {
            return Ok(Some(total));
        }
        let both = |index: &[PrimExpr]| {
            sum.apply(&[total.at(index)], &[read(&rest, &PrimExpr::index(0), index)])
        };
        self.element(shape, |index| Ok(both(index)?.remove(0))).map(Some)
    }

    /// The product over each of `count` stretches of one contracted axis, along a new first axis.
    fn blocks(
        &mut self,
        product: &Product<'_>,
        cut: usize,
        start: usize,
        [count, length]: [usize; 2],
    ) -> Result<Tensor> {
        let factors = [&product.lhs, &product.rhs];
        let [lhs, rhs] = factors.map(|factor| {
            let (axis, mut shape) = (factor.contracted[cut], Shape::from(factor.tensor.shape()));
            shape[axis] = length;
            shape.insert(0, count);
            self.element(&shape, |blocked| {
                let mut index = Indices::from(&blocked[1..]);
                index[axis] = &blocked[0] * length as i64 + &index[axis] + start as i64;
                Ok(factor.tensor.at(&index))
            })
        });
        let shifted = |axes: &[usize]| axes.iter().map(|axis| axis + 1).collect::<Shape>();
        let batch = factors.map(|factor| [&[0], &shifted(factor.batch)[..]].concat());
        let contracted = factors.map(|factor| shifted(factor.contracted));
        let axes = Contraction {
            batch: [&batch[0], &batch[1]],
            contracted: [&contracted[0], &contracted[1]],
        };
        self.contract(&lhs?, &rhs?, &axes)
    }

    fn convert(&mut self, tensor: &Tensor, dtype: DType) -> Result<Tensor> {
        match tensor.dtype() == dtype {
            true => Ok(tensor.clone()),
            false => self.element(tensor.shape(), |index| Ok(tensor.at(index).cast(dtype))),
        }
    }

    fn in_one_sum(&mut self, product: &Product<'_>) -> Result<Tensor> {
        let Product { lhs, rhs, shape, sum, .. } = product;
        let (left, right) = (self.for_lanes(lhs, rhs)?, self.for_lanes(rhs, lhs)?);
        let read = |factor: &Factor<'_>,
                    packed: &Option<Tensor>,
                    batch: &[PrimExpr],
                    free: &[PrimExpr],
                    along: &[PrimExpr]| {
            let Some((packed, (last, others))) = packed.as_ref().zip(free.split_last()) else {
                return factor.at(batch, free, along);
            };
            packed.at(&[
                batch,
                others,
                &[PrimExpr::index(0), PrimExpr::index(0)],
                along,
                std::slice::from_ref(last),
            ]
            .concat())
        };
        let mut total = self.reduce(shape, &lhs.extents(lhs.contracted), sum, |index, along| {
            let (batch, free) = index.split_at(lhs.batch.len());
            let (rows, columns) = free.split_at(lhs.free.len());
            let (a, b) =
                (read(lhs, &left, batch, rows, along), read(rhs, &right, batch, columns, along));
            Ok(vec![product.term(a, b)?])
        })?;
        Ok(total.remove(0))
    }

    /// A matrix with short rows, transposed, if a loop multiplies it by one vector after another.
    /// The sums then run side by side in the lanes, and none has lanes to fold at its end.
    fn for_lanes(&mut self, matrix: &Factor<'_>, other: &Factor<'_>) -> Result<Option<Tensor>> {
        let (free, shape) = (matrix.extents(&matrix.free), matrix.tensor.shape());
        let is_invariant =
            matrix.tensor.id().is_some_and(|id| self.symbols.values[id].depth < self.depth());
        let is_short =
            |axis: usize| axis + 1 == shape.len() && (5..SHORT_ROW).contains(&shape[axis]);
        let has_short_rows = matches!(matrix.contracted, [axis] if is_short(*axis));
        match free.last() {
            Some(&rows @ NARROWEST..)
                if is_invariant
                    && has_short_rows
                    && other.free.is_empty()
                    && (1..=CACHED).contains(&shape.iter().product()) =>
            {
                self.pack(matrix, &Tiling::new(free.clone(), free.len() - 1, rows)).map(Some)
            }
            _ => Ok(None),
        }
    }
}

impl<'a> Product<'a> {
    fn new(lhs: Factor<'a>, rhs: Factor<'a>, mode: Mode) -> Result<Self> {
        let (dtype, mode) = (lhs.tensor.dtype(), mode | Mode::CONTRACT);
        let (add, multiply) = match dtype {
            DType::Bool => (BinaryKind::Or, BinaryKind::And),
            _ => (BinaryKind::Add, BinaryKind::Mul),
        };
        let sum = joining(add, Scalar::zero(dtype), mode)?;
        let shape = [lhs.extents(lhs.batch), lhs.extents(&lhs.free), rhs.extents(&rhs.free)]
            .concat()
            .into();
        Ok(Self { lhs, rhs, shape, sum, multiply, mode })
    }

    fn term(&self, a: PrimExpr, b: PrimExpr) -> tanjit_expr::Result<PrimExpr> {
        PrimExpr::binary(self.multiply, a, b, self.mode)
    }

    fn terms(&self) -> usize {
        self.lhs.extents(self.lhs.contracted).iter().product()
    }

    /// The free axis of `rhs` that the vectors of a tile run along: the last, unless that is short.
    fn lane_axis(&self) -> Option<usize> {
        let columns = self.rhs.extents(&self.rhs.free);
        let is_wide = |axis: &usize| columns[*axis] >= NARROWEST;
        let longest = (0..columns.len()).max_by_key(|axis| columns[*axis]);
        let last = columns.len().checked_sub(1).filter(is_wide);
        last.or(longest.filter(is_wide).filter(|_| self.terms() >= LONG_SUM))
    }

    fn is_worth_tiling(&self) -> bool {
        let rows: usize = self.lhs.extents(&self.lhs.free).iter().product();
        let products = self.shape.iter().product::<usize>().saturating_mul(self.terms());
        rows > 1 && self.terms() > SHORT && products >= TILED && self.lane_axis().is_some()
    }
}
