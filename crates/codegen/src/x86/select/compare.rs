//! Comparisons, to a mask or to the flags.

use tanjit_expr::{Binary, BinaryKind, DType, Flags, Kind, Scalar};

use super::{Lowered, Parts, Selector, Unit};
use crate::Result;
use crate::x86::ir::{Class, Field, Inst, Op, Value};
use crate::x86::opcode::{Condition, Opcode, VEX};
use crate::x86::opcodes::*;

/// The immediates of `vcmp`, all quiet.
pub mod predicate {
    pub const EQ: i32 = 0x00;
    pub const NE: i32 = 0x04;
    pub const LT: i32 = 0x11;
    pub const LE: i32 = 0x12;
    pub const GE: i32 = 0x1D;
    pub const GT: i32 = 0x1E;
}

impl Selector<'_> {
    /// A comparison of two ramps of constants, as at the end of a loop of known length.
    pub(super) fn compare_ramps(
        &mut self,
        kind: BinaryKind,
        a: &Lowered,
        b: &Lowered,
    ) -> Option<Parts> {
        let (Lowered::Affine(a), Lowered::Affine(b), Some(_)) = (a, b, kind.predicate()) else {
            return None;
        };
        (a.terms.is_empty() && b.terms.is_empty()).then(|| {
            self.mask_from_fn(self.guessed_mask_unit(a.lanes), a.lanes, |_, lane| {
                let [a, b] =
                    [a, b].map(|x| x.stride.wrapping_mul(lane as i64).wrapping_add(x.constant));
                kind.eval(Scalar::from(a), Scalar::from(b)).to_bool()
            })
        })
    }

    /// `i >= 0 && i <= last`, which guards a write at a computed index, as one unsigned comparison.
    pub(super) fn range_check(&mut self, both: &Binary) -> Result<Option<Parts>> {
        let (BinaryKind::And, Kind::Le(high) | Kind::Lt(high)) = (both.kind, both.b.kind()) else {
            return Ok(None);
        };
        // With several axes, the guards of the earlier ones come first.
        let (earlier, low) = match both.a.kind() {
            Kind::And(n) => (Some(&n.a), &n.b),
            _ => (None, &both.a),
        };
        let Kind::Ge(low) = low.kind() else { return Ok(None) };
        let is_range = matches!(low.a.dtype(), DType::I32 | DType::I64)
            && low.b.as_i64() == Some(0)
            && high.b.as_i64().is_some_and(|last| last >= 0)
            && !low.a.flags().contains(Flags::HAS_EFFECT)
            && low.a == high.a;
        if !is_range {
            return Ok(None);
        }
        let earlier = earlier.map(|earlier| self.lower_parts(earlier)).transpose()?;
        let (index, last) = (self.lower_parts(&low.a)?, self.lower_parts(&high.b)?);
        let unsigned = index.unit.signed(false);
        let inside = index.zip(&last, |index, last| self.compare(high.kind, unsigned, index, last));
        Ok(Some(earlier.into_iter().fold(inside, |a, b| self.logic(BinaryKind::And, a, b))))
    }

    pub(super) fn float_compare(
        &mut self,
        predicate: i32,
        unit: Unit,
        a: Value,
        b: Value,
    ) -> Value {
        let (opcode, len) = self.float_comparison(unit);
        self.b.binary_imm(opcode, len, a, b, predicate)
    }

    /// The VEX form writes a vector, and the EVEX form a mask register.
    fn float_comparison(&self, unit: Unit) -> (Opcode, u8) {
        let (opcode, len) = unit.form(VCMP);
        (if self.is_avx512() { opcode.without(VEX).giving(Class::Mask) } else { opcode }, len)
    }

    pub(super) fn compare(&mut self, kind: BinaryKind, unit: Unit, a: Value, b: Value) -> Value {
        use BinaryKind::{Eq, Ge, Gt, Le, Lt, Ne};
        use Condition as C;
        // A constant goes second, where it can be an immediate or stay in memory.
        if self.b.info(a).is_constant() && !self.b.info(b).is_constant() {
            let mirrored =
                [(Lt, Gt), (Gt, Lt), (Le, Ge), (Ge, Le)].into_iter().find(|m| m.0 == kind);
            return self.compare(mirrored.map_or(kind, |m| m.1), unit, b, a);
        }
        let (float, integer, signed, unsigned) = match kind {
            Eq => (predicate::EQ, 0, C::EQUAL, C::EQUAL),
            Lt => (predicate::LT, 1, C::LESS, C::BELOW),
            Le => (predicate::LE, 2, C::NOT_GREATER, C::NOT_ABOVE),
            Ne => (predicate::NE, 4, C::NOT_EQUAL, C::NOT_EQUAL),
            Ge => (predicate::GE, 5, C::NOT_LESS, C::NOT_BELOW),
            Gt => (predicate::GT, 6, C::GREATER, C::ABOVE),
            _ => unreachable!("{kind:?} is no comparison"),
        };
        let (width, len) = (unit.width, unit.len());
        if unit.is_float {
            return self.float_compare(float, unit, a, b);
        } else if unit.is_general() {
            let flags = self.compare_integers(len, a, b);
            return self.set(if unit.is_signed { signed } else { unsigned }, flags);
        } else if self.is_avx512() {
            let opcode = if unit.is_signed { VPCMP } else { VPCMPU };
            return self.b.binary_imm(opcode.of(width), len, a, b, integer);
        }
        // AVX2 has only "equal" and signed "greater".
        let mask = if matches!(kind, Eq | Ne) {
            self.b.binary(VPCMPEQ.of(width), len, a, b)
        } else {
            let bias = if unit.is_signed { 0 } else { unit.sign_bit() };
            let [a, b] = [a, b].map(|value| match self.literal(unit, value) {
                Some(bits) => self.constant(unit, bits ^ bias),
                None => {
                    let bias = self.constant(unit, bias);
                    self.xor(unit, value, bias)
                }
            });
            let (a, b) = if matches!(kind, Gt | Le) { (a, b) } else { (b, a) };
            self.b.binary(VPCMPGT.of(width), len, a, b)
        };
        if matches!(kind, Ne | Le | Ge) { self.mask_not(unit, mask) } else { mask }
    }

    fn compare_integers(&mut self, len: u8, a: Value, b: Value) -> Value {
        self.b.pinned(match self.b.function.immediate(b) {
            Some(b) => Inst::new(immediate(CMP), len).rm(a).imm(b),
            None => Inst::new(CMP, len).reg(a).rm(b),
        })
    }

    pub(super) fn set(&mut self, condition: Condition, flags: Value) -> Value {
        self.b.pinned(Inst::special(Op::Set(condition)).extra(flags))
    }

    /// Sets the flags so that the condition holds if the scalar `mask` does. Where the mask came
    /// from a comparison, that is made again, so that the mask itself may never be computed.
    pub(super) fn flags(&mut self, mask: &Parts) -> (Condition, Value) {
        self.flags_of(mask.unit, mask.values[0])
    }

    pub(super) fn flags_of(&mut self, unit: Unit, mask: Value) -> (Condition, Value) {
        if let Some(inner) = self.complement_of(unit, mask) {
            let (condition, flags) = self.flags_of(unit, inner);
            return (condition.negated(), flags);
        }
        if let Some(&inst) = self.b.definition(mask) {
            if let Op::Set(condition) = inst.op {
                let comparison =
                    *self.b.definition(inst[Field::Extra]).expect("flags are computed");
                return (condition, self.b.pinned(comparison));
            }
            // "Above" and "not below" are false for a NaN.
            let (a, b) = (inst[Field::Vvvv], inst[Field::Rm]);
            let ordered = match inst.immediate {
                _ if inst.opcode != self.float_comparison(unit.scalar()).0 => None,
                predicate::GT => Some((Condition::ABOVE, a, b)),
                predicate::GE => Some((Condition::NOT_BELOW, a, b)),
                predicate::LT => Some((Condition::ABOVE, b, a)),
                predicate::LE => Some((Condition::NOT_BELOW, b, a)),
                _ => None,
            };
            if let Some((condition, a, b)) = ordered {
                return (
                    condition,
                    self.b.pinned(Inst::new(VUCOMIS.of(unit.width), 8).reg(a).rm(b)),
                );
            }
        }
        let (bits, zero) = (self.mask_bits(unit, mask, 1), self.b.integer(0));
        (Condition::NOT_EQUAL, self.compare_integers(4, bits, zero))
    }
}
