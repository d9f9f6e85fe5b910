//! Finds what the body of a loop computes in the same way as its test.

use rustc_hash::FxHashMap;
use tanjit_expr::{Expr, Indices, PrimExpr, Var};
use tanjit_math::DType;

use crate::program::{Action, Id, Loop, StageKind, Step, Symbols};
use crate::resolve::{Form, Forms, resolve};

/// Which arrays and scalars are computed in the same way as an earlier one.
pub(super) struct Equals<'a> {
    symbols: &'a Symbols,
    /// For each array that is, the first of its kind.
    pub(super) firsts: FxHashMap<Id, Id>,
    forms: Forms,
    from: Vec<PrimExpr>,
    to: Vec<PrimExpr>,
    /// What stands for the running total of any fold.
    totals: FxHashMap<DType, PrimExpr>,
}

impl<'a> Equals<'a> {
    pub(super) fn in_loop(looped: &Loop, symbols: &'a Symbols) -> Option<Self> {
        let (firsts, forms, from, to, totals) = Default::default();
        let mut equals = Self { symbols, firsts, forms, from, to, totals };
        equals.learn(looped.test.iter().chain(&looped.body)).map(|()| equals)
    }

    fn learn<'s>(&mut self, steps: impl Iterator<Item = &'s Step>) -> Option<()> {
        let (mut scalars, mut arrays) = (FxHashMap::default(), FxHashMap::default());
        for step in steps {
            if let Action::Bind(var, value) = &step.action {
                let first = scalars.entry(self.rename(value)?).or_insert_with(|| var.expr());
                self.to.push(first.clone());
                self.from.push(var.expr());
            } else if let Some(meaning) = self.meaning(step) {
                let (array, first) =
                    (step.defines[0], *arrays.entry(meaning).or_insert(step.defines[0]));
                if first != array {
                    let buffer = self.symbols.buffer(first);
                    let index: Indices =
                        buffer.shape().iter().map(|_| Var::new("i", DType::I64).expr()).collect();
                    let body = buffer.load(index.iter().cloned());
                    self.forms.insert(array, Form::Inlined { index, body });
                    self.firsts.insert(array, first);
                }
            }
        }
        Some(())
    }

    /// All that decides the elements of the one array that a step defines for good.
    fn meaning(&mut self, step: &Step) -> Option<(Vec<usize>, Vec<Expr>)> {
        let (stage, [array]) = (step.stage()?, &step.defines[..]) else { return None };
        let mut parts: Vec<Expr> = stage.axes.iter().map(|axis| (&axis.var).into()).collect();
        for point in &stage.points {
            parts.extend(point.index.iter().map(Expr::from));
            let value = point.values().next()?.clone();
            parts.push(self.rename(&value)?.into());
            match &stage.kind {
                StageKind::Element => {}
                StageKind::Fold { combiner, running: false } => {
                    let total =
                        self.totals.entry(value.dtype()).or_insert_with(|| combiner.left[0].expr());
                    let combined = combiner.apply(std::slice::from_ref(total), &[value]).ok()?;
                    parts.extend(
                        [self.rename(&combined[0])?, self.rename(&combiner.identity[0])?]
                            .map(Expr::from),
                    );
                }
                _ => return None,
            }
        }
        parts.extend(stage.axes.iter().map(|axis| PrimExpr::index(axis.role as i64).into()));
        Some((self.symbols.buffer(*array).shape().to_vec(), parts))
    }

    /// `value` in terms of the first of each set of equal arrays and scalars.
    pub(super) fn rename(&self, value: &PrimExpr) -> Option<PrimExpr> {
        resolve(value, &self.from, &self.to, self.symbols, &self.forms).ok()
    }
}
