//! The walk over a function that every backend makes, with its variables and its shared nodes.

use std::ops::{Index, IndexMut};

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use tanjit_expr::{Expr, Flags, Kind, Let, PrimExpr, Stmt, StmtKind, Var, with_stack};

use crate::language::{check_dtype, foreign};
use crate::{Error, Result};

/// A backend, as the walk sees it. Statements tell whether control can reach their end.
pub trait Walk: Sized {
    /// What an expression becomes.
    type Value: Clone;
    /// What is kept for a variable.
    type Local;

    fn scope(&mut self) -> &mut Scope<Self::Local, Self::Value>;

    /// What is kept for `var`, whose first value this is.
    fn new_local(&mut self, var: &Var, value: Self::Value) -> Self::Local;

    /// Translates one node, and its children through [`lower`](Self::lower).
    fn lower_node(&mut self, expr: &PrimExpr) -> Result<Self::Value>;

    /// Translates a statement that is no `Block`, `Let` or `Evaluate`.
    fn lower_stmt(&mut self, stmt: &Stmt) -> Result<bool>;

    fn declare(&mut self, var: &Var, value: Self::Value) {
        let local = self.new_local(var, value);
        let scope = self.scope();
        let hidden = scope.positions.insert(var.id(), scope.bindings.len());
        scope.bindings.push(Binding { id: var.id(), local, hidden });
    }

    /// The value of `expr`. A shared node is translated once in each statement.
    fn lower(&mut self, expr: &PrimExpr) -> Result<Self::Value> {
        let is_memoized = expr.height() > 0 && expr.is_shared();
        if is_memoized && let Some(value) = self.scope().memo.get(&expr.address()) {
            return Ok(value.clone());
        }
        if expr.flags().intersects(Flags::NARROW | Flags::COMPLEX) {
            check_dtype(expr.dtype())?;
        }
        let value = with_stack(expr.height(), || self.lower_node(expr))?;
        if is_memoized {
            let scope = self.scope();
            scope.memo.insert(expr.address(), value.clone());
            scope.memo_order.push(expr.address());
        }
        Ok(value)
    }

    fn let_in(&mut self, Let { var, value, body, .. }: &Let) -> Result<Self::Value> {
        let value = self.lower(value)?;
        let scope = self.scope();
        let (outer, hides) = (scope.bindings.len(), scope.position(var).is_some());
        // What the memo holds may depend on another binding of the same variable.
        if !scope.let_bound.insert(var.id()) || hides {
            scope.memo.clear();
        }
        self.declare(var, value);
        let result = self.lower(body);
        self.scope().forget_bindings(outer);
        if hides {
            self.scope().memo.clear();
        }
        result
    }

    /// Translates an expression of any type for its effects.
    fn evaluate(&mut self, expr: &Expr) -> Result<()> {
        match expr.as_prim() {
            Some(expr) => self.lower(expr).map(drop),
            None if matches!(expr.kind(), Kind::Call(_) | Kind::Custom(_)) => Err(foreign(expr)),
            None => expr.children().try_for_each(|child| self.evaluate(child)),
        }
    }

    /// Translates statements whose variables end with them.
    fn body(&mut self, block: &Stmt) -> Result<bool> {
        let each = |this: &mut Self| {
            for stmt in block.as_slice() {
                this.scope().forget_memo(0);
                this.scope().let_bound.clear();
                match stmt.kind() {
                    StmtKind::Let(binding) => {
                        let value = this.lower(&binding.value)?;
                        this.declare(&binding.var, value);
                    }
                    StmtKind::Evaluate(expr) => this.evaluate(expr)?,
                    _ if this.lower_stmt(stmt)? => {}
                    _ => return Ok(false),
                }
            }
            Ok(true)
        };
        with_stack(block.height(), || self.scoped(each))
    }

    /// Runs `code`, and then forgets the variables that it declared and the nodes that it met.
    fn scoped<T>(&mut self, code: impl FnOnce(&mut Self) -> T) -> T {
        let (declared, met) = (self.scope().bindings.len(), self.scope().memo_order.len());
        let result = code(self);
        self.scope().forget_bindings(declared);
        self.scope().forget_memo(met);
        result
    }
}

/// What the code at one place may use. Indexing by a variable's position gives its local.
pub struct Scope<Local, Value> {
    bindings: Vec<Binding<Local>>,
    /// The position of each variable's binding, by id.
    positions: FxHashMap<u64, usize>,
    /// The shared nodes that the current statement has met, by address.
    memo: FxHashMap<usize, Value>,
    memo_order: Vec<usize>,
    /// The variables that `Let` expressions have bound in the current statement.
    let_bound: FxHashSet<u64>,
}

struct Binding<Local> {
    id: u64,
    local: Local,
    /// The position that the variable had before.
    hidden: Option<usize>,
}

impl<Local, Value> Scope<Local, Value> {
    /// An empty scope with room for so many variables.
    pub fn with_capacity(variables: usize) -> Self {
        Self {
            bindings: Vec::with_capacity(variables),
            positions: FxHashMap::with_capacity_and_hasher(variables, FxBuildHasher),
            memo: FxHashMap::default(),
            memo_order: Vec::new(),
            let_bound: FxHashSet::default(),
        }
    }

    /// The position of `var`, if it is in scope.
    pub fn position(&self, var: &Var) -> Option<usize> {
        self.positions.get(&var.id()).copied()
    }

    /// The position of a variable that is used.
    pub fn find(&self, var: &Var) -> Result<usize> {
        let missing = || Error::Malformed(format!("the variable {var} is not in scope"));
        self.position(var).ok_or_else(missing)
    }

    /// Ends all bindings but the first `count`.
    fn forget_bindings(&mut self, count: usize) {
        for Binding { id, hidden, .. } in self.bindings.drain(count..).rev() {
            match hidden {
                Some(position) => self.positions.insert(id, position),
                None => self.positions.remove(&id),
            };
        }
    }

    /// Drops all of the memo but its first `count` entries.
    fn forget_memo(&mut self, count: usize) {
        for address in self.memo_order.drain(count.min(self.memo_order.len())..) {
            self.memo.remove(&address);
        }
    }
}

impl<Local, Value> Index<usize> for Scope<Local, Value> {
    type Output = Local;

    fn index(&self, position: usize) -> &Local {
        &self.bindings[position].local
    }
}

impl<Local, Value> IndexMut<usize> for Scope<Local, Value> {
    fn index_mut(&mut self, position: usize) -> &mut Local {
        &mut self.bindings[position].local
    }
}
