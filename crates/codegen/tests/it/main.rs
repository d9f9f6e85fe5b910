//! Generated code against the evaluator of the kernel language, on every instruction set.

mod control;
mod harness;
mod interleave;
mod memory;
mod neon;
mod numbering;
mod operations;
mod random;
mod shape;
mod shuffles;
