//! The form for matrix products and their generalizations.

use smallvec::smallvec;
use tanjit_core::{Result, Shape, ensure};
use tanjit_expr::{BinaryKind, Combiner, Indices, PrimExpr, Var};
use tanjit_math::{DType, Mode, Scalar};

use super::{Builder, Tensor, ill_formed};
use crate::program::{Axes, Point, Role, Stage, StageKind};

/// A product with fewer multiplications than this is a plain reduction, which fuses more freely.
const TILED: usize = 1 << 10;
/// So is one whose rows are shorter than this.
const NARROWEST: usize = 6;
/// From this length on, folding the lanes of a row's sum costs little beside the sum.
const SHORT_ROW: usize = 128;
/// The terms in each block of a very long sum.
const BLOCK: usize = 256;
/// The bytes of packed panels that stay in the second-level cache while all rows pass over them.
const RESIDENT: usize = 1 << 17;

/// Which axes of a product's two operands are paired.
#[derive(Clone, Copy, Debug)]
pub struct Contraction<'a> {
    /// The axes along which separate products are taken.
    pub batch: [&'a [usize]; 2],
    /// The axes that are summed over.
    pub contracted: [&'a [usize]; 2],
}

/// One operand, with its axes sorted into the three groups.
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

/// One of a factor's free axes, cut into pieces of equal length. The last piece overlaps the one
/// before it and computes the same values again, so that no piece needs a mask.
struct Tiling {
    /// The extents of the free axes, with the number of pieces in place of the one that is cut.
    grid: Shape,
    axis: usize,
    extent: usize,
    length: usize,
}

impl Tiling {
    fn new(mut grid: Shape, axis: usize, length: usize) -> Self {
        let extent = grid[axis];
        grid[axis] = extent.div_ceil(length);
        Self { grid, axis, extent, length: length.min(extent) }
    }

    /// The index into the free axes of position `within` of a piece.
    fn index(&self, piece: &[PrimExpr], within: PrimExpr) -> Indices {
        let mut index = Indices::from(piece);
        let start =
            (&piece[self.axis] * self.length as i64).min((self.extent - self.length) as i64);
        index[self.axis] = start + within;
        index
    }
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
        let product =
            Product::new(factor(0, lhs)?, factor(1, rhs)?, self.mode).map_err(ill_formed)?;
        let total = match product.is_worth_tiling() {
            true => self.in_blocks(&product)?.map_or_else(|| self.in_tiles(&product), Ok)?,
            false => self.in_one_sum(&product)?,
        };
        self.convert(&total, dtype)
    }

    /// A very long sum as a batch of short ones, whose operands fit the cache and which threads can
    /// share. Nothing if the sum is short, or if the partial results would outweigh the operands.
    fn in_blocks(&mut self, product: &Product<'_>) -> Result<Option<Tensor>> {
        let Product { lhs, rhs, shape, sum, .. } = product;
        let count =
            |factor: &Factor<'_>, axes: &[usize]| factor.extents(axes).iter().product::<usize>();
        let (m, n, terms) =
            (count(lhs, &lhs.free), count(rhs, &rhs.free), count(lhs, lhs.contracted));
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
            packed
                .at(&[batch, others, &[PrimExpr::index(0)], along, std::slice::from_ref(last)]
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
        let has_short_rows = matches!(matrix.contracted, [axis] if axis + 1 == shape.len() && (5..SHORT_ROW).contains(&shape[*axis]));
        match free.last() {
            Some(&rows @ NARROWEST..)
                if is_invariant
                    && has_short_rows
                    && other.free.is_empty()
                    && !shape.contains(&0) =>
            {
                self.pack(matrix, &Tiling::new(free.clone(), free.len() - 1, rows)).map(Some)
            }
            _ => Ok(None),
        }
    }

    /// Keeps a tile of the result, a few rows by a few vectors, in registers for the whole sum. Each
    /// step loads the vectors from a packed panel of `rhs`, and one element of `lhs` for each row.
    fn in_tiles(&mut self, product: &Product<'_>) -> Result<Tensor> {
        let Product { lhs, rhs, shape, sum, .. } = product;
        let dtype = lhs.tensor.dtype();
        let (rows, columns) = self.tilings(product);
        let panels = self.pack(rhs, &columns)?;

        let mut axes = Axes::new();
        let batch = self.extend_axes(&mut axes, &lhs.extents(lhs.batch), Role::Independent)?;
        let packed_bytes = panels.shape()[batch.len()..].iter().product::<usize>() * dtype.size();
        let resident = self.symbols.audit.scaled(RESIDENT);
        let mut grid =
            |tiling: &Tiling| self.extend_axes(&mut axes, &tiling.grid, Role::Independent);
        // With the panels outermost, fusion packs each just before its use, in a thread's scratch.
        let (tile, panel) =
            if packed_bytes > resident && columns.grid.iter().product::<usize>() >= 4 {
                let panel = grid(&columns)?;
                (grid(&rows)?, panel)
            } else {
                (grid(&rows)?, grid(&columns)?)
            };
        let lane = self.extend_axes(&mut axes, &[columns.length], Role::Independent)?;
        let vector = Some(axes.len() - 1);
        let along = self.extend_axes(&mut axes, &lhs.extents(lhs.contracted), Role::Reduced)?;

        let right = panels.at(&[&batch[..], &panel, &along, &lane].concat());
        let point = |row: usize| {
            let row = rows.index(&tile, PrimExpr::index(row as i64));
            let term =
                product.term(lhs.at(&batch, &row, &along), right.clone()).map_err(ill_formed)?;
            let index =
                batch.iter().cloned().chain(row).chain(columns.index(&panel, lane[0].clone()));
            let (index, term) = self.resolve(&(index.collect(), term), &[], &[])?;
            Ok(Point::new(index, [term]))
        };
        let points = (0..rows.length).map(point).collect::<Result<_>>()?;
        let kind = StageKind::Fold { combiner: Box::new(sum.clone()), running: false };
        let array = self.stage(Stage { kind, axes, vector, points }, &[dtype], shape)[0];
        Ok(self.tensor(array))
    }

    /// The largest tile that leaves registers for one row of the panel and one element of `lhs`.
    fn tilings(&self, Product { lhs, rhs, .. }: &Product<'_>) -> (Tiling, Tiling) {
        let (dtype, registers) = (lhs.tensor.dtype(), self.isa.vector_registers());
        let lanes = self.isa.vector_bytes() / dtype.real().size().max(4);
        let (parts, across) = if dtype.is_complex() { (2, 1) } else { (1, registers / 8) };
        let (rows, columns) = (lhs.extents(&lhs.free), rhs.extents(&rhs.free));

        let last = columns.len() - 1;
        let vectors = evenly(columns[last].div_ceil(lanes), across);
        let room = (registers / parts - vectors - parts) / vectors;
        let longest = (0..rows.len()).max_by_key(|axis| rows[*axis]).expect("lhs has rows");
        let height = evenly(rows[longest], room.min(8) / parts);
        (Tiling::new(rows, longest, height), Tiling::new(columns, last, vectors * lanes))
    }

    /// `rhs` in the order that the tiles read it, whatever its strides were.
    fn pack(&mut self, rhs: &Factor<'_>, columns: &Tiling) -> Result<Tensor> {
        let groups = [
            &rhs.extents(rhs.batch)[..],
            &columns.grid,
            &rhs.extents(rhs.contracted),
            &[columns.length],
        ];
        let mut axes = Axes::new();
        let [batch, panel, along, lane] =
            groups.map(|extents| self.extend_axes(&mut axes, extents, Role::Independent));
        let (batch, panel, along, lane) = (batch?, panel?, along?, lane?);
        let value = self.resolve(
            &rhs.at(&batch, &columns.index(&panel, lane[0].clone()), &along),
            &[],
            &[],
        )?;
        let points = smallvec![Point::new(
            [batch, panel, along, lane].into_iter().flatten().collect(),
            [value]
        )];
        let stage = Stage { kind: StageKind::Element, axes, vector: None, points };
        let array = self.stage(stage, &[rhs.tensor.dtype()], &groups.concat())[0];
        Ok(self.tensor(array))
    }
}

impl<'a> Product<'a> {
    fn new(lhs: Factor<'a>, rhs: Factor<'a>, mode: Mode) -> tanjit_expr::Result<Self> {
        let (dtype, mode) = (lhs.tensor.dtype(), mode.union(Mode::CONTRACT));
        let (add, multiply) = match dtype {
            DType::Bool => (BinaryKind::Or, BinaryKind::And),
            _ => (BinaryKind::Add, BinaryKind::Mul),
        };
        let (left, right) = (Var::new("left", dtype), Var::new("right", dtype));
        let results = vec![PrimExpr::binary(add, left.expr(), right.expr(), mode)?];
        let identity = vec![Scalar::zero(dtype).into()];
        let sum = Combiner { left: vec![left], right: vec![right], results, identity };
        let shape = [lhs.extents(lhs.batch), lhs.extents(&lhs.free), rhs.extents(&rhs.free)]
            .concat()
            .into();
        Ok(Self { lhs, rhs, shape, sum, multiply, mode })
    }

    fn term(&self, a: PrimExpr, b: PrimExpr) -> tanjit_expr::Result<PrimExpr> {
        PrimExpr::binary(self.multiply, a, b, self.mode)
    }

    fn is_worth_tiling(&self) -> bool {
        let Self { lhs, rhs, shape, .. } = self;
        let count = |extents: &[usize]| extents.iter().product::<usize>();
        let (rows, terms) = (count(&lhs.extents(&lhs.free)), count(&lhs.extents(lhs.contracted)));
        let is_wide = rhs.extents(&rhs.free).last().is_some_and(|columns| *columns >= NARROWEST);
        rows > 1 && terms > 4 && is_wide && count(shape).saturating_mul(terms) >= TILED
    }
}

/// The length of the fewest equal pieces, none longer than `most`, that cover `extent`.
fn evenly(extent: usize, most: usize) -> usize {
    extent.div_ceil(extent.div_ceil(most))
}
