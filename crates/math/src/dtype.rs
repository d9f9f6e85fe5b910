//! The types of array elements.

use std::fmt;
use std::str::FromStr;

use crate::{Error, FloatFormat};

/// A two's-complement or unsigned integer type of 2, 4, 8, 16, 32 or 64 bits.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct IntType {
    bits: u8,
    signed: bool,
}

impl IntType {
    /// The type of that width and signedness.
    pub const fn new(bits: u32, signed: bool) -> Result<Self, Error> {
        match bits {
            2 | 4 | 8 | 16 | 32 | 64 => Ok(Self { bits: bits as u8, signed }),
            _ => Err(Error::IntWidth(bits)),
        }
    }

    /// The width in bits.
    pub const fn bits(self) -> u32 {
        self.bits as u32
    }

    /// Whether there are negative values.
    pub const fn is_signed(self) -> bool {
        self.signed
    }

    /// The type of the same width with the given signedness.
    pub const fn with_signed(self, signed: bool) -> Self {
        Self { bits: self.bits, signed }
    }

    /// The least value.
    pub const fn min(self) -> i128 {
        if self.signed { -(1 << (self.bits - 1)) } else { 0 }
    }

    /// The greatest value.
    pub const fn max(self) -> i128 {
        (1 << (self.bits - self.signed as u8)) - 1
    }

    /// The value of this type that is congruent to `value` modulo 2^bits.
    pub const fn wrap(self, value: i128) -> i128 {
        let unused = 128 - self.bits();
        if self.signed {
            value << unused >> unused
        } else {
            ((value as u128) << unused >> unused) as i128
        }
    }
}

/// The type of an array's elements.
///
/// In memory an element takes [`size`](Self::size) bytes, little-endian. A bool is 0 or 1, a 2- or
/// 4-bit integer is extended to a byte, a float is its encoding in the low bits, and a complex
/// number is its real part followed by its imaginary part.
///
/// ```
/// # use tanjit_math::DType;
/// let dtype: DType = "pxr24".parse()?;
/// assert_eq!((dtype.bits(), dtype.size()), (24, 4));
/// # Ok::<(), tanjit_math::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum DType {
    /// False or true.
    Bool,
    /// An integer whose arithmetic wraps.
    Int(IntType),
    /// A binary floating-point number.
    Float(FloatFormat),
    /// A pair of floats.
    Complex(FloatFormat),
}

macro_rules! int_types {
    ($($name:ident $bits:literal $signed:literal)*) => {$(
        #[doc = concat!("The ", $bits, "-bit integer type `", stringify!($name), "`.")]
        pub const $name: Self = Self::Int(IntType { bits: $bits, signed: $signed });
    )*};
}

macro_rules! float_types {
    ($($name:ident)*) => {$(
        #[doc = concat!("Floats of the format [`FloatFormat::", stringify!($name), "`].")]
        pub const $name: Self = Self::Float(FloatFormat::$name);
    )*};
}

impl DType {
    /// False or true.
    pub const BOOL: Self = Self::Bool;
    int_types!(I2 2 true I4 4 true I8 8 true I16 16 true I32 32 true I64 64 true);
    int_types!(U2 2 false U4 4 false U8 8 false U16 16 false U32 32 false U64 64 false);
    float_types!(F16 BF16 F32 F64 NVTF32 AMDFP24 PXR24);
    /// A pair of `f32`.
    pub const C64: Self = Self::Complex(FloatFormat::F32);
    /// A pair of `f64`.
    pub const C128: Self = Self::Complex(FloatFormat::F64);

    /// The bits that carry the value: 1 for bool, 19 for `nvtf32`.
    pub const fn bits(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::Int(int) => int.bits(),
            Self::Float(format) => format.bits(),
            Self::Complex(format) => 2 * format.bits(),
        }
    }

    /// The bytes that an element takes in memory: a power of two.
    pub const fn size(self) -> usize {
        let part = (self.real().bits().div_ceil(8) as usize).next_power_of_two();
        if self.is_complex() { 2 * part } else { part }
    }

    /// Whether this is `Bool`.
    pub const fn is_bool(self) -> bool {
        matches!(self, Self::Bool)
    }

    /// Whether this is an integer type, signed or not.
    pub const fn is_int(self) -> bool {
        matches!(self, Self::Int(_))
    }

    /// Whether this is a signed integer type.
    pub const fn is_signed_int(self) -> bool {
        matches!(self, Self::Int(IntType { signed: true, .. }))
    }

    /// Whether this is an unsigned integer type.
    pub const fn is_unsigned_int(self) -> bool {
        matches!(self, Self::Int(IntType { signed: false, .. }))
    }

    /// Whether this is a real floating-point type.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::Float(_))
    }

    /// Whether this is a complex type.
    pub const fn is_complex(self) -> bool {
        matches!(self, Self::Complex(_))
    }

    /// Whether this is a float or a complex type: one that has derivatives.
    pub const fn is_inexact(self) -> bool {
        self.format().is_some()
    }

    /// The integer type, if this is one.
    pub const fn int_type(self) -> Option<IntType> {
        match self {
            Self::Int(int) => Some(int),
            _ => None,
        }
    }

    /// The format of a float, or of the parts of a complex number.
    pub const fn format(self) -> Option<FloatFormat> {
        match self {
            Self::Float(format) | Self::Complex(format) => Some(format),
            _ => None,
        }
    }

    /// The type of the real part: itself, unless it is complex.
    pub const fn real(self) -> Self {
        match self {
            Self::Complex(format) => Self::Float(format),
            _ => self,
        }
    }

    /// The unsigned integer type that takes as much memory as the real part.
    pub const fn storage(self) -> Self {
        Self::Int(IntType { bits: 8 * self.real().size() as u8, signed: false })
    }
}

impl From<IntType> for DType {
    fn from(int: IntType) -> Self {
        Self::Int(int)
    }
}

impl From<FloatFormat> for DType {
    fn from(format: FloatFormat) -> Self {
        Self::Float(format)
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Bool => f.write_str("bool"),
            Self::Int(int) => write!(f, "{}{}", if int.signed { 'i' } else { 'u' }, int.bits),
            Self::Float(format) => format.fmt(f),
            Self::C64 => f.write_str("c64"),
            Self::C128 => f.write_str("c128"),
            Self::Complex(format) => write!(f, "complex<{format}>"),
        }
    }
}

impl fmt::Debug for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Reads the printed name (`i32`, `F(10, 5)`, `c64`), StableHLO's (`i1`, `ui8`, `f8E4M3FN`,
/// `complex<f32>`) or NumPy's (`int32`, `bfloat16`, `complex64`).
impl FromStr for DType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match name {
            "bool" | "i1" => return Ok(Self::Bool),
            "c64" | "complex64" => return Ok(Self::C64),
            "c128" | "complex128" => return Ok(Self::C128),
            _ => {}
        }
        let (prefix, width) = name.split_at(name.trim_end_matches(char::is_numeric).len());
        let parsed = match (prefix, width.parse()) {
            ("i" | "si" | "int", Ok(bits)) => IntType::new(bits, true).map(Self::Int),
            ("u" | "ui" | "uint", Ok(bits)) => IntType::new(bits, false).map(Self::Int),
            _ => match name.strip_prefix("complex<").and_then(|rest| rest.strip_suffix('>')) {
                Some(part) => part.parse().map(Self::Complex),
                None => name.parse().map(Self::Float),
            },
        };
        parsed.map_err(|error| match error {
            Error::UnknownFormat(_) => Error::UnknownType(name.to_owned()),
            other => other,
        })
    }
}
