//! Merges a copy that has to stay with the update that overwrites most of it.
//!
//! ```text
//! for i < 100: y[i] = x[i]
//! for i < 98: y[i + 1] = f(i)     =>     for i < 100: y[i] = if 1 <= i < 99 { f(i - 1) } else { x[i] }
//! ```
//!
//! That is one pass over `y` in place of two. Partitioning takes the branch out of the loop again.

use rustc_hash::FxHashMap;
use smallvec::smallvec;
use tanjit_expr::intrinsics::if_then_else;
use tanjit_expr::passes::Linear;
use tanjit_expr::{PrimExpr, Result};
use tanjit_loops::program::{Block, Id, Point, Stage, StageKind, Step, Symbols};
use tanjit_loops::resolve::{Forms, resolve};

use super::Aliases;
use crate::Optimization;

pub(crate) fn merge_updates(block: &mut Block, aliases: &Aliases, symbols: &Symbols) -> Result<()> {
    let mut merged = Vec::new();
    // The copies that wait for their update, and the step that last wrote each memory.
    let (mut copies, mut writers) = (FxHashMap::<Id, usize>::default(), FxHashMap::default());
    for position in 0..block.len() {
        let (earlier, [step, ..]) = block.split_at_mut(position) else { continue };
        step.blocks_mut()
            .into_iter()
            .try_for_each(|inner| merge_updates(inner, aliases, symbols))?;
        step.uses.ids().for_each(|read| _ = copies.remove(&read));
        if let [array] = step.defines[..] {
            let is_current = |at: &usize| {
                let is_unchanged =
                    |id| writers.get(&aliases.memory(id)).is_none_or(|last| last < at);
                earlier[*at].uses.ids().all(is_unchanged)
            };
            if let Some(at) = copies.remove(&array).filter(is_current)
                && let Some(stage) = merge(&earlier[at], step, symbols)?
            {
                symbols.audit.note(Optimization::MergedUpdate);
                let (cost, widest) = (step.uses.cost, step.uses.widest);
                *step = Step {
                    origins: std::mem::take(&mut step.origins),
                    ..Step::writing(array, stage, symbols)
                };
                (step.uses.cost, step.uses.widest) = (cost, widest);
                merged.push(at);
            } else if step.copied(symbols).is_some() {
                copies.insert(array, position);
            }
        }
        writers.extend(step.defines.iter().map(|id| (aliases.memory(*id), position)));
    }
    merged.sort_unstable();
    let mut positions = 0..;
    block.retain(|_| positions.next().is_some_and(|at| merged.binary_search(&at).is_err()));
    Ok(())
}

/// The one stage that does both, if `update` overwrites a fixed box that is most of the array.
fn merge(copy: &Step, update: &Step, symbols: &Symbols) -> Result<Option<Stage>> {
    let find = || {
        let (whole, part) = (copy.stage()?, update.stage()?);
        let ((index, old), (place, new)) = (whole.only_write()?, part.only_write()?);
        let is_box = matches!(part.kind, StageKind::Scatter)
            && part.points[0].guard.is_none()
            && part.axes.len() == whole.axes.len()
            && part.vector == whole.vector
            && part.iterations() > whole.iterations() / 2;
        let (mut to, mut inside) = (Vec::new(), PrimExpr::bool(true));
        let moving = index.iter().zip(place).filter(|(entry, _)| entry.as_i64().is_none());
        for ((entry, place), (outer, inner)) in moving.zip(whole.axes.iter().zip(&part.axes)) {
            let place = Linear::of(place);
            (*entry == outer.var && place.terms() == [(inner.var.clone(), 1)]).then_some(())?;
            inside = inside
                & entry.ge(place.constant())
                & entry.lt(place.constant() + inner.extent as i64);
            to.push(entry - place.constant());
        }
        let from = Vec::from_iter(part.axes.iter().map(|axis| axis.var.clone()));
        let is_whole = index.iter().all(|entry| entry.height() == 0) && to.len() == from.len();
        (is_box && is_whole).then(|| {
            let none = Forms::default();
            let new = resolve(new, &from, &to, symbols, &none)?;
            let value = if_then_else(resolve(&inside, &[], &[], symbols, &none)?, new, old);
            let points = smallvec![Point::new(index.clone(), [value])];
            Ok(Stage { kind: StageKind::Element, points, ..whole.clone() })
        })
    };
    find().transpose()
}
