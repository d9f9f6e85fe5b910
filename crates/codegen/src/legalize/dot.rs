//! Dot products of the narrow numbers that are packed into each word.

use tanjit_expr::{Binary, BinaryKind, DType, Intrinsic, Mode};
use tanjit_math::Scalar;

use super::{Legalizer, Parts};
use crate::Result;
use crate::ir::*;

impl Legalizer<'_> {
    /// `total + dot(a, b)` as one operation, if `sum` is that and may be regrouped.
    pub(super) fn accumulate_dot(&mut self, sum: &Binary) -> Result<Option<Parts>> {
        let (BinaryKind::Add, Some(call)) = (sum.kind, sum.b.as_call()) else { return Ok(None) };
        let op = match call.intrinsic() {
            Some(op @ Intrinsic::DotBytes) => op,
            Some(op @ Intrinsic::DotHalves) if sum.mode.contains(Mode::REASSOC) => op,
            _ => return Ok(None),
        };
        let totals = self.lower_parts(&sum.a)?;
        let (a, b) = (self.lower_parts(call.arg(0))?, self.lower_parts(call.arg(1))?);
        Ok(Some(self.dot(op, Some(totals), a, &b)))
    }

    pub(super) fn dot_shorts(&mut self, unit: Unit, a: Value, b: Value) -> Value {
        if self.target.has(Op::DotShorts, unit) {
            return self.b.op(Op::DotShorts, unit, [a, b]);
        }
        let lower = [a, b].map(|word| self.shift_by(Shift::Left, unit, word, 16));
        let [low, high] = [lower, [a, b]].map(|words| {
            let [a, b] = words.map(|word| self.shift_by(Shift::Arithmetic, unit, word, 16));
            self.multiply(unit, a, b)
        });
        self.add(unit, low, high)
    }

    /// The intrinsic `op` of `a` and `b`, added to any `totals`.
    pub(super) fn dot(
        &mut self,
        op: Intrinsic,
        totals: Option<Parts>,
        a: Parts,
        b: &Parts,
    ) -> Parts {
        let totals = totals.unwrap_or_else(|| {
            let dtype = if op == Intrinsic::DotBytes { DType::I32 } else { DType::F32 };
            self.immediate(Scalar::zero(dtype), a.lanes)
        });
        let (unit, words) = (totals.unit, a.unit);
        let native = if op == Intrinsic::DotBytes { Op::DotBytes } else { Op::DotHalves };
        if self.target.has(native, unit) {
            let mut others = b.values.iter();
            return totals.zip(&a, |total, a| {
                self.b.op(native, unit, [total, a, *others.next().expect("one shape")])
            });
        }
        let count = if op == Intrinsic::DotBytes { 4 } else { 2 };
        (0..count).fold(totals, |totals, part| {
            let [a, b] = [(&a, Shift::Logical), (b, Shift::Arithmetic)].map(|(x, extension)| {
                let on_top = x
                    .clone()
                    .map(|word| self.shift_by(Shift::Left, words, word, 32 / count * part));
                match op {
                    Intrinsic::DotBytes => {
                        on_top.map(|word| self.shift_by(extension, words, word, 24))
                    }
                    _ => {
                        let bits = on_top.map(|word| self.and_bits(words, word, 0xFFFF_0000));
                        self.bitcast(bits, DType::F32)
                    }
                }
            });
            let mut others = b.values.iter();
            totals.zip(&a, |total, a| {
                let b = *others.next().expect("one shape");
                if unit.is_float {
                    return self.fma(unit, a, b, total);
                }
                let product = self.multiply(unit, a, b);
                self.add(unit, total, product)
            })
        })
    }
}
