//! Runs a batched loop tile by tile.
//!
//! A loop over a batch whose members, its *lanes*, never meet need not take each step for all of
//! them at once. A tile of lanes can go through the whole loop by itself: its state stays in the
//! first-level cache, threads are handed tiles once, and a `while` ends when the tile is done.

mod idle;
mod lanes;
mod narrow;

use rustc_hash::FxHashMap;
use tanjit_expr::Result;

use self::lanes::Lanes;
use tanjit_loops::program::{Action, Block, Id, Loop, StageKind, Step, Symbols, Trips};

/// The most lanes in a tile: enough to hide latencies, and to repay the loops over them.
const TILE: usize = 64;
/// A tile has a multiple of this many lanes.
const GRAIN: usize = 16;
/// A loop of fewer iterations does not repay the copying of its state.
const FEWEST_TRIPS: usize = 4;

/// Rewrites the loops of `block` that qualify, and tells whether there were any.
pub(super) fn tile_loops(block: &mut Block, depth: usize, symbols: &mut Symbols) -> Result<bool> {
    if !block.iter().any(|step| matches!(step.action, Action::Loop(_) | Action::Switch(_))) {
        return Ok(false);
    }
    let (mut copies, mut has_changed) = (FxHashMap::<Id, usize>::default(), false);
    let mut steps = Vec::<Option<Step>>::with_capacity(block.len());
    for mut step in std::mem::take(block) {
        if let Action::Loop(looped) = &step.action {
            // The copies that fill its carries move in with it.
            let firsts = Vec::from_iter(looped.arrays.iter().filter_map(|c| copies.get(&c.first)));
            let fillers = Vec::from_iter(firsts.iter().filter_map(|at| steps[**at].as_ref()));
            if let Some(lanes) = plan(&fillers, looped, symbols) {
                let fillers = firsts.iter().filter_map(|at| steps[**at].take()).collect();
                let tiled = narrow::wrap_in_tiles(fillers, step, lanes, depth, symbols)?;
                steps.extend(tiled.into_iter().map(Some));
                has_changed = true;
                continue;
            }
        }
        for inner in step.blocks_mut() {
            has_changed |= tile_loops(inner, depth + 1, symbols)?;
        }
        if step.stage().is_some_and(|stage| matches!(stage.kind, StageKind::Copy)) {
            copies.insert(step.defines[0], steps.len());
        }
        steps.push(Some(step));
    }
    block.extend(steps.into_iter().flatten());
    Ok(has_changed)
}

/// The lanes of a loop, if it can be tiled and that pays.
fn plan(fillers: &[&Step], looped: &Loop, symbols: &Symbols) -> Option<Lanes> {
    let leading = |step: &&Step| symbols.buffer(step.defines[0]).shape()[0];
    let count = fillers.iter().map(leading).max()?;
    let (most, grain) = (symbols.audit.scaled(TILE).max(2), symbols.audit.scaled(GRAIN));
    let fewest = symbols.audit.scaled(FEWEST_TRIPS);
    let is_short = matches!(looped.trips, Trips::Count(_, trips) if trips < fewest);
    if count <= most || is_short {
        return None;
    }
    let tile = count.div_ceil(count.div_ceil(most)).next_multiple_of(grain);
    Lanes::find([count, tile], fillers, looped, symbols).filter(Lanes::pay)
}
