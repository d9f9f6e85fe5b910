//! Writes the loops of one kernel.

use std::ops::Range;

use rustc_hash::FxHashMap;
use tanjit_expr::{Indices, PrimExpr, Result, Stmt, Var};
use tanjit_math::DType;

use super::Emitter;
use super::fold::Fold;
use crate::schedule::{Item, Nest, Scope};
use tanjit_loops::program::{Id, Step};

/// A place within a kernel.
#[derive(Default)]
pub(super) struct Position {
    /// The index of each enclosing level.
    pub(super) loops: Vec<PrimExpr>,
    /// The variables of the folds under way, by the first array that each writes and its point.
    pub(super) accumulators: FxHashMap<(Id, usize), Vec<Var>>,
    /// Whether an enclosing loop runs in the lanes of vectors.
    pub(super) in_lanes: bool,
    /// The arrays whose latest element is in a variable.
    fresh: Vec<Id>,
}

/// Consecutive iterations of a loop; none if `end` is before `start`.
pub(super) struct Stretch {
    start: PrimExpr,
    end: PrimExpr,
    /// A bound on their number.
    pub(super) most: usize,
}

impl Stretch {
    pub(super) fn whole(scope: Scope<'_>, nest: &Nest) -> Self {
        let most = scope.extents(nest).product();
        Self { start: PrimExpr::index(0), end: PrimExpr::index(most as i64), most }
    }

    /// The part of this `number`, if it is cut into parts of `length` iterations.
    pub(super) fn part(self, number: &PrimExpr, length: usize) -> Self {
        let start = self.start + number * length as i64;
        Self { end: (&start + length as i64).min(self.end), start, most: length }
    }

    /// Those of its iterations that are in `range`.
    pub(super) fn within(&self, range: &Range<usize>) -> Self {
        let (start, end) = (self.start.max(range.start as i64), self.end.min(range.end as i64));
        Self { start, end, most: self.most.min(range.len()) }
    }
}

impl Emitter<'_> {
    /// The loop of `nest` over `stretch`, with what its folds need before and after it.
    pub(super) fn nest(
        &mut self,
        scope: Scope<'_>,
        nest: &Nest,
        stretch: Stretch,
        at: &mut Position,
        code: &mut Vec<Stmt>,
    ) -> Result<()> {
        let folds =
            Vec::from_iter(nest.members.iter().filter_map(|at| Fold::of(&scope.steps[*at])));
        folds.iter().try_for_each(|fold| self.before_loop(*fold, at, code))?;
        let kind = self.kind(scope, nest);
        let runs = self.plan_runs(scope, (nest, &folds), (kind, stretch.most), at);
        let loops = |emitter: &mut Self, stretch, at: &mut Position| {
            let mut loops = Vec::new();
            for (Stretch { start, end, .. }, kind) in
                emitter.cut_at_edges(scope, nest, kind, stretch)
            {
                let var = Var::new("i", DType::I64);
                let body = emitter.iteration(scope, nest, &var, at)?;
                loops.push(Stmt::for_loop(&var, start, end, kind, body));
            }
            Ok(Stmt::block(loops))
        };
        code.push(self.in_runs(runs, stretch, at, loops)?);
        folds.iter().try_for_each(|fold| self.after_loop(*fold, at, code))
    }

    /// The body of the loop of `nest`, which `var` counts.
    fn iteration(
        &mut self,
        scope: Scope<'_>,
        nest: &Nest,
        var: &Var,
        at: &mut Position,
    ) -> Result<Stmt> {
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
        let (fresh, mut body) = (at.fresh.len(), Vec::new());
        let in_lanes = at.in_lanes;
        at.in_lanes |= nest.is_vectorized;
        for item in &nest.items {
            match item {
                Item::Step(member) => self.points(&scope.steps[*member], at, &mut body)?,
                Item::Loop(inner) => {
                    self.nest(scope, inner, Stretch::whole(scope, inner), at, &mut body)?;
                }
            }
        }
        at.in_lanes = in_lanes;
        at.loops.truncate(nest.levels.start);
        at.fresh.drain(fresh..).for_each(|array| self.memory.home_mut(array).latest = None);
        Ok(Stmt::block(body))
    }

    /// The body of a stage, inside all its loops.
    pub(super) fn points(
        &mut self,
        step: &Step,
        at: &mut Position,
        code: &mut Vec<Stmt>,
    ) -> Result<()> {
        let stage = step.stage().expect("only stages have points");
        if let Some(fold) = Fold::of(step) {
            return self.accumulate(fold, at, code);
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
    pub(super) fn write(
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
}
