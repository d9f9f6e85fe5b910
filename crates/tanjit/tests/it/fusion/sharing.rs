//! Equal functions are compiled once.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tanjit::Stage;
use tanjit::backend::{Backend, Interpreter, with_backend};
use tanjit::prelude::*;
use tanjit_cpu::{Audit, Isa, Native, Optimization};

use super::{NATIVES, compiled, samples};
use crate::support::assert_within;

/// The number of functions that `f` compiles to, and of their lines that are no part of `main`.
fn code_size(f: impl Fn(&[Array]) -> Vec<Array> + Sync, inputs: &[Array]) -> (usize, usize) {
    let lowered = jit(|x: Vec<Array>| f(&x)).lower(inputs.to_vec()).unwrap();
    let text = (*lowered).explain(&NATIVES[0][0], Stage::Kernels).unwrap();
    let functions = Vec::from_iter(text.split("\nfn @").skip(1));
    let others = functions.iter().filter(|function| !function.starts_with("main"));
    (functions.len(), others.map(|function| function.lines().count()).sum())
}

fn forward(x: &[Array]) -> Vec<Array> {
    vec![x[1..].iter().fold(x[0].clone(), |h, w| (h.matmul(&h) * 0.01 + w).tanh())]
}

fn layers(x: &[Array]) -> Vec<Array> {
    grad(|x: &Vec<Array>| forward(x)[0].sum())(&x.to_vec())
}

#[test]
fn layers_share_their_kernels() {
    let inputs = |count: usize| samples(&vec![&[96, 96][..]; count + 1]);
    let [few, many] = [6, 18].map(|count| {
        let lowered = jit(|x: Vec<Array>| layers(&x)).lower(inputs(count)).unwrap();
        let text = (*lowered).explain(&NATIVES[0][0], Stage::Kernels).unwrap();
        text.matches("\nfn @kernel").count()
    });
    assert!(few > 0 && many <= few + 2, "{few} kernels for 6 layers, and {many} for 18");
    assert!(compiled(layers, inputs(6)).parallel_kernels > few);
}

#[test]
fn small_layers_share_their_pieces() {
    let inputs = |count: usize| samples(&vec![&[12, 12][..]; count + 1]);
    let [few, many] = [40, 160].map(|count| code_size(forward, &inputs(count)).1);
    assert!(few > 0 && many < 2 * few, "{few} lines for 40 layers, and {many} for 160");
    compiled(forward, inputs(40));
}

/// Each step has a factor and a row of its own, and calls a routine.
fn steps(x: &[Array]) -> Vec<Array> {
    let step = |u: Array, t: usize| {
        let force = x[1].at(t as i64) * (0.5 + 1e-3 * t as f64);
        ((&u + force).sin() / (1.0 + u.square().sum())).sort(0)
    };
    vec![(0..x[1].shape()[0]).fold(x[0].clone(), step)]
}

#[test]
fn steps_differ_in_literals_rows_and_routines() {
    let inputs = |count: usize| samples(&[&[70], &[count, 70]]);
    let [few, many] = [60, 240].map(|count| code_size(steps, &inputs(count)).1);
    assert!(few > 0 && many < 2 * few, "{few} lines for 60 steps, and {many} for 240");
    compiled(steps, inputs(60));
}

#[test]
fn kernels_that_differ_in_more_than_constants_stay_apart() {
    type Kernel = fn(&Array) -> Array;
    let pairs: [(Kernel, Kernel, bool); 8] = [
        (|x| x.sin() * 2.5, |x| x.sin() * 3.5, true),
        (|x| x.at(1..39_998).sin(), |x| x.at(2..39_999).sin(), true),
        (|x| x.sin(), |x| x.cos(), false),
        (|x| x.sin() * 2.5, |x| x.sin() + 2.5, false),
        (|x| x.sin() - x, |x| x - x.sin(), false),
        (|x| x.sin().maximum(0.5), |x| x.sin().maximum(0.25), false),
        (|x| x.at(1..).sin(), |x| x.at(2..).sin(), false),
        (|x| x.sin(), |x| tanjit::with_mode(tanjit::Mode::FAST, || x.sin()), false),
    ];
    let inputs = samples(&[&[40_000], &[40_000]]);
    for (number, (first, second, is_shared)) in pairs.into_iter().enumerate() {
        let both = |x: &[Array]| vec![first(&x[0]), second(&x[1])];
        assert_eq!(code_size(both, &inputs).0, if is_shared { 2 } else { 3 }, "pair {number}");
        compiled(both, inputs.clone());
    }
}

thread_local! {
    static FOUND: Cell<usize> = const { Cell::new(0) };
}

/// How many functions the cache has as `native` compiles `f` anew. The results must be right.
fn cached(native: &Native, f: impl Fn(&[Array]) -> Vec<Array> + Sync, inputs: &[Array]) -> usize {
    let count = |what| FOUND.set(FOUND.get() + usize::from(what == Optimization::CachedFunction));
    // SAFETY: nothing is placed.
    let native =
        unsafe { native.clone().audit(Audit { witness: Some(count), ..Audit::default() }) };
    let backends: [Arc<dyn Backend>; 2] = [Arc::new(native), Arc::new(Interpreter)];
    FOUND.set(0);
    let [found, expected] = backends
        .map(|backend| with_backend(&backend, || jit(|x: Vec<Array>| f(&x)).call(inputs.to_vec())));
    assert_within(&found, &expected, 1e-9);
    FOUND.get()
}

#[test]
fn a_process_compiles_a_function_once() {
    // No other test has this length, which is enough for a function of its own.
    let (native, inputs) = (Native::new().unwrap(), samples(&[&[30_103], &[30_103]]));
    let wave = |factor: f64| move |x: &[Array]| vec![x[0].sin() * factor];
    let and_more = |x: &[Array]| vec![x[0].sin() * 1.25, x[1].cos()];
    assert_eq!(cached(&native, wave(1.25), &inputs), 0);
    assert_eq!(cached(&native, wave(1.25), &inputs), 2);
    assert_eq!(cached(&native, wave(1.5), &inputs), 0);
    assert_eq!(cached(&native, and_more, &inputs), 1);
    assert_eq!(cached(&native, and_more, &inputs), 3);

    // Scalars are emitted alike for every instruction set.
    for isa in Isa::ALL.iter().filter(|isa| isa.is_supported()) {
        let (native, scalar) = (Native::with_isa(*isa).unwrap(), samples(&[&[]]));
        assert_eq!([(); 2].map(|()| cached(&native, wave(30.103), &scalar)), [0, 1]);
    }

    static PASSED: AtomicUsize = AtomicUsize::new(0);
    // SAFETY: the pass changes nothing.
    let watched = unsafe {
        native.pass(|body| {
            PASSED.fetch_add(1, Relaxed);
            Ok(body.clone())
        })
    };
    assert_eq!([(); 2].map(|()| cached(&watched, wave(1.25), &inputs)), [0, 0]);
    assert_eq!(PASSED.load(Relaxed), 4);
}
