//! Runs generated code, and holds what that code calls.

mod context;
mod executable;
mod library;
mod pool;

pub(crate) use self::context::{BoundLibrary, HostFunction, call_library, poll, run_chunks};
pub(crate) use self::executable::NativeExecutable;
pub use self::library::{Library, LibraryCall, Threads, new_run_id};
pub(crate) use self::pool::Pool;
