//! The elements of matrices.

use bytemuck::Pod;
use faer::c64;
use faer::traits::ComplexField;
use faer::traits::math_utils::{abs, absmax, mul_real, one, recip, zero};

/// What elimination takes: f32, f64 or c128.
pub(super) trait Element: ComplexField + Pod {
    /// The quotient, which overflows only if its value does.
    fn over(self, divisor: Self) -> Self;
}

impl Element for f32 {
    #[inline(always)]
    fn over(self, divisor: Self) -> Self {
        self / divisor
    }
}

impl Element for f64 {
    #[inline(always)]
    fn over(self, divisor: Self) -> Self {
        self / divisor
    }
}

impl Element for c64 {
    #[inline]
    fn over(self, divisor: Self) -> Self {
        let scale = if absmax(&divisor) < 1e-290 { 2f64.powi(500) } else { 1.0 };
        self * scale * recip(&(divisor * scale))
    }
}

/// What the other decompositions take: f64 or c128.
pub(super) trait Number: Element + ComplexField<Real = f64> {
    fn complex(self) -> c64;

    /// A real type keeps the real part.
    fn from_complex(z: c64) -> Self;

    fn times(self, z: c64) -> c64;

    /// The number times `2^exponent`, where that power need not be an f64.
    #[inline]
    fn ldexp(self, exponent: i64) -> Self {
        let power = |exponent: i64| f64::from_bits(((1023 + exponent) as u64) << 52);
        if exponent.abs() <= 1022 {
            return mul_real(&self, &power(exponent));
        }
        let all = exponent.clamp(-3000, 3000);
        [all / 3, all / 3, all - all / 3 * 2].iter().fold(self, |x, &e| mul_real(&x, &power(e)))
    }

    /// The number of size 1 in the same direction, or 1 for zero.
    fn phase(self) -> Self {
        if self == zero() {
            return one();
        }
        let scaled = self.ldexp(-exponent(absmax(&self)));
        scaled.over(Self::from_complex(abs(&scaled).into()))
    }
}

impl Number for f64 {
    #[inline]
    fn complex(self) -> c64 {
        self.into()
    }

    #[inline]
    fn from_complex(z: c64) -> Self {
        z.re
    }

    #[inline]
    fn times(self, z: c64) -> c64 {
        z * self
    }
}

impl Number for c64 {
    #[inline]
    fn complex(self) -> c64 {
        self
    }

    #[inline]
    fn from_complex(z: c64) -> Self {
        z
    }

    #[inline]
    fn times(self, z: c64) -> c64 {
        z * self
    }
}

/// The binary exponent of a size. It is -1023 for zero and for subnormal numbers.
#[inline]
pub(super) fn exponent(size: f64) -> i64 {
    (size.to_bits() >> 52 & 0x7ff) as i64 - 1023
}

/// The greatest size of a real or imaginary part. It is NaN if one of them is.
pub(super) fn greatest<T: Number>(elements: &[T]) -> f64 {
    let parts: &[f64] = bytemuck::cast_slice(elements);
    f64::from_bits(parts.iter().fold(0, |most, part| part.abs().to_bits().max(most)))
}

pub(super) fn scale<T: Number>(elements: &mut [T], exponent: i64) {
    elements.iter_mut().for_each(|x| *x = x.ldexp(exponent));
}
