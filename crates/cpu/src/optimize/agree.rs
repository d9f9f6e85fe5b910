//! Has the body of a `while` reuse the sums that its test has just taken.
//!
//! A batched loop runs while its condition holds in any lane, and its body evaluates the condition
//! again to pick the lanes that move. The order of a sum depends on what it is fused with, so two
//! evaluations could round differently, and a lane would then neither move nor finish.

use rustc_hash::{FxHashMap, FxHashSet};

use super::equals::Equals;
use crate::Optimization;
use crate::program::{Action, Block, Loop, StageKind, Step, Symbols};

/// Rewrites the loops of `block` that repeat such a sum, and tells whether there were any.
pub(super) fn share_sums(block: &mut Block, depth: usize, symbols: &mut Symbols) -> bool {
    let mut has_changed = false;
    for step in block {
        if let Action::Loop(looped) = &mut step.action {
            has_changed |= share(looped, depth, symbols);
        }
        for inner in step.blocks_mut() {
            has_changed |= share_sums(inner, depth + 1, symbols);
        }
    }
    has_changed
}

fn share(looped: &mut Loop, depth: usize, symbols: &mut Symbols) -> bool {
    let is_sum = |step: &&Step| {
        step.stage().is_some_and(|stage| matches!(stage.kind, StageKind::Fold { .. }))
            && symbols.buffer(step.defines[0]).dtype().is_inexact()
    };
    let sums = FxHashSet::from_iter(looped.test.iter().filter(is_sum).map(|step| step.defines[0]));
    let equals = (!sums.is_empty()).then(|| Equals::in_loop(looped, symbols)).flatten();
    let Some(Equals { firsts, .. }) = equals else { return false };

    // A block's arrays end with it, so each sum passes through one from outside the loop.
    let mut shared = FxHashMap::default();
    for step in &mut looped.body {
        let first = step.defines.first().and_then(|array| firsts.get(array));
        let Some(&sum) = first.filter(|first| sums.contains(first)) else { continue };
        let outside = *shared.entry(sum).or_insert_with(|| {
            let like = symbols.buffer(sum).clone();
            let outside = symbols.add_array(like.dtype(), like.shape(), depth);
            looped.test.push(Step::transfer(StageKind::Scatter, sum, outside, symbols));
            outside
        });
        *step = Step::transfer(StageKind::Element, outside, step.defines[0], symbols);
        symbols.audit.note(Optimization::SharedSum);
    }
    !shared.is_empty()
}
