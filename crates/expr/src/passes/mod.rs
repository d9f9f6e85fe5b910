//! The compiler's passes, each a mutator.

mod complex;
mod contract;
mod cost;
mod cse;
mod expand;
mod hoist;
mod interleave;
mod narrow;
mod simplify;
mod unroll;
mod vectorize;

pub use complex::lower_complex;
pub use contract::contract;
pub use cse::cse;
pub use expand::expand_math;
pub use hoist::hoist;
pub use interleave::interleave;
pub use narrow::lower_narrow;
pub use simplify::simplify;
#[doc(hidden)]
pub use simplify::{Linear, Ranges};
pub use unroll::unroll;
pub use vectorize::vectorize;
