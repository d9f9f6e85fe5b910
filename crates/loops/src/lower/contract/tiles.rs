//! Large products, as tiles of the result that stay in registers.

use smallvec::smallvec;
use tanjit_core::{Result, Shape};
use tanjit_expr::{Indices, PrimExpr};

use super::{Factor, Product};
use crate::audit::Optimization;
use crate::lower::{Builder, Tensor, ill_formed};
use crate::program::{Axes, Point, Role, Stage, StageKind};

/// The bytes of packed panels that stay in the second-level cache while all rows pass over them.
const RESIDENT: usize = 1 << 17;
/// Panels that are packed together read this many bytes from each row of their source, which is
/// enough for the processor to fetch ahead.
const RUN: usize = 256;
/// Threads need at least this many groups of panels to share evenly.
const FEWEST_GROUPS: usize = 8;

/// One of a factor's free axes, cut into pieces of equal length. The last piece overlaps the one
/// before it and computes the same values again, so that no piece needs a mask.
pub(super) struct Tiling {
    /// The extents of the free axes, with the number of pieces in place of the one that is cut.
    grid: Shape,
    axis: usize,
    extent: usize,
    length: usize,
    /// The pieces come in groups of this many, and `grid` counts the groups.
    group: usize,
}

impl Tiling {
    pub(super) fn new(mut grid: Shape, axis: usize, length: usize) -> Self {
        let extent = grid[axis];
        grid[axis] = extent.div_ceil(length);
        Self { grid, axis, extent, length: length.min(extent), group: 1 }
    }

    /// Makes groups of as many pieces as divide evenly, up to `most`.
    fn group(&mut self, most: usize) {
        let pieces = &mut self.grid[self.axis];
        self.group = (1..=most).rfind(|group| pieces.is_multiple_of(*group)).unwrap_or(1);
        *pieces /= self.group;
    }

    /// The index into the free axes of position `within` of a piece of a group.
    fn index(&self, group: &[PrimExpr], piece: &PrimExpr, within: PrimExpr) -> Indices {
        let (mut index, piece) =
            (Indices::from(group), &group[self.axis] * self.group as i64 + piece);
        let start = (piece * self.length as i64).min((self.extent - self.length) as i64);
        index[self.axis] = start + within;
        index
    }
}

impl Builder {
    /// Keeps a tile of the result, a few rows by a few vectors, in registers for the whole sum. Each
    /// step loads the vectors from a packed panel of `rhs`, and one element of `lhs` for each row.
    pub(super) fn in_tiles(&mut self, product: &Product<'_>) -> Result<Tensor> {
        let Product { lhs, rhs, shape, sum, .. } = product;
        let dtype = lhs.tensor.dtype();
        let (rows, mut columns) = self.tilings(product);
        let terms = product.terms();
        let row_bytes = columns.length * dtype.size();
        let count: usize = columns.grid.iter().product();
        let fitting = self.symbols.audit.scaled(RESIDENT) / terms.saturating_mul(row_bytes);
        let are_panels_outermost = count > fitting && count >= 4;
        if are_panels_outermost {
            let most = (RUN / self.symbols.audit.scaled(row_bytes))
                .min(2 * RESIDENT / terms.saturating_mul(row_bytes));
            columns.group(most.min(count / self.symbols.audit.scaled(FEWEST_GROUPS)));
        }
        if columns.group > 1 {
            self.symbols.audit.note(Optimization::GroupedPanels);
        }
        let panels = self.pack(rhs, &columns)?;
        self.symbols.audit.note(Optimization::TiledProduct);

        let mut axes = Axes::new();
        let batch = self.extend_axes(&mut axes, &lhs.extents(lhs.batch), Role::Independent)?;
        let mut grid =
            |tiling: &Tiling| self.extend_axes(&mut axes, &tiling.grid, Role::Independent);
        // With the panels outermost, fusion packs each just before its use, in a thread's scratch.
        let (tile, group) = if are_panels_outermost {
            let group = grid(&columns)?;
            (grid(&rows)?, group)
        } else {
            (grid(&rows)?, grid(&columns)?)
        };
        let panel = self.extend_axes(&mut axes, &[columns.group], Role::Independent)?;
        let lane = self.extend_axes(&mut axes, &[columns.length], Role::Independent)?;
        let vector = Some(axes.len() - 1);
        let along = self.extend_axes(&mut axes, &lhs.extents(lhs.contracted), Role::Reduced)?;

        let right = panels.at(&[&batch[..], &group, &panel, &along, &lane].concat());
        let point = |row: usize| {
            let row = rows.index(&tile, &PrimExpr::index(0), PrimExpr::index(row as i64));
            let term =
                product.term(lhs.at(&batch, &row, &along), right.clone()).map_err(ill_formed)?;
            let index = batch.iter().cloned().chain(row).chain(columns.index(
                &group,
                &panel[0],
                lane[0].clone(),
            ));
            let (index, term) = self.resolve(&(index.collect(), term), &[], &[])?;
            Ok(Point::new(index, [term]))
        };
        let points = (0..rows.length).map(point).collect::<Result<_>>()?;
        let kind = StageKind::Fold { combiner: Box::new(sum.clone()), running: false };
        let array = self.stage(Stage { kind, axes, vector, points }, &[dtype], shape)[0];
        Ok(self.tensor(array))
    }

    /// The largest tile that leaves registers for one row of the panel and one element of `lhs`.
    fn tilings(&self, product: &Product<'_>) -> (Tiling, Tiling) {
        let Product { lhs, rhs, .. } = product;
        let (dtype, registers) = (lhs.tensor.dtype(), self.isa.vector_registers());
        let lanes = self.isa.vector_bytes() / dtype.real().size().max(4);
        let (parts, across) = if dtype.is_complex() { (2, 1) } else { (1, registers / 8) };
        let (rows, columns) = (lhs.extents(&lhs.free), rhs.extents(&rhs.free));

        let wide = product.lane_axis().expect("the product is worth tiling");
        let vectors = evenly(columns[wide].div_ceil(lanes), across);
        let room = (registers / parts - vectors - parts) / vectors;
        let longest = (0..rows.len()).max_by_key(|axis| rows[*axis]).expect("lhs has rows");
        let height = evenly(rows[longest], room.min(8));
        (Tiling::new(rows, longest, height), Tiling::new(columns, wide, vectors * lanes))
    }

    /// `rhs` in the order that the tiles read it, whatever its strides were.
    pub(super) fn pack(&mut self, rhs: &Factor<'_>, columns: &Tiling) -> Result<Tensor> {
        let [batch, along] = [rhs.batch, rhs.contracted].map(|axes| rhs.extents(axes));
        let shape =
            [&batch[..], &columns.grid, &[columns.group], &along, &[columns.length]].concat();
        let mut axes = Axes::new();
        let [batch, group, along, within] =
            [&batch[..], &columns.grid, &along, &[columns.group, columns.length]]
                .map(|extents| self.extend_axes(&mut axes, extents, Role::Independent));
        let (batch, group, along, within) = (batch?, group?, along?, within?);
        let value = rhs.at(&batch, &columns.index(&group, &within[0], within[1].clone()), &along);
        let index = [&batch[..], &group, &within[..1], &along, &within[1..]].concat();
        let points = smallvec![Point::new(index.into(), [self.resolve(&value, &[], &[])?])];
        let stage = Stage { kind: StageKind::Element, axes, vector: None, points };
        let array = self.stage(stage, &[rhs.tensor.dtype()], &shape)[0];
        Ok(self.tensor(array))
    }
}

/// The length of the fewest equal pieces, none longer than `most`, that cover `extent`.
fn evenly(extent: usize, most: usize) -> usize {
    extent.div_ceil(extent.div_ceil(most))
}
