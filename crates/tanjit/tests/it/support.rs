//! What the tests share.

use std::sync::{Arc, LazyLock};

use tanjit::backend::{Backend, Interpreter, Isa, Native, with_backend};
use tanjit::extend::{Flatten, Graph};
use tanjit::prelude::*;
use tanjit::{ErrorKind, catch};

/// The interpreter, and the native backend for each instruction set that this processor has.
pub static BACKENDS: LazyLock<Vec<Arc<dyn Backend>>> = LazyLock::new(|| {
    let supported = Isa::ALL.iter().copied().filter(|isa| isa.is_supported());
    let native = supported.map(|isa| Arc::new(Native::with_isa(isa).unwrap()) as Arc<dyn Backend>);
    [Arc::new(Interpreter) as Arc<dyn Backend>].into_iter().chain(native).collect()
});

/// Runs `test` on every backend, or only on the one that `TANJIT_BACKEND` names.
pub fn on_every_backend(test: impl Fn()) {
    if std::env::var_os("TANJIT_BACKEND").is_some() {
        return test();
    }
    for backend in &*BACKENDS {
        println!("on the {} backend", backend.name());
        with_backend(backend, &test);
    }
}

/// A scalar `f64` that is not weak.
pub fn number(value: f64) -> Array {
    Array::scalar(value)
}

/// Distinct `f64` values between 0.2 and 1.2.
pub fn sample(shape: &[usize]) -> Array {
    let mut state = 0.37 * (shape.iter().sum::<usize>() + 1) as f64;
    Array::from_fn(shape, |_| {
        state = (state + 0.618_033_988_749_895).fract();
        0.2 + state
    })
}

/// Asserts equal structures, dtypes and shapes, and values within a relative `tolerance`.
#[track_caller]
pub fn assert_within<X: Flatten>(found: X, expected: impl Flatten<Tree = X::Tree>, tolerance: f64) {
    assert_eq!(found.flat().structure, expected.flat().structure);
    for (found, expected) in tree::leaves(found).iter().zip(&tree::leaves(expected)) {
        assert!(
            found.ty().matches(expected.ty()),
            "found {}, expected {}",
            found.ty(),
            expected.ty()
        );
        for (a, b) in found.scalars().zip(expected.scalars()) {
            let (a, b) = (a.to_complex(), b.to_complex());
            let close = a == b || b.is_finite() && (a - b).norm() <= tolerance * b.norm().max(1.0);
            assert!(close, "found {found}, expected {expected}");
        }
    }
}

/// [`assert_within`] the rounding errors of `f64`.
#[track_caller]
pub fn assert_close<X: Flatten>(found: X, expected: impl Flatten<Tree = X::Tree>) {
    assert_within(found, expected, 1e-11);
}

/// Asserts that `f` fails with an error of this kind whose message has all of `words`.
#[track_caller]
pub fn assert_fails<T>(kind: ErrorKind, words: &[&str], f: impl FnOnce() -> T) {
    let Err(error) = catch(f) else { panic!("expected an error that mentions {words:?}") };
    assert_eq!(error.kind(), kind, "{error}");
    assert!(words.iter().all(|word| error.message().contains(word)), "{error}");
}

/// Asserts that `f` and `plain`, scalar functions of a vector, agree under every transform.
#[track_caller]
pub fn assert_same_function(
    f: impl Fn(&Array) -> Array + Sync,
    plain: impl Fn(&Array) -> Array,
    points: &Array,
) {
    let each = |g: &dyn Fn(&Array) -> Array| stack(points.unstack(0).iter().map(g), 0);
    let (values, slopes) = (each(&plain), each(&grad(&plain)));
    assert_close(each(&f), &values);
    assert_close(vmap(&f)(points), &values);
    assert_close(each(&*jit(grad(&f))), &slopes);
    assert_close(each(&jacfwd(&f)), &slopes);
    assert_close(vmap(grad(&f))(points), &slopes);
    assert_close(grad(|points| vmap(&f)(points).sum())(points), &slopes);
    let (x, curvature) = (points.at(0), hessian(&plain)(&points.at(0)));
    assert_close(hessian(&f)(&x), &curvature);
    assert_close(jacrev(jacrev(&f))(&x), &curvature);
    assert_close(jacrev(jacfwd(&f))(&x), &curvature);
}

/// The names of the primitives in a graph, with those of nested graphs after their own.
pub fn primitives(graph: &Graph) -> Vec<String> {
    let names = graph.equations().iter().flat_map(|equation| {
        let nested = equation.primitive().graphs().iter().flat_map(primitives);
        [equation.primitive().name().to_owned()].into_iter().chain(nested)
    });
    names.collect()
}

/// How often a primitive occurs in a graph.
pub fn count(graph: &Graph, name: &str) -> usize {
    primitives(graph).iter().filter(|primitive| *primitive == name).count()
}
