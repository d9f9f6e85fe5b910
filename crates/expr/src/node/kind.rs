//! The table of the 44 kinds, with the views made from it.

use tanjit_math::{BinaryOp, DType, Predicate, Scalar};

use super::Data;
use super::parts::*;
use crate::{Expr, GlobalVar, Op, PrimExpr, Var};

/// Hands the table of kinds to a macro. A row has the kind, its fields, its hook and its meaning.
macro_rules! with_kinds {
    ($consumer:ident) => {
        $consumer! {
            OpaqueExpr(OpaqueExpr) mutate_opaque "a Rust value that is carried along",
            Tuple(Tuple) mutate_tuple "several expressions as one",
            TupleGetItem(TupleGetItem) mutate_tuple_get_item "one field of a tuple",
            TensorRegion(TensorRegion) mutate_tensor_region "a box of elements inside a buffer",
            Var(Var) mutate_var "a variable",
            GlobalVar(GlobalVar) mutate_global_var "the name of a function",
            Call(Call) mutate_call "an operation applied to arguments",
            GenericConst(GenericConst) mutate_generic_const "a constant table",
            DataTypeImm(DType) mutate_data_type_imm "a dtype as a value",
            Op(Op) mutate_op "an operation as a value",
            StringImm(str) mutate_string_imm "a string",
            TensorLoad(TensorLoad) mutate_tensor_load "an element of a buffer for each lane",
            IntImm(Scalar) mutate_int_imm "an integer or bool literal",
            FloatImm(Scalar) mutate_float_imm "a float or complex literal",
            Cast(Cast) mutate_cast "a conversion to another dtype",
            BitwiseNot(Unary) mutate_bitwise_not "the complement of each bit",
            Not(Unary) mutate_not "the negation of a bool",
            Select(Select) mutate_select "a choice for each lane that may evaluate both sides",
            Let(Let) mutate_let "a variable bound for the length of an expression",
            Ramp(Ramp) mutate_ramp "evenly spaced integers as a vector",
            Broadcast(Broadcast) mutate_broadcast "a scalar in every lane",
            Shuffle(Shuffle) mutate_shuffle "lanes picked from concatenated vectors";

            Add mutate_add "`a + b`; integers wrap",
            Sub mutate_sub "`a - b`",
            Mul mutate_mul "`a * b`",
            Div mutate_div "`a / b`; integers round toward zero",
            Mod mutate_mod "the remainder with the sign of `a`",
            FloorDiv mutate_floor_div "`a / b` rounded down",
            FloorMod mutate_floor_mod "the remainder with the sign of `b`",
            Min mutate_min "the smaller operand; NaN wins, and -0 is below +0",
            Max mutate_max "the larger operand; NaN wins, and -0 is below +0",
            LShift mutate_lshift "`a << b`",
            RShift mutate_rshift "`a >> b`, filled with the sign if `a` is signed",
            BitwiseAnd mutate_bitwise_and "`a & b`",
            BitwiseOr mutate_bitwise_or "`a | b`",
            BitwiseXor mutate_bitwise_xor "`a ^ b`",
            Eq mutate_eq "`a == b`",
            Ne mutate_ne "`a != b`, the one comparison that is true for NaN",
            Lt mutate_lt "`a < b`",
            Le mutate_le "`a <= b`",
            Gt mutate_gt "`a > b`",
            Ge mutate_ge "`a >= b`",
            And mutate_and "both of two bools; both are evaluated",
            Or mutate_or "either of two bools; both are evaluated",
        }
    };
}
pub(crate) use with_kinds;

macro_rules! define_kinds {
    (
        $($kind:ident($part:ty) $_hook:ident $doc:literal),*;
        $($binary:ident $_binary_hook:ident $binary_doc:literal,)*
    ) => {
        /// A borrowed view of a node, to match on.
        #[derive(Clone, Copy, Debug)]
        #[non_exhaustive]
pub enum Kind<'a> {
            $(#[doc = $doc] $kind(&'a $part),)*
            $(#[doc = $binary_doc] $binary(&'a Binary),)*
            /// a node of another crate's type
            Custom(&'a Custom),
        }

        /// The name of one of the language's own 44 kinds.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
pub enum ExprKind {
            $(#[doc = $doc] $kind,)*
            $(#[doc = $binary_doc] $binary,)*
        }

        /// The kinds that have two operands of one type.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
pub enum BinaryKind {
            $(#[doc = $binary_doc] $binary,)*
        }

        impl ExprKind {
            /// Every kind.
            pub const ALL: &[Self] = &[$(Self::$kind,)* $(Self::$binary,)*];
        }

        impl BinaryKind {
            /// Every binary kind.
            pub const ALL: &[Self] = &[$(Self::$binary,)*];
        }

        impl Kind<'_> {
            /// The kind without its fields; `None` for a custom node.
            pub fn name(self) -> Option<ExprKind> {
                match self {
                    $(Self::$kind(_) => Some(ExprKind::$kind),)*
                    $(Self::$binary(_) => Some(ExprKind::$binary),)*
                    Self::Custom(_) => None,
                }
            }
        }

        impl Expr {
            /// The kind of this node, with its fields.
            #[inline]
            pub fn kind(&self) -> Kind<'_> {
                match self.data() {
                    $(Data::$kind(_) => Kind::$kind(<$part>::of(self)),)*
                    Data::Binary(binary) => match binary.kind {
                        $(BinaryKind::$binary => Kind::$binary(binary),)*
                    },
                    Data::Custom(custom) => Kind::Custom(custom),
                }
            }
        }
    };
}
with_kinds!(define_kinds);

/// The fields of some kind of node: what a hook's [`Node`](crate::Node) derefs to. Only this
/// crate implements it.
pub trait Part {
    /// [`PrimExpr`] if every such node is a scalar or a vector, else [`Expr`].
    type Category: crate::mutate::Category;

    /// The fields of `expr`, which must be of a matching kind.
    #[doc(hidden)]
    fn of(expr: &Expr) -> &Self;
}

macro_rules! parts {
    ($($part:ty: $category:ty = $($variant:ident)|+;)*) => {$(
        impl Part for $part {
            type Category = $category;

            #[inline]
            fn of(expr: &Expr) -> &Self {
                match expr.data() {
                    $(Data::$variant(part))|+ => part,
                    _ => unreachable!("the node is of another kind"),
                }
            }
        }
    )*};
}

parts! {
    OpaqueExpr: Expr = OpaqueExpr;
    Tuple: Expr = Tuple;
    TupleGetItem: Expr = TupleGetItem;
    TensorRegion: Expr = TensorRegion;
    Call: Expr = Call;
    GenericConst: Expr = GenericConst;
    DType: Expr = DataTypeImm;
    Op: Expr = Op;
    str: Expr = StringImm;
    Custom: Expr = Custom;
    TensorLoad: PrimExpr = TensorLoad;
    Scalar: PrimExpr = IntImm | FloatImm;
    Cast: PrimExpr = Cast;
    Unary: PrimExpr = BitwiseNot | Not;
    Binary: PrimExpr = Binary;
    Select: PrimExpr = Select;
    Let: PrimExpr = Let;
    Ramp: PrimExpr = Ramp;
    Broadcast: PrimExpr = Broadcast;
    Shuffle: PrimExpr = Shuffle;
}

impl Part for Expr {
    type Category = Expr;

    #[inline]
    fn of(expr: &Expr) -> &Self {
        expr
    }
}

impl BinaryKind {
    /// The scalar operation that gives this kind its meaning; `None` for a comparison.
    pub fn op(self) -> Option<BinaryOp> {
        Some(match self {
            Self::Add => BinaryOp::Add,
            Self::Sub => BinaryOp::Sub,
            Self::Mul => BinaryOp::Mul,
            Self::Div => BinaryOp::Div,
            Self::Mod => BinaryOp::Rem,
            Self::FloorDiv => BinaryOp::FloorDiv,
            Self::FloorMod => BinaryOp::FloorMod,
            Self::Min => BinaryOp::Min,
            Self::Max => BinaryOp::Max,
            Self::LShift => BinaryOp::Shl,
            Self::RShift => BinaryOp::Shr,
            Self::BitwiseAnd | Self::And => BinaryOp::And,
            Self::BitwiseOr | Self::Or => BinaryOp::Or,
            Self::BitwiseXor => BinaryOp::Xor,
            Self::Eq | Self::Ne | Self::Lt | Self::Le | Self::Gt | Self::Ge => return None,
        })
    }

    /// The predicate that gives a comparison its meaning; `None` for any other kind.
    pub fn predicate(self) -> Option<Predicate> {
        Some(match self {
            Self::Eq => Predicate::Eq,
            Self::Ne => Predicate::Une,
            Self::Lt => Predicate::Lt,
            Self::Le => Predicate::Le,
            Self::Gt => Predicate::Gt,
            Self::Ge => Predicate::Ge,
            _ => return None,
        })
    }

    /// The value of one lane.
    ///
    /// # Panics
    /// If no node of this kind accepts these operands.
    pub fn eval(self, a: Scalar, b: Scalar) -> Scalar {
        match (self.op(), self.predicate()) {
            (Some(op), _) => op.eval(a, b),
            (_, Some(predicate)) => predicate.eval(a, b),
            _ => unreachable!("a binary kind is an operation or a comparison"),
        }
    }
}
