//! The type-checking constructors.

use std::sync::Arc;

use tanjit_math::{DType, Key, Mode, Scalar};

use super::parts::*;
use super::{Data, Summary};
use crate::error::ensure;
use crate::{BinaryKind, Buffer, CustomNode, Expr, Op, PrimExpr, Result, Type, Var};

impl PrimExpr {
    fn new(data: Data) -> Result<Self> {
        Expr::new(data).map(Self)
    }

    /// An `IntImm` for an integer or a bool, a `FloatImm` for a float or a complex number.
    #[inline]
    pub fn literal(value: Scalar) -> Self {
        let data = match value.dtype() {
            DType::Bool | DType::Int(_) => Data::IntImm(value),
            DType::Float(_) | DType::Complex(_) => Data::FloatImm(value),
        };
        Self(Expr::with_summary(Summary::of_literal(value), value.dtype().into(), data))
    }

    /// A node of any [`BinaryKind`].
    ///
    /// Comparisons take every dtype, `And` and `Or` take bools, the bitwise kinds take integers
    /// and bools, and the others take the numbers that their [operation](BinaryKind::op) does.
    pub fn binary(kind: BinaryKind, a: Self, b: Self, mode: Mode) -> Result<Self> {
        let mut node = Binary { kind, a, b, mode };
        let ty = node.check()?.into();
        Ok(Self(Expr::with_summary(Summary::of_binary(&node), ty, Data::Binary(node))))
    }

    /// A [`Cast`], or `value` itself if it has that dtype.
    pub fn try_cast(value: Self, dtype: DType, mode: Mode) -> Result<Self> {
        if value.dtype() == dtype {
            return Ok(value);
        }
        Self::new(Data::Cast(Cast { value, dtype, mode }))
    }

    /// The `Not` of a bool.
    pub fn try_not(value: Self) -> Result<Self> {
        Self::new(Data::Not(Unary { value }))
    }

    /// The `BitwiseNot` of an integer or a bool.
    pub fn try_bitwise_not(value: Self) -> Result<Self> {
        Self::new(Data::BitwiseNot(Unary { value }))
    }

    /// A [`Select`].
    pub fn try_select(condition: Self, then: Self, otherwise: Self) -> Result<Self> {
        Self::new(Data::Select(Select { condition, then, otherwise }))
    }

    /// A [`Let`]. The variable is immutable and has the type of the value.
    pub fn try_let(var: Var, value: Self, body: Self) -> Result<Self> {
        Self::new(Data::Let(Let { var, value, body }))
    }

    /// A [`Ramp`], or `base` itself if there is one lane.
    pub fn try_ramp(base: Self, stride: Self, lanes: usize) -> Result<Self> {
        let scalar = (lanes == 1).then(|| base.clone());
        let ramp = Self::new(Data::Ramp(Ramp { base, stride, lanes }))?;
        Ok(scalar.unwrap_or(ramp))
    }

    /// A [`Broadcast`] of a scalar, or `value` itself if it has that many lanes.
    pub fn try_broadcast(value: Self, lanes: usize) -> Result<Self> {
        if value.lanes() == lanes {
            return Ok(value);
        }
        Self::new(Data::Broadcast(Broadcast { value, lanes }))
    }

    /// A [`Shuffle`].
    pub fn try_shuffle(
        vectors: impl IntoIterator<Item = Self>,
        indices: impl IntoIterator<Item = usize>,
    ) -> Result<Self> {
        let (vectors, indices) = (vectors.into_iter().collect(), indices.into_iter().collect());
        Self::new(Data::Shuffle(Shuffle { vectors, indices }))
    }

    /// A [`TensorLoad`]. Under a vector mask, scalar indices have their last one broadcast.
    pub fn try_load(
        buffer: Buffer,
        indices: impl IntoIterator<Item = Self>,
        mask: Option<Self>,
    ) -> Result<Self> {
        let indices = indices.into_iter().collect();
        Self::new(Data::TensorLoad(TensorLoad { buffer, indices, mask }))
    }
}

impl Expr {
    /// A [`Tuple`].
    pub fn tuple(fields: impl IntoIterator<Item = Expr>) -> Self {
        let tuple = Data::Tuple(Tuple { fields: fields.into_iter().collect() });
        Self::new(tuple).expect("any fields make a tuple")
    }

    /// A [`TupleGetItem`].
    pub fn tuple_get_item(tuple: Expr, index: usize) -> Result<Self> {
        Self::new(Data::TupleGetItem(TupleGetItem { tuple, index }))
    }

    /// A [`TensorRegion`], from an i64 start and extent for each axis.
    pub fn tensor_region(
        buffer: Buffer,
        starts: impl IntoIterator<Item = PrimExpr>,
        extents: impl IntoIterator<Item = PrimExpr>,
    ) -> Result<Self> {
        let (starts, extents) = (starts.into_iter().collect(), extents.into_iter().collect());
        Self::new(Data::TensorRegion(TensorRegion { buffer, starts, extents }))
    }

    /// A [`GenericConst`], from the bytes of its elements.
    pub fn generic_const(dtype: DType, bytes: impl Into<Box<[u8]>>) -> Result<Self> {
        let bytes = bytes.into();
        let (size, found) = (dtype.size(), bytes.len());
        ensure!(found % size == 0, "a table of {dtype} needs {size} bytes each, found {found}");
        let ty = Type::tensor(dtype, [PrimExpr::index((found / size) as i64)]);
        Ok(Self::with_type(Data::GenericConst(GenericConst { dtype, bytes }), ty))
    }

    /// A `DataTypeImm`.
    pub fn data_type(dtype: DType) -> Self {
        Self::with_type(Data::DataTypeImm(dtype), Type::DataType)
    }

    /// An `Op` as a value.
    pub fn op(op: Op) -> Self {
        Self::with_type(Data::Op(op), Type::Function)
    }

    /// A `StringImm`.
    pub fn string(text: impl Into<Box<str>>) -> Self {
        Self::with_type(Data::StringImm(text.into()), Type::String)
    }

    /// An [`OpaqueExpr`], which is compared, hashed and printed as `value` is.
    pub fn opaque(value: impl Key) -> Self {
        Self::with_type(Data::OpaqueExpr(OpaqueExpr(Arc::new(value))), Type::Opaque)
    }

    /// A node of another crate's type.
    pub fn custom(node: impl CustomNode, operands: impl IntoIterator<Item = Expr>) -> Result<Self> {
        let operands = operands.into_iter().collect();
        Self::new(Data::Custom(Custom { node: Arc::new(node), operands }))
    }
}
