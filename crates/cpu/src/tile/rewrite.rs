//! Rewrites the members of a group to run tile by tile.

use rustc_hash::FxHashMap;
use smallvec::smallvec;
use tanjit_core::Shape;
use tanjit_expr::{Flags, Indices, Kind, PrimExpr, Result, Var, Walk, for_each_expr};
use tanjit_loops::program::{Axes, Block, Id, Point, Role, Stage, StageKind, Step, Symbols};
use tanjit_loops::uses::axes_in;
use tanjit_math::DType;

use super::group::{Group, Layout, Member};
use crate::Optimization;
use crate::cost::{lazy_loads, strides};
use crate::schedule::{Strip, replace, substitute};

/// `steps` has a list for each position of the block, which grows by the copies around a member.
pub(super) fn rewrite(
    group: &Group,
    strip: Strip,
    steps: &mut [Block],
    symbols: &mut Symbols,
) -> Result<()> {
    symbols.audit.note(match group.layout {
        Layout::Rows => Optimization::CacheTiles,
        Layout::Lanes => Optimization::LaneTiles,
    });
    let [tile, within] = ["tile", "within"].map(|name| Var::new(name, DType::I64).expr());
    let (tiles, transposed) = Default::default();
    let mut tiler = Tiler { group, strip, symbols, tile, within, tiles, transposed };
    for (position, member) in &group.members {
        let step = steps[*position].pop().expect("a step is in one group");
        tiler.member(step, member, &mut steps[*position])?;
    }
    Ok(())
}

struct Tiler<'a> {
    group: &'a Group,
    strip: Strip,
    symbols: &'a mut Symbols,
    /// What stands for the number of the tile, and for the place in a member's part of it.
    tile: PrimExpr,
    within: PrimExpr,
    /// For each array that members write, the one that holds it tile by tile.
    tiles: FxHashMap<Id, Id>,
    /// The transposed copies of what comes from outside, by their elements.
    transposed: FxHashMap<(Shape, PrimExpr), Id>,
}

impl Tiler<'_> {
    fn member(&mut self, mut step: Step, member: &Member, steps: &mut Block) -> Result<()> {
        let old = step.stage().expect("members are stages").clone();
        if member.halo_width() > 0 {
            self.symbols.audit.note(Optimization::Halo);
        }
        let (lazy, mut reads) = (lazy_loads(&old), Vec::new());
        for load in &step.uses.loads {
            let writer = self.group.writers.get(&load.array).map(|at| &self.group.members[at]);
            let shift =
                writer.and_then(|writer| self.group.shift(writer, member, &old, load.index()));
            let read = match writer.zip(shift) {
                Some((writer, shift)) => {
                    let place = &self.within + (member.halo.start() + shift - writer.halo.start());
                    self.load_tile(load.array, writer, load.index(), place)
                }
                None if self.group.layout == Layout::Lanes && !lazy.contains(&load.expr) => {
                    let Some(read) = self.transpose(&load.expr, &step, member, steps)? else {
                        continue;
                    };
                    read
                }
                None => continue,
            };
            reads.push((load.expr.clone(), read));
        }

        let is_direct =
            !member.is_read_inside && old.is_plain() && self.group.layout == Layout::Rows;
        let local = member.dims.as_ref().filter(|_| !is_direct);
        let mut points = old.points.clone();
        for point in &mut points {
            point.values = self.read_tiles(&point.values, &reads)?;
            if let Some(dims) = local {
                point.index =
                    self.arrange(&point.index, dims, [self.tile.clone(), self.within.clone()]);
            }
        }
        let kind =
            if local.is_some() && old.is_plain() { StageKind::Element } else { old.kind.clone() };
        let all = Vec::from_iter(0..old.axes.len());
        let stage = self.stage(Stage { kind, points, ..old.clone() }, &all, member)?;
        step.reschedule(stage, self.symbols);

        let (results, origins) = (step.defines.clone(), step.origins.clone());
        for array in step.defines.iter_mut().filter(|_| local.is_some()) {
            let (whole, dims) =
                (self.symbols.buffer(*array).clone(), local.expect("it was tested"));
            let lengths = [self.strip.count(), self.strip.step + member.halo_width()];
            let shape: Shape = self.arrange(whole.shape(), dims, lengths);
            let tiles =
                self.symbols.add_array(whole.dtype(), &shape, self.symbols.values[*array].depth);
            self.tiles.insert(std::mem::replace(array, tiles), tiles);
        }
        steps.push(step);
        for array in
            results.into_iter().filter(|array| local.is_some() && member.escaping.contains(array))
        {
            let kind = if old.is_plain() { old.kind.clone() } else { StageKind::Element };
            steps.push(Step { origins: origins.clone(), ..self.write_back(array, kind, member)? });
        }
        Ok(())
    }

    /// `code` with `reads` in place of their loads, also where one is in the index of another.
    fn read_tiles<T: tanjit_expr::Mutable>(
        &self,
        code: &T,
        reads: &[(PrimExpr, PrimExpr)],
    ) -> Result<T> {
        let mut reads = reads.to_vec();
        reads.sort_by_key(|(load, _)| load.height());
        for nested in 0..reads.len() {
            let is_indirect = |entry: &PrimExpr| entry.flags().contains(Flags::READS_MEMORY);
            if matches!(reads[nested].1.kind(), Kind::TensorLoad(load) if load.indices.iter().any(is_indirect))
            {
                reads[nested].1 = replace(&reads[nested].1, &reads[..nested])?;
            }
        }
        replace(code, &reads)
    }

    /// A shape or an index of a whole array as one of its tiles. The last of `dims` is replaced by
    /// the two of `tiled`.
    fn arrange<T: Clone, List: FromIterator<T>>(
        &self,
        entries: &[T],
        dims: &[usize],
        tiled: [T; 2],
    ) -> List {
        let ([tile, within], (last, outer)) = (tiled, dims.split_last().expect("an axis is tiled"));
        let mut inner = Vec::from_iter((0..entries.len()).filter(|dim| !outer.contains(dim)));
        if self.group.layout == Layout::Lanes {
            inner.sort_by_key(|dim| dim == last);
        }
        let inner = inner
            .iter()
            .map(|dim| if dim == last { within.clone() } else { entries[*dim].clone() });
        outer.iter().map(|dim| entries[*dim].clone()).chain([tile]).chain(inner).collect()
    }

    fn load_tile(
        &self,
        array: Id,
        writer: &Member,
        index: &[PrimExpr],
        place: PrimExpr,
    ) -> PrimExpr {
        let dims = writer.dims.as_ref().expect("it is written tile by tile");
        let index: Indices = self.arrange(index, dims, [self.tile.clone(), place]);
        self.symbols.buffer(self.tiles[&array]).load(index)
    }

    /// `old` over one tile after another, with those of its other axes that are `kept`.
    fn stage(&mut self, old: Stage, kept: &[usize], member: &Member) -> Result<Stage> {
        let is_fold = matches!(old.kind, StageKind::Fold { .. });
        let (&tiled, outer) = member.axes.split_last().expect("an axis is tiled");
        let mut inner = Vec::from_iter(kept.iter().copied().filter(|axis| !outer.contains(axis)));
        if self.group.layout == Layout::Lanes {
            inner.sort_by_key(|axis| {
                (is_fold && old.axes[*axis].role != Role::Independent, *axis == tiled)
            });
        }
        let (mut axes, mut to) = (Axes::new(), vec![PrimExpr::index(0); old.axes.len()]);
        let mut extend = |axes: &mut Axes, axis: usize, extent: Option<usize>| {
            let role = if is_fold { old.axes[axis].role } else { Role::Independent };
            self.symbols.extend(axes, extent.unwrap_or(old.axes[axis].extent), role)
        };
        outer.iter().for_each(|axis| to[*axis] = extend(&mut axes, *axis, None));
        let (tile, tile_axes) = (extend(&mut axes, tiled, Some(self.strip.count())), axes.len());
        for axis in inner {
            let length = (axis == tiled).then(|| self.strip.step + member.halo_width());
            to[axis] = extend(&mut axes, axis, length);
        }
        let within = to[tiled].clone();
        to[tiled] = self.strip.start(&tile) + &within + *member.halo.start();
        if self.group.wraps(member) {
            to[tiled] = to[tiled].floor_mod(member.extent as i64);
        }
        let is_across = is_fold && old.axes[tiled].role == Role::Reduced;
        let guard = self.strip.is_first_visit(&tile, &within).filter(|_| is_across);
        to.extend([tile, within]);
        let from = old.axes.iter().map(|axis| &axis.var).chain([&self.tile, &self.within]);
        let from = Vec::from_iter(from.cloned());
        let point = |point: &Point| {
            let point = substitute(point, &from, &to, self.symbols)?;
            Ok(point.only_if(guard.clone()))
        };
        let points = old.points.iter().map(point).collect::<Result<_>>()?;
        Ok(Stage { tile_axes, ..Stage::new(old.kind, axes, points) })
    }

    /// A read of a copy of `load` with the tiled axis last, unless it needs none or can have none.
    fn transpose(
        &mut self,
        load: &PrimExpr,
        step: &Step,
        member: &Member,
        steps: &mut Block,
    ) -> Result<Option<PrimExpr>> {
        let (Kind::TensorLoad(node), Some(old)) = (load.kind(), step.stage()) else {
            return Ok(None);
        };
        let (&tiled, outer) = member.axes.split_last().expect("an axis is tiled");
        let array = self.symbols.array(&node.buffer).expect("it is among the step's loads");
        let stride = strides(array, &node.indices, old, self.symbols)[tiled];
        let mentioned = axes_in(&node.indices, self.symbols);
        let reads_memory =
            |expr: &tanjit_expr::Expr| match expr.flags().contains(Flags::READS_MEMORY) {
                true => Walk::Stop,
                false => Walk::Skip,
            };
        // With no other axis, the load and its neighbours are transposed where they stand.
        let others = (0..old.axes.len()).filter(|axis| !member.axes.contains(axis));
        if stride.elements <= 1
            || others.clone().next().is_none()
            || for_each_expr(&node.indices, reads_memory)
        {
            return Ok(None);
        }
        let mut kept = Vec::from_iter(others.filter(|axis| mentioned >> axis & 1 == 1));
        kept.sort_by_key(|axis| {
            node.indices.iter().position(|entry| *entry == old.axes[*axis].var)
        });
        let mut entries = Vec::from_iter(
            outer.iter().map(|axis| old.axes[*axis].clone()).map(|a| (a.var, a.extent)),
        );
        entries.push((self.tile.clone(), self.strip.count()));
        entries
            .extend(kept.iter().map(|axis| (old.axes[*axis].var.clone(), old.axes[*axis].extent)));
        entries.push((self.within.clone(), self.strip.step + member.halo_width()));
        let (index, shape): (Indices, Shape) = entries.into_iter().unzip();

        kept.push(tiled);
        let points = smallvec![Point::new(index.clone(), [load.clone()])];
        let stage =
            self.stage(Stage::new(StageKind::Element, old.axes.clone(), points), &kept, member)?;
        let key = (shape.clone(), stage.only_write().expect("it has one point").1.clone());
        let copy = *self.transposed.entry(key).or_insert_with(|| {
            let depth = self.symbols.values[step.defines[0]].depth;
            let copy = self.symbols.add_array(load.dtype(), &shape, depth);
            steps
                .push(Step { origins: step.origins.clone(), ..copying(copy, stage, self.symbols) });
            copy
        });
        Ok(Some(self.symbols.buffer(copy).load(index)))
    }

    /// The step that writes `array` whole, from its tiles.
    fn write_back(&mut self, array: Id, kind: StageKind, writer: &Member) -> Result<Step> {
        let (shape, dims) = (Shape::from(self.symbols.buffer(array).shape()), writer.dims.clone());
        let mut axes = Axes::new();
        let index: Indices =
            shape.iter().map(|n| self.symbols.extend(&mut axes, *n, Role::Independent)).collect();
        let axis = |dim: &usize| shape[..*dim].iter().filter(|extent| **extent > 1).count();
        let reader = Member {
            axes: dims.iter().flatten().map(axis).collect(),
            halo: 0..=0,
            dims,
            ..writer.clone()
        };
        let value = self.load_tile(array, writer, &index, &self.within - *writer.halo.start());
        let all = Vec::from_iter(0..axes.len());
        let stage = self.stage(
            Stage::new(kind, axes, smallvec![Point::new(index, [value])]),
            &all,
            &reader,
        )?;
        Ok(copying(array, stage, self.symbols))
    }
}

/// The step of a stage that only moves elements, whatever its indices take to compute.
fn copying(array: Id, stage: Stage, symbols: &Symbols) -> Step {
    let mut step = Step::writing(array, stage, symbols);
    (step.uses.cost, step.uses.widest) = (1, symbols.buffer(array).dtype().size());
    step
}
