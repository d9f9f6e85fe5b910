//! Operations on the bits of integers and bools.

use tanjit_math::{BinaryOp, UnaryOp};

use crate::define::{Defined, Definition};
use crate::stablehlo::Attributes;

pub static NOT: Defined = Defined::new(|| {
    Definition::math_unary(UnaryOp::Not, "The logical or bitwise complement.")
        .stablehlo("stablehlo.not")
        .cases(|op| [op.case(()), op.case(()).on([[0u8, 15]]).gives([255u8, 240])])
});

pub static AND: Defined = Defined::new(|| {
    Definition::math_binary(BinaryOp::And, "Logical or bitwise and.")
        .stablehlo("stablehlo.and")
        .cases(|op| [op.case(()), op.case(()).on([0b1100, 0b1010]).gives(0b1000)])
});

pub static OR: Defined = Defined::new(|| {
    Definition::math_binary(BinaryOp::Or, "Logical or bitwise or.")
        .stablehlo("stablehlo.or")
        .cases(|op| [op.case(()), op.case(()).on([0b1100, 0b1010]).gives(0b1110)])
});

pub static XOR: Defined = Defined::new(|| {
    Definition::math_binary(BinaryOp::Xor, "Logical or bitwise exclusive or.")
        .stablehlo("stablehlo.xor")
        .cases(|op| [op.case(()), op.case(()).on([0b1100, 0b1010]).gives(0b0110)])
});

pub static SHL: Defined = Defined::new(|| {
    Definition::math_binary(BinaryOp::Shl, "`a << b`; 0 if `b` is negative or not below the width.")
        .stablehlo("stablehlo.shift_left")
        .cases(|op| [op.case(()), op.case(()).on([[3i8; 3], [2, 8, -1]]).gives([12i8, 0, 0])])
});

pub static SHR: Defined = Defined::new(|| {
    Definition::math_binary(BinaryOp::Shr, "`a >> b`, filled with the sign of a signed type.")
        .stablehlo_with("stablehlo.shift_right_arithmetic or _logical", |_, e, x, y| {
            let name = match e.dtype(x[0]).is_signed_int() {
                true => "stablehlo.shift_right_arithmetic",
                false => "stablehlo.shift_right_logical",
            };
            e.elementwise(name, x, Attributes::default(), y)
        })
        .cases(|op| [op.case(()), op.case(()).on([[-12i8; 2], [2, 9]]).gives([-3i8, -1])])
});

pub static POPCOUNT: Defined = Defined::new(|| {
    Definition::math_unary(UnaryOp::Popcount, "The number of set bits.")
        .stablehlo("stablehlo.popcnt")
        .cases(|op| [op.case(()), op.case(()).on([[-1i16, 5]]).gives([16i16, 2])])
});

pub static COUNT_LEADING_ZEROS: Defined = Defined::new(|| {
    Definition::math_unary(
        UnaryOp::CountLeadingZeros,
        "The number of clear bits above the highest set one.",
    )
    .stablehlo("stablehlo.count_leading_zeros")
    .cases(|op| [op.case(()), op.case(()).on([[0u16, 5]]).gives([16u16, 13])])
});
