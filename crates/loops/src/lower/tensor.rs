//! The operands and results of lowering rules.

use smallvec::SmallVec;
use tanjit_core::Shape;
use tanjit_expr::{Buffer, PrimExpr};
use tanjit_math::{DType, Scalar};

use super::numbering::Provenance;
use crate::program::Id;

/// The results of a lowering rule.
pub type Tensors = SmallVec<[Tensor; 1]>;

/// An array whose elements a kernel can read.
#[derive(Clone, Debug)]
pub struct Tensor {
    contents: Contents,
    /// The equation that gave it, if one did.
    pub(super) provenance: Option<Provenance>,
}

#[derive(Clone, Debug)]
enum Contents {
    Uniform { shape: Shape, value: PrimExpr, is_defined: bool },
    Stored(Id, Buffer),
}

impl Tensor {
    fn new(contents: Contents) -> Self {
        Self { contents, provenance: None }
    }

    /// A tensor that has `value` everywhere: a literal, or the counter of a loop.
    pub fn uniform(shape: &[usize], value: PrimExpr) -> Self {
        Self::new(Contents::Uniform { shape: Shape::from_slice(shape), value, is_defined: true })
    }

    /// A tensor that costs nothing to make. Each element must be overwritten before it is used.
    pub fn undefined(dtype: DType, shape: &[usize]) -> Self {
        let value = Scalar::zero(dtype).into();
        Self::new(Contents::Uniform { shape: Shape::from_slice(shape), value, is_defined: false })
    }

    pub(super) fn stored(id: Id, buffer: &Buffer) -> Self {
        match buffer.shape().contains(&0) {
            true => Self::undefined(buffer.dtype(), buffer.shape()),
            false => Self::new(Contents::Stored(id, buffer.clone())),
        }
    }

    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        match &self.contents {
            Contents::Uniform { shape, .. } => shape,
            Contents::Stored(_, buffer) => buffer.shape(),
        }
    }

    /// The type of an element.
    pub fn dtype(&self) -> DType {
        match &self.contents {
            Contents::Uniform { value, .. } => value.dtype(),
            Contents::Stored(_, buffer) => buffer.dtype(),
        }
    }

    /// The element at `index`, which has an i64 for each axis. It must be in range wherever it is
    /// evaluated: clamp it, or read it under a lazy `if_then_else`.
    #[track_caller]
    pub fn at(&self, index: &[PrimExpr]) -> PrimExpr {
        match &self.contents {
            Contents::Uniform { value, .. } => value.clone(),
            Contents::Stored(_, buffer) => buffer.load(index.iter().cloned()),
        }
    }

    pub(crate) fn id(&self) -> Option<Id> {
        match self.contents {
            Contents::Uniform { .. } => None,
            Contents::Stored(id, _) => Some(id),
        }
    }

    pub(super) fn is_defined(&self) -> bool {
        !matches!(self.contents, Contents::Uniform { is_defined: false, .. })
    }
}
