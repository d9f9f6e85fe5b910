//! Operators and other shorthands, which panic on a type error.

use std::ops;

use tanjit_math::{DType, Mode, Scalar};

use crate::error::or_panic;
use crate::{BinaryKind, PrimExpr, Var, intrinsics};

/// What a shorthand takes: an expression, a variable, a [`Scalar`], or a plain `i64` or `f64`,
/// which takes the dtype of the other operands.
pub trait Operand {
    /// The dtype, unless this is a plain number.
    fn own_dtype(&self) -> Option<DType>;

    /// The expression. A plain number becomes a literal of `dtype`, or of its own type without one.
    fn into_expr(self, dtype: Option<DType>) -> PrimExpr;
}

macro_rules! typed_operands {
    ($($type:ty: |$this:ident| $dtype:expr, $expr:expr;)*) => {$(
        impl Operand for $type {
            fn own_dtype(&self) -> Option<DType> {
                let $this = self;
                Some($dtype)
            }

            fn into_expr(self, _: Option<DType>) -> PrimExpr {
                let $this = self;
                $expr
            }
        }
    )*};
}

typed_operands! {
    PrimExpr: |expr| expr.dtype(), expr;
    &PrimExpr: |expr| expr.dtype(), expr.clone();
    &Var: |var| var.dtype(), var.expr();
    Scalar: |value| value.dtype(), PrimExpr::literal(value);
}

impl Operand for i64 {
    fn own_dtype(&self) -> Option<DType> {
        None
    }

    fn into_expr(self, dtype: Option<DType>) -> PrimExpr {
        match dtype {
            None | Some(DType::I64) => PrimExpr::index(self),
            Some(dtype) => PrimExpr::int(dtype, self),
        }
    }
}

impl Operand for f64 {
    fn own_dtype(&self) -> Option<DType> {
        None
    }

    fn into_expr(self, dtype: Option<DType>) -> PrimExpr {
        // Beside an integer it stays an f64, which is a type error rather than a silent rounding.
        let inexact = dtype.filter(|dtype| dtype.is_inexact());
        PrimExpr::float(inexact.unwrap_or(DType::F64), self)
    }
}

/// Two operands as expressions, a plain number taking the dtype of the other.
pub(crate) fn common_dtype(a: impl Operand, b: impl Operand) -> [PrimExpr; 2] {
    let dtype = a.own_dtype().or(b.own_dtype());
    [a.into_expr(dtype), b.into_expr(dtype)]
}

#[track_caller]
fn binary(kind: BinaryKind, [a, b]: [PrimExpr; 2]) -> PrimExpr {
    let kind = match (kind, a.dtype()) {
        (BinaryKind::BitwiseAnd, DType::Bool) => BinaryKind::And,
        (BinaryKind::BitwiseOr, DType::Bool) => BinaryKind::Or,
        _ => kind,
    };
    or_panic(PrimExpr::binary(kind, a, b, Mode::NONE))
}

macro_rules! methods {
    ($($(#[$doc:meta])* $name:ident $kind:ident,)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $name(&self, other: impl Operand) -> PrimExpr {
            binary(BinaryKind::$kind, common_dtype(self, other))
        }
    )*};
}

impl PrimExpr {
    /// An i64 literal.
    pub fn index(value: i64) -> Self {
        Self::literal(Scalar::from_bits(DType::I64, value as u128))
    }

    /// A bool literal.
    pub fn bool(value: bool) -> Self {
        Self::literal(Scalar::from(value))
    }

    /// A literal of any dtype, converted from an integer.
    pub fn int(dtype: DType, value: i64) -> Self {
        Self::literal(Scalar::from_int(dtype, value.into()))
    }

    /// A literal of any dtype, converted from a float.
    pub fn float(dtype: DType, value: f64) -> Self {
        Self::literal(Scalar::from_f64(dtype, value))
    }

    /// `value` as a literal with the dtype and the lanes of this expression.
    pub fn like(&self, value: impl Operand) -> Self {
        value.into_expr(Some(self.dtype())).broadcast(self.lanes())
    }

    /// This expression converted to `dtype`, with no [`Mode`] flags.
    pub fn cast(&self, dtype: DType) -> Self {
        or_panic(Self::try_cast(self.clone(), dtype, Mode::NONE))
    }

    /// This scalar in every lane. A vector of that many lanes is returned as it is.
    #[track_caller]
    pub fn broadcast(&self, lanes: usize) -> Self {
        or_panic(Self::try_broadcast(self.clone(), lanes))
    }

    /// See [`try_select`](Self::try_select).
    #[track_caller]
    pub fn select(condition: impl Operand, then: impl Operand, otherwise: impl Operand) -> Self {
        let [then, otherwise] = common_dtype(then, otherwise);
        or_panic(Self::try_select(condition.into_expr(None), then, otherwise))
    }

    /// See [`try_let`](Self::try_let).
    #[track_caller]
    pub fn let_in(var: &Var, value: impl Operand, body: impl Operand) -> Self {
        let value = value.into_expr(Some(var.dtype()));
        or_panic(Self::try_let(var.clone(), value, body.into_expr(None)))
    }

    /// See [`try_ramp`](Self::try_ramp).
    #[track_caller]
    pub fn ramp(base: impl Operand, stride: impl Operand, lanes: usize) -> Self {
        let [base, stride] = common_dtype(base, stride);
        or_panic(Self::try_ramp(base, stride, lanes))
    }

    /// See [`try_shuffle`](Self::try_shuffle).
    #[track_caller]
    pub fn shuffle(
        vectors: impl IntoIterator<Item = Self>,
        indices: impl IntoIterator<Item = usize>,
    ) -> Self {
        or_panic(Self::try_shuffle(vectors, indices))
    }

    /// One lane as a scalar.
    #[track_caller]
    pub fn lane(&self, index: usize) -> Self {
        Self::shuffle([self.clone()], [index])
    }

    methods! {
        /// `self == other`, as an expression.
        equals Eq,
        /// `self != other`, as an expression. It is true for NaN.
        not_equals Ne,
        /// `self < other`.
        lt Lt,
        /// `self <= other`.
        le Le,
        /// `self > other`.
        gt Gt,
        /// `self >= other`.
        ge Ge,
        /// The smaller operand, or NaN if either is.
        min Min,
        /// The larger operand, or NaN if either is.
        max Max,
        /// The quotient, rounded down.
        floor_div FloorDiv,
        /// The remainder with the sign of `other`.
        floor_mod FloorMod,
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $kind:ident,)*) => {$(
        operators!(@left $trait $method $kind: PrimExpr, &PrimExpr, &Var);
        operators!(@right $trait $method $kind: i64: PrimExpr, &PrimExpr, &Var);
        operators!(@right $trait $method $kind: f64: PrimExpr, &PrimExpr, &Var);
    )*};
    (@left $trait:ident $method:ident $kind:ident: $($left:ty),*) => {$(
        impl<T: Operand> ops::$trait<T> for $left {
            type Output = PrimExpr;

            #[track_caller]
            fn $method(self, other: T) -> PrimExpr {
                binary(BinaryKind::$kind, common_dtype(self, other))
            }
        }
    )*};
    (@right $trait:ident $method:ident $kind:ident: $number:ty: $($right:ty),*) => {$(
        impl ops::$trait<$right> for $number {
            type Output = PrimExpr;

            #[track_caller]
            fn $method(self, other: $right) -> PrimExpr {
                binary(BinaryKind::$kind, common_dtype(self, other))
            }
        }
    )*};
}

operators! {
    Add add Add,
    Sub sub Sub,
    Mul mul Mul,
    Div div Div,
    Rem rem Mod,
    Shl shl LShift,
    Shr shr RShift,
    BitAnd bitand BitwiseAnd,
    BitOr bitor BitwiseOr,
    BitXor bitxor BitwiseXor,
}

macro_rules! unary_operators {
    ($($type:ty),*) => {$(
        impl ops::Not for $type {
            type Output = PrimExpr;

            #[track_caller]
            fn not(self) -> PrimExpr {
                let value = self.into_expr(None);
                or_panic(match value.dtype() {
                    DType::Bool => PrimExpr::try_not(value),
                    _ => PrimExpr::try_bitwise_not(value),
                })
            }
        }

        impl ops::Neg for $type {
            type Output = PrimExpr;

            #[track_caller]
            fn neg(self) -> PrimExpr {
                intrinsics::neg(self)
            }
        }
    )*};
}

unary_operators!(PrimExpr, &PrimExpr, &Var);

impl From<Scalar> for PrimExpr {
    fn from(value: Scalar) -> Self {
        Self::literal(value)
    }
}
