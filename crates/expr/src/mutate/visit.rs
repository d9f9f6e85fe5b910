//! Walks that only read.

use super::UnchangedOr::Unchanged;
use super::addresses::ByAddress;
use super::{ExprMutator, Mutable, Mutated, MutatorState, Node};
use crate::stack::with_stack;
use crate::{Expr, Stmt, Type};

/// Where a visitor goes next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Walk {
    /// Into the children.
    Descend,
    /// Past the children.
    Skip,
    /// Nowhere: the visit is over.
    Stop,
}

/// A read-only walk for [`visit`]. It meets each distinct expression once, and a variable where it
/// is used or written but not where it is bound.
pub trait ExprVisitor {
    /// Called before an expression's children.
    fn visit_expr(&mut self, _expr: &Expr) -> Walk {
        Walk::Descend
    }

    /// Called after an expression's children, if the walk descended into them.
    fn leave_expr(&mut self, _expr: &Expr) {}

    /// Called before a statement's expressions and inner statements.
    fn visit_stmt(&mut self, _stmt: &Stmt) -> Walk {
        Walk::Descend
    }

    /// Called after them, if the walk descended into them.
    fn leave_stmt(&mut self, _stmt: &Stmt) {}
}

/// Walks `value` in the order of evaluation, and says whether the visitor stopped early.
pub fn visit(value: &impl Mutable, visitor: &mut dyn ExprVisitor) -> bool {
    Visit::run(value, visitor, 0)
}

/// [`visit`] with a closure for [`ExprVisitor::visit_expr`].
///
/// ```
/// # use tanjit_expr::{DType, Var, Walk, for_each_expr};
/// let i = Var::new("i", DType::I64);
/// let find_i = |expr: &_| if i.as_expr() == expr { Walk::Stop } else { Walk::Descend };
/// assert!(for_each_expr(&(2 * &i + 1), find_i));
/// ```
pub fn for_each_expr(value: &impl Mutable, f: impl FnMut(&Expr) -> Walk) -> bool {
    Visit::run(value, &mut Closure(f), 0)
}

/// [`for_each_expr`] for a closure that does not mind meeting a variable or a literal again, which is
/// cheaper than remembering it.
#[doc(hidden)]
pub fn for_each_use(value: &impl Mutable, f: impl FnMut(&Expr) -> Walk) -> bool {
    Visit::run(value, &mut Closure(f), 1)
}

/// The same for [`visit`].
#[doc(hidden)]
pub fn visit_uses(value: &impl Mutable, visitor: &mut dyn ExprVisitor) -> bool {
    Visit::run(value, visitor, 1)
}

struct Closure<F>(F);

impl<F: FnMut(&Expr) -> Walk> ExprVisitor for Closure<F> {
    #[inline]
    fn visit_expr(&mut self, expr: &Expr) -> Walk {
        self.0(expr)
    }
}

struct Visit<'a> {
    visitor: &'a mut dyn ExprVisitor,
    seen: ByAddress<()>,
    /// Shared nodes of at least this height are met once.
    lowest_remembered: u32,
    stopped: bool,
}

impl<'a> Visit<'a> {
    #[inline]
    fn run(value: &impl Mutable, visitor: &'a mut dyn ExprVisitor, lowest_remembered: u32) -> bool {
        let mut walk =
            Self { visitor, seen: ByAddress::default(), lowest_remembered, stopped: false };
        match value.as_one_expr() {
            Some(expr) => walk.expr(expr),
            None => walk.contents(value),
        }
        walk.stopped
    }

    fn contents(&mut self, value: &impl Mutable) {
        let mut pass = Contents(MutatorState::default().without_sharing(), self);
        pass.mutate(value).map(drop).expect("a walk that changes nothing cannot fail");
    }

    fn descends(&mut self, ask: impl FnOnce(&mut dyn ExprVisitor) -> Walk) -> bool {
        let walk = if self.stopped { Walk::Stop } else { ask(self.visitor) };
        self.stopped = walk == Walk::Stop;
        walk == Walk::Descend
    }

    fn expr(&mut self, expr: &Expr) {
        if expr.height() >= self.lowest_remembered && expr.is_shared() {
            if self.seen.get(expr.address()).is_some() {
                return;
            }
            self.seen.insert(expr.address(), ());
        }
        if !self.descends(|visitor| visitor.visit_expr(expr)) {
            return;
        }
        if expr.height() > 0 {
            with_stack(expr.height(), || expr.data().for_each_child(|child| self.expr(child)));
        } else if !matches!(expr.ty(), Type::Prim(_)) && expr.as_var().is_some() {
            self.contents(expr.ty());
        }
        if !self.stopped {
            self.visitor.leave_expr(expr);
        }
    }
}

/// Takes a walk through containers and statements, to their expressions.
struct Contents<'a, 'b>(MutatorState, &'a mut Visit<'b>);

impl ExprMutator for Contents<'_, '_> {
    fn state(&mut self) -> &mut MutatorState {
        &mut self.0
    }

    fn mutate_expr(&mut self, node: &mut Node<'_, Expr>) -> Mutated<Expr> {
        self.1.expr(node);
        Ok(Unchanged)
    }

    fn mutate_stmt(&mut self, stmt: &Stmt) -> Mutated<Stmt> {
        if self.1.descends(|visitor| visitor.visit_stmt(stmt)) {
            let _ = self.mutate_stmt_children(stmt)?;
            if !self.1.stopped {
                self.1.visitor.leave_stmt(stmt);
            }
        }
        Ok(Unchanged)
    }
}
