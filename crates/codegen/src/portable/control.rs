//! Labels and edges, as blocks and jumps.

use cranelift_codegen::cursor::Cursor;
use cranelift_codegen::ir::{self as clif, BlockArg, InstBuilder, types};

use super::Translator;
use crate::ir::*;

impl Translator<'_> {
    pub(super) fn body(mut self) {
        let entry = self.b.func.dfg.make_block();
        let arguments = self.b.func.dfg.append_block_param(entry, types::I64);
        for label in &self.function.labels {
            let blocks = [&label.parameters, &label.results].map(|values| self.block(values));
            self.blocks.push(blocks);
        }
        self.b.insert_block(entry);
        // Whether the current block has had its last instruction.
        let mut has_ended = false;
        for inst in self.function.body() {
            if has_ended && inst.op != Op::Bind {
                let unreachable = self.block(&[]);
                self.b.insert_block(unreachable);
            }
            has_ended = matches!(inst.op, Op::Return | Op::Jump);
            match inst.op {
                Op::Arguments => self.values[inst.output] = Some(arguments),
                Op::Return => {
                    let status = self.get(inst.inputs[0], types::I64);
                    self.b.ins().return_(&[status]);
                }
                Op::Branch(condition) => {
                    let (holds, next) = (self.condition(inst, condition), self.block(&[]));
                    self.b.ins().brif(holds, self.blocks[inst.label()][0], &[], next, &[]);
                    self.b.insert_block(next);
                }
                Op::Bind => self.b.insert_block(self.blocks[inst.label()][0]),
                Op::Jump | Op::Enter | Op::Repeat => has_ended = !self.edge(inst),
                _ => self.values[inst.output] = self.operation(inst),
            }
        }
    }

    /// A block that defines these values as its parameters.
    fn block(&mut self, parameters: &[Value]) -> clif::Block {
        let block = self.b.func.dfg.make_block();
        for &value in parameters {
            let ty = self.whole_type(value);
            self.values[value] = Some(self.b.func.dfg.append_block_param(block, ty));
        }
        block
    }

    /// Translates an edge, and tells whether code goes on after it.
    fn edge(&mut self, inst: &Inst) -> bool {
        let ([head, exit], values) = (self.blocks[inst.label()], self.function.arguments(inst));
        let argument = |&value: &Value| BlockArg::from(self.get(value, self.whole_type(value)));
        let arguments: Vec<_> = values.iter().map(argument).collect();
        let count = self.function.labels[inst.label()].count;
        if let Some(Count { relation, bound, .. }) = count {
            let condition = Condition::new(relation);
            let test = Inst::new(Op::Test(condition), Unit::INDEX, [values[0], bound]);
            let goes_on = self.condition(&test, condition);
            self.b.ins().brif(goes_on, head, &arguments, exit, &arguments);
        } else {
            self.b.ins().jump(head, &arguments);
        }
        match inst.op {
            Op::Enter => self.b.insert_block(head),
            Op::Repeat if count.is_some() => self.b.insert_block(exit),
            _ => return false,
        }
        true
    }
}
