//! The fields of each kind of node.

use std::sync::Arc;

use smallvec::SmallVec;
use tanjit_math::{DType, Key, Mode};

use crate::{BinaryKind, Buffer, CustomNode, Expr, Intrinsic, Op, OpTag, PrimExpr, Var};

/// One index for each axis of a buffer.
pub type Indices = SmallVec<[PrimExpr; 2]>;
/// The operands of a tuple, a call or a custom node.
pub type Operands = SmallVec<[Expr; 3]>;

/// Two operands of one type, under any of the [`BinaryKind`]s.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Binary {
    /// The operation.
    pub kind: BinaryKind,
    /// The left operand.
    pub a: PrimExpr,
    /// The right operand.
    pub b: PrimExpr,
    /// What may be traded for speed; empty unless the operands are floats or complex.
    pub mode: Mode,
}

/// The operand of `Not` or `BitwiseNot`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Unary {
    /// The operand.
    pub value: PrimExpr,
}

/// A conversion of each lane, as [`Scalar::cast`](tanjit_math::Scalar::cast) does it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Cast {
    /// The operand. After a rewrite it may already have the target dtype.
    pub value: PrimExpr,
    /// The target.
    pub dtype: DType,
    /// What may be traded for speed; empty between integers.
    pub mode: Mode,
}

/// A choice for each lane. Both sides may be evaluated.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Select {
    /// A bool for each lane of the result.
    pub condition: PrimExpr,
    /// The lanes where the condition holds.
    pub then: PrimExpr,
    /// The other lanes.
    pub otherwise: PrimExpr,
}

/// `body`, with an immutable variable standing for `value`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Let {
    /// The variable, in scope in the body.
    pub var: Var,
    /// Its value.
    pub value: PrimExpr,
    /// The result.
    pub body: PrimExpr,
}

/// The integer vector `base, base + stride, base + 2 * stride, ...`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Ramp {
    /// The first lane, a scalar.
    pub base: PrimExpr,
    /// The step from lane to lane, a scalar.
    pub stride: PrimExpr,
    /// The number of lanes, at least 2.
    pub lanes: usize,
}

/// A scalar in every lane.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Broadcast {
    /// The scalar.
    pub value: PrimExpr,
    /// The number of lanes, at least 2.
    pub lanes: usize,
}

/// Lanes picked from the concatenation of vectors.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Shuffle {
    /// Scalars or vectors of one dtype, of any lane counts.
    pub vectors: SmallVec<[PrimExpr; 2]>,
    /// For each lane of the result, its position in the concatenation.
    pub indices: Box<[usize]>,
}

/// An element of a buffer for each lane. Masked-off lanes touch no memory and give 0.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TensorLoad {
    /// Where to read.
    pub buffer: Buffer,
    /// An i64 for each axis: a scalar, or a vector with the lanes of the result.
    pub indices: Indices,
    /// A bool for each lane of the result.
    pub mask: Option<PrimExpr>,
}

/// A box of elements inside a buffer.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TensorRegion {
    /// The buffer.
    pub buffer: Buffer,
    /// The first index along each axis.
    pub starts: Box<[PrimExpr]>,
    /// The number of elements along each axis.
    pub extents: Box<[PrimExpr]>,
}

/// Several expressions as one.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Tuple {
    /// The fields.
    pub fields: Operands,
}

/// One field of a tuple.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TupleGetItem {
    /// An expression of tuple type.
    pub tuple: Expr,
    /// The field's position.
    pub index: usize,
}

/// An [`Op`] applied to arguments.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Call {
    /// The operation.
    pub op: Op,
    /// Its arguments.
    pub args: Operands,
    /// What may be traded for speed.
    pub mode: Mode,
    /// Whether the type was given to [`Op::call_with_type`], and so survives ordinary mutation.
    pub has_declared_type: bool,
}

impl Call {
    /// The intrinsic that is called, if the operation is one.
    pub fn intrinsic(&self) -> Option<Intrinsic> {
        match self.op.tag() {
            OpTag::Intrinsic(intrinsic) => Some(intrinsic),
            _ => None,
        }
    }

    /// An argument of scalar or vector type.
    ///
    /// # Panics
    /// If there is no such argument, or it is of another type.
    #[track_caller]
    pub fn arg(&self, index: usize) -> &PrimExpr {
        self.args[index].as_prim().expect("the argument is a scalar or a vector")
    }
}

/// A constant table, to be read through [`Buffer::table`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct GenericConst {
    /// The type of an element.
    pub dtype: DType,
    /// The elements as they lie in memory.
    pub bytes: Box<[u8]>,
}

/// A Rust value that the language carries without looking inside.
#[derive(Clone, Debug)]
pub struct OpaqueExpr(pub(crate) Arc<dyn Key>);

impl OpaqueExpr {
    /// The value, if it is exactly a `T`.
    pub fn get<T: 'static>(&self) -> Option<&T> {
        (&*self.0 as &dyn std::any::Any).downcast_ref()
    }
}

/// A node whose type another crate defines by implementing [`CustomNode`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Custom {
    /// Everything about the node but its operands.
    pub node: Arc<dyn CustomNode>,
    /// The operands.
    pub operands: Operands,
}

impl Custom {
    /// The node, if it is exactly an `N`.
    pub fn get<N: CustomNode>(&self) -> Option<&N> {
        (&*self.node as &dyn std::any::Any).downcast_ref()
    }
}
