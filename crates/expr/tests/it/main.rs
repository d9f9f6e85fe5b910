//! Tests of the kernel language through its public API.

mod common;
mod depth;
mod evaluator;
mod extension;
mod inplace;
mod kinds;
mod lowering;
mod mutator;
mod normalizers;
mod properties;
mod recurrences;
mod simplify;
mod type_errors;
mod unroll;
