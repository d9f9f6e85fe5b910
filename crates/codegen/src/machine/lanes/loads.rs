//! Merges the loads of neighbouring scalars that are only read as lanes.
//!
//! ```text
//! x = load(8) [p]               x = load(16) [p]
//! c = fma c, u, x[0]            c = fma c, u, x[0]
//! y = load(8) [p + 8]     =>
//! d = fma d, u, y[0]            d = fma d, u, x[1]
//! ```

use smallvec::SmallVec;

use crate::ir::*;

const VECTOR_BYTES: u8 = 16;

/// `lane_uses` tells how often each value is read as its first lane, of the size that was loaded.
/// A load that becomes needless is left with no uses.
pub fn merge_loads(function: &mut Function, lane_uses: &PerValue<u32>) {
    let mut merged = PerValue::new(function, (Value::NONE, 0));
    let mut run: SmallVec<[usize; 4]> = SmallVec::new();
    let Function { insts, order, values, uses, .. } = function;
    for index in order.iter().map(|&index| index as usize) {
        let inst = insts[index];
        match inst.op {
            Op::Load(bytes @ (4 | 8)) if lane_uses[inst.output] == uses[inst.output] => {
                let follows = |&last: &usize| {
                    let last = &insts[last];
                    (last.op, last.address().plus(bytes.into())) == (inst.op, inst.address())
                };
                if !run.last().is_some_and(follows) {
                    run.clear();
                }
                run.push(index);
                if run.len() == usize::from(VECTOR_BYTES / bytes) {
                    let whole = insts[run[0]].output;
                    (insts[run[0]].op, values[whole].bytes) =
                        (Op::Load(VECTOR_BYTES), VECTOR_BYTES);
                    for (lane, other) in (0..).zip(run.drain(..)).skip(1) {
                        merged[insts[other].output] = (whole, lane);
                        uses[whole] += std::mem::take(&mut uses[insts[other].output]);
                    }
                }
            }
            _ if inst.is_effect() => run.clear(),
            _ => {}
        }
    }
    for inst in insts.iter_mut().filter(|inst| inst.operand == Operand::Lane) {
        let last = inst.values().count() - 1;
        if let (whole, lane @ 1..) = merged[inst.inputs[last]] {
            (inst.inputs[last], inst.immediate) = (whole, lane);
        }
    }
}
