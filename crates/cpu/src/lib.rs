//! The native backend of tanjit: graphs to fused, threaded loop nests. It knows a few lowering
//! forms, and no primitive by name.
//!
//! [`Native`] takes a graph through these modules, in order:
//!
//! 1. `lower`: each primitive's rule states its results as stages.
//! 2. `optimize`: decides which arrays exist, and which share memory.
//! 3. `schedule`: orders each stage's loops and fuses them into a tree.
//! 4. `emit`: plans memory and writes functions of the kernel language.
//! 5. `runtime`: runs their machine code, with threads and library routines.
//!
//! Beside them, `report` tells users what became of their operations.

mod backend;
mod emit;
mod memory;
mod optimize;
mod report;
mod schedule;

pub use tanjit_codegen::Isa;

pub use self::backend::{Native, Statistics};
pub use self::report::{Profile, ProfileEntry};
#[doc(hidden)]
pub use tanjit_loops::audit::{Audit, Optimization};
