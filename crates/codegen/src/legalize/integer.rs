//! Integer arithmetic, for scalars and vectors alike.

use tanjit_expr::{BinaryKind, Intrinsic};

use super::compare::relation;
use super::{Legalizer, Parts};
use crate::ir::*;

impl Legalizer<'_> {
    pub(super) fn integer_binary(
        &mut self,
        kind: BinaryKind,
        unit: Unit,
        a: Value,
        b: Value,
    ) -> Value {
        match kind {
            BinaryKind::Add => self.add(unit, a, b),
            BinaryKind::Sub => self.subtract(unit, a, b),
            BinaryKind::Mul => self.multiply(unit, a, b),
            BinaryKind::BitwiseAnd => self.and(unit, a, b),
            BinaryKind::BitwiseOr => self.or(unit, a, b),
            BinaryKind::BitwiseXor => self.xor(unit, a, b),
            BinaryKind::Min | BinaryKind::Max => self.extremum(kind == BinaryKind::Max, unit, a, b),
            BinaryKind::LShift => self.shift(Shift::Left, unit, a, b),
            BinaryKind::RShift if unit.is_signed => self.shift(Shift::Arithmetic, unit, a, b),
            BinaryKind::RShift => self.shift(Shift::Logical, unit, a, b),
            _ => self.divide(kind, unit, a, b),
        }
    }

    /// An operation on scalars that are the bits of floats, done in the vector registers that those
    /// came from. The result usually becomes a float again, and then never leaves them.
    pub(super) fn on_float_bits(
        &mut self,
        kind: BinaryKind,
        a: &Parts,
        b: &Parts,
    ) -> Option<Parts> {
        use BinaryKind::*;
        let (unit, inputs) = (a.unit, [a.values[0], b.values[0]]);
        let is_moved = |value| self.moved_from(unit, value).is_some();
        let is_cheap = unit.is_general()
            && !matches!(kind, Mul | Div | Mod | FloorDiv | FloorMod)
            && inputs.into_iter().any(is_moved)
            && inputs.into_iter().all(|value| is_moved(value) || self.b.info(value).is_constant());
        if !is_cheap {
            return None;
        }
        let [a, b] = inputs.map(|value| self.in_vector(unit, value));
        let lanes = unit.as_integers(unit.width).signed(unit.is_signed);
        Some(if let Some(relation) = relation(kind) {
            Parts::scalar(unit.as_floats().scalar(), self.compare(relation, lanes, a, b))
        } else {
            let result = self.integer_binary(kind, lanes, a, b);
            Parts::scalar(unit, self.in_general(unit, result))
        })
    }

    pub(super) fn integer_unary(&mut self, op: Intrinsic, unit: Unit, a: Value) -> Value {
        match op {
            Intrinsic::Neg => self.negate(unit, a),
            Intrinsic::Abs if !unit.is_signed => a,
            Intrinsic::Abs if self.target.has(Op::Abs, unit) => self.b.op(Op::Abs, unit, [a]),
            Intrinsic::Abs => {
                let negated = self.negate(unit, a);
                self.extremum(true, unit, a, negated)
            }
            Intrinsic::Popcount => self.popcount(unit, a),
            Intrinsic::CountLeadingZeros
                if unit.is_general() || self.target.has(Op::LeadingZeros, unit) =>
            {
                self.b.op(Op::LeadingZeros, unit, [a])
            }
            Intrinsic::CountLeadingZeros => {
                let smeared = (0..unit.bits().ilog2()).fold(a, |smeared, step| {
                    let shifted = self.shift_by(Shift::Logical, unit, smeared, 1 << step);
                    self.or(unit, smeared, shifted)
                });
                let (count, bits) = (self.popcount(unit, smeared), unit.bits().into());
                let bits = self.b.constant(unit, bits);
                self.subtract(unit, bits, count)
            }
            _ => unreachable!("{op:?} does not take one integer"),
        }
    }

    /// One of the operations for which zero, on the right, changes nothing.
    fn with_zero_neutral(&mut self, op: Op, unit: Unit, a: Value, b: Value) -> Value {
        match (self.b.literal(unit, a), self.b.literal(unit, b)) {
            (_, Some(0)) => a,
            (Some(0), _) if op.commutes() => b,
            _ => self.b.op(op, unit, [a, b]),
        }
    }

    pub(super) fn add(&mut self, unit: Unit, a: Value, b: Value) -> Value {
        self.with_zero_neutral(Op::Add, unit, a, b)
    }

    pub(super) fn subtract(&mut self, unit: Unit, a: Value, b: Value) -> Value {
        self.with_zero_neutral(Op::Sub, unit, a, b)
    }

    pub(super) fn negate(&mut self, unit: Unit, a: Value) -> Value {
        if self.target.has(Op::Neg, unit) {
            return self.b.op(Op::Neg, unit, [a]);
        }
        let zero = self.b.constant(unit, 0);
        self.subtract(unit, zero, a)
    }

    pub(super) fn and(&mut self, unit: Unit, a: Value, b: Value) -> Value {
        let keeps_all = |value: Value, mask: Value| match self.b.definition(value) {
            Some(&Inst { op: Op::Extend(bytes @ ..=2), unit: own, .. }) => {
                !own.is_signed
                    && own.width == unit.width
                    && self.b.literal(unit, mask) == Some((1 << (8 * bytes)) - 1)
            }
            _ => false,
        };
        if keeps_all(a, b) { a } else { self.b.op(Op::And, unit, [a, b]) }
    }

    pub(super) fn or(&mut self, unit: Unit, a: Value, b: Value) -> Value {
        self.with_zero_neutral(Op::Or, unit, a, b)
    }

    pub(super) fn xor(&mut self, unit: Unit, a: Value, b: Value) -> Value {
        self.with_zero_neutral(Op::Xor, unit, a, b)
    }

    pub(super) fn and_bits(&mut self, unit: Unit, a: Value, bits: u64) -> Value {
        let bits = self.b.constant(unit, bits);
        self.and(unit, a, bits)
    }

    pub(super) fn multiply(&mut self, unit: Unit, a: Value, b: Value) -> Value {
        let (a, b) = if self.b.literal(unit, a).is_some() { (b, a) } else { (a, b) };
        let factor = self.b.literal(unit, b);
        if let Some(factor) = factor.filter(|factor| factor.is_power_of_two()) {
            return self.shift_by(Shift::Left, unit, a, factor.ilog2());
        } else if unit.is_general() || unit.width == 4 || self.target.has(Op::Mul, unit) {
            return self.b.op(Op::Mul, unit, [a, b]);
        }
        let unit = unit.signed(false);
        let a_high = self.shift_by(Shift::Logical, unit, a, 32);
        let mut cross = self.b.op(Op::MulHalves, unit, [a_high, b]);
        if factor.is_none_or(|factor| factor >> 32 != 0) {
            let b_high = self.shift_by(Shift::Logical, unit, b, 32);
            let other = self.b.op(Op::MulHalves, unit, [a, b_high]);
            cross = self.add(unit, cross, other);
        }
        let cross = self.shift_by(Shift::Left, unit, cross, 32);
        let low = self.b.op(Op::MulHalves, unit, [a, b]);
        self.add(unit, low, cross)
    }

    /// The upper half of the product of twice the width.
    pub(super) fn multiply_high(&mut self, unit: Unit, a: Value, b: Value) -> Value {
        if unit.is_general() || self.target.has(Op::MulHigh, unit) {
            return self.b.op(Op::MulHigh, unit, [a, b]);
        }
        let wide = unit.as_integers(8);
        let high = |this: &mut Self, value| this.shift_by(Shift::Logical, wide, value, 32);
        let (a_high, b_high) = (high(self, a), high(self, b));
        if unit.width == 4 {
            let [even, odd] = [[a, b], [a_high, b_high]]
                .map(|factors| self.b.op(Op::MulHalves, wide.signed(unit.is_signed), factors));
            let even = high(self, even);
            return self.blend(unit.len(), even, odd, 0xAAAA);
        }
        let [low, cross, other_cross, top] = [(a, b), (a_high, b), (a, b_high), (a_high, b_high)]
            .map(|(a, b)| self.b.op(Op::MulHalves, wide, [a, b]));
        let carry = high(self, low);
        let middle = self.add(wide, cross, carry);
        let middle_low = self.and_bits(wide, middle, u32::MAX.into());
        let other_middle = self.add(wide, other_cross, middle_low);
        let mut product = [middle, other_middle].into_iter().fold(top, |sum, middle| {
            let carry = high(self, middle);
            self.add(wide, sum, carry)
        });
        if unit.is_signed {
            // Read as unsigned, a negative factor is too large by 2^64.
            for (factor, other) in [(a, b), (b, a)] {
                let sign = self.sign_fill(unit, factor);
                let excess = self.and(wide, sign, other);
                product = self.subtract(wide, product, excess);
            }
        }
        product
    }

    /// `a < b ? a : b` or `a > b ? a : b`, for floats too.
    pub(super) fn extremum(&mut self, is_max: bool, unit: Unit, a: Value, b: Value) -> Value {
        let [raw, ieee] = if is_max { [Op::Max, Op::Maximum] } else { [Op::Min, Op::Minimum] };
        let is_plain = |x: f64| !x.is_nan() && x != 0.0;
        if self.target.has(raw, unit) {
            self.b.op(raw, unit, [a, b])
        } else if unit.is_float
            && self.target.has(ieee, unit)
            && self.float_literal(unit, a).is_some_and(is_plain)
        {
            self.b.op(ieee, unit, [a, b])
        } else {
            let mask = self.compare(if is_max { Relation::Gt } else { Relation::Lt }, unit, a, b);
            self.select(unit, mask, a, b)
        }
    }

    /// All ones in the lanes whose top bit is set, else zero.
    pub(super) fn sign_fill(&mut self, unit: Unit, a: Value) -> Value {
        self.shift_by(Shift::Arithmetic, unit, a, unit.bits() - 1)
    }

    /// An arithmetic shift from a logical one, by flipping negative lanes before and after.
    fn shift_flipped(&mut self, unit: Unit, a: Value, amount: Value) -> Value {
        let sign = self.sign_fill(unit, a);
        let flipped = self.xor(unit, a, sign);
        let shifted = self.shift(Shift::Logical, unit, flipped, amount);
        self.xor(unit, shifted, sign)
    }

    pub(super) fn shift_by(&mut self, shift: Shift, unit: Unit, a: Value, amount: u32) -> Value {
        if amount == 0 {
            return a;
        } else if let Some(bits) = self.b.literal(unit, a).filter(|_| shift != Shift::Arithmetic) {
            return self.b.constant(
                unit,
                if shift == Shift::Left { bits << amount } else { bits >> amount },
            );
        }
        let is_required = shift != Shift::Arithmetic || unit.width == 4 || unit.is_general();
        if is_required || self.target.has(Op::ShiftBy(shift), unit) {
            self.b.pure(Inst::new(Op::ShiftBy(shift), unit, [a]).imm(amount as i32))
        } else if amount == 63 {
            let [zero, ones] = [0, u64::MAX].map(|bits| self.b.constant(unit, bits));
            let is_negative = self.compare(Relation::Lt, unit.signed(true), a, zero);
            self.select(unit, is_negative, ones, zero)
        } else {
            let amount = self.b.constant(unit, amount.into());
            self.shift_flipped(unit, a, amount)
        }
    }

    /// A shift in which an amount of the width or more shifts everything out.
    fn shift(&mut self, shift: Shift, unit: Unit, a: Value, amount: Value) -> Value {
        let most = u64::from(unit.bits() - 1);
        match self.b.literal(unit, amount) {
            Some(amount) if amount <= most || shift == Shift::Arithmetic => {
                self.shift_by(shift, unit, a, amount.min(most) as u32)
            }
            Some(_) => self.b.constant(unit, 0),
            None if self.target.has(Op::ShiftOut(shift), unit) => {
                self.b.op(Op::ShiftOut(shift), unit, [a, amount])
            }
            None if unit.is_general() || self.target.has(Op::Shift(shift), unit) => {
                let (most, zero) = (self.b.constant(unit, most), self.b.constant(unit, 0));
                if shift == Shift::Arithmetic {
                    let amount = self.extremum(false, unit.signed(false), amount, most);
                    return self.b.op(Op::Shift(shift), unit, [a, amount]);
                }
                let shifted = self.b.op(Op::Shift(shift), unit, [a, amount]);
                let is_out = self.compare(Relation::Gt, unit.signed(false), amount, most);
                self.select(unit, is_out, zero, shifted)
            }
            None if self.target.has(Op::ShiftOut(Shift::Logical), unit) => {
                self.shift_flipped(unit, a, amount)
            }
            None => self.each_lane(unit, [a, amount], |this, [a, amount]| {
                this.shift(shift, unit.scalar(), a, amount)
            }),
        }
    }

    fn popcount(&mut self, unit: Unit, a: Value) -> Value {
        if unit.is_general() || self.target.has(Op::Popcount, unit) {
            return self.b.op(Op::Popcount, unit, [a]);
        }
        self.target.expand(&mut self.b, Op::Popcount, unit, a).unwrap_or_else(|| {
            self.each_lane(unit, [a], |this, [a]| this.popcount(unit.scalar(), a))
        })
    }
}
