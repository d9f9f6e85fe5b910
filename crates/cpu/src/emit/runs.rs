//! Adds a long sum of floats in runs, whose totals are added in runs in turn.
//!
//! Added one by one, each term is rounded to the last place of all that came before it, so the
//! error grows with their number. In runs it grows with the logarithm of that.

use tanjit_expr::{BinaryKind, ForKind, PrimExpr, Result, Stmt, Var};
use tanjit_math::DType;

use super::Emitter;
use super::fold::{Fold, declare};
use super::nest::{Position, Stretch};
use crate::Optimization;
use crate::schedule::Nest;

/// The terms of a run, in each lane.
const RUN: usize = 128;
/// A sum is left whole up to this many runs...
const FEW: usize = 2;
/// ...or this many if each lane has a sum of its own, since those fill the registers.
const FEW_SIDE_BY_SIDE: usize = 8;

/// How one loop is cut.
pub(super) struct Runs<'a> {
    /// The sums that it adds to.
    sums: Vec<Fold<'a>>,
    /// The iterations in a run, in a run of those, and so on.
    lengths: Vec<usize>,
}

impl Emitter<'_> {
    /// The runs of a loop of up to `trips` iterations, which has `folds` in it.
    pub(super) fn plan_runs<'a>(
        &self,
        folds: &[Fold<'a>],
        nest: &Nest,
        kind: ForKind,
        trips: usize,
    ) -> Runs<'a> {
        let is_addition = |result: &PrimExpr| {
            result.dtype().is_inexact()
                && result.as_binary().is_some_and(|binary| binary.kind == BinaryKind::Add)
        };
        let is_sum = |fold: &&Fold<'_>| {
            fold.commutes()
                && fold.inner <= nest.levels.start
                && fold.combiner.results.iter().any(is_addition)
        };
        let sums = Vec::from_iter(folds.iter().filter(is_sum).copied());
        // An inner loop in lanes adds only its total.
        let terms_of_trip = |fold: &Fold<'_>| {
            let inner = fold.stage.axes.iter().enumerate().skip(nest.levels.end);
            let serial = inner.filter(|(level, _)| Some(*level) != fold.stage.vector);
            serial.map(|(_, axis)| axis.extent).fold(1, usize::saturating_mul)
        };
        let terms = sums.iter().map(terms_of_trip).max().unwrap_or(0);
        let (lanes, few) = match kind {
            ForKind::Vectorized(lanes) => (lanes, FEW),
            ForKind::Serial => (1, FEW_SIDE_BY_SIDE),
            _ => (1, usize::MAX),
        };
        let (run, mut lengths) = (self.symbols.audit.scaled(RUN).max(2), Vec::new());
        if (trips / lanes).saturating_mul(terms) > run.saturating_mul(few) {
            let shortest = lanes * (run / terms).max(1);
            let longer = |length: &usize| (trips / length > run * FEW).then(|| length * run);
            lengths.extend(std::iter::successors(Some(shortest), longer));
            self.symbols.audit.note(Optimization::Runs);
        }
        Runs { sums, lengths }
    }

    /// The code for `stretch`, given the code for a stretch that is one run.
    pub(super) fn in_runs(
        &mut self,
        Runs { sums, lengths }: Runs<'_>,
        mut stretch: Stretch,
        at: &mut Position,
        one_run: impl FnOnce(&mut Self, Stretch, &mut Position) -> Result<Stmt>,
    ) -> Result<Stmt> {
        let (mut loops, mut totals) = (Vec::new(), Vec::new());
        for length in lengths.into_iter().rev() {
            let (mut before, mut after) = (Vec::new(), Vec::new());
            for sum in &sums {
                let combiner = self.memory.address(sum.combiner, &[], &[])?;
                for key in (0..sum.stage.points.len()).map(|point| sum.key(point)) {
                    let parts = declare("part", &combiner.identity, &mut before);
                    let values = parts.iter().map(Var::expr).collect();
                    let outer = at.accumulators.insert(key, parts).expect("the sum is open");
                    after.push(Stmt::reduce(outer.clone(), values, combiner.clone()));
                    totals.push((key, outer));
                }
            }
            let run = Var::new("run", DType::I64);
            loops.push((run.clone(), stretch.most.div_ceil(length), before, after));
            stretch = stretch.part(&run.expr(), length);
        }
        let body = one_run(self, stretch, at)?;
        at.accumulators.extend(totals.into_iter().rev());
        Ok(loops.into_iter().rfold(body, |body, (run, count, before, after)| {
            let body = Stmt::block(before.into_iter().chain([body]).chain(after));
            Stmt::for_loop(&run, 0, count as i64, ForKind::Serial, body)
        }))
    }
}
