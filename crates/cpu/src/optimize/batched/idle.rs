//! Proves that a batched `while` leaves each lane alone from the moment that its condition fails.
//!
//! Such a loop runs while any lane's flag is set, and its body computes the flags again and selects
//! between the new and the old carries. More iterations then change nothing, so a tile may stop as
//! soon as its own flags are clear.

use rustc_hash::FxHashMap;
use tanjit_expr::{BinaryKind, Expr, Indices, Kind, PrimExpr, Var};
use tanjit_math::DType;

use super::Lanes;
use crate::program::{Action, Id, Loop, Point, Role, StageKind, Step, Symbols};
use crate::resolve::{Form, Forms, resolve};

/// The positions in the loop's test of the fold over the flags and of the scalar that holds its
/// result, if the loop is of that kind.
pub(super) fn stopping_steps(
    looped: &Loop,
    condition: &PrimExpr,
    lanes: &Lanes,
    symbols: &Symbols,
) -> Option<[usize; 2]> {
    let (test, find) =
        (&looped.test, |is_it: &dyn Fn(&Step) -> bool| looped.test.iter().position(is_it));
    let bind =
        find(&|step| matches!(&step.action, Action::Bind(var, _) if var.expr() == *condition))?;
    let Action::Bind(_, value) = &test[bind].action else { return None };
    let any = test[bind].uses.loads.iter().find(|load| load.expr == *value)?.array;
    let fold = find(&|step| step.defines[..] == [any])?;
    let stage = test[fold].stage()?;
    let (StageKind::Fold { combiner, running: false }, [axis]) = (&stage.kind, &stage.axes[..])
    else {
        return None;
    };
    let operands = [&combiner.left[0], &combiner.right[0]].map(Var::expr);
    let is_any = combiner.identity[0] == PrimExpr::bool(false)
        && combiner.results[0].as_binary().is_some_and(|or| {
            or.kind == BinaryKind::Or
                && operands.contains(&or.a)
                && operands.contains(&or.b)
                && or.a != or.b
        });
    let readers =
        |id: Id| test.iter().filter(|step| step.uses.ids().any(|read| read == id)).count();
    let is_private = readers(any) == 1 && readers(test[bind].defines[0]) == 0;
    let is_over_lanes = (axis.extent, axis.role) == (lanes.count, Role::Reduced);
    if !(is_any && is_private && is_over_lanes && looped.scalars.is_empty()) {
        return None;
    }

    let (forms, from, to, totals) = Default::default();
    let mut equals = Equals { symbols, forms, from, to, totals };
    equals.learn(test.iter().chain(&looped.body))?;
    let flag = equals.rename(stage.only_write()?.1)?;
    let makers: FxHashMap<_, _> =
        looped.body.iter().rev().filter_map(|step| Some((*step.defines.first()?, step))).collect();
    let scattered =
        |array: Id| looped.body.iter().filter(|step| step.defines.contains(&array)).count() > 1;
    let keeps = |current: Id, point: &Point| {
        let Kind::TensorLoad(load) = point.values().next()?.kind() else { return None };
        let array = symbols.array(&load.buffer).filter(|array| !scattered(*array))?;
        let (index, body) = makers.get(&array)?.stage().filter(|s| s.is_plain())?.only_write()?;
        let chosen = resolve(body, index, &load.indices, symbols, &Forms::default()).ok()?;
        let Kind::Select(select) = chosen.kind() else { return None };
        let old = symbols.buffer(current).load(point.index.iter().cloned());
        let is_own = point.index[*lanes.axes.get(&current)?] == axis.var;
        (is_own && select.otherwise == old && equals.rename(&select.condition)? == flag)
            .then_some(())
    };
    for carry in &looped.arrays {
        makers
            .get(&carry.next)?
            .stage()?
            .points
            .iter()
            .try_for_each(|point| keeps(carry.current, point))?;
    }
    Some([fold, bind])
}

/// Which arrays and scalars are computed in the same way as an earlier one.
struct Equals<'a> {
    symbols: &'a Symbols,
    forms: Forms,
    from: Vec<PrimExpr>,
    to: Vec<PrimExpr>,
    /// What stands for the running total of any fold.
    totals: FxHashMap<DType, PrimExpr>,
}

impl Equals<'_> {
    fn learn<'s>(&mut self, steps: impl Iterator<Item = &'s Step>) -> Option<()> {
        let (mut scalars, mut arrays) = (FxHashMap::default(), FxHashMap::default());
        for step in steps {
            if let Action::Bind(var, value) = &step.action {
                let first = scalars.entry(self.rename(value)?).or_insert_with(|| var.expr());
                self.to.push(first.clone());
                self.from.push(var.expr());
            } else if let Some(meaning) = self.meaning(step) {
                let first = self.symbols.buffer(*arrays.entry(meaning).or_insert(step.defines[0]));
                let index: Indices =
                    first.shape().iter().map(|_| Var::new("i", DType::I64).expr()).collect();
                let body = first.load(index.iter().cloned());
                if first != self.symbols.buffer(step.defines[0]) {
                    self.forms.insert(step.defines[0], Form::Inlined { index, body });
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
    fn rename(&self, value: &PrimExpr) -> Option<PrimExpr> {
        resolve(value, &self.from, &self.to, self.symbols, &self.forms).ok()
    }
}
