//! Sets of dtypes, by kind.

use std::fmt;

use tanjit_core::{Result, ensure};
use tanjit_math::DType;

/// The kinds of dtype that a primitive accepts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct DTypes(u8);

const KINDS: [(&str, DType); 4] = [
    ("bool", DType::BOOL),
    ("integer", DType::I32),
    ("float", DType::F32),
    ("complex", DType::C64),
];

impl DTypes {
    /// Bool.
    pub const BOOL: Self = Self(1);
    /// Integers, signed or not.
    pub const INT: Self = Self(2);
    /// Real floats of any format.
    pub const FLOAT: Self = Self(4);
    /// Complex numbers.
    pub const COMPLEX: Self = Self(8);
    /// Bool and integers.
    pub const BITS: Self = Self::BOOL.or(Self::INT);
    /// Integers and real floats.
    pub const REAL: Self = Self::INT.or(Self::FLOAT);
    /// Floats and complex numbers: the dtypes that have derivatives.
    pub const INEXACT: Self = Self::FLOAT.or(Self::COMPLEX);
    /// All but bool.
    pub const NUMBER: Self = Self::INT.or(Self::INEXACT);
    /// All dtypes.
    pub const ANY: Self = Self::BOOL.or(Self::NUMBER);

    /// The union of two sets.
    pub const fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// Whether `dtype` is in the set.
    pub const fn contains(self, dtype: DType) -> bool {
        self.0 & Self::kind_of(dtype).0 != 0
    }

    /// An error unless `dtype` is in the set.
    pub fn check(self, dtype: DType) -> Result<()> {
        ensure!(self.contains(dtype), Type, "expected a dtype that is {self}, found {dtype}");
        Ok(())
    }

    pub(crate) fn overlaps(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub(crate) fn accepted_by(accepts: impl Fn(DType) -> bool) -> Self {
        let accepted = KINDS.iter().filter(|(_, dtype)| accepts(*dtype));
        accepted.fold(Self(0), |set, (_, dtype)| set.or(Self::kind_of(*dtype)))
    }

    const fn kind_of(dtype: DType) -> Self {
        match dtype {
            DType::Bool => Self::BOOL,
            DType::Int(_) => Self::INT,
            DType::Float(_) => Self::FLOAT,
            DType::Complex(_) => Self::COMPLEX,
        }
    }
}

impl fmt::Display for DTypes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kinds = KINDS.iter().filter(|(_, dtype)| self.contains(*dtype));
        match kinds.map(|(name, _)| *name).collect::<Vec<_>>().split_last() {
            _ if *self == Self::ANY => f.write_str("any"),
            Some((last, others)) if !others.is_empty() => {
                write!(f, "{} or {last}", others.join(", "))
            }
            Some((only, _)) => f.write_str(only),
            None => f.write_str("none"),
        }
    }
}
