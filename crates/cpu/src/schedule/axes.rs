//! Chooses the order of a stage's loops, and the one that runs in lanes.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;
use tanjit_expr::PrimExpr;
use tanjit_expr::passes::Linear;

use super::RUN_TERMS;
use tanjit_loops::program::{Action, Axis, Id, Program, Role, Stage, StageKind, Symbols};
use tanjit_loops::uses::{Load, Uses, axes_in};

/// A reduction over the rows of an array follows them in storage order, and accumulates in memory,
/// if the array has more elements than this: the rows can then be shared among threads.
const STREAMED: usize = 1 << 18;
/// The same for an array that has just been computed, whose loop the reduction can then share.
const STREAMED_IF_FRESH: usize = 1 << 14;
/// What a load that is not contiguous costs, beside one that is.
const GATHER: f32 = 6.0;
/// What folding the lanes of an accumulator costs.
const FOLD_LANES: f32 = 8.0;

pub(crate) fn order_axes(program: &mut Program) {
    let mut blocks = vec![&mut program.body];
    while let Some(block) = blocks.pop() {
        let mut fresh = FxHashSet::default();
        for step in block {
            if let Action::Stage(stage) = &mut step.action {
                match stage.kind {
                    StageKind::Element | StageKind::Copy | StageKind::Inherit => {
                        stage.vector = stage.vector.or(stage.axes.len().checked_sub(1));
                    }
                    StageKind::Fold { .. } if stage.vector.is_none() => {
                        order_fold(stage, &step.uses, &fresh, &program.symbols)
                    }
                    // Scatters and tiled products come with their order.
                    _ => {}
                }
                fresh.extend(step.defines.iter().copied());
            }
            blocks.extend(step.blocks_mut());
        }
    }
}

fn order_fold(stage: &mut Stage, uses: &Uses, fresh: &FxHashSet<Id>, symbols: &Symbols) {
    let address = |load: &Load| symbols.address(&load.node().buffer, load.index());
    let addresses: Vec<Linear> = uses.loads.iter().map(address).collect();
    let gathers = |var: &PrimExpr| {
        addresses.iter().filter(|address| !is_contiguous(address, var, symbols)).count()
    };
    let is_independent = |axis: &Axis| axis.role == Role::Independent;
    let last_independent = stage.axes.iter().rposition(is_independent);
    if stage.axes.iter().any(|axis| axis.role == Role::Ordered) {
        stage.vector = last_independent.filter(|last| gathers(&stage.axes[*last].var) == 0);
        return;
    }

    let results: usize =
        stage.axes.iter().filter(|axis| is_independent(axis)).map(|axis| axis.extent).product();
    let terms = stage.iterations() / results;
    let cost_of_term = |position: &usize| {
        let axis = &stage.axes[*position];
        let finish = match axis.role {
            Role::Independent if Some(*position) == last_independent => 0.0,
            _ => FOLD_LANES / terms as f32,
        };
        (uses.cost as f32 + GATHER * gathers(&axis.var) as f32) / axis.extent.min(8) as f32 + finish
    };
    let vector =
        (0..stage.axes.len()).rev().min_by(|a, b| cost_of_term(a).total_cmp(&cost_of_term(b)));
    let vector = stage.axes[vector.expect("a fold has an axis")].var.clone();

    let largest = (0..addresses.len()).max_by_key(|load| symbols.size(uses.loads[*load].array));
    let stride =
        |axis: &Axis| largest.map_or(0, |load| addresses[load].factor(&axis.var).unsigned_abs());
    let mut streamed = stage.axes.clone();
    streamed.sort_by_key(|axis| (axis.var == vector, Reverse(stride(axis))));
    let is_large = largest.is_some_and(|load| {
        let is_fresh = uses.loads.iter().any(|load| {
            fresh.contains(&load.array)
                && symbols.size(load.array) > symbols.audit.scaled(STREAMED_IF_FRESH)
        });
        is_fresh || symbols.size(uses.loads[load].array) > symbols.audit.scaled(STREAMED)
    });
    // Totals in memory are added in runs only along the outermost loops.
    let inner = streamed.iter().rposition(is_independent).unwrap_or(0);
    let between = streamed[..inner].iter().skip_while(|axis| !is_independent(axis));
    let unbroken_terms: usize =
        between.filter(|axis| !is_independent(axis)).map(|axis| axis.extent).product();
    let is_streamable = !is_independent(&streamed[0]) && unbroken_terms <= 2 * RUN_TERMS;
    if is_large && is_streamable && terms > 16 && results / 16 <= terms {
        stage.axes = streamed;
    } else {
        let order = |axis: &Axis| if is_independent(axis) { u64::MAX } else { stride(axis) };
        stage
            .axes
            .sort_by_key(|axis| (!is_independent(axis), axis.var == vector, Reverse(order(axis))));
    }
    stage.vector = stage.axes.iter().position(|axis| axis.var == vector);
}

/// Whether an address stays put or moves by one element as an axis advances.
fn is_contiguous(address: &Linear, var: &PrimExpr, symbols: &Symbols) -> bool {
    let bit = axes_in(std::slice::from_ref(var), symbols);
    address.terms().iter().all(|(atom, factor)| match atom == var {
        true => factor.unsigned_abs() == 1,
        false => atom.height() == 0 || axes_in(std::slice::from_ref(atom), symbols) & bit == 0,
    })
}
