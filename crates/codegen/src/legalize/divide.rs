//! Integer division, which never traps. A constant divisor becomes a multiplication, by the
//! method of Granlund and Montgomery.

use smallvec::SmallVec;
use tanjit_expr::{BinaryKind, PrimType};
use tanjit_math::DType;

use super::Legalizer;
use super::parts::Parts;
use crate::ir::*;

impl Legalizer<'_> {
    /// `Div`, `Mod`, `FloorDiv` or `FloorMod`.
    pub(super) fn divide(&mut self, kind: BinaryKind, unit: Unit, a: Value, b: Value) -> Value {
        let floors = unit.is_signed && matches!(kind, BinaryKind::FloorDiv | BinaryKind::FloorMod);
        let wants_remainder = matches!(kind, BinaryKind::Mod | BinaryKind::FloorMod);
        let positive =
            self.b.literal(unit, b).filter(|&b| b > 0 && (!unit.is_signed || b < unit.sign_bit()));
        let quotient = match positive {
            Some(b) if b.is_power_of_two() && (floors || !unit.is_signed) => {
                let shift = if floors { Shift::Arithmetic } else { Shift::Logical };
                return match wants_remainder {
                    true => self.and_bits(unit, a, b - 1),
                    false => self.shift_by(shift, unit, a, b.ilog2()),
                };
            }
            Some(b) if unit.is_signed => self.signed_quotient(floors, unit, a, b),
            Some(b) => self.unsigned_quotient(unit, a, b),
            None if floors => self.floored_quotient(unit, a, b),
            None => self.quotient(unit, a, b),
        };
        if wants_remainder { self.remainder(unit, a, b, quotient) } else { quotient }
    }

    fn remainder(&mut self, unit: Unit, a: Value, b: Value, quotient: Value) -> Value {
        let product = self.multiply(unit, quotient, b);
        self.subtract(unit, a, product)
    }

    /// The quotient by a constant that is no power of two.
    fn unsigned_quotient(&mut self, unit: Unit, a: Value, b: u64) -> Value {
        // The exact multiplier has one bit more than a lane. That bit is `a` added to the product,
        // which is done by halves so that the sum does not overflow.
        let log = b.ilog2() + 1;
        let magic = ((((1u128 << log) - u128::from(b)) << unit.bits()) / u128::from(b)) as u64 + 1;
        let magic = self.b.constant(unit, magic);
        let product = self.multiply_high(unit, a, magic);
        let rest = self.subtract(unit, a, product);
        let half = self.shift_by(Shift::Logical, unit, rest, 1);
        let sum = self.add(unit, product, half);
        self.shift_by(Shift::Logical, unit, sum, log - 1)
    }

    /// The quotient by a positive constant.
    fn signed_quotient(&mut self, floors: bool, unit: Unit, a: Value, b: u64) -> Value {
        let sign = self.sign_fill(unit, a);
        // Rounding down, a negative `a` gives the complement of the quotient of its complement.
        let mut magnitude = self.xor(unit, a, sign);
        if !floors {
            magnitude = self.subtract(unit, magnitude, sign);
        }
        let shift = b.ilog2();
        if !b.is_power_of_two() {
            // A magnitude has one bit less than a lane, so the exact multiplier fits.
            let magic = ((1u128 << (unit.bits() + shift)) / u128::from(b)) as u64 + 1;
            let magic = self.b.constant(unit, magic);
            magnitude = self.multiply_high(unit.signed(false), magnitude, magic);
        }
        let quotient = self.shift_by(Shift::Logical, unit, magnitude, shift);
        let flipped = self.xor(unit, quotient, sign);
        if floors { flipped } else { self.subtract(unit, flipped, sign) }
    }

    fn floored_quotient(&mut self, unit: Unit, a: Value, b: Value) -> Value {
        let quotient = self.quotient(unit, a, b);
        let remainder = self.remainder(unit, a, b, quotient);
        let signs = self.xor(unit, remainder, b);
        let zero = self.b.constant(unit, 0);
        let correction =
            [remainder, b].into_iter().fold(self.sign_fill(unit, signs), |step, value| {
                let is_zero = self.compare(Relation::Eq, unit, value, zero);
                self.select(unit, is_zero, zero, step)
            });
        self.add(unit, quotient, correction)
    }

    /// The quotient rounded toward zero. The divisors that can trap are replaced by 1.
    fn quotient(&mut self, unit: Unit, a: Value, b: Value) -> Value {
        let [zero, one, minus_one] = [0, 1, u64::MAX].map(|bits| self.b.constant(unit, bits));
        let mut special: SmallVec<[_; 2]> = SmallVec::new();
        special.push((self.compare(Relation::Eq, unit, b, zero), minus_one));
        if unit.is_signed {
            special.push((self.compare(Relation::Eq, unit, b, minus_one), self.negate(unit, a)));
        }
        let b = special.iter().fold(b, |b, &(mask, _)| self.select(unit, mask, one, b));

        let quotient = match unit.width == 4 && unit.lanes > 1 {
            true => self.quotient_in_doubles(unit, a, b),
            false => self.each_lane(unit, [a, b], |this, x| this.b.op(Op::Div, unit.scalar(), x)),
        };
        special.iter().fold(quotient, |other, &(mask, value)| self.select(unit, mask, value, other))
    }

    /// No target divides vectors of integers. For operands of 32 bits, truncating their quotient in
    /// f64 is exact.
    fn quotient_in_doubles(&mut self, unit: Unit, a: Value, b: Value) -> Value {
        let lanes = usize::from(unit.lanes);
        let doubles = self.unit(PrimType::new(DType::F64, lanes));
        let [a, b] = [a, b].map(|value| {
            self.integer_to_float(Parts::from_fn(unit, lanes, |_, _| value), doubles)
                .retyped(doubles)
        });
        let quotient = a.zip(&b, |a, b| self.b.op(Op::Div, doubles, [a, b]));
        self.raw_convert(quotient, if unit.is_signed { DType::I32 } else { DType::U32 }).values[0]
    }
}
