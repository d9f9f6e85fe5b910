//! Each operation of the IR in Cranelift's instructions.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{self as clif, InstBuilder, MemFlagsData, Type, types};

use super::Translator;
use super::values::{lane_type, type_of, vector_of};
use crate::ir::*;

const ACCESS: MemFlagsData = MemFlagsData::new().with_notrap();

impl Translator<'_> {
    fn arguments<const N: usize>(&mut self, inst: &Inst, ty: Type) -> [clif::Value; N] {
        std::array::from_fn(|k| self.get(inst.inputs[k], ty))
    }

    /// Compares the first two arguments as values of `ty`.
    fn compare(&mut self, inst: &Inst, relation: Relation, ty: Type) -> clif::Value {
        let [a, b] = self.arguments(inst, ty);
        let (float, signed) = [
            (FloatCC::Equal, IntCC::Equal),
            (FloatCC::NotEqual, IntCC::NotEqual),
            (FloatCC::LessThan, IntCC::SignedLessThan),
            (FloatCC::LessThanOrEqual, IntCC::SignedLessThanOrEqual),
            (FloatCC::GreaterThan, IntCC::SignedGreaterThan),
            (FloatCC::GreaterThanOrEqual, IntCC::SignedGreaterThanOrEqual),
        ][relation as usize];
        match inst.unit {
            Unit { is_float: true, .. } => self.b.ins().fcmp(float, a, b),
            Unit { is_signed: true, .. } => self.b.ins().icmp(signed, a, b),
            _ => self.b.ins().icmp(signed.unsigned(), a, b),
        }
    }

    /// A byte that is 1 if the condition holds, else 0.
    pub(super) fn condition(&mut self, inst: &Inst, condition: Condition) -> clif::Value {
        let holds = self.compare(inst, condition.relation, type_of(inst.unit));
        let flip = self.b.ins().iconst(types::I8, i64::from(condition.is_negated));
        self.b.ins().bxor(holds, flip)
    }

    /// The result of an instruction that is no control flow, if it has one.
    pub(super) fn operation(&mut self, inst: &Inst) -> Option<clif::Value> {
        let Inst { op, unit, inputs: [a, b, c, d, ..], .. } = *inst;
        let (ty, lane) = (type_of(unit), inst.immediate as u8);
        let (integer, vector) = (lane_type(unit.width, false), vector_of(ty.lane_type()));
        Some(match op {
            Op::Address => self.address(inst),
            Op::Load(_) | Op::LoadLane(_) => self.load(inst),
            Op::Store(_) | Op::StoreLane(_) => {
                self.store(inst);
                return None;
            }
            Op::Call => {
                let function = self.get(a, types::I64);
                let area = self.b.ins().stack_addr(types::I64, self.scratch, 0);
                let call = self.b.ins().call_indirect(self.signature, function, &[area]);
                self.b.func.dfg.first_result(call)
            }
            Op::Compare(relation) => self.compare(inst, relation, vector),
            Op::Test(condition) => self.condition(inst, condition),
            Op::Choose(condition) => {
                let holds = self.condition(inst, condition);
                let [then, otherwise] = [c, d].map(|value| self.get(value, types::I64));
                self.b.ins().select(holds, then, otherwise)
            }
            Op::Select => {
                let [mask, then, otherwise] = self.arguments(inst, vector_of(integer));
                self.b.ins().bitselect(mask, then, otherwise)
            }
            Op::Fma(Fma { negates_addend, negates_product, .. }) => {
                let [addend, a, b] = self.arguments(inst, ty);
                let [addend, a] = [(addend, negates_addend), (a, negates_product)]
                    .map(|(x, negates)| if negates { self.b.ins().fneg(x) } else { x });
                self.b.ins().fma(a, b, addend)
            }
            Op::Insert => {
                let (ty, scalar) = (type_of(unit.as_floats()), lane_type(unit.width, true));
                let (vector, scalar) = (self.get(a, ty), self.get(b, scalar));
                self.b.ins().insertlane(vector, scalar, lane)
            }
            Op::Native(_) => {
                let sources = self.arguments(inst, types::I8X16);
                self.shuffle(sources, self.constant_bytes(c))
            }
            // Cranelift has bitwise operations for vectors on every processor, and not for floats.
            Op::And | Op::AndNot | Op::Or | Op::Xor if unit.is_float => {
                self.binary(inst, vector_of(integer))
            }
            _ if b.is_some() => self.binary(inst, ty),
            _ => self.unary(inst),
        })
    }

    fn binary(&mut self, inst: &Inst, ty: Type) -> clif::Value {
        let (Unit { is_float, is_signed, .. }, [a, b]) = (inst.unit, self.arguments(inst, ty));
        if inst.op == Op::MulHalves {
            let half = self.b.ins().iconst(types::I32, 32);
            let down = if is_signed { Shift::Arithmetic } else { Shift::Logical };
            let [a, b] = [a, b].map(|x| {
                let high = self.b.ins().ishl(x, half);
                self.shift(down, high, half)
            });
            return self.b.ins().imul(a, b);
        } else if let Op::Shift(shift) = inst.op {
            return self.shift(shift, a, b);
        }
        let ins = self.b.ins();
        match inst.op {
            Op::Add if is_float => ins.fadd(a, b),
            Op::Sub if is_float => ins.fsub(a, b),
            Op::Mul if is_float => ins.fmul(a, b),
            Op::Div if is_float => ins.fdiv(a, b),
            Op::Minimum => ins.fmin(a, b),
            Op::Maximum => ins.fmax(a, b),
            Op::Add => ins.iadd(a, b),
            Op::Sub => ins.isub(a, b),
            Op::Mul => ins.imul(a, b),
            Op::Div if is_signed => ins.sdiv(a, b),
            Op::Div => ins.udiv(a, b),
            Op::MulHigh if is_signed => ins.smulhi(a, b),
            Op::MulHigh => ins.umulhi(a, b),
            Op::Min if is_signed => ins.smin(a, b),
            Op::Min => ins.umin(a, b),
            Op::Max if is_signed => ins.smax(a, b),
            Op::Max => ins.umax(a, b),
            Op::And => ins.band(a, b),
            Op::AndNot => ins.band_not(b, a),
            Op::Or => ins.bor(a, b),
            Op::Xor => ins.bxor(a, b),
            op => unreachable!("portable code has no {op:?}"),
        }
    }

    fn unary(&mut self, inst: &Inst) -> clif::Value {
        let Inst { op, unit, .. } = *inst;
        let ty = type_of(unit);
        let like = |lane: Type| if ty.is_vector() { vector_of(lane) } else { lane };
        let [a] = self.arguments(
            inst,
            match op {
                Op::Extend(bytes) => like(lane_type(bytes, false)),
                Op::Convert(from, _) => like(lane_type(from.width(), from != Element::I32)),
                Op::Splat | Op::SplatInteger => ty.lane_type(),
                Op::MaskBits | Op::AnyLane => vector_of(lane_type(unit.width, false)),
                Op::Pack(_) => types::I8X16,
                Op::FromInteger => types::I64,
                _ => ty,
            },
        );
        match op {
            Op::ShiftBy(shift) => {
                let amount = self.b.ins().iconst(types::I32, i64::from(inst.immediate));
                return self.shift(shift, a, amount);
            }
            Op::Pack(bytes) => {
                let order = |at: usize| (at as u8 / bytes * 4 + at as u8 % bytes) % 16;
                return self.shuffle([a; 2], std::array::from_fn(order));
            }
            Op::Extend(_) => return self.extend(unit, a),
            _ => {}
        }
        let ins = self.b.ins();
        match op {
            Op::Neg if unit.is_float => ins.fneg(a),
            Op::Abs if unit.is_float => ins.fabs(a),
            Op::Neg => ins.ineg(a),
            Op::Abs => ins.iabs(a),
            Op::Sqrt => ins.sqrt(a),
            Op::Round(Rounding::Even) => ins.nearest(a),
            Op::Round(Rounding::Down) => ins.floor(a),
            Op::Round(Rounding::Up) => ins.ceil(a),
            Op::Round(Rounding::Zero) => ins.trunc(a),
            Op::Popcount => ins.popcnt(a),
            Op::LeadingZeros => ins.clz(a),
            Op::MaskBits => ins.vhigh_bits(types::I32, a),
            Op::AnyLane => ins.vany_true(a),
            Op::Convert(Element::I32, _) | Op::FromInteger => ins.fcvt_from_sint(ty, a),
            Op::Convert(_, Element::I32) => ins.fcvt_to_sint_sat(types::I32X4, a),
            Op::Convert(Element::F32, _) if ty.is_vector() => ins.fvpromote_low(a),
            Op::Convert(Element::F32, _) => ins.fpromote(ty, a),
            Op::Convert(..) if ty.is_vector() => ins.fvdemote(a),
            Op::Convert(..) => ins.fdemote(types::F32, a),
            Op::ToInteger => ins.fcvt_to_sint_sat(types::I64, a),
            Op::ToVector => ins.scalar_to_vector(vector_of(ty), a),
            Op::Extract => ins.extractlane(a, inst.immediate as u8),
            Op::Splat | Op::SplatInteger => ins.splat(ty, a),
            _ => unreachable!("portable code has no {op:?}"),
        }
    }

    fn shift(&mut self, shift: Shift, a: clif::Value, amount: clif::Value) -> clif::Value {
        match shift {
            Shift::Left => self.b.ins().ishl(a, amount),
            Shift::Logical => self.b.ins().ushr(a, amount),
            Shift::Arithmetic => self.b.ins().sshr(a, amount),
        }
    }

    fn shuffle(&mut self, [a, b]: [clif::Value; 2], order: [u8; 16]) -> clif::Value {
        let order = self.b.func.dfg.immediates.push(order[..].into());
        self.b.ins().shuffle(a, b, order)
    }

    /// The first lanes of `value`, extended to those of `unit`.
    fn extend(&mut self, unit: Unit, mut value: clif::Value) -> clif::Value {
        let ty = type_of(unit);
        while self.b.func.dfg.value_type(value) != ty {
            value = match (ty.is_vector(), unit.is_signed) {
                (true, true) => self.b.ins().swiden_low(value),
                (true, false) => self.b.ins().uwiden_low(value),
                (false, true) => self.b.ins().sextend(ty, value),
                (false, false) => self.b.ins().uextend(ty, value),
            };
        }
        value
    }

    fn load(&mut self, inst: &Inst) -> clif::Value {
        let (address, ty) = (self.address(inst), moved_type(inst));
        let loaded = self.b.ins().load(ty, ACCESS, address, 0);
        match inst.op {
            Op::LoadLane(_) => {
                let vector = self.get(inst.inputs[0], vector_of(ty));
                self.b.ins().insertlane(vector, loaded, inst.immediate as u8)
            }
            _ if inst.unit.is_general() => self.extend(inst.unit, loaded),
            _ => loaded,
        }
    }

    fn store(&mut self, inst: &Inst) {
        let (address, ty) = (self.address(inst), moved_type(inst));
        let value = match inst.op {
            Op::StoreLane(_) => {
                let vector = self.get(inst.inputs[0], vector_of(ty));
                self.b.ins().extractlane(vector, inst.immediate as u8)
            }
            _ => self.get(inst.inputs[0], ty),
        };
        self.b.ins().store(ACCESS, value, address, 0);
    }
}

/// The type of what a load or a store moves.
fn moved_type(inst: &Inst) -> Type {
    match inst.op {
        Op::Load(bytes) | Op::Store(bytes) | Op::LoadLane(bytes) | Op::StoreLane(bytes)
            if bytes <= 8 =>
        {
            lane_type(bytes, bytes >= 4 && !inst.unit.is_general())
        }
        // As bytes, or Cranelift makes the load an operand of `cmpps`, which without AVX faults on
        // an address that is not aligned.
        _ => types::I8X16,
    }
}
