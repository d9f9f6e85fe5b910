//! Statements. Each tells whether control can reach its end.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{Block, InstBuilder, types};
use tanjit_expr::{Assign, DType, For, If, Stmt, StmtKind};

use super::Translator;
use super::expr::{Local, Lowered};
use super::lanes::Lanes;
use crate::language::foreign_stmt;
use crate::walk::Walk;
use crate::{Error, Result};

impl Translator<'_> {
    pub(super) fn statement(&mut self, stmt: &Stmt) -> Result<bool> {
        match stmt.kind() {
            StmtKind::Assign(assign) => self.assign(assign)?,
            StmtKind::Store(store) => self.store(store)?,
            StmtKind::For(counted) => self.counted_loop(counted)?,
            StmtKind::Loop(body) => return self.open_loop(body),
            StmtKind::Break => {
                let exit = self
                    .exits
                    .pop()
                    .ok_or_else(|| Error::Malformed("a Break is in no Loop".into()))?;
                let exit = self.jump(exit);
                self.exits.push(exit);
                return Ok(false);
            }
            StmtKind::If(branch) => return self.branch(branch),

            StmtKind::Return(value) => {
                let value = self.scalar(value)?;
                self.b.ins().return_(&[value]);
                return Ok(false);
            }
            _ => return Err(foreign_stmt(stmt)),
        }
        Ok(true)
    }

    /// Jumps to `target`, which is made if it does not exist yet.
    fn jump(&mut self, target: Option<Block>) -> Option<Block> {
        let target = target.unwrap_or_else(|| self.b.create_block());
        self.b.ins().jump(target, &[]);
        Some(target)
    }

    /// Continues at `join`, if any path leads there.
    fn resume(&mut self, join: Option<Block>) -> bool {
        join.inspect(|&join| self.enter(join)).is_some()
    }

    fn assign(&mut self, Assign { vars, values }: &Assign) -> Result<()> {
        let values = values.iter().map(|value| self.lanes(value)).collect::<Result<Vec<_>>>()?;
        for (var, value) in vars.iter().zip(values) {
            let Local::Mutable(variables) = self.local(var)? else {
                return Err(Error::Malformed(format!("the variable {var} is not mutable")));
            };
            for (variable, part) in variables.into_iter().zip(self.usual(value).parts) {
                self.b.def_var(variable, part);
            }
        }
        Ok(())
    }

    /// Tests before the first trip and then at the bottom, which takes one branch for each trip.
    fn counted_loop(&mut self, counted: &For) -> Result<()> {
        let (start, end) = (self.scalar(&counted.start)?, self.scalar(&counted.end)?);
        let (head, exit) = (self.b.create_block(), self.b.create_block());
        let order = if counted.step > 0 { IntCC::SignedLessThan } else { IntCC::SignedGreaterThan };
        let test = |this: &mut Self, counter| {
            let goes_on = this.b.ins().icmp(order, counter, end);
            this.b.ins().brif(goes_on, head, &[counter.into()], exit, &[]);
        };
        let counter = self.b.append_block_param(head, types::I64);
        test(self, start);
        self.b.switch_to_block(head);
        let repeats = self.scoped(|this| {
            this.declare(&counted.var, Lowered::Lanes(Lanes::scalar(DType::I64, counter)));
            this.body(&counted.body)
        })?;
        if repeats {
            let next = self.plus(counter, counted.step);
            test(self, next);
        }
        self.b.seal_block(head);
        self.enter(exit);
        Ok(())
    }

    fn open_loop(&mut self, body: &Stmt) -> Result<bool> {
        let head = self.b.create_block();
        self.b.ins().jump(head, &[]);
        self.b.switch_to_block(head);
        self.exits.push(None);
        if self.body(body)? {
            self.b.ins().jump(head, &[]);
        }
        self.b.seal_block(head);
        let exit = self.exits.pop().flatten();
        Ok(self.resume(exit))
    }

    fn branch(&mut self, If { condition, then, otherwise, .. }: &If) -> Result<bool> {
        let condition = self.scalar(condition)?;
        let sides = [self.b.create_block(), self.b.create_block()];
        self.b.ins().brif(condition, sides[0], &[], sides[1], &[]);
        let mut join = None;
        for (side, stmt) in sides.into_iter().zip([Some(then), otherwise.as_ref()]) {
            self.enter(side);
            if stmt.map_or(Ok(true), |stmt| self.body(stmt))? {
                join = self.jump(join);
            }
        }
        Ok(self.resume(join))
    }
}
