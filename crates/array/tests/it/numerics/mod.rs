//! What the meta-test does not reach: the users' functions, large sizes, and the import rules.

mod fft;
mod indexing;
mod linalg;
mod matrix_functions;
mod order;
mod random;
mod sampled;
mod special;
mod statistics;
mod tails;
mod windows;

use tanjit_array::harness::{backends, check_close};
use tanjit_array::{Array, stablehlo};
use tanjit_core::{jit, with_backend};

/// Compiles `f` for each backend, and compares what it makes of `operands` with `expected`.
#[track_caller]
fn assert_gives<const N: usize>(
    operands: &[&Array],
    f: impl Fn(&[Array]) -> [Array; N] + Copy + Send + Sync + 'static,
    expected: [Array; N],
    tolerance: f64,
) {
    let operands: Vec<Array> = operands.iter().map(|&x| x.clone()).collect();
    for backend in backends() {
        let found =
            with_backend(backend, || jit(move |x: Vec<Array>| f(&x).to_vec()).call(&operands));
        if let Err(error) = check_close(&found, &expected, tolerance) {
            panic!("on {}: {error}", backend.name());
        }
    }
}

/// Numbers between -1 and 1 that follow no pattern which a wrong index would keep.
fn scattered(shape: &[usize]) -> Array {
    let mut position = shape.iter().sum::<usize>() as f64;
    Array::from_fn(shape, |_| {
        position += 1.0;
        (position * position).sin()
    })
}

/// Runs the checks in a StableHLO test file on each backend.
fn assert_checks_hold(text: &str) {
    let module = stablehlo::Module::parse(text).unwrap();
    for backend in backends() {
        let report = with_backend(backend, || module.check(None).unwrap());
        assert_eq!(report.failures, []);
        assert_eq!(report.checks, text.matches("check.expect").count());
    }
}

#[test]
fn imported_operations_have_their_specified_values() {
    assert_checks_hold(include_str!("operations.mlir"));
}
