//! Instruction selection: gives each instruction its form, and lets it absorb a constant or a load.
//!
//! ```text
//! a = load [p]
//! b = mul x, a     =>    b = mul x, [p]
//! c = add i, 8           c = add i, #8
//! ```

use super::{Form, Machine};
use crate::ir::*;

/// Puts the instructions of `function` in their order, and gives the form of each.
pub fn select(function: &mut Function, machine: &dyn Machine) -> Vec<Form> {
    let mut insts: Vec<Inst> = Vec::with_capacity(function.order.len());
    let mut forms = Vec::with_capacity(function.order.len());
    // The position of each load that one instruction reads, and that of the latest effect.
    let (mut positions, mut barrier) = (PerValue::new(function, 0u32), 0);
    let mut absorbed = Vec::new();
    for &inst in function.body() {
        let (mut inst, position) = (absorb_constant(inst, function, machine), insts.len() as u32);
        let has_form = !inst.op.is_edge() && inst.op != Op::Bind;
        let mut form = if has_form { machine.form(&inst) } else { Form::default() };
        if let Op::Enter | Op::Repeat = inst.op {
            inst.has_immediate =
                count_test(function, inst.label(), machine).is_none_or(|test| test.has_immediate);
        }
        if inst.is_effect() {
            barrier = position;
        } else {
            let fresh = |value| Some(positions[value]).filter(|&position| position > barrier);
            if let Some(load) = absorb_load(&mut inst, &form, |value| {
                fresh(value).map(|position| (position, &insts[position as usize]))
            }) {
                absorbed.push(load);
                form = Form {
                    flexible: None,
                    interchangeable: form.interchangeable.max(1) - 1,
                    ..form
                };
            }
            let is_load = matches!(inst.op, Op::Load(4..) | Op::Splat);
            if is_load && inst.operand == Operand::Memory && function.uses[inst.output] == 1 {
                positions[inst.output] = position;
            }
        }
        insts.push(inst);
        forms.push(form);
    }
    absorbed.sort_unstable();
    remove(&mut insts, &absorbed);
    remove(&mut forms, &absorbed);
    function.order = (0..insts.len() as u32).collect();
    function.insts = insts;
    forms
}

/// For a counted loop, the branch that is taken while it has iterations left.
pub fn count_test(function: &Function, label: usize, machine: &dyn Machine) -> Option<Inst> {
    let Label { count, parameters, .. } = &function.labels[label];
    let Count { relation, bound, .. } = (*count)?;
    let inst = Inst::new(Op::Branch(Condition::new(relation)), Unit::INDEX, [parameters[0], bound]);
    Some(absorb_constant(inst, function, machine))
}

/// `inst` with an immediate in place of its second argument, if the machine has that form.
#[inline]
fn absorb_constant(mut inst: Inst, function: &Function, machine: &dyn Machine) -> Inst {
    let bits = function.splat_bits(inst.inputs[1]);
    if let Some(immediate) = bits.and_then(|bits| machine.immediate(&inst, bits)) {
        (inst.has_immediate, inst.immediate, inst.inputs[1]) = (true, immediate, Value::NONE);
    }
    inst
}

/// Makes `inst` read memory in place of a load that `load_of` offers, and gives that one's position.
fn absorb_load<'a>(
    inst: &mut Inst,
    form: &Form,
    load_of: impl Fn(Value) -> Option<(u32, &'a Inst)>,
) -> Option<u32> {
    let flexible = usize::from(form.flexible?);
    let others = 0..usize::from(form.interchangeable.max(1) - 1);
    [flexible].into_iter().chain(others).find_map(|argument| {
        let (position, load) = load_of(inst.inputs[argument])?;
        let operand = match load.op {
            Op::Load(bytes) if form.memory_bytes <= bytes => Operand::Memory,
            Op::Splat if form.broadcast_bytes == load.unit.width => Operand::Broadcast,
            _ => return None,
        };
        inst.swap(argument, flexible);
        inst.inputs[flexible] = Value::NONE;
        *inst = Inst { operand, ..inst.at(load.address()) };
        Some(position)
    })
}

/// Removes the items at some ascending positions.
fn remove<T>(items: &mut Vec<T>, positions: &[u32]) {
    let (mut positions, mut own) = (positions.iter().peekable(), 0..);
    items.retain(|_| {
        let position = own.next();
        positions.next_if(|&&next| Some(next) == position).is_none()
    });
}
