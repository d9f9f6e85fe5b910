//! Runs a stage that reads a large array across its rows square by square.
//!
//! Each square is first copied, along its rows, into the thread's scratch area. Read in place, its
//! lines could all compete for one set of the cache.

use smallvec::smallvec;
use tanjit_expr::{Expr, Flags, Indices, Order, PrimExpr, Result, structural_map};

use crate::Optimization;
use tanjit_loops::program::{Action, Axes, Axis, Point, Role, Stage, StageKind, Step, Symbols};
use tanjit_loops::resolve::{Forms, resolve};
use tanjit_loops::uses::{Load, Uses};

/// The bytes in a row of a square.
const SIDE: usize = 256;
/// An array of fewer elements stays in cache however it is read.
const CACHED: usize = 1 << 15;

/// Rewrites `step` if it transposes, and returns the step that must come before it.
pub(super) fn cut_into_squares(step: &mut Step, symbols: &mut Symbols) -> Result<Option<Step>> {
    let Action::Stage(stage) = &mut step.action else { return Ok(None) };
    let is_large = stage.iterations() > symbols.audit.scaled(CACHED);
    if !(stage.is_plain()
        && stage.vector.is_none()
        && is_large
        && (2..60).contains(&stage.axes.len()))
    {
        return Ok(None);
    }
    let find = |load: &Load| Some((load.expr.clone(), crossed_axis(stage, load, symbols)?));
    let Some((load, across)) = step.uses.loads.iter().find_map(find) else {
        return Ok(None);
    };

    // The other axes, then a count of squares for each of the two, then the two within a square.
    let cut = [across, stage.axes.len() - 1];
    let side = symbols.audit.scaled(SIDE / load.dtype().size().max(4)).max(2);
    let lengths = cut.map(|axis| stage.axes[axis].extent);
    let counts = lengths.map(|length| length.div_ceil(side));
    let sides = [0, 1]
        .map(|k| lengths[k].div_ceil(counts[k]).next_multiple_of(side.min(8)).min(lengths[k]));
    let others = stage.axes.iter().enumerate().filter(|(axis, _)| !cut.contains(axis));
    let mut from: Indices = others.clone().map(|(_, axis)| axis.var.clone()).collect();
    from.extend(cut.map(|axis| stage.axes[axis].var.clone()));
    let outer: Vec<_> = others.map(|(_, axis)| axis.extent).chain(counts).collect();
    let loops = |symbols: &mut Symbols, order: [usize; 2]| {
        let (mut axes, extents) =
            (Axes::new(), outer.iter().copied().chain(order.map(|k| sides[k])));
        let index: Indices =
            extents.map(|n| symbols.extend(&mut axes, n, Role::Independent)).collect();
        let mut to = Indices::from(&index[..outer.len() - 2]);
        // The last square overlaps the one before it, and writes some of the same values again.
        to.extend([0, 1].map(|k| {
            let start =
                (&index[outer.len() - 2 + k] * sides[k] as i64).min((lengths[k] - sides[k]) as i64);
            start + &index[outer.len() + order[k]]
        }));
        (axes, index, to)
    };

    let (none, depth) = (Forms::default(), symbols.values[step.defines[0]].depth);
    let squares =
        symbols.add_array(load.dtype(), &[&outer[..], &[sides[1], sides[0]]].concat(), depth);
    let (axes, index, to) = loops(symbols, [1, 0]);
    let points = smallvec![Point::new(index, [resolve(&load, &from, &to, symbols, &none)?])];
    let copy = Stage { kind: StageKind::Element, axes, vector: None, points };

    let (axes, mut index, to) = loops(symbols, [0, 1]);
    index.swap(outer.len(), outer.len() + 1);
    let moved = resolve(&load, &from, &to, symbols, &none)?;
    let staged = symbols.buffer(squares).load(index);
    for point in &mut stage.points {
        let values = resolve(&point.values, &from, &to, symbols, &none)?;
        let replace = |expr: &Expr| Ok((*expr == *moved).then(|| staged.clone().into()).into());
        point.values = structural_map(&values, Order::Pre, replace)?;
        point.index = resolve(&point.index, &from, &to, symbols, &none)?;
    }
    stage.axes = axes;
    symbols.audit.note(Optimization::Squares);
    step.uses = Uses::of_stage(stage, symbols);
    let (uses, origins) = (Uses::of_stage(&copy, symbols), step.origins.clone());
    Ok(Some(Step { action: Action::Stage(copy), defines: smallvec![squares], uses, origins }))
}

/// The axis along which a large load is contiguous, if it strides along the stage's last one.
fn crossed_axis(stage: &Stage, load: &Load, symbols: &Symbols) -> Option<usize> {
    let (last, outer) = stage.axes.split_last()?;
    let (buffer, shortest) = (&load.node().buffer, symbols.audit.scaled(16));
    let address = symbols.address(buffer, load.index());
    let stride = |axis: &Axis| address.factor(&axis.var).unsigned_abs() as usize;
    let across = outer.iter().position(|axis| axis.extent >= shortest && stride(axis) == 1)?;
    // A load under a lazy branch may reach outside its array where the branch is not taken.
    let is_inside = |(entry, extent): (&PrimExpr, &usize)| {
        let holds = resolve(
            &(entry.ge(0) & entry.lt(*extent as i64)),
            &[],
            &[],
            symbols,
            &Forms::default(),
        );
        !entry.flags().contains(Flags::READS_MEMORY)
            && holds.is_ok_and(|holds| holds.as_i64() == Some(1))
    };
    let strides = last.extent >= shortest && stride(last) >= shortest;
    let is_large = symbols.size(load.array) > symbols.audit.scaled(CACHED);
    (strides && is_large && load.index().iter().zip(buffer.shape()).all(is_inside))
        .then_some(across)
}
