//! What the tests of arrays share.

use tanjit_array::Array;
use tanjit_array::harness::{backends, check_close};
use tanjit_core::{catch, with_backend};

/// Runs `test` on the interpreter and on each instruction set.
pub fn everywhere(test: impl Fn()) {
    for backend in backends() {
        println!("on the {} backend", backend.name());
        with_backend(backend, &test);
    }
}

/// Asserts equal types, and elements with equal bits or both NaN.
#[track_caller]
pub fn same(found: Array, expected: impl Into<Array>) {
    let expected = expected.into();
    let mut pairs = found.scalars().zip(expected.scalars());
    let equal = pairs.all(|(a, b)| a == b || (a.is_nan() && b.is_nan()));
    assert!(equal && found.ty().matches(expected.ty()), "found {found:?}, expected {expected:?}");
}

/// Asserts equal types, and elements within the rounding errors of f64.
#[track_caller]
pub fn near(found: Array, expected: impl Into<Array>) {
    check_close(&[found], &[expected.into()], 1e-13).unwrap();
}

/// Asserts that `f` fails, at a line of the tests, with a message that has all of `words`.
#[track_caller]
pub fn fails<T>(words: &[&str], f: impl FnOnce() -> T) {
    let Err(error) = catch(f) else { panic!("expected an error that mentions {words:?}") };
    assert!(words.iter().all(|word| error.message().contains(word)), "{error}");
    assert!(error.location().unwrap().to_string().contains("tests"), "{error}");
}

/// Distinct f64 values between -1 and 1.
pub fn sample(shape: &[usize]) -> Array {
    let mut angle = shape.iter().sum::<usize>() as f64;
    Array::from_fn(shape, |_| {
        angle += 2.4;
        angle.sin()
    })
}
