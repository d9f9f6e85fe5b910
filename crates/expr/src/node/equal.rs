//! Structural equality, up to the choice of the variables that `Let` binds.

use std::hash::{Hash, Hasher};

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Data, Let};
use crate::Expr;
use crate::stack::with_stack;

impl PartialEq for Expr {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.same_as(other) || self.summary().hash == other.summary().hash && is_equal(self, other)
    }
}

#[inline(never)]
fn is_equal(a: &Expr, b: &Expr) -> bool {
    match (a.data(), b.data()) {
        (Data::IntImm(a), Data::IntImm(b)) => a == b,
        (Data::Binary(x), Data::Binary(y)) if a.height() <= REMEMBERED_HEIGHT => {
            (x.kind, x.mode) == (y.kind, y.mode) && x.a == y.a && x.b == y.b
        }
        (Data::TensorLoad(x), Data::TensorLoad(y)) if a.height() <= REMEMBERED_HEIGHT => {
            x.buffer.same_view(&y.buffer)
                && (x.buffer.base(), &x.indices, &x.mask) == (y.buffer.base(), &y.indices, &y.mask)
        }
        _ => Comparison::default().equal(a, b),
    }
}

impl Eq for Expr {}

impl Hash for Expr {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.summary().hash);
    }
}

/// Below this height, comparing a shared subtree again is cheaper than remembering it.
const REMEMBERED_HEIGHT: u32 = 3;

#[derive(Default)]
struct Comparison {
    /// For each side, the scope that binds each variable, among the scopes that rename.
    binders: [FxHashMap<u64, usize>; 2],
    /// The innermost such scope, or 0 while a variable can only equal itself.
    scope: usize,
    scopes_opened: usize,
    /// Pairs of shared nodes found equal, and in which scope.
    equal: FxHashSet<(usize, usize, usize)>,
}

impl Comparison {
    fn equal(&mut self, a: &Expr, b: &Expr) -> bool {
        if self.scope == 0 && a.same_as(b) {
            return true;
        }
        if a.summary().outline != b.summary().outline || a.ty().as_prim() != b.ty().as_prim() {
            return false;
        }
        // The first difference ends the comparison, so a pair that is met again was equal.
        let remember = a.height() >= REMEMBERED_HEIGHT && (a.is_shared() || b.is_shared());
        if remember && !self.equal.insert((a.address(), b.address(), self.scope)) {
            return true;
        }
        with_stack(a.height(), || match (a.data(), b.data()) {
            (Data::Var(a), Data::Var(b)) => {
                let binder = self.binders[0].get(&a.id);
                binder == self.binders[1].get(&b.id) && (binder.is_some() || a.id == b.id)
            }
            (Data::Let(a), Data::Let(b)) => self.equal_lets(a, b),
            (Data::Call(_), Data::Call(_)) if a.ty() != b.ty() => false,
            (a, b) => a.same_head(b) && self.equal_children(a, b),
        })
    }

    fn equal_children(&mut self, a: &Data, b: &Data) -> bool {
        let mut others = b.children();
        a.children().all(|a| others.next().is_some_and(|b| self.equal(a, b)))
            && others.next().is_none()
    }

    fn equal_lets(&mut self, a: &Let, b: &Let) -> bool {
        if !self.equal(&a.value, &b.value) {
            return false;
        }
        if self.scope == 0 && a.var == b.var {
            return self.equal(&a.body, &b.body);
        }
        self.scopes_opened += 1;
        let outer = std::mem::replace(&mut self.scope, self.scopes_opened);
        let ids = [a.var.id(), b.var.id()];
        let shadowed = [0, 1].map(|side| self.binders[side].insert(ids[side], self.scope));
        let equal = self.equal(&a.body, &b.body);
        for ((binders, id), shadowed) in self.binders.iter_mut().zip(ids).zip(shadowed) {
            match shadowed {
                Some(scope) => binders.insert(id, scope),
                None => binders.remove(&id),
            };
        }
        self.scope = outer;
        equal
    }
}
