//! Computes apart the few elements of a row at which an index meets a value, as on a diagonal.
//!
//! A Jacobian starts from an identity matrix, and IEEE 754 does not let its zeros be dropped. But
//! with the comparisons taken as false, most of the work is the same all along a row. So one stage
//! fills the array in that way, and a scatter then corrects the band where they may hold.

use rustc_hash::FxHashMap;
use smallvec::smallvec;
use tanjit_expr::passes::Linear;
use tanjit_expr::{
    BinaryKind, Expr, Flags, Order, PrimExpr, PrimType, Result, Walk, for_each_expr, structural_map,
};

use crate::Optimization;
use tanjit_loops::program::{Action, Axis, Point, Role, Stage, StageKind, Step, Symbols};
use tanjit_loops::resolve::{Forms, resolve};
use tanjit_loops::uses::Uses;

/// A shorter row does not repay the scalar code of its band.
const LONG_ROW: usize = 128;
const WIDEST_BAND: i64 = 8;
/// The fewest operations that must leave the loop over a row.
const SAVED: usize = 8;

/// Rewrites `step` to fill its array, and returns the scatter that must follow it, if that pays.
pub(super) fn split_off_band(step: &mut Step, symbols: &mut Symbols) -> Result<Option<Step>> {
    let Action::Stage(stage) = &mut step.action else { return Ok(None) };
    let is_long = |axis: &&Axis| axis.extent >= symbols.audit.scaled(LONG_ROW);
    let (Some(row), Some((index, value))) = (stage.axes.last().filter(is_long), stage.only_write())
    else {
        return Ok(None);
    };
    if !stage.is_plain() || stage.vector.is_some() || step.uses.cost < symbols.audit.scaled(SAVED) {
        return Ok(None);
    }
    let mut places = Vec::new();
    for_each_expr(value, |expr| {
        places.extend(meeting(expr, &row.var));
        Walk::Descend
    });
    let Some(first) = places.iter().min_by_key(|place| place.constant()) else { return Ok(None) };
    let offset = |place: &Linear| {
        let offset = place.constant().checked_sub(first.constant())?;
        (place.terms() == first.terms() && (0..WIDEST_BAND).contains(&offset)).then_some(offset)
    };
    let width = 1 + places.iter().filter_map(offset).max().unwrap_or(0) as usize;
    let never = |expr: &Expr| {
        let place = meeting(expr, &row.var).and_then(|place| offset(&place));
        Ok(place.map(|_| PrimExpr::bool(false).into()).into())
    };
    let none = Forms::default();
    let outside = resolve(&structural_map(value, Order::Pre, never)?, &[], &[], symbols, &none)?;
    let (before, after) = (varying(value, &row.var), varying(&outside, &row.var));
    if before < after + after.max(symbols.audit.scaled(SAVED)) {
        return Ok(None);
    }

    symbols.audit.note(Optimization::Band);
    let mut axes = stage.axes.clone();
    axes.pop();
    let place = first.to_expr() + symbols.extend(&mut axes, width, Role::Independent);
    let guard = resolve(&(place.ge(0) & place.lt(row.extent as i64)), &[], &[], symbols, &none)?;
    let (from, to) = ([row.var.clone()], [place]);
    let (at, inside) = resolve(&(index.clone(), value.clone()), &from, &to, symbols, &none)?;
    let points = smallvec![Point { guard: Some(guard), ..Point::new(at, [inside]) }];
    let band = Stage { kind: StageKind::Scatter, axes, vector: None, points };
    // As a copy it could be dropped, and the scatter would then write to the array that it reads.
    (stage.kind, stage.points) =
        (StageKind::Element, smallvec![Point::new(index.clone(), [outside])]);
    step.uses = Uses::of_stage(stage, symbols);
    let (uses, defines) = (Uses::of_stage(&band, symbols), step.defines.clone());
    Ok(Some(Step { action: Action::Stage(band), defines, uses, origins: step.origins.clone() }))
}

/// The one value of `var` at which `expr` holds, if it is such a comparison of indices.
fn meeting(expr: &Expr, var: &PrimExpr) -> Option<Linear> {
    let comparison = expr.as_prim()?.as_binary().filter(|node| node.kind == BinaryKind::Eq)?;
    if comparison.a.ty() != PrimType::INDEX || expr.flags().contains(Flags::READS_MEMORY) {
        return None;
    }
    let mut difference = Linear::of(&comparison.a);
    difference.add(&comparison.b, -1);
    let (sign, mut place) = (difference.factor(var), Linear::of(var));
    place.add(&difference.to_expr(), sign.wrapping_neg());
    let is_free = |(atom, _): &(PrimExpr, i64)| atom.height() == 0 && atom != var;
    (matches!(sign, 1 | -1) && place.terms().iter().all(is_free)).then_some(place)
}

/// How many operations of `value` depend on `var`.
fn varying(value: &PrimExpr, var: &PrimExpr) -> usize {
    fn varies(expr: &Expr, var: &PrimExpr, known: &mut FxHashMap<Expr, bool>) -> bool {
        if expr.height() == 0 {
            return expr.same_as(var);
        }
        known.get(expr).copied().unwrap_or_else(|| {
            let count = || expr.children().filter(|child| varies(child, var, known)).count();
            let found = tanjit_expr::with_stack(expr.height(), count) > 0;
            known.insert(expr.clone(), found);
            found
        })
    }
    let mut known = FxHashMap::default();
    varies(value, var, &mut known);
    known.into_values().filter(|varies| *varies).count()
}
