//! The kernel language of tanjit, with the mutator that every pass is built on.
//!
//! - [`Expr`] and [`PrimExpr`] are immutable, shared, typed nodes of 44 [kinds](Kind).
//! - [`Stmt`], [`Function`] and [`Module`] put loops, branches and stores around them.
//! - [`Op`] is what a call applies: one of the [`intrinsics`], or an operation of your own.
//! - [`ExprMutator`] rewrites all of these, and [`passes`] holds the compiler's own rewrites.

mod buffer;
mod custom;
mod error;
mod eval;
mod flags;
mod function;
pub mod intrinsics;
pub mod math;
mod mutate;
mod node;
mod op;
pub mod passes;
mod print;
mod stack;
mod stmt;
#[cfg(feature = "testing")]
pub mod testing;
mod types;
mod var;

pub use tanjit_math::{DType, Mode, Scalar};

pub use buffer::Buffer;
pub use custom::CustomNode;
pub use error::{Error, ErrorKind, Result};
pub use eval::{Evaluator, Lanes, Memory};
pub use flags::Flags;
pub use function::{Function, Module};
pub use intrinsics::Intrinsic;
pub use mutate::{
    ExprMutator, ExprVisitor, InplaceMode, Mutable, Mutated, MutatorState, Node, Order,
    UnchangedOr, Walk, for_each_expr, structural_map, substitute, visit,
};
#[doc(hidden)]
pub use mutate::{for_each_use, visit_uses};
pub use node::{
    Binary, BinaryKind, Broadcast, Call, Cast, Custom, Expr, ExprKind, GenericConst, Indices, Kind,
    Let, OpaqueExpr, Operand, Operands, Part, PrimExpr, Ramp, Select, Shuffle, TensorLoad,
    TensorRegion, Tuple, TupleGetItem, Unary,
};
pub use op::{Evaluate, InferType, Normalizer, Op, OpDef, OpTag};
#[doc(hidden)]
pub use stack::with_stack;
pub use stmt::{Assign, Binding, Combiner, For, ForKind, If, Reduce, Stmt, StmtKind, Store};
pub use types::{PrimType, TensorType, Type};
pub use var::{GlobalVar, Var};
