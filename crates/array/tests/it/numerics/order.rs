//! Sorting and searching.

use tanjit_array::{Array, Side, lax, where_};
use tanjit_core::{grad, jit};
use tanjit_math::Complex64;

use super::assert_gives;
use crate::common::fails;

#[test]
fn a_sort_keeps_the_signs_of_equal_zeros_in_order() {
    let sort = |x: &[Array]| [x[0].sort(0).signbit(), x[1].argsort(0)];
    let complex = [(1.0, 2.0), (1.0, -2.0), (0.0, 5.0)].map(|(re, im)| Complex64::new(re, im));
    let operands = [&[-f64::NAN, 0.0, -0.0, -2.0, 0.0].into(), &complex.into()];
    assert_gives(
        &operands,
        sort,
        [[true, false, true, false, true].into(), [2i64, 1, 0].into()],
        0.0,
    );
}

#[test]
fn the_greatest_elements_get_the_gradient() {
    let top = |x: &[Array]| {
        [x[0].top_k(2).1, grad(|x: &Array| (x.top_k(2).0 * [1.0, 10.0]).sum())(&x[0])]
    };
    assert_gives(&[&[3.0, 5.0, 3.0].into()], top, [[1i64, 0].into(), [10.0, 1.0, 0.0].into()], 0.0);
    fails(&["at least 2 elements"], || Array::from([1.0]).top_k(2));
}

#[test]
fn a_search_finds_both_ends_of_a_run() {
    let search = |x: &[Array]| [Side::Left, Side::Right].map(|side| x[0].searchsorted(&x[1], side));
    let operands = [&[1.0, 3.0, 3.0, 4.0, f64::NAN].into(), &[0.0, 3.0, 9.0, f64::NAN].into()];
    assert_gives(&operands, search, [[0i64, 1, 4, 4].into(), [0i64, 3, 4, 5].into()], 0.0);
}

#[test]
fn any_comparator_sorts_stably() {
    let sort = |x: &[Array]| {
        let by_tens_then_falling = |a: &[Array], b: &[Array]| {
            let [tens, others] = [a, b].map(|side| side[0].floor_div(10));
            Ok(where_(tens.equal(&others), a[1].gt(&b[1]), tens.lt(others)))
        };
        [lax::sort(x, 1, by_tens_then_falling).unwrap().remove(0)]
    };
    let operands =
        [&[[21, 11, 12, 5, 13], [1, 2, 3, 4, 0]].into(), &[[0, 1, 2, 0, 1], [0; 5]].into()];
    assert_gives(&operands, sort, [[[5, 12, 11, 13, 21], [1, 2, 3, 4, 0]].into()], 0.0);
}

#[test]
fn only_a_comparison_of_one_key_becomes_a_sort_by_keys() {
    let is_by_keys = |precedes: fn(&Array, &Array) -> Array| {
        let sort =
            jit(move |x: Array| lax::sort(&[x], 0, |a, b| Ok(precedes(&a[0], &b[0]))).unwrap());
        let lowered = sort.lower(&Array::from([2, 1, 3])).unwrap();
        lowered.graph.equations().iter().any(|e| e.primitive().name() == "argsort")
    };
    assert!(is_by_keys(|a, b| a.lt(b)) && is_by_keys(|a, b| (a & 1).gt(b & 1)));
    assert!(!is_by_keys(|a, b| (a & 1).lt(b & 2)) && !is_by_keys(|a, b| (a - b).lt(b - a)));
}
