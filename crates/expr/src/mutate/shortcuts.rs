//! The common walks, each a small mutator.

use super::UnchangedOr::{Changed, Unchanged};
use super::{ExprMutator, Mutable, Mutated, MutatorState, Node};
use crate::{Expr, Flags, Result, Stmt, Var};

/// When [`structural_map`] calls its closure on a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Order {
    /// Before the children. A replacement is final: the walk does not enter it.
    Pre,
    /// After the children, on the node as they left it.
    Post,
}

/// Rewrites every expression in `value` with `f`, once for each distinct node.
///
/// ```
/// # use tanjit_expr::{DType, Order, PrimExpr, Var, structural_map};
/// let i = Var::new("i", DType::I64);
/// let doubled = structural_map(&(&i * 3 + 1), Order::Post, |expr| {
///     Ok(expr.as_i64().map(|n| PrimExpr::index(2 * n).into()).into())
/// })?;
/// assert_eq!(doubled, &i * 6 + 2);
/// # Ok::<(), tanjit_expr::Error>(())
/// ```
pub fn structural_map<T: Mutable>(
    value: &T,
    order: Order,
    mut f: impl FnMut(&Expr) -> Mutated<Expr>,
) -> Result<T> {
    Map { state: MutatorState::default(), order, f: &mut f }.rewrite(value)
}

struct Map<'a> {
    state: MutatorState,
    order: Order,
    f: &'a mut dyn FnMut(&Expr) -> Mutated<Expr>,
}

impl ExprMutator for Map<'_> {
    fn state(&mut self) -> &mut MutatorState {
        &mut self.state
    }

    fn mutate_expr(&mut self, node: &mut Node<'_, Expr>) -> Mutated<Expr> {
        match self.order {
            Order::Pre => match (self.f)(node)? {
                Unchanged => self.mutate_children(node),
                Changed(new) => Ok(Changed(new)),
            },
            Order::Post => {
                let rebuilt = self.mutate_children(node)?;
                Ok((self.f)(rebuilt.get(node))?.or(rebuilt))
            }
        }
    }
}

/// Replaces the free uses of variables, all at once. A replacement may be of another type.
///
/// ```
/// # use tanjit_expr::{DType, PrimExpr, Var, substitute};
/// let i = Var::new("i", DType::I64);
/// let lanes = substitute(&(&i * 3), [(&i, PrimExpr::ramp(0, 1, 4))])?;
/// assert_eq!(lanes.to_string(), "ramp(0, 1, 4) * broadcast(3, 4)");
/// # Ok::<(), tanjit_expr::Error>(())
/// ```
pub fn substitute<'a, T: Mutable>(
    value: &T,
    replacements: impl IntoIterator<Item = (&'a Var, impl Into<Expr>)>,
) -> Result<T> {
    let mut pass = Substitute(MutatorState::only(Flags::VARIABLE).revisiting_leaves());
    for (var, replacement) in replacements {
        pass.set_var_remap(var, replacement.into());
    }
    pass.rewrite(value)
}

struct Substitute(MutatorState);

impl ExprMutator for Substitute {
    fn state(&mut self) -> &mut MutatorState {
        &mut self.0
    }

    fn mutate_expr(&mut self, node: &mut Node<'_, Expr>) -> Mutated<Expr> {
        self.mutate_children(node)
    }
}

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
    let mut pass = Visit { state: MutatorState::default(), visitor, stopped: false };
    pass.mutate(value).map(drop).expect("a walk that changes nothing cannot fail");
    pass.stopped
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
    struct Closure<F>(F);

    impl<F: FnMut(&Expr) -> Walk> ExprVisitor for Closure<F> {
        fn visit_expr(&mut self, expr: &Expr) -> Walk {
            self.0(expr)
        }
    }

    visit(value, &mut Closure(f))
}

struct Visit<'a> {
    state: MutatorState,
    visitor: &'a mut dyn ExprVisitor,
    stopped: bool,
}

impl Visit<'_> {
    fn descends(&mut self, ask: impl FnOnce(&mut dyn ExprVisitor) -> Walk) -> bool {
        let walk = if self.stopped { Walk::Stop } else { ask(self.visitor) };
        self.stopped = walk == Walk::Stop;
        walk == Walk::Descend
    }
}

impl ExprMutator for Visit<'_> {
    fn state(&mut self) -> &mut MutatorState {
        &mut self.state
    }

    fn mutate_expr(&mut self, node: &mut Node<'_, Expr>) -> Mutated<Expr> {
        if self.descends(|visitor| visitor.visit_expr(node)) {
            let _ = self.mutate_children(node)?;
            if !self.stopped {
                self.visitor.leave_expr(node);
            }
        }
        Ok(Unchanged)
    }

    fn mutate_stmt(&mut self, stmt: &Stmt) -> Mutated<Stmt> {
        if self.descends(|visitor| visitor.visit_stmt(stmt)) {
            let _ = self.mutate_stmt_children(stmt)?;
            if !self.stopped {
                self.visitor.leave_stmt(stmt);
            }
        }
        Ok(Unchanged)
    }
}
