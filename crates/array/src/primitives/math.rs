//! Finds the primitive of an operation of the math plugin.

use tanjit_core::{Result, error};
use tanjit_math::{BinaryOp, UnaryOp};

use super::{
    arithmetic, bitwise, complex, exponential, extrema, power, rounding, sign, special,
    trigonometry,
};
use crate::Array;
use crate::define::Definition;

/// `op` on each element.
#[track_caller]
pub fn unary(op: UnaryOp, x: &Array) -> Result<Array> {
    of_unary(op)?.bind((), [x])
}

/// `op` on each pair of elements. The operands have one dtype, and one shape or rank 0.
#[track_caller]
pub fn binary(op: BinaryOp, a: &Array, b: &Array) -> Result<Array> {
    of_binary(op)?.bind((), [a, b])
}

/// `a * b + c`, rounded once.
#[track_caller]
pub fn fma(a: &Array, b: &Array, c: &Array) -> Result<Array> {
    super::fma::FMA.bind((), [a, b, c])
}

pub(crate) fn of_unary(op: UnaryOp) -> Result<&'static Definition> {
    Ok(match op {
        UnaryOp::Neg => &arithmetic::NEG,
        UnaryOp::Sqrt => &power::SQRT,
        UnaryOp::Rsqrt => &power::RSQRT,
        UnaryOp::Cbrt => &power::CBRT,
        UnaryOp::Exp => &exponential::EXP,
        UnaryOp::Exp2 => &exponential::EXP2,
        UnaryOp::Exp10 => &exponential::EXP10,
        UnaryOp::Expm1 => &exponential::EXPM1,
        UnaryOp::Log => &exponential::LOG,
        UnaryOp::Log2 => &exponential::LOG2,
        UnaryOp::Log10 => &exponential::LOG10,
        UnaryOp::Log1p => &exponential::LOG1P,
        UnaryOp::Logistic => &exponential::LOGISTIC,
        UnaryOp::LogisticSlope => &exponential::LOGISTIC_SLOPE,
        UnaryOp::Sin => &trigonometry::SIN,
        UnaryOp::Cos => &trigonometry::COS,
        UnaryOp::Tan => &trigonometry::TAN,
        UnaryOp::Asin => &trigonometry::ASIN,
        UnaryOp::Acos => &trigonometry::ACOS,
        UnaryOp::Atan => &trigonometry::ATAN,
        UnaryOp::Sinh => &trigonometry::SINH,
        UnaryOp::Cosh => &trigonometry::COSH,
        UnaryOp::Tanh => &trigonometry::TANH,
        UnaryOp::TanhSlope => &trigonometry::TANH_SLOPE,
        UnaryOp::Asinh => &trigonometry::ASINH,
        UnaryOp::Acosh => &trigonometry::ACOSH,
        UnaryOp::Atanh => &trigonometry::ATANH,
        UnaryOp::Erf => &special::ERF,
        UnaryOp::Erfc => &special::ERFC,
        UnaryOp::ErfInv => &special::ERF_INV,
        UnaryOp::Gamma => &special::GAMMA,
        UnaryOp::Lgamma => &special::LGAMMA,
        UnaryOp::Digamma => &special::DIGAMMA,
        UnaryOp::Floor => &rounding::FLOOR,
        UnaryOp::Ceil => &rounding::CEIL,
        UnaryOp::Trunc => &rounding::TRUNC,
        UnaryOp::RoundEven => &rounding::ROUND_EVEN,
        UnaryOp::Round => &rounding::ROUND,
        UnaryOp::Abs => &sign::ABS,
        UnaryOp::Sign => &sign::SIGN,
        UnaryOp::Real => &complex::REAL,
        UnaryOp::Imag => &complex::IMAG,
        UnaryOp::Conj => &complex::CONJ,
        UnaryOp::Not => &bitwise::NOT,
        UnaryOp::Popcount => &bitwise::POPCOUNT,
        UnaryOp::CountLeadingZeros => &bitwise::COUNT_LEADING_ZEROS,
        _ => return Err(error!(Unsupported, "`{op}` has no array primitive")),
    })
}

pub(crate) fn of_binary(op: BinaryOp) -> Result<&'static Definition> {
    Ok(match op {
        BinaryOp::Add => &arithmetic::ADD,
        BinaryOp::Sub => &arithmetic::SUB,
        BinaryOp::Mul => &arithmetic::MUL,
        BinaryOp::Div => &arithmetic::DIV,
        BinaryOp::Rem => &arithmetic::REM,
        BinaryOp::FloorMod => &arithmetic::FLOOR_MOD,
        BinaryOp::FloorDiv => &arithmetic::FLOOR_DIV,
        BinaryOp::Pow => &power::POW,
        BinaryOp::Hypot => &power::HYPOT,
        BinaryOp::Atan2 => &trigonometry::ATAN2,
        BinaryOp::NextAfter => &rounding::NEXT_AFTER,
        BinaryOp::Copysign => &sign::COPYSIGN,
        BinaryOp::Complex => &complex::COMPLEX,
        BinaryOp::Max => &extrema::MAX,
        BinaryOp::Min => &extrema::MIN,
        BinaryOp::FMax => &extrema::FMAX,
        BinaryOp::FMin => &extrema::FMIN,
        BinaryOp::And => &bitwise::AND,
        BinaryOp::Or => &bitwise::OR,
        BinaryOp::Xor => &bitwise::XOR,
        BinaryOp::Shl => &bitwise::SHL,
        BinaryOp::Shr => &bitwise::SHR,
        _ => return Err(error!(Unsupported, "`{op}` has no array primitive")),
    })
}
