//! Binary floating-point formats.

use std::fmt;
use std::str::FromStr;

use crate::Error;

/// How a format spends its encodings on infinities, NaN and zeros.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
#[non_exhaustive]
pub enum Specials {
    /// The greatest exponent holds the infinities and the NaNs, as in IEEE 754.
    Ieee,
    /// No infinities; the greatest magnitude is NaN, and overflow gives it (suffix `FN`).
    NanOnly,
    /// No infinities and no -0, whose encoding is NaN; overflow gives it (suffix `FNUZ`).
    NanAtNegativeZero,
    /// No infinities and no NaN: overflow saturates and NaN converts to 0.
    FiniteOnly,
    /// No sign, zero or infinity: powers of two, and NaN at the greatest encoding (suffix `FNU`).
    /// Zero converts to the least value; negative numbers and overflow give NaN.
    PowersOfTwo,
}

/// A binary floating-point format. Every value of every format is also an `f64`.
///
/// ```
/// # use tanjit_math::FloatFormat;
/// let format = FloatFormat::new(10, 5)?;
/// assert_eq!(format, FloatFormat::F16);
/// assert_eq!(format.finfo().max, 65504.0);
/// assert_eq!(format.round(0.1), 0.0999755859375);
/// # Ok::<(), tanjit_math::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FloatFormat {
    p: u8,
    e: u8,
    bias: u16,
    specials: Specials,
}

/// The limits of a format, named as in NumPy's `finfo`.
#[derive(Clone, Copy, PartialEq, Debug)]
#[non_exhaustive]
pub struct Finfo {
    /// The width in bits.
    pub bits: u32,
    /// The stored significand bits.
    pub nmant: u32,
    /// The exponent bits.
    pub nexp: u32,
    /// The gap between 1 and the next value.
    pub eps: f64,
    /// The greatest finite value.
    pub max: f64,
    /// The least finite value.
    pub min: f64,
    /// The least positive value with full precision.
    pub smallest_normal: f64,
    /// The least positive value.
    pub smallest_subnormal: f64,
    /// The exponent of `smallest_normal`.
    pub minexp: i32,
    /// The least exponent whose power of two overflows.
    pub maxexp: i32,
    /// The decimal digits that `eps` resolves.
    pub precision: u32,
}

macro_rules! named_formats {
    ($($(#[$doc:meta])* $constant:ident [$($name:literal),*]
        $p:literal $e:literal $bias:literal $specials:ident;)*) => {
        impl FloatFormat {
            $($(#[$doc])*
            pub const $constant: Self =
                Self { p: $p, e: $e, bias: $bias, specials: Specials::$specials };)*

            /// Every format that has a name.
            pub const NAMED: &[Self] = &[$(Self::$constant),*];

            /// The printed name first, then the others that are read.
            fn names(self) -> &'static [&'static str] {
                match self {
                    $(Self::$constant => &[$($name),*],)*
                    _ => &[],
                }
            }
        }
    };
}

named_formats! {
    /// IEEE single precision, F(23, 8).
    F32 ["f32", "float32"] 23 8 127 Ieee;
    /// IEEE double precision, F(52, 11).
    F64 ["f64", "float64"] 52 11 1023 Ieee;
    /// IEEE half precision, F(10, 5).
    F16 ["f16", "float16"] 10 5 15 Ieee;
    /// Brain float, F(7, 8).
    BF16 ["bf16", "bfloat16"] 7 8 127 Ieee;
    /// NVIDIA's TensorFloat, F(10, 8).
    NVTF32 ["nvtf32", "tf32"] 10 8 127 Ieee;
    /// AMD's 24-bit float, F(16, 7).
    AMDFP24 ["amdfp24"] 16 7 63 Ieee;
    /// Pixar's 24-bit float, F(15, 8).
    PXR24 ["pxr24"] 15 8 127 Ieee;
    /// F(2, 5).
    F8E5M2 ["f8E5M2", "float8_e5m2"] 2 5 15 Ieee;
    /// F(3, 4).
    F8E4M3 ["f8E4M3", "float8_e4m3"] 3 4 7 Ieee;
    /// F(4, 3).
    F8E3M4 ["f8E3M4", "float8_e3m4"] 4 3 3 Ieee;
    /// An 8-bit float without infinities, up to 448.
    F8E4M3FN ["f8E4M3FN", "float8_e4m3fn"] 3 4 7 NanOnly;
    /// An 8-bit float without infinities or -0, up to 240.
    F8E4M3FNUZ ["f8E4M3FNUZ", "float8_e4m3fnuz"] 3 4 8 NanAtNegativeZero;
    /// An 8-bit float without infinities or -0, up to 30.
    F8E4M3B11FNUZ ["f8E4M3B11FNUZ", "float8_e4m3b11fnuz"] 3 4 11 NanAtNegativeZero;
    /// An 8-bit float without infinities or -0, up to 57344.
    F8E5M2FNUZ ["f8E5M2FNUZ", "float8_e5m2fnuz"] 2 5 16 NanAtNegativeZero;
    /// The powers of two from 2^-127 to 2^127.
    F8E8M0FNU ["f8E8M0FNU", "float8_e8m0fnu"] 0 8 127 PowersOfTwo;
    /// A 6-bit float, up to 7.5.
    F6E2M3FN ["f6E2M3FN", "float6_e2m3fn"] 3 2 1 FiniteOnly;
    /// A 6-bit float, up to 28.
    F6E3M2FN ["f6E3M2FN", "float6_e3m2fn"] 2 3 3 FiniteOnly;
    /// A 4-bit float, up to 6.
    F4E2M1FN ["f4E2M1FN", "float4_e2m1fn"] 1 2 1 FiniteOnly;
}

impl FloatFormat {
    /// F(p, e): the IEEE-style format with `p` stored significand bits (1 to 52) and `e` exponent
    /// bits (2 to 11).
    pub const fn new(p: u32, e: u32) -> Result<Self, Error> {
        if p < 1 || p > 52 || e < 2 || e > 11 {
            return Err(Error::FloatWidth { p, e });
        }
        Ok(Self { p: p as u8, e: e as u8, bias: (1 << (e - 1)) - 1, specials: Specials::Ieee })
    }

    /// The stored significand bits: one less than the precision.
    pub const fn p(self) -> u32 {
        self.p as u32
    }

    /// The exponent bits.
    pub const fn e(self) -> u32 {
        self.e as u32
    }

    /// What is added to an exponent to encode it.
    pub const fn bias(self) -> i32 {
        self.bias as i32
    }

    /// The convention for infinities, NaN and zeros.
    pub const fn specials(self) -> Specials {
        self.specials
    }

    /// The width in bits.
    pub const fn bits(self) -> u32 {
        self.p() + self.e() + !matches!(self.specials, Specials::PowersOfTwo) as u32
    }

    /// Whether there are infinities.
    pub const fn has_infinity(self) -> bool {
        matches!(self.specials, Specials::Ieee)
    }

    /// Whether there is a NaN.
    pub const fn has_nan(self) -> bool {
        !matches!(self.specials, Specials::FiniteOnly)
    }

    /// Whether there is a -0.
    pub const fn has_negative_zero(self) -> bool {
        !matches!(self.specials, Specials::NanAtNegativeZero | Specials::PowersOfTwo)
    }

    /// The exponent of the least normal value.
    pub const fn min_exponent(self) -> i32 {
        !matches!(self.specials, Specials::PowersOfTwo) as i32 - self.bias()
    }

    /// The exponent of the greatest finite value.
    pub const fn max_exponent(self) -> i32 {
        (self.max_encoding() >> self.p) as i32 - self.bias()
    }

    /// Whether every value of `other` is a value of this format.
    pub fn holds(self, other: Self) -> bool {
        self == other
            || self.has_infinity()
                && self.p >= other.p
                && self.max_exponent() >= other.max_exponent()
                && self.min_exponent() - self.p() as i32 <= other.min_exponent() - other.p() as i32
    }

    /// The limits of the format.
    pub fn finfo(self) -> Finfo {
        let power = crate::encoding::power_of_two;
        let max = self.decode(self.max_encoding());
        let smallest_subnormal = power(self.min_exponent() - self.p() as i32);
        Finfo {
            bits: self.bits(),
            nmant: self.p(),
            nexp: self.e(),
            eps: power(-(self.p() as i32)),
            max,
            min: if self.specials == Specials::PowersOfTwo { smallest_subnormal } else { -max },
            smallest_normal: power(self.min_exponent()),
            smallest_subnormal,
            minexp: self.min_exponent(),
            maxexp: self.max_exponent() + 1,
            precision: (f64::from(self.p) * std::f64::consts::LOG10_2) as u32,
        }
    }
}

impl fmt::Display for FloatFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.names().first() {
            Some(name) => f.write_str(name),
            None => write!(f, "F({}, {})", self.p, self.e),
        }
    }
}

impl fmt::Debug for FloatFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Reads a name (ours, StableHLO's or NumPy's) or `F(p, e)`.
impl FromStr for FloatFormat {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        if let Some(&format) = Self::NAMED.iter().find(|format| format.names().contains(&name)) {
            return Ok(format);
        }
        let widths = || {
            let (p, e) = name.strip_prefix("F(")?.strip_suffix(')')?.split_once(',')?;
            Some((p.trim().parse().ok()?, e.trim().parse().ok()?))
        };
        let (p, e) = widths().ok_or_else(|| Error::UnknownFormat(name.to_owned()))?;
        Self::new(p, e)
    }
}
