//! Has a tiled product write what its only reader makes of it, such as `weights - rate * product`.

use rustc_hash::{FxHashMap, FxHashSet};
use tanjit_expr::{PrimExpr, Result, Var};

use crate::Optimization;
use tanjit_loops::program::{Action, Block, Id, Stage, StageKind, Step, Symbols};
use tanjit_loops::resolve::{Form, Forms, resolve};
use tanjit_loops::uses::{Load, Uses};

/// The most that the reader may cost: its code is repeated for each register of the tile.
const CHEAP: usize = 10;

pub(super) fn finish_products(block: &mut Block, symbols: &Symbols) -> Result<()> {
    // A product that is moved past an update in place would force a copy of what is updated.
    let may_move = |step: &Step| !step.uses.ids().any(|id| symbols.values[id].superseded);
    let products = block.iter().enumerate().filter(|(_, step)| is_tiled(step) && may_move(step));
    let products: FxHashMap<_, _> = products.map(|(at, step)| (step.defines[0], at)).collect();
    if products.is_empty() {
        return Ok(());
    }
    let (mut reads, mut fusible) = (FxHashMap::<Id, usize>::default(), FxHashSet::default());
    for step in block.iter() {
        step.uses.ids().for_each(|id| *reads.entry(id).or_default() += 1);
        fusible.extend(step.uses.loads.iter().map(|load| load.array).filter(|_| !is_tiled(step)));
    }

    let mut steps: Vec<_> = std::mem::take(block).into_iter().map(Some).collect();
    for position in 0..steps.len() {
        let (earlier, [Some(reader), ..]) = steps.split_at_mut(position) else { continue };
        // A result that shares a loop with its own readers takes no pass over memory as it is.
        let is_own_pass = |stage: &&Stage| match stage.kind {
            StageKind::Element => !fusible.contains(&reader.defines[0]),
            _ => stage.is_plain(),
        };
        let Some(stage) = reader.stage().filter(is_own_pass) else { continue };
        let Some((index, value)) = stage.only_write().filter(|_| reader.uses.cost <= CHEAP) else {
            continue;
        };
        let takes_all = |load: &&Load| {
            products.contains_key(&load.array)
                && reads[&load.array] == 1
                && load.index() == &index[..]
                && load.node().buffer.shape() == symbols.buffer(reader.defines[0]).shape()
        };
        let Some(load) = reader.uses.loads.iter().find(takes_all) else { continue };
        if *value == load.expr {
            continue;
        }
        let mut product = earlier[products[&load.array]].take().expect("it has one reader");
        let Action::Stage(tiled) = &mut product.action else { unreachable!("it is tiled") };
        for point in &mut tiled.points {
            point.finish = Some(finish(value, load, &point.index, symbols)?);
        }
        product.uses = Uses::of_stage(tiled, symbols);
        symbols.audit.note(Optimization::FinishedProduct);
        product.origins.append(&mut reader.origins);
        *reader = Step { defines: reader.defines.clone(), ..product };
    }
    block.extend(steps.into_iter().flatten());
    Ok(())
}

fn is_tiled(step: &Step) -> bool {
    step.stage().is_some_and(Stage::is_tiled)
}

/// `value` at `index`, with a new variable for what `load` reads.
fn finish(
    value: &PrimExpr,
    load: &Load,
    index: &[PrimExpr],
    symbols: &Symbols,
) -> Result<(Vec<Var>, PrimExpr)> {
    let total = Var::new("product", load.expr.ty());
    let form = Form::Inlined { index: index.into(), body: total.expr() };
    Ok((
        vec![total],
        resolve(value, load.index(), index, symbols, &Forms::from_iter([(load.array, form)]))?,
    ))
}
