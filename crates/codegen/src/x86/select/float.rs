//! Floating-point arithmetic.

use tanjit_expr::{BinaryKind, Intrinsic, Mode};

use super::{Selector, Unit};
use crate::x86::ir::{Field, Inst, Op, Value};
use crate::x86::opcodes::*;

impl Selector<'_> {
    pub(super) fn float(&mut self, operation: Float, unit: Unit, a: Value, b: Value) -> Value {
        let (opcode, len) = unit.form(operation);
        self.b.binary(opcode, len, a, b)
    }

    /// An operation of one input. The scalar forms merge into a register, and taking the input
    /// for that one avoids waiting for an unrelated value.
    fn float_of(&mut self, operation: Float, unit: Unit, a: Value, immediate: i32) -> Value {
        let (opcode, len) = unit.form(operation);
        let merged = if unit.lanes == 1 { a } else { Value::NONE };
        self.b.binary_imm(opcode, len, merged, a, immediate)
    }

    pub(super) fn float_binary(
        &mut self,
        kind: BinaryKind,
        mode: Mode,
        unit: Unit,
        a: Value,
        b: Value,
    ) -> Value {
        match (kind, self.negation_of(unit, a), self.negation_of(unit, b)) {
            (BinaryKind::Add, _, Some(b)) => self.difference(unit, a, b),
            (BinaryKind::Add, Some(a), _) => self.difference(unit, b, a),
            (BinaryKind::Sub, _, Some(b)) => self.float_sum(unit, a, b),
            (BinaryKind::Add, ..) => self.float_sum(unit, a, b),
            (BinaryKind::Sub, ..) => self.difference(unit, a, b),
            // A negation moves outwards, where a sum usually absorbs it.
            (BinaryKind::Mul | BinaryKind::Div, minus_a, minus_b) => {
                let operation = if kind == BinaryKind::Mul { VMUL } else { VDIV };
                let (a, b) = (minus_a.unwrap_or(a), minus_b.unwrap_or(b));
                if minus_a.is_some() == minus_b.is_some() {
                    self.float(operation, unit, a, b)
                } else if let Some(bits) = self.literal(unit, b) {
                    let b = self.constant(unit, bits ^ unit.sign_bit());
                    self.float(operation, unit, a, b)
                } else if let Some(bits) = self.literal(unit, a) {
                    let a = self.constant(unit, bits ^ unit.sign_bit());
                    self.float(operation, unit, a, b)
                } else {
                    let result = self.float(operation, unit, a, b);
                    self.float_unary(Intrinsic::Neg, unit, result)
                }
            }
            _ => self.ieee_extremum(kind == BinaryKind::Max, mode, unit, a, b),
        }
    }

    /// `a + b`. Gradients add many zeros, and adding +0 does nothing but turn -0 into +0. Since a
    /// sum is -0 only if both terms are, one such addition in a tree of sums does for all.
    fn float_sum(&mut self, unit: Unit, a: Value, b: Value) -> Value {
        for (settled, other) in [(a, b), (b, a)] {
            if self.is_never_negative_zero(unit, settled) {
                let is_zero = |value| self.literal(unit, value) == Some(0);
                if is_zero(other) {
                    return settled;
                } else if is_zero(settled) && self.is_never_negative_zero(unit, other) {
                    return other;
                }
                let addition = self.b.definition(other).filter(|x| x.opcode == unit.form(VADD).0);
                let other =
                    addition.and_then(|inst| self.other_input(inst, is_zero)).unwrap_or(other);
                let sum = self.float(VADD, unit, settled, other);
                self.never_negative_zero.insert((sum, unit));
                return sum;
            }
        }
        self.float(VADD, unit, a, b)
    }

    fn difference(&mut self, unit: Unit, a: Value, b: Value) -> Value {
        let difference = self.float(VSUB, unit, a, b);
        if self.is_never_negative_zero(unit, a) {
            self.never_negative_zero.insert((difference, unit));
        }
        difference
    }

    fn is_never_negative_zero(&self, unit: Unit, value: Value) -> bool {
        match self.literal(unit, value) {
            Some(bits) => bits != unit.sign_bit(),
            None => self.never_negative_zero.contains(&(value, unit)),
        }
    }

    /// The minimum or maximum in which NaN wins and -0 is below +0. The instruction alone gives
    /// its second input for a NaN and for two zeros.
    fn ieee_extremum(&mut self, is_max: bool, mode: Mode, unit: Unit, a: Value, b: Value) -> Value {
        if mode.contains(Mode::NNAN.union(Mode::NSZ)) {
            return self.extremum(is_max, unit, a, b);
        }
        for (constant, other) in [(a, b), (b, a)] {
            let Some(known) = self.float_literal(unit, constant).filter(|x| !x.is_nan()) else {
                continue;
            };
            let raw = self.extremum(is_max, unit, constant, other);
            if known != 0.0 || known.is_sign_negative() == is_max || mode.contains(Mode::NSZ) {
                return raw;
            } else if is_max {
                // Adding +0 turns -0 into +0, and changes nothing else.
                return self.float(VADD, unit, raw, constant);
            }
        }
        let (one, other) = (self.extremum(is_max, unit, a, b), self.extremum(is_max, unit, b, a));
        if is_max && mode.contains(Mode::NNAN) {
            return self.and(unit, one, other);
        }
        // They differ only for zeros, where the sign then wins, and for a NaN, which stays one.
        let either = self.or(unit, one, other);
        if !is_max {
            return either;
        }
        // This takes away +0, which changes nothing, or else takes -0 from -0 or anything from NaN.
        let discrepancy = self.xor(unit, one, other);
        self.float(VSUB, unit, either, discrepancy)
    }

    fn float_literal(&self, unit: Unit, value: Value) -> Option<f64> {
        let bits = self.literal(unit, value)?;
        Some(if unit.width == 8 {
            f64::from_bits(bits)
        } else {
            f32::from_bits(bits as u32).into()
        })
    }

    pub(super) fn float_unary(&mut self, op: Intrinsic, unit: Unit, a: Value) -> Value {
        // In the immediate of `vround`, 8 keeps the inexact exception quiet.
        match op {
            Intrinsic::Sqrt => self.float_of(VSQRT, unit, a, 0),
            Intrinsic::RoundEven => self.float_of(VROUND, unit, a, 8),
            Intrinsic::Floor => self.float_of(VROUND, unit, a, 9),
            Intrinsic::Ceil => self.float_of(VROUND, unit, a, 10),
            Intrinsic::Trunc => self.float_of(VROUND, unit, a, 11),
            Intrinsic::Abs => {
                let magnitude = self.constant(unit, !unit.sign_bit());
                self.and(unit, a, magnitude)
            }
            Intrinsic::Neg => self.negation_of(unit, a).unwrap_or_else(|| {
                let sign = self.constant(unit, unit.sign_bit());
                self.xor(unit, a, sign)
            }),
            Intrinsic::RcpEstimate | Intrinsic::RsqrtEstimate => {
                self.estimate(op == Intrinsic::RsqrtEstimate, unit, a)
            }
            _ => unreachable!("{op:?} does not take one float"),
        }
    }

    fn estimate(&mut self, of_root: bool, unit: Unit, a: Value) -> Value {
        if self.is_avx512() {
            let opcode = if of_root { VRSQRT14 } else { VRCP14 };
            self.b.unary(opcode.of(unit.width), unit.len(), a)
        } else if unit.width == 4 {
            self.b.unary(if of_root { VRSQRTPS } else { VRCPPS }, unit.len(), a)
        } else {
            let one = self.float_constant(unit, 1.0);
            let divisor = if of_root { self.float_of(VSQRT, unit, a, 0) } else { a };
            self.float(VDIV, unit, one, divisor)
        }
    }

    /// `x`, if `value` was made as `-x`.
    fn negation_of(&self, unit: Unit, value: Value) -> Option<Value> {
        let inst = self.b.definition(value).filter(|inst| inst.opcode == VXORP.of(unit.width))?;
        self.other_input(inst, |input| self.literal(unit, input) == Some(unit.sign_bit()))
    }

    /// Of the two inputs of `inst`, the one beside an input that passes `test`.
    pub(super) fn other_input(&self, inst: &Inst, test: impl Fn(Value) -> bool) -> Option<Value> {
        let (a, b) = (inst[Field::Vvvv], inst[Field::Rm]);
        if test(a) { Some(b) } else { test(b).then_some(a) }
    }

    pub(super) fn fma(&mut self, unit: Unit, a: Value, b: Value, c: Value) -> Value {
        let [(a, minus_a), (b, minus_b), (c, minus_c)] = [a, b, c].map(|value| {
            self.negation_of(unit, value).map_or((value, false), |inner| (inner, true))
        });
        let (opcode, len) = unit.form(VFMADD);
        let opcode = opcode.plus(2 * u8::from(minus_c) + 4 * u8::from(minus_a != minus_b));
        let inst = Inst::new(opcode, len).op(Op::Fma { addend: Field::Reg });
        self.b.pure(inst.reg(c).vvvv(a.min(b)).rm(a.max(b)))
    }
}
