//! One value of any element type.

use std::cmp::Ordering;

use num_complex::Complex64;

use crate::encoding::Dyadic;
use crate::{DType, Element};

/// A dtype and an exact value of it. Equality and hashing go by bits: NaN equals itself, and -0
/// differs from +0.
///
/// ```
/// # use tanjit_math::{DType, Scalar};
/// let third = Scalar::from_f64(DType::BF16, 1.0 / 3.0);
/// assert_eq!(third.to_f64(), 0.333984375);
/// assert_eq!(third.to_string(), "0.334");
/// assert_eq!(Scalar::from(300.0).cast(DType::U8), Scalar::from(255u8));
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Scalar {
    dtype: DType,
    /// The encodings of the real and the imaginary part; bits above their width are clear.
    parts: [u64; 2],
}

impl Scalar {
    /// The value whose encoding is the low [`DType::bits`] bits of `bits`. A complex number has
    /// its real part lowest.
    #[inline]
    pub const fn from_bits(dtype: DType, bits: u128) -> Self {
        let width = dtype.real().bits();
        let mask = u64::MAX >> (64 - width);
        let imag = if dtype.is_complex() { (bits >> width) as u64 & mask } else { 0 };
        Self { dtype, parts: [bits as u64 & mask, imag] }
    }

    /// An integer as a value of `dtype`: wrapped, correctly rounded, or true unless it is zero.
    #[inline]
    pub fn from_int(dtype: DType, value: i128) -> Self {
        match dtype {
            DType::Bool => (value != 0).into(),
            DType::Int(_) => Self::from_bits(dtype, value as u128),
            DType::Float(format) | DType::Complex(format) => {
                Self { dtype, parts: [format.encode_dyadic(Dyadic::from_int(value)), 0] }
            }
        }
    }

    /// A float as a value of `dtype`: correctly rounded, truncated and saturated (NaN gives 0), or
    /// true unless it is zero.
    #[inline]
    pub fn from_f64(dtype: DType, value: f64) -> Self {
        match dtype {
            DType::Bool => (value != 0.0).into(),
            DType::Int(int) => Self::from_int(dtype, (value as i128).clamp(int.min(), int.max())),
            DType::Float(format) | DType::Complex(format) => {
                Self { dtype, parts: [format.encode(value), 0] }
            }
        }
    }

    /// A complex number as a value of `dtype`. A real type takes the real part, and bool is true
    /// unless both parts are zero.
    pub fn from_complex(dtype: DType, value: Complex64) -> Self {
        match dtype {
            DType::Bool => (value.re != 0.0 || value.im != 0.0).into(),
            DType::Complex(format) => {
                Self { dtype, parts: [format.encode(value.re), format.encode(value.im)] }
            }
            _ => Self::from_f64(dtype, value.re),
        }
    }

    /// 0, or false: the value with no bit set.
    pub const fn zero(dtype: DType) -> Self {
        Self { dtype, parts: [0, 0] }
    }

    /// 1, or true.
    pub fn one(dtype: DType) -> Self {
        Self::from_int(dtype, 1)
    }

    /// The least value, infinite where the type allows: the identity of `Max`.
    pub fn lowest(dtype: DType) -> Self {
        Self::extreme(dtype, false)
    }

    /// The greatest value, infinite where the type allows: the identity of `Min`.
    pub fn highest(dtype: DType) -> Self {
        Self::extreme(dtype, true)
    }

    fn extreme(dtype: DType, highest: bool) -> Self {
        let (min, max) = match dtype.format() {
            _ if dtype.is_bool() => (0.0, 1.0),
            Some(format) if !format.has_infinity() => (format.finfo().min, format.finfo().max),
            _ => (f64::NEG_INFINITY, f64::INFINITY),
        };
        let value = if highest { max } else { min };
        Self::from_complex(dtype, Complex64::new(value, value))
    }

    /// Reads an element from the first [`DType::size`] bytes.
    ///
    /// # Panics
    /// If there are fewer.
    #[inline]
    pub fn read(dtype: DType, bytes: &[u8]) -> Self {
        let mut word = [0; 16];
        word[..dtype.size()].copy_from_slice(&bytes[..dtype.size()]);
        let word = u128::from_le_bytes(word);
        match dtype {
            DType::Bool => (word != 0).into(),
            DType::Complex(_) => {
                let part = |bits| Self::from_bits(dtype.real(), bits).parts[0];
                Self { dtype, parts: [part(word), part(word >> (4 * dtype.size()))] }
            }
            _ => Self::from_bits(dtype, word),
        }
    }

    /// Writes the element to the first [`DType::size`] bytes.
    ///
    /// # Panics
    /// If there are fewer.
    #[inline]
    pub fn write(self, bytes: &mut [u8]) {
        let size = self.dtype.size();
        let word = match self.dtype {
            DType::Int(_) => self.to_i128() as u128,
            _ => u128::from(self.parts[0]) | u128::from(self.parts[1]) << (4 * size),
        };
        bytes[..size].copy_from_slice(&word.to_le_bytes()[..size]);
    }

    /// The type.
    #[inline]
    pub const fn dtype(self) -> DType {
        self.dtype
    }

    /// The encoding, in the low [`DType::bits`] bits; the others are clear.
    #[inline]
    pub const fn to_bits(self) -> u128 {
        self.parts[0] as u128 | (self.parts[1] as u128) << self.dtype.real().bits()
    }

    /// The value as a Rust type, converted as by [`cast`](Self::cast).
    pub fn to<T: Element>(self) -> T {
        T::from_scalar(self)
    }

    /// Whether the value is not zero.
    #[inline]
    pub fn to_bool(self) -> bool {
        !self.is_zero()
    }

    /// The exact value of a bool or an integer; the integer part of any other, saturated.
    #[inline]
    pub fn to_i128(self) -> i128 {
        match self.dtype {
            DType::Bool => self.parts[0].into(),
            DType::Int(int) => int.wrap(self.parts[0].into()),
            _ => self.to_f64() as i128,
        }
    }

    /// The value as by a cast to `i64`.
    #[inline]
    pub fn to_i64(self) -> i64 {
        self.to()
    }

    /// The exact value of a float or of a real part; the nearest to an integer.
    #[inline]
    pub fn to_f64(self) -> f64 {
        match self.dtype.format() {
            Some(format) => format.decode(self.parts[0]),
            None => self.to_i128() as f64,
        }
    }

    /// The exact value of a float or a complex number; the nearest to an integer.
    pub fn to_complex(self) -> Complex64 {
        match self.dtype {
            DType::Complex(format) => Complex64::new(self.to_f64(), format.decode(self.parts[1])),
            _ => self.to_f64().into(),
        }
    }

    /// Whether the value is zero, of either sign.
    #[inline]
    pub fn is_zero(self) -> bool {
        if self.dtype.is_inexact() { self.to_complex() == 0.0.into() } else { self.parts[0] == 0 }
    }

    /// Whether either part is NaN.
    pub fn is_nan(self) -> bool {
        self.to_complex().is_nan()
    }

    /// Whether no part is NaN or infinite.
    pub fn is_finite(self) -> bool {
        self.to_complex().is_finite()
    }

    /// The value in another type, rounded at most once: see [`from_int`](Self::from_int),
    /// [`from_f64`](Self::from_f64) and [`from_complex`](Self::from_complex).
    #[inline]
    pub fn cast(self, dtype: DType) -> Self {
        match self.dtype {
            from if from == dtype => self,
            DType::Bool | DType::Int(_) => Self::from_int(dtype, self.to_i128()),
            DType::Float(_) => Self::from_f64(dtype, self.to_f64()),
            DType::Complex(_) => Self::from_complex(dtype, self.to_complex()),
        }
    }

    /// [`cast`](Self::cast), unless that does more than round to a float: `None` if it overflows, or
    /// drops an imaginary part, a fraction, an infinity or a NaN.
    pub fn checked_cast(self, dtype: DType) -> Option<Self> {
        let cast = self.cast(dtype);
        let (from, to) = (self.to_complex(), cast.to_complex());
        let is_kept = match dtype.format() {
            None if self.dtype.is_inexact() => from == to && self.to_i128() == cast.to_i128(),
            None => self.to_i128() == cast.to_i128(),
            Some(format) => {
                let half_ulp = || 2f64.powi(format.max_exponent() - format.p() as i32 - 1);
                // A format without NaN saturates, so its overflow does not show in the result.
                let saturates = |x: f64| !format.has_nan() && x >= format.finfo().max + half_ulp();
                let rounds = |x: f64, y: f64| match x.is_finite() {
                    true => y.is_finite() && !saturates(x.abs()),
                    false => x == y || x.is_nan() && y.is_nan(),
                };
                rounds(from.re, to.re)
                    && if dtype.is_complex() { rounds(from.im, to.im) } else { from.im == 0.0 }
            }
        };
        is_kept.then_some(cast)
    }

    /// The value of `dtype` with the same encoding, zero-extended or truncated to its width.
    pub const fn bitcast(self, dtype: DType) -> Self {
        Self::from_bits(dtype, self.to_bits())
    }

    /// The numerical order of two values of one type, or `None` if either is NaN. Complex numbers
    /// are ordered by their real parts, then by their imaginary parts.
    ///
    /// # Panics
    /// If the types differ.
    #[track_caller]
    pub fn compare(self, other: Self) -> Option<Ordering> {
        assert_eq!(self.dtype, other.dtype, "expected operands of one type to compare");
        match self.dtype {
            DType::Bool | DType::Int(_) => Some(self.to_i128().cmp(&other.to_i128())),
            DType::Float(_) => self.to_f64().partial_cmp(&other.to_f64()),
            DType::Complex(_) => {
                let (a, b) = (self.to_complex(), other.to_complex());
                Some(a.re.partial_cmp(&b.re)?.then(a.im.partial_cmp(&b.im)?))
            }
        }
    }
}
