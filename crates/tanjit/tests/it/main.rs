//! Tests through the public API, on the interpreter and on each instruction set.

mod allocations;
mod branches;
mod callbacks;
mod calls;
mod custom;
mod debugging;
mod derivatives;
mod devices;
mod domains;
mod files;
mod float_settings;
mod formats;
mod fusion;
mod jit;
mod limits;
mod loops;
mod modes;
mod new_primitive;
mod npy;
mod numbering;
mod passes;
mod reports;
mod sums;
mod support;
mod vmap;
mod xla;
