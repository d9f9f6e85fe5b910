//! The compiler's passes, each a mutator.

mod complex;
mod contract;
mod expand;
mod forward;
mod interleave;
mod loads;
mod narrow;
mod simplify;
mod split;
mod unroll;
mod vectorize;

pub use complex::lower_complex;
pub use contract::contract;
pub use expand::expand_math;
pub use forward::forward_stores;
pub use interleave::interleave;
pub use narrow::lower_narrow;
pub use simplify::simplify;
#[doc(hidden)]
pub use simplify::{Linear, Ranges};
pub use split::split_index_sets;
pub use unroll::unroll;
pub use vectorize::vectorize;
