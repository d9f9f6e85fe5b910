//! The reference meaning of every operation.

mod arithmetic;
mod float;
mod integer;

use crate::formula::Formula;
use crate::{BinaryOp, DType, FloatFormat, Scalar, UnaryOp};

impl UnaryOp {
    /// The result on one value. `Sqrt` of a float is correctly rounded. The other functions are
    /// computed in `f64`, where the real ones are correctly rounded, and then converted.
    ///
    /// ```
    /// # use tanjit_math::{Complex64, Scalar, UnaryOp};
    /// let below_the_cut = Scalar::from(Complex64::new(-9.0, -0.0));
    /// assert_eq!(UnaryOp::Sqrt.eval(below_the_cut), Complex64::new(0.0, -3.0).into());
    /// ```
    ///
    /// # Panics
    /// If the operation does not [accept](Self::accepts) the operand's type.
    #[track_caller]
    pub fn eval(self, x: Scalar) -> Scalar {
        let Some(dtype) = self.result_dtype(x.dtype()) else {
            panic!("{self} is not defined on {}", x.dtype());
        };
        match x.dtype() {
            DType::Bool => (!x.to_bool()).into(),
            DType::Int(int) => Scalar::from_int(dtype, integer::unary(self, int, x.to_i128())),
            DType::Float(format) => Scalar::from_f64(dtype, float::unary(self, format, x.to_f64())),
            DType::Complex(_) => {
                Formula::unary(self, FloatFormat::F64).eval(&[x.cast(DType::C128)]).cast(dtype)
            }
        }
    }
}

impl BinaryOp {
    /// The result on two values of one type. Float arithmetic is correctly rounded.
    ///
    /// ```
    /// # use tanjit_math::{BinaryOp, DType, Scalar};
    /// let [a, b] = [256.0, 1.0].map(|x| Scalar::from_f64(DType::BF16, x));
    /// assert_eq!(BinaryOp::Add.eval(a, b), a);
    /// ```
    ///
    /// # Panics
    /// If the types differ, or the operation does not [accept](Self::accepts) them.
    #[track_caller]
    pub fn eval(self, a: Scalar, b: Scalar) -> Scalar {
        let Some(dtype) = self.result_dtype(a.dtype()).filter(|_| a.dtype() == b.dtype()) else {
            panic!("{self} is not defined on {} and {}", a.dtype(), b.dtype());
        };
        match a.dtype() {
            DType::Bool => integer::logical(self, a.to_bool(), b.to_bool()).into(),
            DType::Int(int) => {
                Scalar::from_int(dtype, integer::binary(self, int, a.to_i128(), b.to_i128()))
            }
            DType::Float(_) if self == Self::Complex => {
                Scalar::from_bits(dtype, a.to_bits() | b.to_bits() << a.dtype().bits())
            }
            DType::Float(format) => {
                Scalar::from_f64(dtype, float::binary(self, format, a.to_f64(), b.to_f64()))
            }
            DType::Complex(format) => Formula::binary(self, format).eval(&[a, b]),
        }
    }
}

/// `a * b + c`. For floats it is rounded once; for other types it is the two operations.
///
/// # Panics
/// If the types differ.
#[track_caller]
pub fn fma(a: Scalar, b: Scalar, c: Scalar) -> Scalar {
    match a.dtype() {
        DType::Float(format) if a.dtype() == b.dtype() && a.dtype() == c.dtype() => {
            Scalar::from_f64(a.dtype(), arithmetic::fma(format, a.to_f64(), b.to_f64(), c.to_f64()))
        }
        _ => BinaryOp::Add.eval(BinaryOp::Mul.eval(a, b), c),
    }
}
