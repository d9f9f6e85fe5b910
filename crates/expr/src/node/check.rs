//! The type rule of each kind, run whenever a node is built or rebuilt.

use tanjit_math::{DType, Mode};

use super::Data;
use super::parts::*;
use crate::error::ensure;
use crate::{BinaryKind, Error, Expr, PrimExpr, PrimType, Result, Type};

impl Data {
    /// The type of this node. Broadcasts scalar operands to the lanes of the others on the way.
    pub(crate) fn check(&mut self) -> Result<Type> {
        let prim = match self {
            Self::Binary(binary) => binary.check()?,
            Self::Cast(cast) => {
                if !cast.dtype.is_inexact() && !cast.value.dtype().is_inexact() {
                    cast.mode = Mode::NONE;
                }
                cast.value.ty().with_dtype(cast.dtype)
            }
            Self::Not(Unary { value }) => {
                ensure!(value.dtype() == DType::BOOL, "Not expects bool, found {}", value.ty());
                value.ty()
            }
            Self::BitwiseNot(Unary { value }) => {
                let ty = value.ty();
                ensure!(
                    !ty.dtype.is_inexact(),
                    "BitwiseNot expects an integer or bool, found {ty}"
                );
                ty
            }
            Self::Select(select) => select.check()?,
            Self::Let(Let { var, value, body }) => {
                ensure!(!var.is_mutable(), "Let cannot bind the mutable {var}; use a statement");
                var.expect_value(value)?;
                body.ty()
            }
            Self::Ramp(Ramp { base, stride, lanes }) => {
                let (ty, step) = (base.ty(), stride.ty());
                ensure!(
                    ty == step && ty.is_scalar() && matches!(ty.dtype, DType::Int(_)),
                    "Ramp expects two scalar integers of one dtype, found {ty} and {step}"
                );
                ty.with_lanes(*lanes)
            }
            Self::Broadcast(Broadcast { value, lanes }) => {
                ensure!(value.lanes() == 1, "Broadcast expects a scalar, found {}", value.ty());
                value.ty().with_lanes(*lanes)
            }
            Self::Shuffle(shuffle) => shuffle.check()?,
            Self::TensorLoad(TensorLoad { buffer, indices, mask }) => {
                PrimType::new(buffer.dtype(), buffer.check_access(indices, mask, 1)?)
            }
            Self::IntImm(value) | Self::FloatImm(value) => value.dtype().into(),
            Self::Call(call) => return call.op.check(&mut call.args),
            Self::Custom(custom) => return custom.node.infer_type(&custom.operands),
            Self::TensorRegion(region) => return region.check(),
            Self::Tuple(Tuple { fields }) => {
                return Ok(Type::Tuple(fields.iter().map(|field| field.ty().clone()).collect()));
            }
            Self::TupleGetItem(item) => return item.check(),
            _ => unreachable!("a leaf is built with its type, and never rebuilt"),
        };
        ensure!(prim.lanes > 0, "a vector needs at least one lane, found {prim}");
        Ok(prim.into())
    }

    /// Whether every child has to be a scalar or a vector, a buffer's base aside.
    pub(crate) fn has_prim_children(&self) -> bool {
        !matches!(self, Self::Call(_) | Self::Custom(_) | Self::Tuple(_) | Self::TupleGetItem(_))
    }
}

impl Expr {
    #[inline]
    pub(crate) fn expect_prim(&self) -> Result<&PrimExpr> {
        self.as_prim().ok_or_else(|| self.not_prim())
    }

    #[cold]
    fn not_prim(&self) -> Error {
        Error::ill_typed(format!("expected a scalar or a vector, found a {}", self.ty()))
    }
}

impl PrimExpr {
    /// Broadcasts a scalar to `lanes`. A vector must have that many already.
    #[inline]
    pub(crate) fn widen(&mut self, lanes: usize) -> Result<()> {
        if self.lanes() == lanes { Ok(()) } else { self.widen_scalar(lanes) }
    }

    #[inline(never)]
    fn widen_scalar(&mut self, lanes: usize) -> Result<()> {
        ensure!(self.lanes() == 1, "expected 1 or {lanes} lanes, found {}", self.ty());
        *self = Self::try_broadcast(self.clone(), lanes)?;
        Ok(())
    }
}

impl Binary {
    #[inline]
    pub(super) fn check(&mut self) -> Result<PrimType> {
        use BinaryKind::*;
        // Nearly all nodes are arithmetic on two real numbers of one type.
        let ty = self.a.ty();
        match (self.kind, ty.dtype) {
            (Add | Sub | Mul | Div | Min | Max, DType::Float(_)) if ty == self.b.ty() => Ok(ty),
            (Add | Sub | Mul | Div | Min | Max, DType::Int(_)) if ty == self.b.ty() => {
                self.mode = Mode::NONE;
                Ok(ty)
            }
            _ => self.check_in_general(),
        }
    }

    #[inline(never)]
    fn check_in_general(&mut self) -> Result<PrimType> {
        use BinaryKind::*;
        let (kind, a, b) = (self.kind, self.a.ty(), self.b.ty());
        let lanes = a.lanes.max(b.lanes);
        ensure!(
            a.dtype == b.dtype && (a.lanes == b.lanes || a.is_scalar() || b.is_scalar()),
            "{kind:?} expects operands of one type, found {a} and {b}"
        );
        let dtype = match (kind, kind.op()) {
            (_, None) => Some(DType::BOOL),
            (And | Or, _) => Some(a.dtype).filter(|&dtype| dtype == DType::BOOL),
            (BitwiseAnd | BitwiseOr | BitwiseXor, Some(op)) => op.result_dtype(a.dtype),
            (_, Some(op)) => op.result_dtype(a.dtype).filter(|_| a.dtype != DType::BOOL),
        };
        let Some(dtype) = dtype else {
            return Err(Error::ill_typed(format!("{kind:?} is not defined on {}", a.dtype)));
        };
        self.a.widen(lanes)?;
        self.b.widen(lanes)?;
        if !a.dtype.is_inexact() {
            self.mode = Mode::NONE;
        }
        Ok(PrimType::new(dtype, lanes))
    }
}

impl Select {
    fn check(&mut self) -> Result<PrimType> {
        let (condition, a, b) = (self.condition.ty(), self.then.ty(), self.otherwise.ty());
        ensure!(
            condition.dtype == DType::BOOL && a.dtype == b.dtype,
            "Select expects a bool and two values of one dtype, found {condition}, {a} and {b}"
        );
        let lanes = condition.lanes.max(a.lanes).max(b.lanes);
        for operand in [&mut self.condition, &mut self.then, &mut self.otherwise] {
            operand.widen(lanes)?;
        }
        Ok(a.with_lanes(lanes))
    }
}

impl Shuffle {
    fn check(&self) -> Result<PrimType> {
        ensure!(!self.vectors.is_empty(), "Shuffle expects at least one vector, found none");
        let first = self.vectors[0].ty();
        for ty in self.vectors.iter().map(PrimExpr::ty) {
            ensure!(ty.dtype == first.dtype, "Shuffle expects one dtype, found {first} and {ty}");
        }
        let lanes: usize = self.vectors.iter().map(PrimExpr::lanes).sum();
        for &index in &self.indices {
            ensure!(index < lanes, "Shuffle expects lanes below {lanes}, found {index}");
        }
        Ok(first.with_lanes(self.indices.len()))
    }
}

impl TensorRegion {
    fn check(&self) -> Result<Type> {
        self.buffer.check_base()?;
        let (rank, starts, extents) = (self.buffer.rank(), self.starts.len(), self.extents.len());
        ensure!(
            starts == rank && extents == rank,
            "TensorRegion expects {rank} starts and extents, found {starts} and {extents}"
        );
        for ty in self.starts.iter().chain(&self.extents).map(PrimExpr::ty) {
            ensure!(ty == PrimType::INDEX, "TensorRegion expects i64 bounds, found {ty}");
        }
        Ok(Type::tensor(self.buffer.dtype(), self.extents.iter().cloned()))
    }
}

impl TupleGetItem {
    fn check(&self) -> Result<Type> {
        match self.tuple.ty() {
            Type::Tuple(fields) if self.index < fields.len() => Ok(fields[self.index].clone()),
            ty => Err(Error::ill_typed(format!(
                "TupleGetItem expects a tuple with a field {}, found {ty}",
                self.index
            ))),
        }
    }
}
