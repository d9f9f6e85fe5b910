//! The native backend of tanjit: graphs to fused, threaded loop nests. It knows a few lowering
//! forms, and no primitive by name.
//!
//! [`Native`] takes a graph through these modules, in order:
//!
//! 1. `lower`: each primitive's [`Lowering`] rule states its results with a [`Builder`].
//! 2. `optimize`: decides which arrays exist, and which share memory.
//! 3. `schedule`: orders each stage's loops and fuses them into a tree.
//! 4. `emit`: plans memory and writes functions of the kernel language.
//! 5. `runtime`: runs their machine code, with threads and [`Library`] routines.
//!
//! Beside them, `report` tells users what became of their operations.

mod audit;
mod backend;
mod emit;
mod lower;
mod memory;
mod optimize;
mod program;
mod report;
mod resolve;
mod runtime;
mod schedule;
mod uses;

pub use tanjit_codegen::Isa;

#[doc(hidden)]
pub use self::audit::{Audit, Optimization};
pub use self::backend::{Native, Statistics};
pub use self::lower::{Builder, Contraction, Lowering, Tensor, Tensors, Update};
pub use self::report::{Profile, ProfileEntry};
#[doc(hidden)]
pub use self::runtime::new_run_id;
pub use self::runtime::{Library, LibraryCall, Threads};
