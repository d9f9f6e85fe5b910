//! Measures the error and the speed of the vector math routines, as compiled kernels.

mod accuracy;
mod float;
mod function;
mod inputs;
mod kernel;
mod speed;

pub use accuracy::{Miss, exhaust, sample};
pub use float::{Float, error};
pub use function::{FUNCTIONS, Function, Loop, Operation};
pub use inputs::{operands, special_values, usual_operand};
pub use kernel::Kernel;
pub use speed::time_per_element;
