//! What a program computes, as stages over arrays, and the [`Builder`] in which each primitive's
//! [`Lowering`] rule states its own.

#[doc(hidden)]
pub mod audit;
mod lower;
#[doc(hidden)]
pub mod program;
#[doc(hidden)]
pub mod resolve;
#[doc(hidden)]
pub mod uses;

#[doc(hidden)]
pub use self::lower::each_index;
pub use self::lower::{Builder, Contraction, Lowering, Tensor, Tensors, Update};
#[doc(hidden)]
pub use self::lower::{Settings, ill_formed, lower};
