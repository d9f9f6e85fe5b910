//! Updates and carries that reuse memory, and those that must not.

use tanjit::prelude::*;

use super::{compiled, samples};
use crate::support::{assert_within, sample};

#[test]
fn a_carry_is_updated_in_place() {
    let f = |x: &[Array]| {
        let swap_rows = |i: Array, table: Array| {
            let (upper, lower) = (table.at(&i), table.at(&i + 7));
            table.update(&i).set(lower * 2.0).update(i + 7).set(upper)
        };
        vec![fori_loop(0, 90, swap_rows, &x[0])]
    };
    let found = compiled(f, samples(&[&[100, 50]]));
    assert!(found.workspace_bytes <= 4 * 50 * 8, "{found}");
}

#[test]
fn a_branch_updates_a_carry_in_place() {
    let f = |x: &[Array]| {
        let step = |i: Array, table: Array| {
            let twice = || table.update(&i).add(1.0).update(0).mul(0.5);
            cond(x[1].at(&i).gt(0.6), twice, || table.clone())
        };
        vec![fori_loop(0, 100, step, &x[0])]
    };
    assert_eq!(compiled(f, samples(&[&[100, 50], &[100]])).workspace_bytes, 0);
}

#[test]
fn a_branch_replaces_a_carry_in_place_unless_it_reads_it_elsewhere() {
    let sometimes = |x: &[Array], change: fn(&Array) -> Array| {
        let step =
            |i: Array, table: Array| cond(x[1].at(&i).gt(0.6), || change(&table), || table.clone());
        vec![fori_loop(0, 100, step, &x[0])]
    };
    let x = || samples(&[&[100, 50], &[100]]);
    assert_eq!(compiled(|x| sometimes(x, Array::sin), x()).workspace_bytes, 0);
    compiled(|x| sometimes(x, |table| table.flip(0).sin()), x());
}

#[test]
fn nested_branches_update_a_carry_in_place() {
    let f = |x: &[Array]| {
        let step = |i: Array, table: Array| {
            let above = |limit: f64| x[1].at(&i).gt(limit);
            let inner = || cond(above(0.9), || table.update(&i).add(1.0), || table.clone());
            let middle = || cond(above(0.7), inner, || table.update(1).set(3.0));
            cond(above(0.4), || middle().update(0).mul(0.5), || table.clone())
        };
        vec![fori_loop(0, 100, step, &x[0])]
    };
    assert_eq!(compiled(f, samples(&[&[100, 50], &[100]])).workspace_bytes, 0);

    let both = |x: &[Array]| {
        let (table, taken) = (x[0].exp(), x[0].sum().gt(0));
        let inner = || cond(x[0].at(0).gt(0), || table.update(1).set(5.0), || table.clone());
        vec![cond(taken, || inner().update(2).add(table.at(1)), || table.clone())]
    };
    compiled(both, samples(&[&[99]]));
}

#[test]
fn loops_under_a_branch_update_in_place_and_nest_in_swapped_ones() {
    let guarded = |i: &Array, table: &Array| {
        let inner = || fori_loop(0, 3, |j, table: Array| table.update(j + i).add(1.0), table);
        cond((i & 1).equal(0), inner, || table.clone())
    };
    let in_place = |x: &[Array]| vec![fori_loop(0, 9, |i, table| guarded(&i, &table), &x[0])];
    assert_eq!(compiled(in_place, samples(&[&[100]])).workspace_bytes, 0);

    let step = |i: Array, table: Array| guarded(&i, &table.flip(0));
    let x = sample(&[100]);
    assert_eq!(fori_loop(0, 9, step, &x), (0..9).fold(x.clone(), |table, i| step(i.into(), table)));
    let step = |_, table: Array| {
        fori_loop(0, 3, |j, table: Array| table.update(j).mul(2.0), table.flip(0))
    };
    assert_eq!(fori_loop(0, 3, step, &x), (0..3).fold(x, |table, i| step(i.into(), table)));
}

#[test]
fn reading_the_old_array_after_an_update_copies_nothing() {
    let exchange = |i: Array, s: Array| s.update(&i).set(s.at(&i * 2)).update(&i * 2).set(s.at(i));
    let x = sample(&[100]);
    assert_eq!(
        fori_loop(0, 40, exchange, &x),
        (0..40).fold(x.clone(), |s, i| exchange(i.into(), s))
    );
    assert_eq!(compiled(|x| vec![fori_loop(0, 40, exchange, &x[0])], vec![x]).workspace_bytes, 0);
}

#[test]
fn a_branch_leaves_alone_what_another_result_needs() {
    let f = |x: &[Array]| {
        let (table, taken) = (x[0].exp(), x[0].sum().gt(0));
        let versions = || {
            let first = table.update(1).set(5.0);
            (first.update(2).set(6.0), first)
        };
        let (a, b) = cond(&taken, versions, || (table.clone(), table.clone()));
        let (c, d) = cond(&taken, || (a.update(3).set(7.0), a.flip(0)), || (a.clone(), b.clone()));
        let (e, f) = cond(&taken, || (c.clone(), c.clone()), || (c.clone(), d.clone()));
        vec![e.update(4).set(8.0), f, d, b]
    };
    compiled(f, samples(&[&[99]]));
    compiled(f, vec![-sample(&[99])]);
}

#[test]
fn an_elementwise_carry_is_stepped_in_place() {
    let step = |(q, p): (Array, Array)| (&q + 0.1 * &p, &p - 0.1 * (q + 0.1 * &p).sin());
    let f = |x: &[Array]| {
        <[_; 2]>::from(fori_loop(0, 3, |_, state| step(state), (&x[0], &x[1]))).into()
    };
    let x = samples(&[&[30, 50], &[30, 50]]);
    assert_within(
        f(&x),
        <Vec<_>>::from(<[_; 2]>::from(step(step(step((x[0].clone(), x[1].clone())))))),
        0.0,
    );
    assert!(compiled(f, x).workspace_bytes <= 2 * 12_032);
    let alone = |x: &[Array]| vec![fori_loop(0, 9, |_, y: Array| (&y * y.sum()).sin(), &x[0])];
    assert!(compiled(alone, samples(&[&[1000]])).workspace_bytes <= 64);
}

#[test]
fn carries_swap_their_buffers() {
    let step = |(older, newer): (Array, Array)| (newer.clone(), newer.roll(1, 0) - older);
    for count in [1, 2, 3, 10] {
        let looped = |x: &[Array]| fori_loop(0, count, |_, state| step(state), (&x[0], &x[1]));
        let x = samples(&[&[1000], &[1000]]);
        assert_eq!(
            looped(&x),
            (0..count).fold((x[0].clone(), x[1].clone()), |state, _| step(state))
        );
        let found = compiled(|x| vec![looped(x).1], x);
        assert!(found.workspace_bytes <= 3 * 8000, "{found}");
    }
}

#[test]
fn an_array_that_is_still_needed_is_not_overwritten() {
    let f = |x: &[Array]| {
        let squares = x[0].square();
        let shifted = squares.update(1..).add(squares.at(..-1));
        vec![shifted.update(3).set(0.0), shifted, squares.at(2..9).flip(0)]
    };
    compiled(f, samples(&[&[777]]));
}
