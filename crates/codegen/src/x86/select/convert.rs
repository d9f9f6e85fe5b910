//! Conversions between dtypes.

use tanjit_expr::{BinaryKind, DType, Intrinsic, PrimExpr, PrimType, Scalar};

use super::integer::Shift;
use super::{Lowered, Parts, Selector, Unit};
use crate::Result;
use crate::language::not_lowered;
use crate::walk::Walk;
use crate::x86::ir::{Field, Value};
use crate::x86::opcode::Opcode;
use crate::x86::opcodes::*;

/// Adding this to a smaller whole number leaves that number in the low bits of an f64.
const TWO_52: f64 = (1u64 << 52) as f64;
const TWO_32: f64 = (1u64 << 32) as f64;

/// The instruction that extends integers of `bytes` to twice or four times that, in a vector.
pub fn extension(bytes: usize, is_signed: bool) -> Opcode {
    let opcode = [VPMOVSXBD, VPMOVSXWD, VPMOVSXDQ][bytes.ilog2() as usize];
    if is_signed { opcode } else { opcode.plus(0x10) }
}

/// The instruction that extends a scalar of one or two bytes.
pub fn scalar_extension(bytes: usize, is_signed: bool) -> Opcode {
    [[MOVZX_8, MOVSX_8], [MOVZX_16, MOVSX_16]][bytes - 1][usize::from(is_signed)]
}

impl Selector<'_> {
    pub(super) fn cast_expr(&mut self, expr: &PrimExpr, to: DType) -> Result<Parts> {
        let value = self.lower(expr)?;
        self.cast(value, expr.dtype(), to)
    }

    fn cast(&mut self, value: Lowered, from: DType, to: DType) -> Result<Parts> {
        let parts = match value {
            Lowered::Affine(affine) if to.is_int() && to.size() < 8 => self.materialize(&affine, 4),
            value => self.parts(value),
        };
        let unit = self.unit(PrimType::new(to, parts.lanes));
        let converted = match (from, to) {
            (DType::F16, DType::F32) => self.half_to_single(parts),
            (DType::F32, DType::F16) => self.single_to_half(parts),
            (DType::F16, _) | (_, DType::F16) => {
                return Err(not_lowered(format_args!("a cast to {to}"), from));
            }
            (DType::Bool, _) => self.mask_to_number(parts, to),
            (_, DType::Bool) => return Ok(self.number_to_mask(parts)),
            (DType::Int(_), DType::Int(_)) => {
                let resized = self.resize(parts, unit.width);
                let is_exact = from.size() < to.size() && (!from.is_signed_int() || unit.is_signed);
                if is_exact { resized } else { self.wrap(resized, to) }
            }
            (DType::Int(_), _) => {
                // A small unsigned integer is a signed one of four bytes.
                let signed = parts.unit.signed(parts.unit.is_signed || from.size() < 4);
                self.integer_to_float(parts.retyped(signed), unit)
            }
            (_, DType::Int(_)) => self.saturate(parts, to),
            _ => self.float_to_float(parts, unit),
        };
        Ok(converted.retyped(unit))
    }

    pub(super) fn bitcast(&mut self, parts: Parts, to: DType) -> Parts {
        let (from, unit) = (parts.unit, self.unit(PrimType::new(to, parts.lanes)));
        let moved = parts.map(|value| match unit.is_general() {
            true if !from.is_general() => self.in_general(unit, value),
            true => value,
            false => self.in_vector(from, value),
        });
        self.wrap(moved.retyped(unit), to)
    }

    /// `value` in a vector register, if it is a scalar integer.
    pub(super) fn in_vector(&mut self, unit: Unit, value: Value) -> Value {
        if !unit.is_general() {
            return value;
        } else if let Some(bits) = self.literal(unit, value) {
            return self.constant(unit.as_floats(), bits);
        }
        match self.b.definition(value) {
            Some(inst) if inst.opcode == VMOVD_OUT.of(unit.width) => inst[Field::Reg],
            _ => self.b.unary(VMOVD.of(unit.width), 8, value),
        }
    }

    /// The first lane of a vector register in an integer register.
    pub(super) fn in_general(&mut self, unit: Unit, value: Value) -> Value {
        if let Some(bits) = self.b.constant_lane(value, unit.width, 0) {
            return self.constant(unit.scalar(), bits);
        }
        match self.b.definition(value) {
            Some(inst) if inst.opcode == VMOVD.of(unit.width) => inst[Field::Rm],
            _ => self.b.unary(VMOVD_OUT.of(unit.width), 8, value),
        }
    }

    /// Extends the low bits of each lane again, if `dtype` is smaller than a lane.
    pub(super) fn wrap(&mut self, parts: Parts, dtype: DType) -> Parts {
        let (unit, is_signed) = (parts.unit, dtype.is_signed_int());
        let Some(spare @ 1..) = 32u32.checked_sub(dtype.bits()) else { return parts };
        parts.map(|value| match is_signed {
            _ if unit.is_general() => {
                self.b.unary(scalar_extension(dtype.size(), is_signed), 4, value)
            }
            false => self.and_bits(unit, value, (u32::MAX >> spare).into()),
            true => {
                let top = self.shift_by(Shift::Left, unit, value, spare);
                self.shift_by(Shift::Arithmetic, unit, top, spare)
            }
        })
    }

    /// Integers extended or cut to lanes of `width`.
    pub(super) fn resize(&mut self, parts: Parts, width: u8) -> Parts {
        let (from, unit) = (parts.unit, self.fitted(parts.unit, width, parts.lanes));
        if from.width == width || from.is_general() && width == 4 {
            parts.retyped(unit)
        } else if from.is_general() {
            let (opcode, len) = if from.is_signed { (MOVSXD, 8) } else { (MOV, 4) };
            parts.retyped(unit).map(|value| self.b.unary(opcode, len, value))
        } else if width == 8 {
            self.widen(&parts, unit, extension(4, from.is_signed))
        } else {
            self.rearrange(unit, parts.lanes, |lane| {
                let (value, lane) = parts.locate(lane);
                (value, 2 * lane)
            })
        }
    }

    /// Applies an instruction that makes lanes of eight bytes from lanes of four.
    fn widen(&mut self, parts: &Parts, unit: Unit, opcode: Opcode) -> Parts {
        let half = Unit { width: 4, ..unit };
        let halves = self.rearrange(half, parts.lanes, |lane| parts.locate(lane));
        halves.retyped(unit).map(|half| self.b.unary(opcode, unit.len(), half))
    }

    /// Applies an instruction that makes lanes of four bytes from lanes of eight.
    fn narrow(&mut self, parts: Parts, unit: Unit, opcode: Opcode) -> Parts {
        let len = parts.unit.len();
        let halves = parts.map(|value| self.b.unary(opcode, len, value));
        self.rearrange(unit, halves.lanes, |lane| halves.locate(lane))
    }

    /// Applies an instruction from the lanes of `parts` to those of `unit`, whatever their widths.
    fn convert(&mut self, parts: Parts, unit: Unit, opcode: Opcode) -> Parts {
        match (parts.unit.width, unit.width) {
            (4, 8) => self.widen(&parts, unit, opcode),
            (8, 4) => self.narrow(parts, unit, opcode),
            _ => parts.retyped(unit).map(|value| self.b.unary(opcode, unit.len(), value)),
        }
    }

    fn float_to_float(&mut self, parts: Parts, unit: Unit) -> Parts {
        let from = parts.unit.width;
        match unit.lanes {
            _ if from == unit.width => parts,
            1 => parts.retyped(unit).map(|value| self.b.binary(VCVTS2S.of(from), 8, value, value)),
            _ => self.convert(parts, unit, if from == 4 { VCVTPS2PD } else { VCVTPD2PS }),
        }
    }

    fn integer_to_float(&mut self, parts: Parts, unit: Unit) -> Parts {
        let Unit { width, is_signed, .. } = parts.unit;
        if parts.unit.is_general() && (is_signed || width == 4) {
            let zero = self.constant(unit, 0);
            let wide = self.resize(parts, 8).retyped(unit);
            return wide.map(|value| self.b.binary(VCVTSI2S.of(unit.width), 8, zero, value));
        }
        let from = parts.unit;
        let in_vectors = Unit { is_float: from.is_general(), ..from };
        let parts = parts.map(|value| self.in_vector(from, value)).retyped(in_vectors);
        if self.is_avx512() || width == 4 && is_signed {
            let opcodes = [[VCVTUDQ2P, VCVTDQ2P], [VCVTUQQ2P, VCVTQQ2P]];
            let opcode = opcodes[usize::from(width / 8)][usize::from(is_signed)];
            return self.convert(parts, unit, opcode.of(unit.width));
        } else if (width, unit.width) == (4, 4) {
            return parts.map(|value| self.unsigned_to_single(from, value));
        }
        let wide = self.resize(parts, 8);
        let integers = wide.unit.as_integers(8).signed(is_signed);
        let doubles = Unit { is_float: true, ..wide.unit };
        let wide = wide.retyped(doubles).map(|mut value| {
            if width == 8 && unit.width == 4 {
                value = self.round_to_odd(integers, value);
            }
            self.long_to_double(integers, value)
        });
        self.float_to_float(wide, unit)
    }

    /// Both halves convert exactly, and their sum is rounded once.
    fn unsigned_to_single(&mut self, unit: Unit, value: Value) -> Value {
        let halves =
            [self.shift_by(Shift::Logical, unit, value, 16), self.and_bits(unit, value, 0xFFFF)];
        let [high, low] = halves.map(|half| self.b.unary(VCVTDQ2P.of(4), unit.len(), half));
        let scale = self.float_constant(unit.as_floats(), 65536.0);
        self.fma(unit.as_floats(), high, scale, low)
    }

    /// Each half is placed in the significand of a power of two. Taking those powers away is exact,
    /// and the sum is rounded once.
    fn long_to_double(&mut self, unit: Unit, value: Value) -> Value {
        let floats = unit.as_floats();
        // Flipping the sign bit adds 2^63, which makes a signed value unsigned.
        let (flip, bias) = if unit.is_signed { (1 << 31, TWO_32 * TWO_32 / 2.0) } else { (0, 0.0) };
        let high = self.shift_by(Shift::Logical, unit, value, 32);
        let top = self.constant(unit, (TWO_52 * TWO_32).to_bits() | flip);
        let high = self.xor(unit, high, top);
        let bottom = self.float_constant(floats, TWO_52);
        let low = self.blend(unit.len(), value, bottom, 0xAAAA);
        let offset = self.float_constant(floats, TWO_52 * TWO_32 + bias + TWO_52);
        let high = self.float(VSUB, floats, high, offset);
        self.float(VADD, floats, high, low)
    }

    /// Folds the bits that an f64 cannot hold into one sticky bit, so that going to f32 by way of
    /// f64 rounds only once.
    fn round_to_odd(&mut self, unit: Unit, value: Value) -> Value {
        const LOST: u64 = (1 << 11) - 1;
        let lost = self.constant(unit, LOST);
        let low = self.and(unit, value, lost);
        let sticky = self.add(unit, low, lost);
        let odd = self.or(unit, value, sticky);
        let odd = self.and_bits(unit, odd, !LOST);
        let half_range = self.constant(unit, if unit.is_signed { 1 << 52 } else { 0 });
        let shifted = self.add(unit, value, half_range);
        let limit = self.constant(unit, 1 << 53);
        let fits = self.compare(BinaryKind::Lt, unit.signed(false), shifted, limit);
        self.select(unit, fits, value, odd)
    }

    /// Floats rounded toward zero, whatever that gives outside the range of `to`.
    pub(super) fn raw_convert(&mut self, parts: Parts, to: DType) -> Parts {
        let (from, unit) = (parts.unit, self.unit(PrimType::new(to, parts.lanes)));
        let is_signed = unit.is_signed || to.size() < 4;
        let converted = if unit.is_general() && to != DType::U64 {
            parts.map(|value| self.b.unary(VCVTTS2SI.of(from.width), 8, value))
        } else {
            let in_vectors = Unit { is_float: unit.is_general(), ..unit };
            let converted = if self.is_avx512() || unit.width == 4 && is_signed {
                let opcodes = [[VCVTTP2UDQ, VCVTTP2DQ], [VCVTTP2UQQ, VCVTTP2QQ]];
                let opcode = opcodes[usize::from(unit.width / 8)][usize::from(is_signed)];
                self.convert(parts, in_vectors, opcode.of(from.width))
            } else {
                let doubles = self.fitted(from, 8, parts.lanes);
                let wide = self.float_to_float(parts, doubles);
                let wide = wide.map(|value| self.double_to_long(doubles.as_floats(), value));
                self.resize(wide, unit.width)
            };
            converted
                .map(|value| if unit.is_general() { self.in_general(unit, value) } else { value })
        };
        self.wrap(converted.retyped(unit), to)
    }

    /// Splits a whole number into halves of 32 bits, which addition moves into the low bits.
    fn double_to_long(&mut self, unit: Unit, value: Value) -> Value {
        let whole = self.float_unary(Intrinsic::Trunc, unit, value);
        let [down, up, signed_magic, magic] = [1.0 / TWO_32, -TWO_32, 1.5 * TWO_52, TWO_52]
            .map(|constant| self.float_constant(unit, constant));
        let high = self.float(VMUL, unit, whole, down);
        let high = self.float_unary(Intrinsic::Floor, unit, high);
        let low = self.fma(unit, high, up, whole);
        let (high, low) =
            (self.float(VADD, unit, high, signed_magic), self.float(VADD, unit, low, magic));
        let high = self.shift_by(Shift::Left, unit.as_integers(8), high, 32);
        self.blend(unit.len(), low, high, 0xAAAA)
    }

    /// Floats rounded toward zero and clamped to the range of `to`. NaN gives 0.
    fn saturate(&mut self, parts: Parts, to: DType) -> Parts {
        let (from, lanes) = (parts.unit, parts.lanes);
        let (lowest, highest) = (Scalar::lowest(to), Scalar::highest(to));
        // Both are zero or a power of two, so exact in any float.
        let [start, end] = [lowest.to_i128(), highest.to_i128() + 1]
            .map(|bound| self.float_constant(from, bound as f64));
        let clamped = parts.clone().map(|value| {
            let raised = self.extremum(true, from, value, start);
            if !to.is_signed_int() {
                return raised;
            }
            let is_number = self.compare(BinaryKind::Eq, from, value, value);
            let zero = self.constant(from, 0);
            self.select(from, is_number, raised, zero)
        });
        let converted = self.raw_convert(clamped, to);
        let is_above = parts.map(|value| self.compare(BinaryKind::Ge, from, value, end));
        let highest = self.immediate(highest, lanes);
        self.select_parts(is_above, highest, &converted)
    }

    fn half_to_single(&mut self, parts: Parts) -> Parts {
        let unit = parts.unit;
        let len = unit.as_integers(4).len();
        parts.map(|value| {
            let packed = self.in_vector(unit, value);
            let packed = if unit.is_general() { packed } else { self.pack(unit, packed, 2) };
            self.b.unary(VCVTPH2PS, len, packed)
        })
    }

    fn single_to_half(&mut self, parts: Parts) -> Parts {
        let unit = parts.unit;
        parts.map(|value| {
            let packed = self.b.unary_imm(VCVTPS2PH, unit.len(), value, 0);
            let spread = self.b.unary(extension(2, false), unit.len(), packed);
            if unit.lanes == 1 { self.in_general(Unit::BOOL, spread) } else { spread }
        })
    }

    /// The low `bytes` of each lane of four, side by side at the start of a register.
    pub(super) fn pack(&mut self, unit: Unit, value: Value, bytes: usize) -> Value {
        let len = unit.len();
        if let Some(inst) = self.b.definition(value).filter(|inst| inst.len == len)
            && [true, false].iter().any(|&signed| inst.opcode == extension(bytes, signed))
        {
            return inst[Field::Rm];
        } else if self.is_avx512() {
            return self.b.unary([VPMOVDB, VPMOVDW][bytes - 1], len, value);
        }
        let order =
            self.b.vector(len, 1, |byte| (byte % (4 * bytes) / bytes * 4 + byte % bytes) as u64);
        let low = self.b.binary(VPSHUFB, len, value, order);
        if len == 16 {
            return low;
        }
        let high = self.b.unary_imm(VEXTRACTF128, len, low, 1);
        self.b.binary([VUNPCKLPS, VMOVHPS][bytes - 1], 16, low, high)
    }
}
