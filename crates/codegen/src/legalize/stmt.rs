//! Statements. Mutable variables become the parameters of the labels where paths meet.

use tanjit_expr::{DType, Flags, For, If, PrimExpr, Stmt, StmtKind, Var, with_stack};

use super::language::foreign_stmt;
use super::{Legalizer, Lowered, Parts};
use crate::ir::*;
use crate::{Error, Result};

/// A label, with the mutable locals that its edges carry.
#[derive(Clone)]
pub struct Join {
    label: usize,
    locals: Vec<usize>,
}

impl Legalizer<'_> {
    /// Translates statements whose variables end with them, and tells whether control can reach
    /// their end.
    pub(super) fn body(&mut self, block: &Stmt) -> Result<bool> {
        let each = |this: &mut Self| {
            this.scope.forget_impure();
            for stmt in block.as_slice() {
                if !this.statement(stmt)? {
                    return Ok(false);
                }
                let is_binding = matches!(stmt.kind(), StmtKind::Let(_));
                if !is_binding || stmt.flags().contains(Flags::HAS_EFFECT) {
                    this.scope.forget_impure();
                }
            }
            Ok(true)
        };
        with_stack(block.height(), || self.scoped(each))
    }

    fn statement(&mut self, stmt: &Stmt) -> Result<bool> {
        match stmt.kind() {
            StmtKind::Let(binding) => {
                let value = self.lower(&binding.value)?;
                self.declare(&binding.var, value);
            }
            StmtKind::Evaluate(expr) => self.evaluate(expr)?,
            StmtKind::Assign(assign) => self.assign(&assign.vars, &assign.values)?,
            StmtKind::Store(store) => self.store(store)?,
            StmtKind::For(counted) => self.counted_loop(counted)?,
            StmtKind::Loop(body) => return self.open_loop(body),
            StmtKind::Break => {
                let exit = self.exits.last().cloned();
                let exit = exit.ok_or_else(|| Error::Malformed("a Break is in no Loop".into()))?;
                self.leave(Op::Jump, &exit, None);
                self.b.may_leave_loops();
                return Ok(false);
            }
            StmtKind::If(branch) => return self.branch(branch),
            StmtKind::Return(value) => {
                let value = self.scalar(value)?;
                self.b.effect(Inst::new(Op::Return, Unit::INDEX, [value]));
                self.b.may_leave_loops();
                return Ok(false);
            }
            _ => return Err(foreign_stmt(stmt)),
        }
        Ok(true)
    }

    /// `value` in the form that a parameter takes. A scalar bool is kept as an integer.
    pub(super) fn storable(&mut self, value: Lowered, dtype: DType) -> Parts {
        match self.parts(value) {
            mask if dtype == DType::BOOL && mask.lanes == 1 => self.mask_for(mask, Unit::BOOL),
            parts => parts,
        }
    }

    fn assign(&mut self, vars: &[Var], values: &[PrimExpr]) -> Result<()> {
        let values = values.iter().map(|value| self.lower_parts(value));
        let values = values.collect::<Result<smallvec::SmallVec<[Parts; 4]>>>()?;
        for (var, mut value) in vars.iter().zip(values) {
            let local = self.scope.find(var)?;
            if var.dtype() == DType::BOOL {
                value = self.mask_for(value, self.state(local).unit);
            }
            *self.state_mut(local) = value;
            // Buffers whose addresses are variables may have changed places.
            if var.prim_type() == DType::U64.into() {
                self.b.forget_loads();
            }
        }
        Ok(())
    }

    fn state(&self, local: usize) -> &Parts {
        match &self.scope[local].value {
            Lowered::Parts(parts) => parts,
            Lowered::Affine(_) => unreachable!("a mutable variable is kept in registers"),
        }
    }

    fn state_mut(&mut self, local: usize) -> &mut Parts {
        match &mut self.scope[local].value {
            Lowered::Parts(parts) => parts,
            Lowered::Affine(_) => unreachable!("a mutable variable is kept in registers"),
        }
    }

    /// A label for the locals that `stmts` write, and the memory that they write.
    fn join<'s>(&mut self, stmts: impl IntoIterator<Item = &'s Stmt>) -> (Join, Writes) {
        let (mut locals, mut writes) = (Vec::new(), Writes::default());
        for stmt in stmts {
            writes.everything |= stmt.flags().contains(Flags::HAS_EFFECT);
            for stmt in stmt.walk() {
                match stmt.kind() {
                    StmtKind::Assign(assign) => {
                        locals.extend(assign.vars.iter().filter_map(|v| self.scope.position(v)));
                    }
                    StmtKind::Store(store) => writes.buffers.push(self.buffer(&store.buffer)),
                    _ => {}
                }
            }
        }
        locals.sort_unstable();
        locals.dedup();
        (Join { label: self.b.label(), locals }, writes)
    }

    /// The values of the locals of `join`, after `first` if there is one.
    fn carried(&self, join: &Join, first: Option<Value>) -> Values {
        let values = join.locals.iter().flat_map(|&local| &self.state(local).values);
        first.into_iter().chain(values.copied()).collect()
    }

    fn set_carried(&mut self, join: &Join, values: &[Value]) {
        let mut values = values.iter();
        for &local in &join.locals {
            self.state_mut(local).values.fill_with(|| *values.next().expect("one for each part"));
        }
    }

    fn leave(&mut self, op: Op, join: &Join, first: Option<Value>) {
        let arguments = self.carried(join, first);
        self.b.edge(op, join.label, arguments);
    }

    /// Makes the locals of `join` the parameters of its label.
    fn arrive(&mut self, join: &Join) {
        for &local in &join.locals {
            let parts = self.state(local).clone();
            *self.state_mut(local) = self.parameters(join.label, parts, self.scope[local].family);
        }
    }

    /// Parameters of `label` that can take values like `parts`.
    pub(super) fn parameters(&mut self, label: usize, parts: Parts, first_family: u32) -> Parts {
        let unit = parts.unit;
        let mut families = first_family..;
        parts.map(|value| {
            let class = self.b.info(value).class;
            let bytes = if class == Class::Vector && unit.lanes > 1 { unit.len() } else { 8 };
            self.b.parameter(label, class, bytes, families.next().expect("the range is open"))
        })
    }

    /// Continues after `join`, if any path leads there.
    fn resume(&mut self, join: &Join) -> bool {
        let is_reached = !self.b.function.labels[join.label].edges.is_empty();
        if is_reached {
            self.b.bind(join.label);
            self.arrive(join);
        }
        is_reached
    }

    fn counted_loop(&mut self, counted: &For) -> Result<()> {
        let (start, bound) = (self.scalar(&counted.start)?, self.scalar(&counted.end)?);
        let known = self.b.function.splat_bits(start).zip(self.b.function.splat_bits(bound));
        let order = known.map(|(start, bound)| (bound as i64).cmp(&(start as i64)));
        let is_entered = order == Some(counted.step.cmp(&0));
        let relation = if counted.step > 0 { Relation::Lt } else { Relation::Gt };
        let (head, writes) = self.join([&counted.body]);
        self.b.function.labels[head.label].count = Some(Count { relation, bound, is_entered });

        let guard = (!is_entered).then_some(Guard(start, relation, bound));
        self.b.open_loop(head.label, self.carried(&head, Some(start)), guard, &writes);
        let family = self.b.families(1);
        let counter = self.b.parameter(head.label, Class::Integer, 8, family);
        self.arrive(&head);
        let parameters = self.carried(&head, None);
        let repeats = self.scoped(|this| {
            this.declare(&counted.var, Lowered::Parts(Parts::scalar(Unit::INDEX, counter)));
            this.body(&counted.body)
        })?;
        if !repeats {
            self.set_carried(&head, &parameters);
        }
        let next = self.offset_value(counter, counted.step);
        self.leave(Op::Repeat, &head, Some(next));
        self.b.close_scope();
        let results = self.b.results(head.label);
        self.set_carried(&head, &results[1..]);
        Ok(())
    }

    fn open_loop(&mut self, body: &Stmt) -> Result<bool> {
        let (head, writes) = self.join([body]);
        self.exits.push(Join { label: self.b.label(), locals: head.locals.clone() });
        self.b.open_loop(head.label, self.carried(&head, None), None, &writes);
        self.arrive(&head);
        let parameters = self.carried(&head, None);
        if !self.body(body)? {
            self.set_carried(&head, &parameters);
        }
        self.leave(Op::Repeat, &head, None);
        self.b.close_scope();
        let exit = self.exits.pop().expect("it was pushed above");
        Ok(self.resume(&exit))
    }

    fn branch(&mut self, branch: &If) -> Result<bool> {
        let condition = self.lower_parts(&branch.condition)?;
        let (join, _) = self.join(branch.otherwise.iter().chain([&branch.then]));
        let before = self.carried(&join, None);
        let otherwise = self.b.label();
        let test = self.test_of(condition.unit, condition.values[0]);
        self.b.effect(test.negated().branch(otherwise));

        let then_continues = self.arm(Some(&branch.then), &join)?;
        self.set_carried(&join, &before);
        self.b.bind(otherwise);
        if !then_continues && branch.otherwise.is_none() {
            return Ok(true);
        }
        self.arm(branch.otherwise.as_ref(), &join)?;
        Ok(self.resume(&join))
    }

    fn arm(&mut self, stmt: Option<&Stmt>, join: &Join) -> Result<bool> {
        self.b.open_arm();
        let reaches_end = stmt.map_or(Ok(true), |stmt| self.body(stmt))?;
        if reaches_end {
            self.leave(Op::Jump, join, None);
        }
        self.b.close_scope();
        Ok(reaches_end)
    }
}
