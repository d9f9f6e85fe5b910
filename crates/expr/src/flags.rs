//! What a subtree contains, cached in its root.

use tanjit_math::DType;

use crate::Type;

bitflags::bitflags! {
    /// What an expression or a statement contains, at any depth.
    ///
    /// A pass made with [`MutatorState::only`](crate::MutatorState::only) steps over every subtree
    /// that has none of the flags it names.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u32 {
        /// A load, or a call that may read memory.
        const READS_MEMORY = 1 << 0;
        /// A mutable variable.
        const READS_MUTABLE = 1 << 1;
        /// A call that must not be dropped, merged or moved.
        const HAS_EFFECT = 1 << 2;
        /// Any variable.
        const VARIABLE = 1 << 3;
        /// A complex value.
        const COMPLEX = 1 << 4;
        /// A float that is neither f32 nor f64, or an integer of fewer than 32 bits.
        const NARROW = 1 << 5;
        /// A call to an operation that is no intrinsic, or a float `Mod`, `FloorDiv` or `FloorMod`.
        const MATH = 1 << 6;
        /// An integer `Div`, `Mod`, `FloorDiv` or `FloorMod`.
        const DIVISION = 1 << 7;
        /// A node of another crate's type.
        const CUSTOM = 1 << 8;
        /// A `For` or a `Loop`.
        const LOOP = 1 << 9;
        /// A `For` that asks to be unrolled.
        const UNROLLED = 1 << 10;
        /// A `For` that asks to be vectorized.
        const VECTORIZED = 1 << 11;
        /// A `Reduce`.
        const REDUCE = 1 << 12;
        /// A `Store`.
        const STORE = 1 << 13;
        /// A `Break` or a `Return`.
        const JUMP = 1 << 14;
        /// A `Let` expression.
        const LET = 1 << 15;
        /// A product that may be contracted, or an operation that may be regrouped.
        const FUSIBLE = 1 << 16;
        /// A load or a store whose lanes are a constant distance apart, but are not neighbours.
        const STRIDED = 1 << 17;

        /// The value may differ between two evaluations with the same immutable variables.
        const IMPURE =
            Self::READS_MEMORY.bits() | Self::READS_MUTABLE.bits() | Self::HAS_EFFECT.bits();
    }
}

impl Flags {
    #[inline]
    pub(crate) fn of_dtype(dtype: DType) -> Self {
        match dtype {
            DType::BOOL | DType::F32 | DType::F64 => Self::empty(),
            DType::I32 | DType::I64 | DType::U32 | DType::U64 => Self::empty(),
            DType::C64 | DType::C128 => Self::COMPLEX,
            DType::Complex(_) => Self::COMPLEX | Self::NARROW,
            _ => Self::NARROW,
        }
    }

    pub(crate) fn of_type(ty: &Type) -> Self {
        match ty {
            Type::Prim(ty) => Self::of_dtype(ty.dtype),
            Type::Tuple(fields) => fields.iter().map(Self::of_type).collect(),
            Type::Tensor(tensor) => tensor.shape.iter().map(|extent| extent.flags()).collect(),
            _ => Self::empty(),
        }
    }
}
