//! Long sums of floats stay accurate.

use tanjit::backend::{Backend, Interpreter, with_backend};
use tanjit::prelude::*;

use crate::support::BACKENDS;

/// Equal terms are the worst case, since their rounding errors all go one way.
const TERM: f32 = 0.1;

/// Asserts that each result of `sum`, which adds `terms` elements, is within 32 roundings.
#[track_caller]
fn assert_accurate(shape: &[usize], terms: usize, sum: impl Fn(Array) -> Array + Sync) {
    let (x, exact) = (Array::from_fn(shape, |_| TERM), f64::from(TERM) * terms as f64);
    let natives = BACKENDS.iter().filter(|backend| backend.name() != Interpreter.name());
    for backend in natives {
        let found = with_backend(backend, || jit(&sum).call(&x));
        let error = (found.astype(DType::F64) / exact - 1.0).abs().max().item::<f64>();
        assert!(error <= 32.0 * f64::from(f32::EPSILON), "{shape:?} is off by {error:e}");
    }
}

#[test]
fn a_long_vector() {
    assert_accurate(&[3_000_001], 3_000_001, |x| x.sum());
    assert_accurate(&[60_001], 60_001, |x| x.sum());
}

#[test]
fn long_rows() {
    assert_accurate(&[5, 600_011], 600_011, |x| x.sum_over(1));
    assert_accurate(&[5, 600_011], 600_011, |x| x.matmul(x.at(0).ones_like()));
}

#[test]
fn long_columns() {
    assert_accurate(&[20_011, 9], 20_011, |x| x.sum_over(0));
    assert_accurate(&[151, 149, 9], 151 * 149, |x| x.sum_over([0, 1]));
}

#[test]
fn a_product_with_a_long_inner_axis() {
    assert_accurate(&[130, 9_001], 9_001, |x| x.matmul(x.t().ones_like()));
}
