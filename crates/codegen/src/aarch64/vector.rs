//! The operations on vector registers, scalar floats included.
//!
//! The output may share a register with any input, so a sequence writes it only once it has read
//! them all.

use super::assemble::{Numbers, Output};
use super::opcodes::*;
use super::{VECTOR_SCRATCH as SCRATCH, shuffle};
use crate::ir::*;

/// The field that names a lane and its size, in the instructions that move one.
pub fn lane_field(width: u8, lane: u32) -> u32 {
    ((2 * lane + 1) * u32::from(width)) << 16
}

impl Output {
    pub(super) fn vector(&mut self, inst: &Inst, numbers: Numbers) {
        let (Inst { op, unit, .. }, Numbers { output: d, a, b, c, .. }) = (*inst, numbers);
        let (width, immediate) = (unit.width, inst.immediate as u32);
        let (size, sign) = (double(width), unsigned(!unit.is_signed));
        let either = |floats: Float, integers| match unit.is_float {
            true => floats.of(unit),
            false => integers | size,
        };
        let is_by_element = inst.operand == Operand::Lane;
        let offset = immediate * u32::from(width);
        let element = size | (offset / 8) << 11 | (offset / 4 % 2) << 21;
        let half = if is_by_element && immediate == 1 { UPPER } else { 0 };
        let code = &mut self.code;
        let opcode = match op {
            Op::Add => either(FADD, VADD),
            Op::Sub => either(FSUB, VSUB),
            Op::Mul if is_by_element && unit.is_float => FMUL_ELEMENT | element,
            Op::Mul if is_by_element => VMUL_ELEMENT | element,
            Op::Mul => either(FMUL, VMUL),
            Op::Neg => either(FNEG, VNEG),
            Op::Abs => either(FABS, VABS),
            Op::Div => FDIV.of(unit),
            Op::Sqrt => FSQRT.of(unit),
            Op::Minimum => FMIN.of(unit),
            Op::Maximum => FMAX.of(unit),
            Op::Min => SMIN | sign,
            Op::Max => SMAX | sign,
            Op::Round(rounding) => [FRINTN, FRINTM, FRINTP, FRINTZ][rounding as usize].of(unit),
            Op::Fma(Fma { negates_addend, negates_product, .. }) => {
                let (addend, product) = (usize::from(negates_addend), usize::from(negates_product));
                let opcode = match unit.lanes {
                    1 => [[FMADD, FMSUB], [FNMSUB, FNMADD]][addend][product] | u32::from(a) << 10,
                    _ if is_by_element => [FMLA_ELEMENT, FMLS_ELEMENT][product] | element,
                    _ => [FMLA, FMLS][product],
                };
                return code.op(opcode | size, d, b, c);
            }
            Op::MulHigh => {
                code.op(VSMULL | sign, SCRATCH, a, b);
                code.op(VSMULL | sign | UPPER, d, a, b);
                return code.op(UZP2, d, SCRATCH, d);
            }
            Op::MulHalves => {
                code.op(narrow(4), SCRATCH, a, 0);
                code.op(narrow(4), d, b, 0);
                return code.op(VSMULL | sign, d, SCRATCH, d);
            }
            Op::And => VAND,
            Op::AndNot => return code.op(VBIC, d, b, a),
            Op::Or => VORR,
            Op::Xor if inst.has_immediate => VNOT,
            Op::Xor => VEOR,
            Op::ShiftBy(Shift::Left) => SHL | (unit.bits() + immediate) << 16,
            Op::ShiftBy(shift) => {
                SSHR | unsigned(shift == Shift::Logical) | (2 * unit.bits() - immediate) << 16
            }
            Op::Shift(Shift::Left) => SSHL | size,
            // A negative amount shifts to the right.
            Op::Shift(shift) => {
                code.op(VNEG | size, SCRATCH, b, 0);
                return code.op(SSHL | unsigned(shift == Shift::Logical) | size, d, a, SCRATCH);
            }
            Op::LeadingZeros => VCLZ,
            Op::Popcount => {
                code.op(CNT, d, a, 0);
                return (0..width.ilog2()).for_each(|from| code.op(UADDLP | from << 22, d, d, 0));
            }

            Op::Compare(relation) => return self.compare_lanes(inst, relation, numbers),
            // The three instructions differ in which of the inputs they overwrite.
            Op::Select if d == c => return code.op(BIT, d, b, a),
            Op::Select if d == b => return code.op(BIF, d, c, a),
            Op::Select => {
                self.copy_vector(d, a);
                return self.code.op(BSL, d, b, c);
            }
            Op::MaskBits => return self.mask_bits(width, d, a),
            Op::AnyLane => {
                code.op(UMAXV, SCRATCH, a, 0);
                return code.op(FMOV_TO_INTEGER, d, SCRATCH, 0);
            }

            Op::Extend(1) => {
                code.op(widen(1) | sign | half, d, a, 0);
                return code.op(widen(2) | sign, d, d, 0);
            }
            Op::Extend(bytes) => widen(bytes) | sign | half,
            Op::Pack(1) => {
                code.op(narrow(2), d, a, 0);
                return code.op(narrow(1), d, d, 0);
            }
            Op::Pack(bytes) => narrow(bytes),
            Op::Convert(Element::F32, Element::F64) if unit.lanes == 1 => FCVT_TO_DOUBLE,
            Op::Convert(Element::F64, Element::F32) if unit.lanes == 1 => FCVT_TO_SINGLE,
            Op::Convert(from, to) | Op::Saturate(from, to) => conversion(from, to) | size | half,
            Op::FromInteger => SCVTF_FROM_X | size,
            Op::ToInteger => FCVTZS_TO_X | size,

            Op::Extract if immediate == 0 => FMOV_TO_INTEGER | wide(width) | size,
            Op::Extract => UMOV | wide(width) >> 1 | lane_field(width, immediate),
            Op::Insert if width == 8 => ZIP1 | size,
            Op::Insert => return code.op(INS | lane_field(width, immediate), d, b, 0),
            Op::Splat => DUP | lane_field(width, immediate),
            Op::SplatInteger => DUP_INTEGER | lane_field(width, 0),
            Op::Native(number) => return code.push(shuffle::encode(number, inst, numbers)),
            _ => unreachable!("AArch64 has no {op:?} of {unit}"),
        };
        code.op(opcode, d, a, b);
    }

    pub(super) fn copy_vector(&mut self, to: u8, from: u8) {
        if to != from {
            self.code.op(VORR, to, from, from);
        }
    }

    fn compare_lanes(&mut self, inst: &Inst, relation: Relation, numbers: Numbers) {
        use Relation::*;
        let (unit, Numbers { output, a, b, .. }) = (inst.unit, numbers);
        let sign = unsigned(!unit.is_signed);
        let ([float, integer], a, b) = match (relation, inst.has_immediate) {
            (Eq, true) => ([FCMEQ_ZERO, CMEQ_ZERO], a, 0),
            (Lt, true) => ([FCMLT_ZERO, CMLT_ZERO], a, 0),
            (Le, true) => ([FCMLE_ZERO, CMLE_ZERO], a, 0),
            (Gt, true) => ([FCMGT_ZERO, CMGT_ZERO], a, 0),
            (Ge, true) => ([FCMGE_ZERO, CMGE_ZERO], a, 0),
            (Eq, false) => ([FCMEQ, CMEQ], a, b),
            (Lt, false) => ([FCMGT, CMGT | sign], b, a),
            (Le, false) => ([FCMGE, CMGE | sign], b, a),
            (Gt, false) => ([FCMGT, CMGT | sign], a, b),
            (Ge, false) => ([FCMGE, CMGE | sign], a, b),
            (Ne, _) => unreachable!("AArch64 has only the opposite comparison"),
        };
        let opcode = if unit.is_float { float } else { integer };
        self.code.op(opcode | double(unit.width), output, a, b);
    }

    /// Each lane keeps its own bit of the result, and the lanes are summed.
    fn mask_bits(&mut self, width: u8, to: u8, mask: u8) {
        let mut weights = [0; 64];
        (0..16 / width).for_each(|lane| weights[usize::from(lane * width)] = 1 << lane);
        let place = self.pool.vector(&weights);
        self.literal(Class::Vector, 16, SCRATCH, place);
        self.code.op(VAND, SCRATCH, SCRATCH, mask);
        self.code.op(ADDV, SCRATCH, SCRATCH, 0);
        self.code.op(FMOV_TO_INTEGER, to, SCRATCH, 0);
    }
}

/// Extends integers of `bytes` to twice that.
fn widen(bytes: u8) -> u32 {
    SSHLL | (8 * u32::from(bytes)) << 16
}

/// Cuts integers to `bytes`, from twice that.
fn narrow(bytes: u8) -> u32 {
    XTN | bytes.ilog2() << 22
}

/// A conversion to integers always saturates.
fn conversion(from: Element, to: Element) -> u32 {
    use Element::*;
    match (from, to) {
        (I32 | U32 | I64 | U64, _) => SCVTF | unsigned(matches!(from, U32 | U64)),
        (_, I32 | U32 | I64 | U64) => FCVTZS | unsigned(matches!(to, U32 | U64)),
        _ if from.width() < to.width() => FCVTL,
        _ => FCVTN,
    }
}
