//! `cond` and `switch` against branches in Rust.

use std::sync::atomic::{AtomicUsize, Ordering};

use tanjit::ErrorKind;
use tanjit::prelude::*;

use crate::support::*;

fn branch(number: usize, p: &Array) -> Array {
    match number {
        0 => (p.at(1) * p.at(2)).sin(),
        1 => Array::scalar(2.0),
        _ => p.exp().sum() * p.at(1),
    }
}

#[test]
fn switch_is_a_branch_under_every_transform() {
    on_every_backend(|| {
        let traced = |p: &Array| {
            switch(
                p.at(0).astype(DType::I32),
                &[&|| branch(0, p), &|| branch(1, p), &|| branch(2, p)],
            )
        };
        let plain = |p: &Array| branch(p.at(0).astype(DType::U32).item::<u32>() as usize, p);
        let points =
            Array::from([[2.5, 0.3, 0.4], [0.5, 0.5, 0.6], [1.5, 0.7, 0.8], [-3.0, 0.9, 0.1]]);
        assert_same_function(traced, plain, &points);
    });
}

#[test]
fn branches_may_differ_in_which_results_vary() {
    let sides = |p: &Array| [(p.at(1).sin(), number(2.0)), (number(3.0), p.at(1) * p.at(0))];
    let join = |(a, b): (Array, Array)| a.square() * b;
    on_every_backend(|| {
        let side = |p: &Array, k: usize| sides(p)[k].clone();
        let points = Array::from([[0.5, 0.3], [-0.5, 0.7]]);
        let traced = |p: &Array| join(cond(p.at(0).lt(0), || side(p, 1), || side(p, 0)));
        let plain = |p: &Array| join(side(p, p.at(0).lt(0).item::<u8>().into()));
        assert_same_function(traced, plain, &points);
        for taken in [false, true] {
            let shared = |p: &Array| join(cond(taken, || side(p, 1), || side(p, 0)));
            assert_same_function(shared, |p| join(side(p, taken.into())), &points);
        }
    });
}

#[test]
fn a_chain_of_branches_is_differentiated_in_one_pass() {
    static PASSES: AtomicUsize = AtomicUsize::new(0);
    fn piecewise(x: &Array, pieces: i64) -> Array {
        let rule = |x: &Array, t: &Array| {
            PASSES.fetch_add(1, Ordering::Relaxed);
            (x * x, 2 * x * t)
        };
        match pieces {
            0 => custom_jvp(|x: &Array| x * x, rule)(x),
            _ => cond(x.gt(pieces), || x * pieces, || piecewise(x, pieces - 1)),
        }
    }
    let slope = jit(grad(|x: &Array| piecewise(x, 10)));
    assert_eq!([0.25, 3.5].map(|x| slope(&number(x))), [number(0.5), number(3.0)]);
    assert_eq!(PASSES.load(Ordering::Relaxed), 1);
}

#[test]
fn a_shared_condition_stays_a_branch_under_vmap() {
    let f = jit(|(flag, xs): (Array, Array)| {
        vmap(|x: &Array| cond(&flag, || x.sin(), || number(1.0)))(&xs)
    });
    let xs = sample(&[3]);
    assert_eq!(count(&f.lower((Array::from(true), &xs)).unwrap().graph, "switch"), 1);
    on_every_backend(|| {
        assert_close(f.call((Array::from(true), &xs)), xs.sin());
        assert_eq!(f.call((Array::from(false), &xs)), xs.ones_like());
    });
}

#[test]
fn a_branch_that_a_lane_does_not_take_leaks_no_nan() {
    on_every_backend(|| {
        let root_or_line = |x: &Array| cond(x.gt(0), || x.sqrt(), || 3 * x);
        let (xs, slopes) = (Array::from([16.0, 0.0, -1.0]), Array::from([0.125, 3.0, 3.0]));
        let total = |xs: &Array| vmap(root_or_line)(xs).sum();
        assert_close(grad(total)(&xs), &slopes);
        assert_close(vmap(grad(root_or_line))(&xs), &slopes);
        assert_close(jacrev(grad(total))(&xs), Array::from([-1.0 / 256.0, 0.0, 0.0]).diag());

        // Nor into the gradient of something that all lanes share.
        let scaled =
            |k: &Array| vmap(|x: &Array| cond(x.gt(0), || (k * x).sqrt(), || k * x))(&xs).sum();
        assert_close(grad(scaled)(&number(1.0)), number(1.0));
    });
}

#[test]
fn an_index_is_clamped_whatever_its_type() {
    on_every_backend(|| {
        let pick = |i: &Array| switch(i, &[&|| number(0.0), &|| number(1.0), &|| number(2.0)]);
        let cases = [
            (Array::from([i64::MIN, -1, 1, 3, 1 << 32]), [0.0, 0.0, 1.0, 2.0, 2.0]),
            (Array::from([0, 1, 2, 1 << 31, u64::MAX]), [0.0, 1.0, 2.0, 2.0, 2.0]),
            (Array::from([-128i8, 0, 1, 2, 127]), [0.0, 0.0, 1.0, 2.0, 2.0]),
        ];
        for (indices, expected) in cases {
            assert_eq!(vmap(pick)(&indices), Array::from(expected));
            assert_eq!(stack(indices.unstack(0).iter().map(pick), 0), Array::from(expected));
        }
    });
}

#[test]
fn a_plain_number_in_one_branch_takes_the_type_of_the_other() {
    on_every_backend(|| {
        let f = jit(|x: Array| cond(x.gt(0), || x.clone(), || 0.into()));
        assert_eq!(f(Array::scalar(-2f32)), Array::scalar(0f32));
        assert_eq!(f(Array::scalar(2f32)), Array::scalar(2f32));
    });
}

#[test]
fn mistakes_name_the_branch() {
    let (x, xs) = (number(1.0), sample(&[2]));
    assert_fails(ErrorKind::Type, &["cond", "f64[]", "f64[2]"], || {
        cond(true, || xs.clone(), || x.clone())
    });
    assert_fails(ErrorKind::Type, &["cond", "structure"], || {
        cond(true, || Some(x.clone()), || None)
    });
    assert_fails(ErrorKind::Type, &["bool[2]", "where"], || cond(xs.gt(0), || (), || ()));
    assert_fails(ErrorKind::Type, &["switch", "integer"], || switch(&x, &[&|| ()]));
    assert_fails(ErrorKind::Value, &["a branch"], || switch::<()>(0, &[]));
}
