//! Conversions between f16 and f32.

use super::{Legalizer, Parts};
use crate::ir::*;

/// How far the fraction of an f16 lies below that of an f32.
const FRACTION_SHIFT: u32 = 13;
/// The difference between the two biases, in the exponent field of an f32.
const REBIAS: u64 = (127 - 15) << 23;
const INFINITY: u64 = 0xFF << 23;

impl Legalizer<'_> {
    pub(super) fn half_to_single(&mut self, parts: Parts) -> Parts {
        let (from, unit) = (parts.unit, parts.unit.as_integers(4));
        let op = Op::Convert(Element::F16, Element::F32);
        parts.map(|value| {
            let halves = self.in_vector(from, value);
            if !self.target.has(op, unit) {
                return self.decode_half(unit, halves);
            }
            let packed = if from.is_general() { halves } else { self.pack(unit, halves, 2) };
            self.b.op(op, unit.as_floats(), [packed])
        })
    }

    pub(super) fn single_to_half(&mut self, parts: Parts) -> Parts {
        let (from, unit) = (parts.unit, parts.unit.as_integers(4));
        let op = Op::Convert(Element::F32, Element::F16);
        parts.map(|value| {
            let halves = if self.target.has(op, unit) {
                let packed = self.b.op(op, unit.as_floats(), [value]);
                self.b.op(Op::Extend(2), unit, [packed])
            } else {
                self.encode_half(unit, value)
            };
            if from.lanes == 1 { self.in_general(Unit::BOOL, halves) } else { halves }
        })
    }

    /// Moves the fields to their places in an f32, where a product mends the exponent's bias and
    /// normalizes a subnormal.
    fn decode_half(&mut self, unit: Unit, half: Value) -> Value {
        let [magnitude, sign] = [0x7FFF, 0x8000].map(|bits| self.and_bits(unit, half, bits));
        let moved = self.shift_by(Shift::Left, unit, magnitude, FRACTION_SHIFT);
        let [scale, top] = [(127 << 23) + REBIAS, INFINITY].map(|x| self.b.constant(unit, x));
        let finite = self.b.op(Op::Mul, unit.as_floats(), [moved, scale]);
        let special = self.or(unit, moved, top);
        let magnitude = self.where_below(unit, magnitude, 0x7C00, finite, special);
        let sign = self.shift_by(Shift::Left, unit, sign, 16);
        self.or(unit, magnitude, sign)
    }

    fn encode_half(&mut self, unit: Unit, bits: Value) -> Value {
        let magnitude = self.and_bits(unit, bits, 0x7FFF_FFFF);
        let [one_half, rounding, infinity, nan] =
            [126 << 23, 0xFFFu64.wrapping_sub(REBIAS), 0x7C00, 0x7E00]
                .map(|bits| self.b.constant(unit, bits));

        // The last place of 1/2 is that of a subnormal f16, so the sum does the rounding.
        let sum = self.b.op(Op::Add, unit.as_floats(), [magnitude, one_half]);
        let subnormal = self.subtract(unit, sum, one_half);

        let kept = self.shift_by(Shift::Logical, unit, magnitude, FRACTION_SHIFT);
        let (is_odd, rebiased) =
            (self.and_bits(unit, kept, 1), self.add(unit, magnitude, rounding));
        let rounded = self.add(unit, rebiased, is_odd);
        let normal = self.shift_by(Shift::Logical, unit, rounded, FRACTION_SHIFT);

        let ranges =
            [(INFINITY + 1, infinity), ((127 + 16) << 23, normal), ((127 - 14) << 23, subnormal)];
        let magnitude = ranges
            .into_iter()
            .fold(nan, |above, (end, below)| self.where_below(unit, magnitude, end, below, above));
        let high = self.shift_by(Shift::Logical, unit, bits, 16);
        let sign = self.and_bits(unit, high, 0x8000);
        self.or(unit, magnitude, sign)
    }

    /// `then` where `x`, whose top bit is clear, is below `end`.
    fn where_below(
        &mut self,
        unit: Unit,
        x: Value,
        end: u64,
        then: Value,
        otherwise: Value,
    ) -> Value {
        let end = self.b.constant(unit, end);
        let is_below = self.compare(Relation::Lt, unit.signed(true), x, end);
        self.select(unit, is_below, then, otherwise)
    }
}
