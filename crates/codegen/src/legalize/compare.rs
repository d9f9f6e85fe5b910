//! Comparisons, to a mask or for a branch.

use tanjit_expr::{Binary, BinaryKind, DType, Flags, Kind, Scalar};

use super::{Legalizer, Lowered, Parts};
use crate::Result;
use crate::ir::*;

/// A condition on two scalars of `unit`.
#[derive(Clone, Copy)]
pub struct Test {
    pub condition: Condition,
    pub unit: Unit,
    pub a: Value,
    pub b: Value,
}

impl Test {
    pub fn negated(self) -> Self {
        Self { condition: self.condition.negated(), ..self }
    }

    /// The instruction that goes to `label` if this holds.
    pub fn branch(self, label: usize) -> Inst {
        Inst::new(Op::Branch(self.condition), self.unit, [self.a, self.b]).to(label)
    }
}

pub fn relation(kind: BinaryKind) -> Option<Relation> {
    Some(match kind {
        BinaryKind::Eq => Relation::Eq,
        BinaryKind::Ne => Relation::Ne,
        BinaryKind::Lt => Relation::Lt,
        BinaryKind::Le => Relation::Le,
        BinaryKind::Gt => Relation::Gt,
        BinaryKind::Ge => Relation::Ge,
        _ => return None,
    })
}

impl Legalizer<'_> {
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
        let relation = if high.kind == BinaryKind::Lt { Relation::Lt } else { Relation::Le };
        let inside = index.zip(&last, |index, last| self.compare(relation, unsigned, index, last));
        Ok(Some(earlier.into_iter().fold(inside, |a, b| self.logic(BinaryKind::And, a, b))))
    }

    pub(super) fn compare(&mut self, relation: Relation, unit: Unit, a: Value, b: Value) -> Value {
        // A constant goes second, where it can be an immediate or stay in memory.
        if self.b.info(a).is_constant() && !self.b.info(b).is_constant() {
            return self.compare(relation.mirrored(), unit, b, a);
        } else if unit.is_general() {
            return self.b.op(Op::Test(Condition::new(relation)), unit, [a, b]);
        }
        let unit = unit.signed(unit.is_signed || matches!(relation, Relation::Eq | Relation::Ne));
        let has = |relation| self.target.has(Op::Compare(relation), unit);
        if has(relation) {
            self.b.op(Op::Compare(relation), unit, [a, b])
        } else if has(relation.mirrored()) {
            self.b.op(Op::Compare(relation.mirrored()), unit, [b, a])
        } else if has(relation.opposite()) || has(relation.opposite().mirrored()) {
            let opposite = self.compare(relation.opposite(), unit, a, b);
            self.mask_not(unit, opposite)
        } else {
            // Flipping the top bit maps the order of unsigned integers to that of signed ones.
            let bias = self.b.constant(unit, unit.sign_bit());
            let [a, b] = [a, b].map(|value| match self.b.literal(unit, value) {
                Some(bits) => self.b.constant(unit, bits ^ unit.sign_bit()),
                None => self.xor(unit, value, bias),
            });
            self.compare(relation, unit.signed(true), a, b)
        }
    }

    /// The test that holds if the scalar `mask` does. Where the mask came from a comparison, that
    /// is the test, so that the mask itself may never be computed.
    pub(super) fn test_of(&mut self, unit: Unit, mask: Value) -> Test {
        if let Some(inner) = self.complement_of(mask) {
            return self.test_of(unit, inner).negated();
        }
        if let Some(&Inst { op, unit, inputs: [a, b, ..], .. }) = self.b.definition(mask) {
            let test = |relation, a, b| Test { condition: Condition::new(relation), unit, a, b };
            match op {
                Op::Test(condition) => return Test { condition, unit, a, b },
                Op::Compare(_) if unit.lanes > 1 => {}
                Op::Compare(above @ (Relation::Gt | Relation::Ge)) => return test(above, a, b),
                Op::Compare(below @ (Relation::Lt | Relation::Le)) => {
                    return test(below.mirrored(), b, a);
                }
                _ => {}
            }
        }
        let a = match self.mask_class(unit) {
            Class::Vector => self.in_general(Unit::BOOL, mask),
            _ => self.mask_bits(unit, mask, 1),
        };
        let b = self.b.integer(0);
        Test { condition: Condition::new(Relation::Ne), unit: Unit::BOOL, a, b }
    }
}
