//! Cuts a loop where the lazy branches in it change sides, as at the edges of a padded array.
//!
//! The bounds of each part then decide those branches, so it needs no masks and computes one side.

use tanjit_expr::passes::Linear;
use tanjit_expr::{BinaryKind, Expr, ForKind, Intrinsic, PrimExpr, PrimType, Walk, for_each_expr};

use super::Emitter;
use super::nest::Stretch;
use crate::Optimization;
use crate::schedule::{Item, Nest, Scope};
use tanjit_loops::program::Point;

/// Each part repeats the code of the loop's body.
const MOST_PARTS: usize = 5;
/// A loop is cut only if some part fills this many vectors of the widest kind.
const LONG: usize = 8;
/// A part of no more iterations than this runs as scalars.
const SCALARS: usize = 2;

impl Emitter<'_> {
    /// The loops that run `stretch` of a nest of this `kind`, in order.
    pub(super) fn cut_at_edges(
        &self,
        scope: Scope<'_>,
        nest: &Nest,
        kind: ForKind,
        stretch: Stretch,
    ) -> Vec<(Stretch, ForKind)> {
        let extent: usize = scope.extents(nest).product();
        let long = self.symbols.audit.scaled(LONG * self.lanes(4, 1));
        let is_innermost = nest.items.iter().all(|item| matches!(item, Item::Step(_)));
        if !(nest.is_vectorized && is_innermost && nest.levels.len() == 1 && extent >= long) {
            return vec![(stretch, kind)];
        }
        let mut edges = vec![0, extent];
        for stage in nest.members.iter().map(|member| scope.stage(*member)) {
            let var = &stage.axes[nest.levels.start].var;
            for expr in stage.points.iter().flat_map(Point::expressions) {
                for_each_condition(expr, |condition| {
                    edges.extend(edge(condition, var).filter(|edge| *edge < extent));
                });
            }
        }
        edges.sort_unstable();
        edges.dedup();
        let parts = edges.array_windows().map(|&[start, end]| start..end);
        if !(2..=MOST_PARTS).contains(&parts.len()) || parts.clone().all(|part| part.len() < long) {
            return vec![(stretch, kind)];
        }
        self.symbols.audit.note(Optimization::Edges);
        let kind_of = |length| if length <= SCALARS { ForKind::Unrolled } else { kind };
        parts.map(|part| (stretch.within(&part), kind_of(part.len()))).collect()
    }
}

/// Calls `visit` on each part of the condition of each lazy branch.
fn for_each_condition(code: &Expr, mut visit: impl FnMut(&Expr)) {
    for_each_expr(code, |expr| {
        let is_lazy = |call: &&tanjit_expr::Call| call.intrinsic() == Some(Intrinsic::IfThenElse);
        if let Some(branch) = expr.as_call().filter(is_lazy) {
            for_each_expr(&branch.args[0], |part| {
                visit(part);
                Walk::Descend
            });
        }
        Walk::Descend
    });
}

/// The first value of `var` for which `comparison` comes out differently, if it has no other index.
fn edge(comparison: &Expr, var: &PrimExpr) -> Option<usize> {
    let node = comparison.as_prim()?.as_binary().filter(|node| node.a.ty() == PrimType::INDEX)?;
    // It asks whether `low - high` is negative, or the opposite.
    let (low, high) = match node.kind {
        BinaryKind::Lt | BinaryKind::Ge => (&node.a, &node.b),
        BinaryKind::Gt | BinaryKind::Le => (&node.b, &node.a),
        _ => return None,
    };
    let mut difference = Linear::of(low);
    difference.add(high, -1);
    let edge = match difference.terms() {
        [(atom, 1)] if atom == var => difference.constant().checked_neg(),
        [(atom, -1)] if atom == var => difference.constant().checked_add(1),
        _ => None,
    };
    edge?.try_into().ok()
}
