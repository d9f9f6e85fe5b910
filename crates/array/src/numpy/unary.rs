//! Methods that work on each element of one array.

use tanjit_core::OrRaise;
use tanjit_math::{DType, FloatFormat, UnaryOp};

use super::promote::{promote, wrapper};
use crate::define::DTypes;
use crate::primitives::extrema::CLAMP;
use crate::primitives::math::of_unary;
use crate::primitives::reduce::accumulator;
use crate::{Array, complex, div, lax};

/// Methods that apply one primitive. The first group leaves bools and integers as they are.
macro_rules! unary_methods {
    (exact { $($(#[$exact_doc:meta])* $exact:ident $exact_op:ident,)* }
     promoted { $($(#[$doc:meta])* $name:ident $op:ident,)* }) => {
        impl Array {
            $($(#[$exact_doc])*
            #[track_caller]
            pub fn $exact(&self) -> Array {
                if self.dtype().is_inexact() { self.map(UnaryOp::$exact_op) } else { self.clone() }
            })*

            $($(#[$doc])*
            #[track_caller]
            pub fn $name(&self) -> Array {
                self.map(UnaryOp::$op)
            })*
        }
    };
}

unary_methods! {
    exact {
        /// The greatest integer not above each element.
        floor Floor,
        /// The least integer not below each element.
        ceil Ceil,
        /// The integer part.
        trunc Trunc,
        /// The nearest integer, with ties away from zero as in C and Rust.
        round_away Round,
    }
    promoted {
        /// -1 or 1, or `z / abs(z)` for a complex `z`. Zeros and NaN are kept.
        sign Sign,
        /// The number of set bits.
        count_ones Popcount,
        /// The number of clear bits above the highest set one.
        leading_zeros CountLeadingZeros,
        /// The square root.
        sqrt Sqrt,
        /// `1 / sqrt(x)`.
        rsqrt Rsqrt,
        /// The cube root.
        cbrt Cbrt,
        /// `e^x`.
        exp Exp,
        /// `2^x`.
        exp2 Exp2,
        /// `10^x`.
        exp10 Exp10,
        /// `e^x - 1`, accurate near 0.
        expm1 Expm1,
        /// The natural logarithm.
        log Log,
        /// The logarithm to base 2.
        log2 Log2,
        /// The logarithm to base 10.
        log10 Log10,
        /// `log(1 + x)`, accurate near 0.
        log1p Log1p,
        /// The logistic function, `1 / (1 + e^-x)`.
        sigmoid Logistic,
        /// The sine.
        sin Sin,
        /// The cosine.
        cos Cos,
        /// The tangent.
        tan Tan,
        /// The inverse sine.
        asin Asin,
        /// The inverse cosine.
        acos Acos,
        /// The inverse tangent.
        atan Atan,
        /// The hyperbolic sine.
        sinh Sinh,
        /// The hyperbolic cosine.
        cosh Cosh,
        /// The hyperbolic tangent.
        tanh Tanh,
        /// The inverse hyperbolic sine.
        asinh Asinh,
        /// The inverse hyperbolic cosine.
        acosh Acosh,
        /// The inverse hyperbolic tangent.
        atanh Atanh,
        /// The error function.
        erf Erf,
        /// `1 - erf(x)`, accurate for large `x`.
        erfc Erfc,
        /// The inverse of the error function.
        erf_inv ErfInv,
        /// The gamma function.
        gamma Gamma,
        /// The logarithm of the magnitude of the gamma function.
        lgamma Lgamma,
        /// The derivative of [`lgamma`](Self::lgamma).
        digamma Digamma,
    }
}

impl Array {
    #[track_caller]
    pub(super) fn map(&self, op: UnaryOp) -> Array {
        of_unary(op).or_raise().apply([self.clone()])
    }

    /// The same values in another dtype, such as any [`FloatFormat`]: see [`lax::convert`].
    #[track_caller]
    pub fn astype(&self, dtype: impl Into<DType>) -> Array {
        let dtype = dtype.into();
        wrapper(|| lax::convert(self, dtype))
    }

    /// The same bits as another dtype: see [`lax::bitcast`].
    #[track_caller]
    pub fn bitcast(&self, dtype: DType) -> Array {
        wrapper(|| lax::bitcast(self, dtype))
    }

    /// The nearest integer, with ties to even as in NumPy. The parts of a complex number round
    /// separately.
    #[track_caller]
    pub fn round(&self) -> Array {
        let round = |x: &Array| x.map(UnaryOp::RoundEven);
        if self.dtype().is_inexact() { self.by_parts(round) } else { self.clone() }
    }

    /// Applies `f` to a real array, or to each part of a complex one.
    #[track_caller]
    pub(crate) fn by_parts(&self, f: impl Fn(&Array) -> Array) -> Array {
        if self.dtype().is_complex() { complex(f(&self.real()), f(&self.imag())) } else { f(self) }
    }

    /// The magnitude, which is real for complex elements. Its slope at 0 is 0.
    #[track_caller]
    pub fn abs(&self) -> Array {
        if self.dtype().is_bool() { self.clone() } else { self.map(UnaryOp::Abs) }
    }

    /// The real part.
    #[track_caller]
    pub fn real(&self) -> Array {
        if self.dtype().is_complex() { self.map(UnaryOp::Real) } else { self.clone() }
    }

    /// The imaginary part.
    #[track_caller]
    pub fn imag(&self) -> Array {
        if self.dtype().is_complex() { self.map(UnaryOp::Imag) } else { self.zeros_like() }
    }

    /// The complex conjugate.
    #[track_caller]
    pub fn conj(&self) -> Array {
        if self.dtype().is_complex() { self.map(UnaryOp::Conj) } else { self.clone() }
    }

    /// The angle of each element in the complex plane.
    #[track_caller]
    pub fn angle(&self) -> Array {
        self.imag().atan2(self.real())
    }

    /// `x * x`.
    #[track_caller]
    pub fn square(&self) -> Array {
        self.powi(2)
    }

    /// `1 / x`.
    #[track_caller]
    pub fn recip(&self) -> Array {
        div(1, self)
    }

    /// A whole power by repeated squaring, which is faster than [`pow`](Self::pow) but loses more
    /// to rounding as the exponent grows.
    #[track_caller]
    pub fn powi(&self, exponent: i32) -> Array {
        wrapper(|| {
            lax::integer_pow(&promote(std::slice::from_ref(self), DTypes::NUMBER)?[0], exponent)
        })
    }

    /// The nearest values between `low` and `high`. At either bound the slope is still 1.
    #[track_caller]
    pub fn clip(&self, low: impl Into<Array>, high: impl Into<Array>) -> Array {
        CLAMP.apply([low.into(), self.clone(), high.into()])
    }

    /// Where an element, or a part of a complex one, is NaN.
    #[track_caller]
    pub fn is_nan(&self) -> Array {
        self.not_equal(self)
    }

    /// Where an element, or a part of a complex one, is infinite.
    #[track_caller]
    pub fn is_infinite(&self) -> Array {
        match self.dtype() {
            DType::Complex(_) => self.real().is_infinite() | self.imag().is_infinite(),
            DType::Float(format) if format.has_infinity() => self.abs().equal(f64::INFINITY),
            _ => Array::full(self.shape(), false),
        }
    }

    /// Where an element is neither infinite nor NaN.
    #[track_caller]
    pub fn is_finite(&self) -> Array {
        match self.dtype() {
            DType::Complex(_) => self.real().is_finite() & self.imag().is_finite(),
            DType::Float(format) => self.abs().le(format.finfo().max),
            _ => Array::full(self.shape(), true),
        }
    }

    /// Where the sign bit is set: for negative numbers, and for -0.
    #[track_caller]
    pub fn signbit(&self) -> Array {
        match accumulator(self.dtype()) {
            DType::Float(FloatFormat::F32) => self.astype(DType::F32).bitcast(DType::I32).lt(0),
            DType::Float(_) => self.astype(DType::F64).bitcast(DType::I64).lt(0),
            _ => self.lt(0),
        }
    }

    /// Shifts right and fills with zeros, where `>>` would fill a signed integer with its sign.
    #[track_caller]
    pub fn shift_right_logical(&self, amount: impl Into<Array>) -> Array {
        let operands = [self.clone(), amount.into()];
        wrapper(|| {
            let operands = promote(&operands, DTypes::INT)?;
            let dtype = operands[0].dtype();
            let unsigned = dtype.int_type().map_or(dtype, |int| int.with_signed(false).into());
            Ok((operands[0].astype(unsigned) >> operands[1].astype(unsigned)).astype(dtype))
        })
    }
}
