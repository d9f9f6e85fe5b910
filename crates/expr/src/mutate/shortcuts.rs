//! The common walks, each a small mutator.

use super::UnchangedOr::{Changed, Unchanged};
use super::{ExprMutator, Mutable, Mutated, MutatorState, Node};
use crate::{Expr, Flags, Result, Var};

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
