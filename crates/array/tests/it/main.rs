//! Tests of the array domain.

mod common;
mod einsum;
mod functions;
mod harness;
mod numerics;
mod operators;
mod primitives;
mod printing;
mod pytorch;
mod shapes;
mod stablehlo;
