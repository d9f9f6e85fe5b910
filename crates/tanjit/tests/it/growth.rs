//! The work of a transform grows no faster than the program.

use std::cell::Cell;

use tanjit::extend::{DTypes, Defined, Definition};
use tanjit::prelude::*;

use crate::support::{assert_same_function, count, sample};

thread_local! {
    static BINDS: Cell<usize> = const { Cell::new(0) };
}

/// The identity. Its type rule runs whenever a transform binds it, and so measures their work.
static COUNTED: Defined = Defined::new(|| {
    Definition::unary("counted", "Its operand.", DTypes::INEXACT)
        .result_dtype(|_, dtype| {
            BINDS.set(BINDS.get() + 1);
            dtype
        })
        .stablehlo_as("nothing", |_, x| Ok(x[0].clone()))
        .linear(|_, ct, _, _| Ok(COUNTED.apply([ct.clone()])))
});

type Transform = fn(&dyn Fn(&Array) -> Array, &Array) -> Array;
type Loop = fn(&dyn Fn(Array) -> Array, &Array) -> Array;

/// Loops whose carries start out constant, so that no rule is right about them at first.
fn nest(looped: Loop, depth: usize, x: Array) -> Array {
    let x = COUNTED.apply([x]);
    if depth == 0 { x.sin() } else { looped(&|y| nest(looped, depth - 1, y), &x) }
}

const SCAN: Loop = |inner, x| {
    let step = |(a, b): (Array, Array)| ((inner(&a + x), a + b), ());
    let (a, b) = scan_steps(step, (Array::scalar(0.0), Array::scalar(0.0)), 2).0;
    a + b
};

const WHILE: Loop =
    |inner, x| while_loop(|y: &Array| y.lt(x), |y| inner(y + x), Array::scalar(0.0));

const SCAN_OF_COND: Loop =
    |inner, x| SCAN(&|y| cond(y.gt(0), || inner(y.clone()), || y.clone()), x);

#[track_caller]
fn assert_linear_in_depth(looped: Loop, transform: Transform) {
    let work = |depth| {
        BINDS.set(0);
        let f = |x: Array| transform(&|x| nest(looped, depth, x.clone()), &x);
        jit(f).lower(Array::scalar(0.5)).unwrap();
        BINDS.get()
    };
    let [a, b, c] = [4, 8, 12].map(work);
    assert!(c - b <= b - a, "4, 8 and 12 levels take {a}, {b} and {c}");
}

#[test]
fn forward_mode_of_nested_loops() {
    for looped in [SCAN, WHILE, SCAN_OF_COND] {
        assert_linear_in_depth(looped, |f, x| jvp(f, x, x).1);
    }
}

#[test]
fn reverse_mode_of_nested_loops() {
    for looped in [SCAN, SCAN_OF_COND] {
        assert_linear_in_depth(looped, |f, x| grad(f)(x));
    }
}

#[test]
fn vmap_of_nested_loops() {
    for looped in [SCAN, WHILE, SCAN_OF_COND] {
        assert_linear_in_depth(looped, |f, x| vmap(f)(&x.broadcast_to(&[3])));
    }
}

#[test]
fn remembered_loops_give_the_same_values() {
    let unrolled: Loop = |inner, x| {
        let first = inner(x.clone());
        inner(&first + x) + first
    };
    let of = |looped: Loop| move |x: &Array| nest(looped, 3, x.sum());
    assert_same_function(of(SCAN), of(unrolled), &sample(&[2, 2]));
}

#[test]
fn the_branches_of_a_switch_share_their_residuals() {
    let zeros = |branches: usize| {
        let chosen = |x: &Array| {
            let all = Vec::from_iter((0..branches).map(|k| move || (x * k).sin().sum()));
            switch(x.argmax(), &Vec::from_iter(all.iter().map(|f| f as &dyn Fn() -> Array)))
        };
        let graph = &jit(grad(chosen)).lower(sample(&[9])).unwrap().graph;
        count(graph, "broadcast_in_dim")
    };
    assert!(zeros(40) <= 4 * zeros(10));
}
