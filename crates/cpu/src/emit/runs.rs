//! Strip-mines a long loop into runs, and those into runs in turn.
//!
//! Added one by one, each term of a sum is rounded to the last place of all that came before it, so
//! the error grows with their number. When each run has a total of its own, it grows with the
//! logarithm of that. The end of a run is also where a long kernel checks for an interrupt.

use tanjit_expr::{BinaryKind, ForKind, PrimExpr, Result, Stmt, Var};
use tanjit_math::DType;

use super::Emitter;
use super::control::POLL_WORK;
use super::fold::{Fold, declare};
use super::memory::Home;
use super::nest::{Position, Stretch};
use crate::Optimization;
use crate::schedule::{Nest, RUN_TERMS, Scope};
use tanjit_loops::program::Role;

/// A sum is left whole up to this many runs...
const FEW: usize = 2;
/// ...or this many if each lane has a sum of its own in a register, since those fill the registers.
const FEW_SIDE_BY_SIDE: usize = 8;

/// How one loop is cut.
pub(super) struct Runs<'a> {
    /// The sums that it adds to.
    sums: Vec<Fold<'a>>,
    /// The iterations in a run, in a run of those, and so on.
    lengths: Vec<usize>,
    /// The length of the runs that end with a check for an interrupt.
    polled: Option<usize>,
}

/// The total that a run's own is added to when the run ends.
enum Outer {
    /// The variables of each point of the fold.
    Variables(Vec<Vec<Var>>),
    /// The home of each of its arrays.
    Memory(Vec<Home>),
}

impl Emitter<'_> {
    /// The runs of a loop of up to `trips` iterations, which has `folds` in it.
    pub(super) fn plan_runs<'a>(
        &self,
        scope: Scope<'_>,
        (nest, folds): (&Nest, &[Fold<'a>]),
        (kind, trips): (ForKind, usize),
        at: &Position,
    ) -> Runs<'a> {
        let is_addition = |result: &PrimExpr| {
            result.dtype().is_inexact()
                && result.as_binary().is_some_and(|binary| binary.kind == BinaryKind::Add)
        };
        let is_sum = |fold: &&Fold<'_>| {
            let mut outer = fold.stage.axes[..nest.levels.end].iter();
            fold.commutes()
                && (fold.inner <= nest.levels.start || outer.all(|axis| axis.role == Role::Reduced))
                && fold.combiner.results.iter().any(is_addition)
        };
        let sums = Vec::from_iter(folds.iter().filter(is_sum).copied());
        // An inner loop in lanes adds only its total.
        let terms_of_trip = |fold: &Fold<'_>| {
            let inner = fold.stage.axes.iter().enumerate().skip(nest.levels.end);
            let serial = inner.filter(|(level, axis)| {
                Some(*level) != fold.stage.vector && axis.role == Role::Reduced
            });
            serial.map(|(_, axis)| axis.extent).fold(1, usize::saturating_mul)
        };
        let terms = sums.iter().map(terms_of_trip).max().unwrap_or(0);
        let (lanes, few) = match kind {
            ForKind::Vectorized(lanes) => (lanes, FEW),
            ForKind::Serial if sums.iter().any(|sum| sum.inner > nest.levels.start) => (1, FEW),
            ForKind::Serial => (1, FEW_SIDE_BY_SIDE),
            _ => (1, usize::MAX),
        };
        let (run, mut lengths) = (self.symbols.audit.scaled(RUN_TERMS).max(2), Vec::new());
        if (trips / lanes).saturating_mul(terms) > run.saturating_mul(few) {
            let shortest = lanes * (run / terms).max(1);
            let longer = |length: &usize| (trips / length > run * FEW).then(|| length * run);
            lengths.extend(std::iter::successors(Some(shortest), longer));
            self.symbols.audit.note(Optimization::Runs);
        }

        // A call has no meaning in the lanes of an enclosing loop.
        let period = self.poll_period(scope, nest).next_multiple_of(lanes);
        let polled = (period < trips && !at.in_lanes).then(|| {
            let place = lengths.partition_point(|length| *length <= period);
            // A multiple of the next shorter run cuts none of those short.
            let shorter = place.checked_sub(1).map_or(1, |place| lengths[place]);
            let length = period / shorter * shorter;
            lengths.insert(place, length);
            lengths.dedup();
            length
        });
        Runs { sums, lengths, polled }
    }

    /// How many iterations of `nest` take about the time between two checks for an interrupt.
    fn poll_period(&self, scope: Scope<'_>, nest: &Nest) -> usize {
        let work = nest.members.iter().map(|member| scope.steps[*member].work());
        let outer = scope.stage(nest.members[0]).axes[..nest.levels.end].iter();
        let iterations = outer.map(|axis| axis.extent as f64).product::<f64>();
        let work_of_each = work.fold(1, usize::saturating_add) as f64 / iterations;
        ((POLL_WORK as f64 / work_of_each) as usize).clamp(1, usize::MAX / 2)
    }

    /// The code for `stretch`, given the code for a stretch that is one run.
    pub(super) fn in_runs(
        &mut self,
        Runs { sums, lengths, polled }: Runs<'_>,
        mut stretch: Stretch,
        at: &mut Position,
        one_run: impl FnOnce(&mut Self, Stretch, &mut Position) -> Result<Stmt>,
    ) -> Result<Stmt> {
        let mut loops = Vec::new();
        for length in lengths.into_iter().rev() {
            let (run, mut before) = (Var::new("run", DType::I64), Vec::new());
            let outers = sums.iter().map(|sum| self.begin_run(*sum, at, &mut before));
            let outers = outers.collect::<Result<Vec<_>>>()?;
            loops.push((run.clone(), stretch.most.div_ceil(length), length, before, outers));
            stretch = stretch.part(&run.expr(), length);
        }
        let mut body = one_run(self, stretch, at)?;
        for (run, count, length, mut code, outers) in loops.into_iter().rev() {
            code.push(body);
            for (sum, outer) in sums.iter().zip(outers) {
                self.end_run(*sum, outer, at, &mut code)?;
            }
            code.extend((polled == Some(length)).then(|| self.poll()));
            body = Stmt::for_loop(&run, 0, count as i64, ForKind::Serial, Stmt::block(code));
        }
        Ok(body)
    }

    /// Has `sum` add to a new total.
    fn begin_run(
        &mut self,
        sum: Fold<'_>,
        at: &mut Position,
        code: &mut Vec<Stmt>,
    ) -> Result<Outer> {
        if sum.inner > at.loops.len() {
            self.symbols.audit.note(Optimization::RunsInMemory);
            let divert = |array: &_| {
                let home = Home { buffer: Some(self.memory.row_like(*array)), ..Home::default() };
                std::mem::replace(self.memory.home_mut(*array), home)
            };
            let homes = sum.step.defines.iter().map(divert).collect();
            code.push(self.fill(sum, at)?);
            return Ok(Outer::Memory(homes));
        }
        let identity = self.memory.address(&sum.combiner.identity, &[], &[])?;
        let divert = |point| {
            let parts = declare("part", &identity, code);
            at.accumulators.insert(sum.key(point), parts).expect("the sum is open")
        };
        Ok(Outer::Variables((0..sum.stage.points.len()).map(divert).collect()))
    }

    /// Adds that total to the `outer` one, and has `sum` go on with that.
    fn end_run(
        &mut self,
        sum: Fold<'_>,
        outer: Outer,
        at: &mut Position,
        code: &mut Vec<Stmt>,
    ) -> Result<()> {
        let combiner = self.memory.address(sum.combiner, &[], &[])?;
        match outer {
            Outer::Variables(totals) => {
                for (point, totals) in totals.into_iter().enumerate() {
                    let parts = at.accumulators.insert(sum.key(point), totals.clone());
                    let values = parts.iter().flatten().map(Var::expr).collect();
                    code.push(Stmt::reduce(totals, values, combiner.clone()));
                }
            }
            Outer::Memory(homes) => {
                let arrays = &sum.step.defines;
                let loops = self.for_each_result(sum, at, |emitter, index| {
                    let load = |emitter: &Self| {
                        Vec::from_iter(
                            arrays.iter().map(|array| emitter.memory.load(*array, index)),
                        )
                    };
                    let parts = load(emitter);
                    for (array, home) in arrays.iter().zip(homes) {
                        *emitter.memory.home_mut(*array) = home;
                    }
                    combiner.apply(&load(emitter), &parts)
                });
                code.push(loops?);
            }
        }
        Ok(())
    }
}
