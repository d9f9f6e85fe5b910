//! Selects between updates of one array.

use tanjit::lax;
use tanjit::prelude::*;

use super::{positions, simplified, whole_numbers, whole_passes};

const SHAPE: [usize; 2] = [5, 400];

/// How many passes over a batch of arrays are left in a step that changes each so, at a position.
#[track_caller]
fn passes_of(change: impl Fn(Array, &Array, &Array) -> Array + Sync) -> usize {
    let each = |(x, ids): &(Array, Array)| {
        let step = |k: Array, x: Array| change(x, &ids.at(&k), &k);
        fori_loop(0, 9, step, x)
    };
    let f = |x: &[Array]| vec![vmap(each)(&(x[0].clone(), x[1].clone()))];
    let graph = simplified(f, &[whole_numbers(&SHAPE), positions(&[5, 9], 500)]);
    whole_passes(&graph, SHAPE[0] * SHAPE[1]).len()
}

#[test]
fn an_update_in_a_batched_branch() {
    let updates: [fn(tanjit::Update) -> Array; 5] =
        [|x| x.set(7.0), |x| x.add(0.0), |x| x.mul(-1.0), |x| x.min(-1.0), |x| x.max(f64::NAN)];
    for update in updates {
        let at = |x: Array, i: &Array, place: Array| {
            cond((i % 3).equal(0), || update(x.update(place)), || x.clone())
        };
        assert_eq!(passes_of(|x, i, _| at(x, i, i.clone())), 0);
        assert_eq!(passes_of(|x, i, k| at(x, i, k.clone())), 0);
        assert_eq!(passes_of(|x, i, k| at(x, i, stack([k, k, &(k + 1)], 0))), 0);
    }
    let block = |x: Array, i: &Array, k: &Array| {
        let changed =
            || lax::dynamic_update_slice(&x, &x.at(..3).exp().floor(), &[k * 70]).unwrap();
        cond(i.gt(200), || x.clone(), changed)
    };
    assert_eq!(passes_of(block), 0);
}

#[test]
fn each_branch_has_updates() {
    let change = |x: Array, i: &Array, k: &Array| {
        let swap = || x.update(i).set(x.at(k)).update(k).set(x.at(i));
        let branches: [&dyn Fn() -> Array; 5] =
            [&|| x.update(k).set(1.0), &swap, &|| x.clone(), &|| x.update(i).add(5.0), &|| {
                x.update(0).set(i)
            }];
        switch((i + k) % 5, &branches)
    };
    assert_eq!(passes_of(change), 0);
}

#[test]
fn an_update_reads_an_earlier_one() {
    let change = |x: Array, i: &Array, k: &Array| {
        let twice = || {
            let y = x.update(k).set(i);
            y.update(k + 1).set(y.at(k) + y.at(i)).update(k).mul(2.0)
        };
        cond((i % 3).equal(0), twice, || x.update(k + 1).set(-4.0))
    };
    assert_eq!(passes_of(change), 0);
}

#[test]
fn a_batched_while_loop() {
    let fill = |(x, n): &(Array, Array)| {
        let step = |(i, x): (Array, Array)| (&i + 1, x.update(&i).set(x.at(&i - 1) + 1));
        while_loop(|(i, _)| i.lt(n), step, (Array::scalar(1), x)).1
    };
    let f = |x: &[Array]| vec![vmap(fill)(&(x[0].clone(), x[1].clone()))];
    let ends = Array::from([0, 3, 9, 1, 12]);
    assert_eq!(whole_passes(&simplified(f, &[whole_numbers(&SHAPE), ends.clone()]), 2000), [""; 0]);
    // A short carry keeps its select, by which the backend knows that finished elements are idle.
    assert_eq!(whole_passes(&simplified(f, &[whole_numbers(&[5, 16]), ends]), 80), ["select"]);
}

#[test]
fn a_mask_may_differ_everywhere() {
    let f = |x: &[Array]| vec![where_(x[0].gt(0), x[0].update(&x[1]).set(9.0), &x[0])];
    let graph = simplified(f, &[whole_numbers(&[400]), positions(&[9], 500)]);
    assert_eq!(graph.equations().last().unwrap().primitive().name(), "scatter");
}
