//! Writes the loops of one kernel.

use std::ops::Range;

use rustc_hash::FxHashMap;
use tanjit_expr::{Combiner, Flags, ForKind, Indices, PrimExpr, Result, Stmt, Var};
use tanjit_math::DType;

use super::Emitter;
use crate::program::{Axis, Id, Role, Stage, StageKind, Step};
use crate::schedule::{Item, Nest, Scope};

/// The most lanes that the code generator takes.
pub(super) const MOST_LANES: usize = 64;

/// A place within a kernel.
#[derive(Default)]
pub(super) struct Position {
    /// The index of each enclosing level.
    loops: Vec<PrimExpr>,
    /// The variables of the folds under way, by the first array that each writes and its point.
    accumulators: FxHashMap<(Id, usize), Vec<Var>>,
    /// The arrays whose latest element is in a variable.
    fresh: Vec<Id>,
}

/// The levels of a fold at which something happens.
struct Fold<'a> {
    combiner: &'a Combiner,
    is_running: bool,
    /// Its first axis that is combined over. Results are held in memory from here...
    first: usize,
    /// ...until its last independent axis is past, and in variables from here.
    inner: usize,
}

impl<'a> Fold<'a> {
    fn of(stage: &'a Stage) -> Option<Self> {
        let StageKind::Fold { combiner, running } = &stage.kind else { return None };
        let first = stage.axes.iter().position(|axis| axis.role != Role::Independent)?;
        let inner = stage
            .axes
            .iter()
            .rposition(|axis| axis.role == Role::Independent)
            .map_or(0, |last| last + 1);
        Some(Self { combiner, is_running: *running, first, inner })
    }
}

impl Emitter<'_> {
    /// The loop of `nest` over `range`, with what its folds need before and after it.
    pub(super) fn nest(
        &mut self,
        scope: Scope<'_>,
        nest: &Nest,
        range: Range<PrimExpr>,
        at: &mut Position,
        code: &mut Vec<Stmt>,
    ) -> Result<()> {
        let level = nest.levels.start;
        let steps = nest.members.iter().map(|member| (&scope.steps[*member], scope.stage(*member)));
        let folds: Vec<_> =
            steps.filter_map(|(step, stage)| Some((step, stage, Fold::of(stage)?))).collect();
        for (step, stage, fold) in &folds {
            if fold.first == level && fold.first < fold.inner {
                code.push(self.fill(step, stage, fold, at)?);
            }
            if fold.inner == level {
                self.open(step, stage, fold, at, code)?;
            }
        }

        let (var, fresh) = (Var::new("i", DType::I64), at.fresh.len());
        let mut stride: usize = scope.extents(nest).product();
        for extent in scope.extents(nest) {
            stride /= extent;
            at.loops.push(match nest.is_vectorized || nest.levels.len() == 1 {
                // Collapsed vector loops use their indices only as one.
                true if stride == 1 => var.expr(),
                true => PrimExpr::index(0),
                false => var.expr().floor_div(stride as i64).floor_mod(extent as i64),
            });
        }
        let mut body = Vec::new();
        for item in &nest.items {
            match item {
                Item::Step(member) => self.points(&scope.steps[*member], at, &mut body)?,
                Item::Loop(inner) => self.nest(scope, inner, whole(scope, inner), at, &mut body)?,
            }
        }
        at.loops.truncate(level);
        at.fresh.drain(fresh..).for_each(|array| self.memory.home_mut(array).latest = None);
        code.push(Stmt::for_loop(
            &var,
            range.start,
            range.end,
            self.kind(scope, nest),
            Stmt::block(body),
        ));

        for (step, stage, _) in
            folds.iter().filter(|(.., fold)| fold.inner == level && !fold.is_running)
        {
            self.close(step, stage, at, code)?;
        }
        Ok(())
    }

    fn kind(&self, scope: Scope<'_>, nest: &Nest) -> ForKind {
        let steps = || nest.members.iter().map(|member| &scope.steps[*member]);
        let cost: usize = steps().map(|step| step.uses.cost).sum();
        let is_innermost = nest.items.iter().all(|item| matches!(item, Item::Step(_)));
        if !nest.is_vectorized {
            let is_short =
                is_innermost && scope.extents(nest).product::<usize>().saturating_mul(cost) <= 32;
            return if is_short { ForKind::Unrolled } else { ForKind::Serial };
        }
        let widest = steps().map(|step| step.uses.widest).max().unwrap_or(0);
        let is_tiled = |step: &Step| step.stage().is_some_and(Stage::is_tiled);
        let is_narrow = |step: &Step| {
            step.stage().is_some_and(|stage| stage.points[0].values.flags().contains(Flags::NARROW))
        };
        let is_carried = |member: &&usize| {
            scope.stage(**member).axes.last().is_some_and(|axis| axis.role != Role::Independent)
        };
        // Several registers at a time hide the latency of a sum, or of a long chain.
        let vectors = scope.extents(nest).product::<usize>() / self.lanes(widest, 1);
        let carried = || nest.members.iter().filter(is_carried);
        let is_light = carried().all(|member| scope.steps[*member].uses.cost <= 4);
        let registers = match (carried().count(), cost) {
            (1, ..=16) if is_light && !is_innermost => 8,
            (1, ..=64) if is_light && !is_innermost => 4,
            _ if steps().any(is_tiled) => 4,
            // Rounding after each operation makes a chain several times longer than it looks.
            (0, ..=100) if steps().any(is_narrow) => 4,
            // Each register is one more to fold at the end, which a short sum does not repay.
            (1 | 2, ..=12) if vectors >= 16 || !is_innermost => 4,
            (_, ..=300) => 2,
            _ => 1,
        };
        ForKind::Vectorized(self.lanes(widest, registers))
    }

    pub(super) fn lanes(&self, widest: usize, registers: usize) -> usize {
        (registers * self.vector_bytes / widest.max(4)).min(MOST_LANES * 4 / widest.clamp(4, 8))
    }

    /// The body of a stage, inside all its loops.
    pub(super) fn points(
        &mut self,
        step: &Step,
        at: &mut Position,
        code: &mut Vec<Stmt>,
    ) -> Result<()> {
        let stage = step.stage().expect("only stages have points");
        if let Some(fold) = Fold::of(stage) {
            return self.accumulate(step, stage, &fold, at, code);
        }
        for point in &stage.points {
            let parts = (
                point.index.clone(),
                (point.values().cloned().collect::<Indices>(), point.guard.clone()),
            );
            let (index, (values, guard)) = self.memory.address(&parts, &stage.axes, &at.loops)?;
            let mut writes = Vec::new();
            let fresh = (guard.is_none() && stage.points.len() == 1).then_some(&mut *at);
            self.write(&step.defines, &index, &values, fresh, &mut writes);
            match guard {
                Some(guard) => code.push(Stmt::branch(guard, Stmt::block(writes), None)),
                None => code.extend(writes),
            }
        }
        Ok(())
    }

    /// Writes one element of each array. With a position, later reads of it in the same
    /// iteration need no load.
    fn write(
        &mut self,
        arrays: &[Id],
        index: &[PrimExpr],
        values: &[PrimExpr],
        mut at: Option<&mut Position>,
        code: &mut Vec<Stmt>,
    ) {
        // Every value is computed before any is stored, since each may read them all.
        let vars: Vec<_> = values.iter().map(|value| Var::new("v", value.ty())).collect();
        code.extend(vars.iter().zip(values).map(|(var, value)| Stmt::bind(var, value)));
        for (array, var) in arrays.iter().zip(&vars) {
            let position = self.memory.position(*array, index);
            let buffer = self.memory.home(*array).buffer.as_ref();
            code.extend(buffer.map(|buffer| Stmt::store(buffer, [position.clone()], var)));
            if let Some(at) =
                at.as_mut().filter(|at| !at.loops.is_empty() && self.memory.is_written_once(*array))
            {
                self.memory.home_mut(*array).latest = Some((position, var.expr()));
                at.fresh.push(*array);
            }
        }
    }

    fn accumulate(
        &mut self,
        step: &Step,
        stage: &Stage,
        fold: &Fold<'_>,
        at: &mut Position,
        code: &mut Vec<Stmt>,
    ) -> Result<()> {
        let is_in_memory = fold.inner == stage.axes.len();
        if is_in_memory {
            self.open(step, stage, fold, at, code)?;
        }
        let combiner = self.memory.address(fold.combiner, &[], &[])?;
        for (number, point) in stage.points.iter().enumerate() {
            let values = self.memory.address(
                &point.values().cloned().collect::<Vec<_>>(),
                &stage.axes,
                &at.loops,
            )?;
            let accumulators = at.accumulators[&(step.defines[0], number)].clone();
            code.push(if stage.axes[fold.first].role == Role::Reduced {
                Stmt::reduce(accumulators, values, combiner.clone())
            } else {
                let old: Vec<_> = accumulators.iter().map(Var::expr).collect();
                Stmt::assign_all(accumulators.into_iter().zip(combiner.apply(&old, &values)?))
            });
        }
        if is_in_memory || fold.is_running {
            self.close(step, stage, at, code)?;
        }
        Ok(())
    }

    /// Declares a fold's variables, holding what it has combined so far.
    fn open(
        &mut self,
        step: &Step,
        stage: &Stage,
        fold: &Fold<'_>,
        at: &mut Position,
        code: &mut Vec<Stmt>,
    ) -> Result<()> {
        for (number, point) in stage.points.iter().enumerate() {
            let values = if fold.first < fold.inner {
                let index = self.memory.address(&point.index, &stage.axes, &at.loops)?;
                step.defines.iter().map(|array| self.memory.load(*array, &index)).collect()
            } else {
                self.memory.address(&fold.combiner.identity, &[], &[])?
            };
            let vars: Vec<_> =
                values.iter().map(|value| Var::mutable("total", value.ty())).collect();
            code.extend(vars.iter().zip(values).map(|(var, value)| Stmt::bind(var, value)));
            at.accumulators.insert((step.defines[0], number), vars);
        }
        Ok(())
    }

    fn close(
        &mut self,
        step: &Step,
        stage: &Stage,
        at: &mut Position,
        code: &mut Vec<Stmt>,
    ) -> Result<()> {
        for (number, point) in stage.points.iter().enumerate() {
            let index = self.memory.address(&point.index, &stage.axes, &at.loops)?;
            let mut values: Vec<_> =
                at.accumulators[&(step.defines[0], number)].iter().map(Var::expr).collect();
            if let Some((total, finish)) = &point.finish {
                code.push(Stmt::bind(total, &values[0]));
                values[0] = self.memory.address(finish, &stage.axes, &at.loops)?;
            }
            self.write(
                &step.defines,
                &index,
                &values,
                (stage.points.len() == 1).then_some(&mut *at),
                code,
            );
        }
        Ok(())
    }

    /// Sets the results that a fold holds in memory to the identity. Such a fold has one point.
    fn fill(&mut self, step: &Step, stage: &Stage, fold: &Fold<'_>, at: &Position) -> Result<Stmt> {
        let inner: Vec<_> =
            stage.axes[fold.first..].iter().map(|axis| (Var::new("i", DType::I64), axis)).collect();
        let loops: Vec<_> =
            at.loops.iter().cloned().chain(inner.iter().map(|(var, _)| var.expr())).collect();
        let parts = (stage.points[0].index.clone(), fold.combiner.identity.clone());
        let (index, identity) = self.memory.address(&parts, &stage.axes, &loops)?;
        let mut writes = Vec::new();
        self.write(&step.defines, &index, &identity, None, &mut writes);
        let mut kind = ForKind::Vectorized(self.lanes(step.uses.widest, 1));
        let around = |body, (var, axis): &(Var, &Axis)| {
            Stmt::for_loop(
                var,
                0,
                axis.extent as i64,
                std::mem::replace(&mut kind, ForKind::Serial),
                body,
            )
        };
        Ok(inner
            .iter()
            .rev()
            .filter(|(_, axis)| axis.role == Role::Independent)
            .fold(Stmt::block(writes), around))
    }
}

/// All the iterations of a loop.
pub(super) fn whole(scope: Scope<'_>, nest: &Nest) -> Range<PrimExpr> {
    PrimExpr::index(0)..PrimExpr::index(scope.extents(nest).product::<usize>() as i64)
}
