//! The functions that are measured, each with its bound and with what it is compared to.

use std::ops::Range;

use tanjit_math::{BinaryOp, Scalar, UnaryOp};

/// An operation of the math plugin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// Of one operand.
    Unary(UnaryOp),
    /// Of two.
    Binary(BinaryOp),
}

/// A loop over two operands and a result. A unary function ignores the second operand.
pub type Loop<T> = fn(&[T], &[T], &mut [T]);

/// A function of the library.
pub struct Function {
    /// What the kernel computes.
    pub operation: Operation,
    /// The most that the default mode may err by, in ULP.
    pub bound: f64,
    /// Where everyday operands lie.
    pub usual: Range<f64>,
    /// The standard library's version, where it has one.
    pub std: Option<(Loop<f32>, Loop<f64>)>,
}

impl Operation {
    /// The name, in lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Unary(op) => op.name(),
            Self::Binary(op) => op.name(),
        }
    }

    /// The reference value. A unary operation ignores `b`.
    pub fn eval(self, a: impl Into<Scalar>, b: impl Into<Scalar>) -> Scalar {
        match self {
            Self::Unary(op) => op.eval(a.into()),
            Self::Binary(op) => op.eval(a.into(), b.into()),
        }
    }
}

impl Function {
    /// The function of this name.
    pub fn named(name: &str) -> Option<&'static Self> {
        FUNCTIONS.iter().find(|function| function.operation.name() == name)
    }

    /// The correctly rounded result in f64. The reference takes it from `pxfm`, a library that
    /// shares nothing with the routines.
    pub fn exact(&self, a: f64, b: f64) -> f64 {
        // A signalling NaN counts as a quiet one, as it does in kernels.
        let [a, b] = [a, b].map(|x| if x.is_nan() { f64::NAN } else { x });
        self.operation.eval(a, b).to_f64()
    }

    /// Results below this magnitude count as having it, which makes their error absolute.
    pub fn floor(&self) -> f64 {
        matches!(self.operation, Operation::Unary(UnaryOp::Lgamma | UnaryOp::Digamma)).into()
    }
}

fn zip_with<T: Copy>(a: &[T], b: &[T], out: &mut [T], f: impl Fn(T, T) -> T) {
    for ((&a, &b), out) in a.iter().zip(b).zip(out) {
        *out = f(a, b);
    }
}

macro_rules! functions {
    ($($arity:ident $op:ident $bound:literal $usual:expr $(, $std:ident)?;)*) => {
        /// Every function whose result is rounded from an approximation.
        pub static FUNCTIONS: &[Function] = &[$(Function {
            operation: functions!(@operation $arity $op),
            bound: $bound as f64,
            usual: $usual,
            std: functions!(@std $arity $($std)?),
        }),*];
    };
    (@operation unary $op:ident) => { Operation::Unary(UnaryOp::$op) };
    (@operation binary $op:ident) => { Operation::Binary(BinaryOp::$op) };
    (@call unary $f:expr) => { |x, _| $f(x) };
    (@call binary $f:expr) => { $f };
    (@std $arity:ident) => { None };
    (@std $arity:ident $std:ident) => {
        Some((
            |a, b, out| zip_with(a, b, out, functions!(@call $arity f32::$std)),
            |a, b, out| zip_with(a, b, out, functions!(@call $arity f64::$std)),
        ))
    };
}

functions! {
    unary Exp 2 -10.0..10.0, exp;
    unary Exp2 2 -10.0..10.0, exp2;
    unary Exp10 2 -10.0..10.0;
    unary Expm1 2 -3.0..3.0, exp_m1;
    unary Logistic 2 -10.0..10.0;
    unary LogisticSlope 4 -10.0..10.0;
    unary Log 2 0.0..10.0, ln;
    unary Log2 2 0.0..10.0, log2;
    unary Log10 2 0.0..10.0, log10;
    unary Log1p 2 -1.0..3.0, ln_1p;
    binary Pow 2 0.0..10.0, powf;
    unary Rsqrt 2 0.0..10.0;
    unary Cbrt 2 -10.0..10.0, cbrt;
    binary Hypot 2 -10.0..10.0, hypot;
    unary Sin 2 -10.0..10.0, sin;
    unary Cos 2 -10.0..10.0, cos;
    unary Tan 2 -10.0..10.0, tan;
    unary Asin 2 -1.0..1.0, asin;
    unary Acos 2 -1.0..1.0, acos;
    unary Atan 2 -3.0..3.0, atan;
    binary Atan2 2 -10.0..10.0, atan2;
    unary Sinh 2 -5.0..5.0, sinh;
    unary Cosh 2 -5.0..5.0, cosh;
    unary Tanh 2 -5.0..5.0, tanh;
    unary TanhSlope 6 -5.0..5.0;
    unary Asinh 2 -5.0..5.0, asinh;
    unary Acosh 2 1.0..10.0, acosh;
    unary Atanh 2 -1.0..1.0, atanh;
    unary Erf 4 -4.0..4.0;
    unary Erfc 4 -4.0..8.0;
    unary ErfInv 4 -1.0..1.0;
    unary Gamma 10 0.0..20.0;
    unary Lgamma 10 0.0..20.0;
    unary Digamma 10 0.0..20.0;
}
