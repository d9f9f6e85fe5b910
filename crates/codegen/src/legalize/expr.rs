//! Expressions, by kind.

use tanjit_expr::{Binary, BinaryKind, DType, Flags, Kind, Mode, PrimExpr, PrimType, Ramp, Select};

use super::compare::relation;
use super::language::{field, foreign, not_lowered};
use super::{Affine, Legalizer, Lowered, Parts};
use crate::Result;
use crate::ir::*;

impl Legalizer<'_> {
    pub(super) fn lower_parts(&mut self, expr: &PrimExpr) -> Result<Parts> {
        let value = self.lower(expr)?;
        Ok(self.parts(value))
    }

    /// The register of a scalar that is not a bool.
    pub(super) fn scalar(&mut self, expr: &PrimExpr) -> Result<Value> {
        Ok(self.lower_parts(expr)?.values[0])
    }

    pub(super) fn node(&mut self, expr: &PrimExpr) -> Result<Lowered> {
        let ty = expr.ty();
        if expr.flags().contains(Flags::MATH)
            && let Some(parts) = self.math(expr)?
        {
            return Ok(Lowered::Parts(parts));
        } else if let Some(binary) = expr.as_binary() {
            return self.binary(binary);
        }
        let parts = match expr.kind() {
            Kind::IntImm(value) if ty.dtype == DType::I64 => {
                return Ok(Lowered::Affine(Affine::constant(value.to_i64())));
            }
            Kind::Broadcast(broadcast) => return self.spread(&broadcast.value, ty.lanes),
            Kind::Ramp(ramp) => return self.ramp(ramp, ty),
            Kind::Let(binding) => return self.let_in(binding),
            Kind::TupleGetItem(_) => return self.lower(field(expr)?),
            Kind::IntImm(value) | Kind::FloatImm(value) => Ok(self.immediate(*value, 1)),
            Kind::Cast(cast) => {
                let value = self.lower(&cast.value)?;
                self.cast(value, cast.value.dtype(), ty.dtype)
            }
            Kind::Not(not) | Kind::BitwiseNot(not) => {
                self.lower_parts(&not.value).map(|value| self.not(value, ty.dtype))
            }
            Kind::Select(select) => self.select_expr(select),
            Kind::Shuffle(shuffle) => self.shuffle(shuffle, ty),
            Kind::TensorLoad(load) => self.load(load, ty),
            Kind::Call(call) => self.intrinsic(call, ty),
            _ => Err(foreign(expr)),
        };
        parts.map(Lowered::Parts)
    }

    fn binary(&mut self, binary: &Binary) -> Result<Lowered> {
        if let Some(is_inside) = self.range_check(binary)? {
            return Ok(Lowered::Parts(is_inside));
        } else if let Some(total) = self.accumulate_dot(binary)? {
            return Ok(Lowered::Parts(total));
        }
        // The deeper operand goes first, which keeps fewer values waiting in registers.
        let may_reorder = !(binary.a.flags() | binary.b.flags()).contains(Flags::HAS_EFFECT);
        let (a, b) = if may_reorder && binary.b.height() > binary.a.height() {
            let b = self.lower(&binary.b)?;
            (self.lower(&binary.a)?, b)
        } else {
            (self.lower(&binary.a)?, self.lower(&binary.b)?)
        };
        self.combine(binary.kind, binary.mode, binary.a.dtype(), a, b)
    }

    /// A binary operation on operands of `dtype`.
    pub(super) fn combine(
        &mut self,
        kind: BinaryKind,
        mode: Mode,
        dtype: DType,
        a: Lowered,
        b: Lowered,
    ) -> Result<Lowered> {
        if dtype == DType::I64 {
            if let Some(affine) = self.affine_binary(kind, &a, &b) {
                return Ok(Lowered::Affine(affine));
            } else if let Some(mask) = self.compare_ramps(kind, &a, &b) {
                return Ok(Lowered::Parts(mask));
            }
        }
        let (a, b) = (self.parts(a), self.parts(b));
        if dtype.is_int()
            && dtype.size() >= 4
            && let Some(result) = self.on_float_bits(kind, &a, &b)
        {
            return Ok(Lowered::Parts(result));
        }
        let unit = a.unit;
        if unit.is_float && unit.lanes > 1 {
            self.mask_width = unit.width;
        }
        let has_remainder =
            matches!(kind, BinaryKind::Mod | BinaryKind::FloorDiv | BinaryKind::FloorMod);
        Ok(Lowered::Parts(match dtype {
            DType::Bool => self.logic(kind, a, b),
            DType::F16 => return Err(not_lowered(kind, dtype)),
            _ if let Some(relation) = relation(kind) => {
                a.zip(&b, |a, b| self.compare(relation, unit, a, b))
            }
            DType::Float(_) if !has_remainder => {
                a.zip(&b, |a, b| self.float_binary(kind, mode, unit, a, b))
            }
            DType::Int(int) if int.bits() >= 32 => {
                a.zip(&b, |a, b| self.integer_binary(kind, unit, a, b))
            }
            _ => return Err(not_lowered(kind, dtype)),
        }))
    }

    pub(super) fn not(&mut self, parts: Parts, dtype: DType) -> Parts {
        let unit = parts.unit;
        match dtype {
            DType::Bool => parts.map(|mask| self.mask_not(unit, mask)),
            dtype => {
                let ones = self.b.constant(unit, u64::MAX);
                let flipped = parts.map(|value| self.xor(unit, value, ones));
                self.wrap(flipped, dtype)
            }
        }
    }

    fn select_expr(&mut self, select: &Select) -> Result<Parts> {
        let condition = self.lower_parts(&select.condition)?;
        let then = self.lower_parts(&select.then)?;
        let otherwise = self.lower_parts(&select.otherwise)?;
        Ok(self.select_any(select.then.dtype(), condition, then, otherwise))
    }

    /// `expr` in `lanes` lanes, if it is a scalar.
    pub(super) fn spread(&mut self, expr: &PrimExpr, lanes: usize) -> Result<Lowered> {
        let dtype = expr.dtype();
        let value = self.lower(expr)?;
        if expr.lanes() == lanes {
            return Ok(value);
        } else if dtype == DType::I64 {
            let affine = self.affine(&value).expect("a scalar is its own formula");
            return Ok(Lowered::Affine(Affine { lanes, ..affine }));
        }
        let scalar = self.parts(value);
        let parts = match dtype {
            DType::Bool => self.broadcast_mask(scalar, lanes),
            _ => self.broadcast_parts(&scalar, lanes),
        };
        Ok(Lowered::Parts(parts))
    }

    pub(super) fn broadcast_parts(&mut self, scalar: &Parts, lanes: usize) -> Parts {
        let unit = self.fitted(scalar.unit, scalar.unit.width, lanes);
        let value = self.broadcast(unit, scalar.values[0]);
        Parts::from_fn(unit, lanes, |_, _| value)
    }

    fn ramp(&mut self, ramp: &Ramp, ty: PrimType) -> Result<Lowered> {
        let base = self.spread(&ramp.base, ty.lanes)?;
        let stride = self.spread(&ramp.stride, ty.lanes)?;
        if let (Lowered::Affine(base), Lowered::Affine(stride)) = (&base, &stride)
            && let Some(stride) = stride.as_constant()
        {
            return Ok(Lowered::Affine(Affine { stride, ..base.clone() }));
        }
        let (base, stride) = (self.parts(base), self.parts(stride));
        let unit = base.unit;
        let step = self.b.literal(unit, stride.values[0]);
        let ramp = Parts::from_fn(unit, ty.lanes, |first, _| {
            let lane = |k: usize| step.unwrap_or(1).wrapping_mul((first + k) as u64);
            let mut offsets = self.b.vector(unit.len(), unit.width, lane);
            if step.is_none() {
                offsets = self.multiply(unit, stride.values[0], offsets);
            }
            self.add(unit, base.values[0], offsets)
        });
        Ok(Lowered::Parts(self.wrap(ramp, ty.dtype)))
    }
}
