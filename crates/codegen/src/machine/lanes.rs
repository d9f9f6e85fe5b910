//! Lets an instruction read one lane of a register in place of a `Splat` of it.
//!
//! ```text
//! s = splat x
//! c = fma c, s, u    =>    c = fma c, u, x[0]
//! d = fma d, s, v          d = fma d, v, x[0]
//! ```

use super::LaneForm;
use crate::ir::*;

/// A `Splat` is absorbed by all of its uses or by none, so no more values are live than before.
pub fn absorb_splats(function: &mut Function, form_of: fn(&Inst) -> Option<LaneForm>) {
    let mut offers = Vec::new();
    let mut other_uses = PerValue(function.uses.0.clone());
    for &index in &function.order {
        let inst = &function.insts[index as usize];
        let Some(LaneForm { arguments, bytes }) = form_of(inst) else { continue };
        let offer = arguments.clone().rev().find_map(|argument| {
            let Origin::Inst(origin) = function.values[inst.inputs[argument]].origin else {
                return None;
            };
            let splat = function.insts[origin as usize];
            (splat.op == Op::Splat && splat.unit.width == bytes).then_some((argument, splat))
        });
        if let Some((argument, splat)) = offer {
            other_uses[splat.output] -= 1;
            offers.push((index, argument, arguments.end - 1, splat));
        }
    }
    for (index, argument, last, splat) in offers {
        if other_uses[splat.output] == 0 {
            let inst = &mut function.insts[index as usize];
            inst.swap(argument, last);
            inst.inputs[last] = splat.inputs[0];
            (inst.operand, inst.immediate) = (Operand::Lane, splat.immediate);
            function.uses[splat.inputs[0]] += 1;
        }
    }
    function.order.retain(|&index| {
        let inst = &function.insts[index as usize];
        inst.op != Op::Splat || other_uses[inst.output] > 0
    });
}
