//! Hoisting: what does not change in a loop is computed before it.

use rustc_hash::{FxHashMap, FxHashSet};

use super::cost::{is_free, is_lazy_in};
use crate::UnchangedOr::{self, Changed, Unchanged};
use crate::{
    Assign, Binding, Call, Expr, ExprMutator, Flags, For, If, Kind, Let, Mutated, MutatorState,
    Node, PrimExpr, Reduce, Result, Stmt, StmtKind, Type, Var,
};

/// Binds each loop-invariant value before the outermost loop that it does not vary in.
///
/// Nothing leaves a branch or a side of `if_then_else`, and no load runs that would not have: a
/// loop that may be empty gets a guard around the loads taken out of it. Literals and the
/// arithmetic that an address absorbs stay where they are, since they need no register there.
pub fn hoist(stmt: &Stmt) -> Result<Stmt> {
    Hoist { state: MutatorState::default().revisiting_leaves(), ..Hoist::default() }.rewrite(stmt)
}

/// A place in the nest, as the number of loops around it. A value of level `n` can be bound just
/// before `loops[n]`.
type Level = usize;

/// The highest tree of [free](is_free) nodes whose level is worked out.
const FREE_HEIGHT: u32 = 3;

#[derive(Default)]
struct Hoist {
    state: MutatorState,
    loops: Vec<Loop>,
    /// Where each variable is bound. One that is not listed is bound outside.
    levels: FxHashMap<u64, Level>,
    /// The variables that this pass made, which no other binding can hide.
    lifted: FxHashSet<u64>,
    limits: Limits,
}

/// The lowest levels that the current statement's values may move to.
#[derive(Clone, Copy, Default)]
struct Limits {
    any: Level,
    loads: Level,
}

#[derive(Default)]
struct Loop {
    /// The ids of the buffers and the variables that the body writes.
    written: FxHashSet<u64>,
    has_effect: bool,
    /// The bindings that go before the loop, in order and by value.
    before: Vec<Stmt>,
    bound: FxHashMap<PrimExpr, PrimExpr>,
}

impl Loop {
    fn around(body: &Stmt) -> Self {
        let mut written = FxHashSet::default();
        for stmt in body.walk() {
            match stmt.kind() {
                StmtKind::Store(store) => written.extend([store.buffer.id()]),
                StmtKind::Assign(Assign { vars, .. })
                | StmtKind::Reduce(Reduce { accumulators: vars, .. }) => {
                    written.extend(vars.iter().map(Var::id));
                }
                _ => {}
            }
        }
        Self { written, has_effect: body.flags().contains(Flags::HAS_EFFECT), ..Self::default() }
    }
}

impl Hoist {
    fn depth(&self) -> Level {
        self.loops.len()
    }

    /// The level inside the innermost loop that `writes`.
    fn level_after(&self, writes: impl Fn(&Loop) -> bool) -> Level {
        self.loops.iter().rposition(writes).map_or(0, |index| index + 1)
    }

    /// The level of a node whose children have been through the pass.
    fn level(&self, expr: &Expr) -> Level {
        let own = match expr.kind() {
            Kind::Var(var) => {
                let bound = self.levels.get(&var.id()).copied().unwrap_or(0);
                let writes = |outer: &Loop| outer.written.contains(&var.id());
                if var.is_mutable() { bound.max(self.level_after(writes)) } else { bound }
            }
            Kind::TensorLoad(load) => {
                let writes =
                    |outer: &Loop| outer.has_effect || outer.written.contains(&load.buffer.id());
                self.limits.loads.max(self.level_after(writes))
            }
            _ if expr.flags().contains(Flags::HAS_EFFECT) => return self.depth(),
            _ => 0,
        };
        // An invariant child has become a variable by now, unless it is free.
        let of_child = |child: &Expr| match child.height() {
            0 => self.level(child),
            1..=FREE_HEIGHT if child.as_prim().is_some_and(is_free) => self.level(child),
            _ => self.depth(),
        };
        expr.children().map(of_child).fold(own, Level::max)
    }

    /// A variable for `value`, bound as far out as it can be, if that is outside a loop.
    fn lift(&mut self, value: &PrimExpr) -> Option<PrimExpr> {
        let level = self.level(value).max(self.limits.any);
        let outer = self.loops.get_mut(level)?;
        if value.as_var().is_some_and(|var| self.lifted.contains(&var.id())) {
            return Some(value.clone());
        }
        let var = outer.bound.entry(value.clone()).or_insert_with(|| {
            let var = Var::new("h", value.ty());
            self.levels.insert(var.id(), level);
            self.lifted.insert(var.id());
            outer.before.push(Stmt::bind(&var, value));
            var.expr()
        });
        Some(var.clone())
    }

    /// Runs `body` with nothing allowed to leave the current loop.
    fn pinned<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        let pinned = Limits { any: self.depth(), loads: self.depth() };
        let outer = std::mem::replace(&mut self.limits, pinned);
        let result = body(self);
        self.limits = outer;
        result
    }

    /// Mutates a loop's body, and returns it with the bindings that go before the loop.
    fn enter_loop(
        &mut self,
        var: Option<&Var>,
        body: &Stmt,
        loads: Level,
    ) -> Result<(UnchangedOr<Stmt>, Vec<Stmt>)> {
        self.loops.push(Loop::around(body));
        let outer = self.limits;
        self.limits.loads = outer.loads.max(loads);
        let body = self.scoped(|pass| {
            let _ = var.map(|var| pass.bind(var, var.ty()));
            pass.mutate(body)
        });
        self.limits = outer;
        Ok((body?, self.loops.pop().map(|inner| inner.before).unwrap_or_default()))
    }
}

impl ExprMutator for Hoist {
    fn state(&mut self) -> &mut MutatorState {
        &mut self.state
    }

    fn rebind(&mut self, var: &Var, _: &Type) -> UnchangedOr<Var> {
        if self.depth() > 0 {
            self.levels.insert(var.id(), self.depth());
        }
        Unchanged
    }

    fn mutate_expr(&mut self, node: &mut Node<'_, Expr>) -> Mutated<Expr> {
        if self.loops.is_empty() {
            return Ok(Unchanged);
        }
        let rebuilt = self.dispatch(node)?;
        let value = rebuilt.get(node).as_prim().filter(|value| !is_free(value));
        Ok(value.and_then(|value| self.lift(value)).map_or(rebuilt, |var| Changed(var.into())))
    }

    fn mutate_call(&mut self, node: &mut Node<'_, Call>) -> Mutated<Expr> {
        // The strict arguments go first, so that what they share with a lazy one still moves.
        let is_lazy = |&index: &usize| is_lazy_in(node.expr(), index);
        if !(0..node.args.len()).any(|index| is_lazy(&index)) {
            return self.mutate_children(node);
        }
        let (mut args, mut is_changed) = (node.args.clone(), false);
        for index in (0..args.len()).filter(|index| !is_lazy(index)) {
            is_changed |= self.mutate(&args[index])?.store_in(&mut args[index]);
        }
        for index in (0..args.len()).filter(is_lazy) {
            is_changed |= self.pinned(|pass| pass.mutate(&args[index]))?.store_in(&mut args[index]);
        }
        Ok(is_changed.then(|| node.op.call(args, node.mode)).transpose()?.into())
    }

    fn mutate_let(&mut self, node: &mut Node<'_, Let>) -> Mutated<PrimExpr> {
        let value = self.mutate(&node.value)?;
        let body = self.scoped(|pass| {
            // The variable may be bound outside too, and what moved there does not hold in here.
            pass.set_var_remap(&node.var, (&node.var).into());
            pass.levels.insert(node.var.id(), pass.depth());
            pass.mutate(&node.body)
        })?;
        let is_changed = value.is_changed() || body.is_changed();
        let rebuild = || PrimExpr::let_in(&node.var, value.get(&node.value), body.get(&node.body));
        Ok(is_changed.then(rebuild).into())
    }

    fn mutate_stmt(&mut self, stmt: &Stmt) -> Mutated<Stmt> {
        if self.loops.is_empty() && !stmt.flags().contains(Flags::LOOP) {
            return Ok(Unchanged);
        }
        self.state.forget();
        let result = self.dispatch_stmt(stmt);
        if stmt.flags().contains(Flags::JUMP) {
            // The rest of the body may never run.
            self.limits.loads = self.depth();
        }
        result
    }

    fn mutate_let_stmt(&mut self, stmt: &Stmt, node: &Binding) -> Mutated<Stmt> {
        let rebuilt = self.mutate_stmt_children(stmt)?;
        let StmtKind::Let(Binding { value, .. }) = rebuilt.get(stmt).kind() else {
            return Ok(rebuilt);
        };
        let is_movable = !node.var.is_mutable() && is_free(value);
        Ok(match is_movable.then(|| self.lift(value)).flatten() {
            Some(lifted) => {
                self.set_var_remap(&node.var, lifted.into());
                Changed(Stmt::block([]))
            }
            None => rebuilt,
        })
    }

    fn mutate_if(&mut self, _: &Stmt, node: &If) -> Mutated<Stmt> {
        let condition = self.mutate(&node.condition)?;
        let then = self.pinned(|pass| pass.scoped(|pass| pass.mutate(&node.then)))?;
        let otherwise = self.pinned(|pass| pass.scoped(|pass| pass.mutate(&node.otherwise)))?;
        let is_changed = condition.is_changed() || then.is_changed() || otherwise.is_changed();
        Ok(UnchangedOr::from(is_changed.then(|| {
            let (then, otherwise) =
                (then.or_clone(&node.then), otherwise.or_clone(&node.otherwise));
            Stmt::branch(condition.get(&node.condition), then, otherwise)
        })))
    }

    fn mutate_loop(&mut self, _: &Stmt, body: &Stmt) -> Mutated<Stmt> {
        let (body, before) = self.enter_loop(None, body, 0)?;
        Ok(body.map(|body| Stmt::block(before.into_iter().chain([Stmt::repeat(body)]))))
    }

    fn mutate_for(&mut self, _: &Stmt, node: &For) -> Mutated<Stmt> {
        let bounds = [node.start.clone(), node.end.clone()];
        let new_bounds = self.mutate(&bounds)?;
        let is_sure_to_run = node.trip_count().is_some_and(|count| count > 0);
        let loads = match bounds.iter().any(|bound| bound.flags().contains(Flags::HAS_EFFECT)) {
            // A guard would repeat the effect, and a load would come before it.
            true => self.depth() + 1,
            false if is_sure_to_run => 0,
            false => self.depth(),
        };
        let (body, before) = self.enter_loop(Some(&node.var), &node.body, loads)?;
        if !new_bounds.is_changed() && !body.is_changed() {
            return Ok(Unchanged);
        }
        let [start, end] = new_bounds.or_clone(&bounds);
        let has_loads = before.iter().any(|stmt| stmt.flags().contains(Flags::READS_MEMORY));
        let guard = (has_loads && !is_sure_to_run)
            .then(|| if node.step > 0 { start.lt(&end) } else { start.gt(&end) });
        let (var, body) = (node.var.clone(), body.or_clone(&node.body));
        let rebuilt = Stmt::new(StmtKind::For(For { var, start, end, body, ..*node }))?;
        let block = Stmt::block(before.into_iter().chain([rebuilt]));
        Ok(Changed(match guard {
            Some(guard) => Stmt::branch(guard, block, None),
            None => block,
        }))
    }
}
