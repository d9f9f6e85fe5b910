//! Simplifies index arithmetic and conditions, knowing the ranges of variables.

mod division;
mod linear;
pub(super) mod ranges;

pub use linear::Linear;
pub use ranges::Ranges;

use crate::UnchangedOr::{Changed, Unchanged};
use crate::{
    Binary, BinaryKind, Binding, Cast, Expr, ExprMutator, Flags, For, Intrinsic, Kind, Let,
    Mutable, Mutated, MutatorState, Node, PrimExpr, PrimType, Result, Stmt, StmtKind,
};

/// Folds literals, collects the terms of indices, and drops the divisions, clamps and conditions
/// that the bounds of the enclosing loops decide. No value changes.
///
/// ```
/// # use tanjit_expr::{Buffer, DType, ForKind, Stmt, Var, passes};
/// let a = Buffer::new("a", DType::I64, &[12], Var::new("p", DType::U64), 0);
/// let i = Var::new("i", DType::I64).expr();
/// let body = Stmt::store(&a, [i.floor_div(4) * 4 + i.floor_mod(4)], i.min(11));
/// let all = Stmt::for_loop(i.as_var().unwrap(), 0, 12, ForKind::Serial, body);
/// assert_eq!(passes::simplify(&all)?.to_string(), "for i in 0..12 {\n  a[i] = i\n}\n");
/// # Ok::<(), tanjit_expr::Error>(())
/// ```
pub fn simplify<T: Mutable>(code: &T) -> Result<T> {
    Simplify::default().rewrite(code)
}

#[derive(Default)]
struct Simplify {
    state: MutatorState,
    ranges: Ranges,
    /// Whether the statement being visited has others after it that its `Let` would reach.
    is_in_block: bool,
}

impl ExprMutator for Simplify {
    fn state(&mut self) -> &mut MutatorState {
        &mut self.state
    }

    fn mutate_expr(&mut self, node: &mut Node<'_, Expr>) -> Mutated<Expr> {
        let rebuilt = self.dispatch(node)?;
        Ok(self
            .ranges
            .simplify_root(rebuilt.get(node))
            .map_or(rebuilt, |simpler| Changed(simpler.into())))
    }

    fn mutate_let(&mut self, node: &mut Node<'_, Let>) -> Mutated<PrimExpr> {
        // The variable may stand for another value elsewhere, so nothing known about it carries in.
        let mark = self.ranges.mark();
        self.ranges.forget(&node.var);
        let rebuilt = self.isolated(|pass| pass.mutate_children(node));
        self.ranges.restore(mark);
        rebuilt
    }

    fn mutate_stmt(&mut self, stmt: &Stmt) -> Mutated<Stmt> {
        let is_block = matches!(stmt.kind(), StmtKind::Block(_));
        let (mark, is_in_block) =
            (self.ranges.mark(), std::mem::replace(&mut self.is_in_block, is_block));
        let rebuilt = self.dispatch_stmt(stmt)?;
        self.is_in_block = is_in_block;
        let in_force = self.ranges.mark();
        match rebuilt.get(stmt).kind() {
            StmtKind::Let(Binding { var, value }) if is_in_block => {
                self.ranges.assume_equal(var, value)
            }
            _ => self.ranges.restore(mark),
        }
        // What became of a shared node rests on the ranges that were in force.
        if self.ranges.mark() != in_force {
            self.state.forget();
        }
        Ok(rebuilt)
    }

    fn mutate_for(&mut self, _: &Stmt, n: &For) -> Mutated<Stmt> {
        let (start, end) = (self.mutate(&n.start)?, self.mutate(&n.end)?);
        self.ranges.enter(n);
        self.state.forget();
        let body = self.mutate(&n.body)?;
        if !(start.is_changed() || end.is_changed() || body.is_changed()) {
            return Ok(Unchanged);
        }
        let (start, end, body) =
            (start.or_clone(&n.start), end.or_clone(&n.end), body.or_clone(&n.body));
        Stmt::new(StmtKind::For(For { start, end, body, ..n.clone() })).map(Changed)
    }
}

impl Ranges {
    /// A simpler form of `expr`, whose operands are simple already. A mutator that builds indices
    /// calls this on each node that it has rebuilt, and so needs no second walk.
    pub fn simplify_root(&self, expr: &Expr) -> Option<PrimExpr> {
        let expr = expr.as_prim().filter(|expr| !expr.flags().contains(Flags::HAS_EFFECT))?;
        if let Some(binary) = expr.as_binary() {
            return self.simplify_binary(expr, binary).filter(|simpler| simpler != expr);
        }
        match expr.kind() {
            Kind::Not(n) => Some(expr.like(n.value.as_i64()? ^ 1)),
            Kind::Cast(n) => self.simplify_cast(expr, n),
            Kind::Select(n) => choose(&n.condition, &n.then, &n.otherwise),
            Kind::Call(n) if n.intrinsic() == Some(Intrinsic::IfThenElse) => {
                choose(n.arg(0), n.arg(1), n.arg(2)).map(|side| side.broadcast(expr.lanes()))
            }
            _ => None,
        }
    }

    fn simplify_binary(&self, expr: &PrimExpr, n: &Binary) -> Option<PrimExpr> {
        use BinaryKind::*;
        if let (Some(a), Some(b)) = (n.a.as_literal(), n.b.as_literal()) {
            return Some(expr.like(n.kind.eval(a, b)));
        }
        if let And | Or = n.kind {
            let (known, other) =
                n.a.as_i64().map(|a| (a, &n.b)).or(n.b.as_i64().zip(Some(&n.a)))?;
            return Some(if (known != 0) == (n.kind == And) {
                other.clone()
            } else {
                expr.like(known)
            });
        }
        if !n.a.dtype().is_int() {
            return None;
        }
        let is_index = expr.ty() == PrimType::INDEX;
        match n.kind {
            Add | Sub | Mul if is_index => {
                let mut sum = Linear::of(expr);
                if sum.has_division() {
                    self.recombine(&mut sum);
                }
                (!sum.is_written_as(expr)).then(|| sum.to_expr())
            }
            Div | Mod | FloorDiv | FloorMod if is_index => {
                let divisor = n.b.as_i64().filter(|divisor| *divisor > 0)?;
                let floors = matches!(n.kind, FloorDiv | FloorMod) || self.bounds(&n.a).0 >= 0;
                let (quotient, remainder) =
                    floors.then(|| self.divide(&Linear::of(&n.a), divisor))?;
                Some(if let Div | FloorDiv = n.kind { quotient } else { remainder }.to_expr())
            }
            Min | Max => {
                let a_is_least = self.decide(Le, &n.a, &n.b).filter(|holds| *holds);
                let a_is_least = a_is_least.or_else(|| self.decide(Lt, &n.a, &n.b))?;
                Some(if a_is_least == (n.kind == Min) { &n.a } else { &n.b }.clone())
            }
            kind => self.decide(kind, &n.a, &n.b).map(|holds| expr.like(i64::from(holds))),
        }
    }

    /// The outcome of a comparison of integers, if their bounds decide it.
    fn decide(&self, kind: BinaryKind, a: &PrimExpr, b: &PrimExpr) -> Option<bool> {
        use BinaryKind::*;
        match kind {
            Lt => {
                let (a, b) = (self.bounds(a), self.bounds(b));
                (a.1 < b.0 || a.0 >= b.1).then_some(a.1 < b.0)
            }
            Gt => self.decide(Lt, b, a),
            Le => self.decide(Lt, b, a).map(|holds| !holds),
            Ge => self.decide(Lt, a, b).map(|holds| !holds),
            Eq | Ne => {
                let (a, b) = (self.bounds(a), self.bounds(b));
                (a.1 < b.0 || b.1 < a.0).then_some(kind == Ne)
            }
            _ => None,
        }
    }

    fn simplify_cast(&self, expr: &PrimExpr, n: &Cast) -> Option<PrimExpr> {
        if let Some(value) = n.value.as_literal() {
            return Some(expr.like(value.cast(n.dtype)));
        }
        // An integer that passes through a type that holds it is unchanged by that.
        let Kind::Cast(inner) = n.value.kind() else { return None };
        let lossless = inner.value.dtype().is_int()
            && inner.dtype.is_int()
            && ranges::fits(self.bounds(&inner.value), inner.dtype);
        lossless.then(|| PrimExpr::try_cast(inner.value.clone(), n.dtype, n.mode).ok())?
    }
}

fn choose(condition: &PrimExpr, then: &PrimExpr, otherwise: &PrimExpr) -> Option<PrimExpr> {
    Some(if condition.as_i64()? != 0 { then } else { otherwise }.clone())
}
