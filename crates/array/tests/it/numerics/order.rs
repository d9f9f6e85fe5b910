//! Sorting and searching.

use tanjit_array::control::{fori_loop, scan};
use tanjit_array::{Array, Between, Side, lax, where_};
use tanjit_core::{grad, jit, vmap};
use tanjit_math::{Complex64, DType};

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

/// The numbers below `n` in another order, unless 37 divides `n`.
fn shuffled(n: usize) -> Array {
    Array::from_fn(&[n], |at| (at[0] * 37 % n) as i64)
}

#[test]
fn every_real_dtype_sorts() {
    let (x, expected) = (shuffled(100), Array::arange(100, DType::I64));
    for dtype in [DType::U8, DType::I16, DType::I32, DType::F16, DType::BF16, DType::F32] {
        assert_gives(&[&x.astype(dtype)], |x| [x[0].sort(0)], [expected.astype(dtype)], 0.0);
    }
    for dtype in [DType::U32, DType::U64] {
        let spread = |x: &Array| x.astype(dtype) << (dtype.bits() - 7);
        assert_gives(&[&spread(&x)], |x| [x[0].sort(0)], [spread(&expected)], 0.0);
    }
    assert_gives(&[&x.gt(60)], |x| [x[0].sort(0)], [expected.gt(60)], 0.0);
}

#[test]
fn a_sort_of_which_few_places_are_read_is_a_selection() {
    let check = |read: fn(Array) -> Array, selects: bool| {
        let (x, function) = (shuffled(200), jit(move |x: Array| read(x)));
        let graph = function.lower(&x).unwrap().expand().unwrap().graph.simplified().unwrap();
        assert_eq!(!graph.to_string().contains("[200] = sorted"), selects, "{graph}");
        assert_eq!(function.call(&x), read(x));
    };
    check(|x| x.sort(0).at(7), true);
    check(|x| x.sort(0).at(190..), true);
    check(|x| x.sort(0).take(x.at(..3) + 150, 0), true);
    check(
        |x| fori_loop(0, 3, |k, sum: Array| sum + (&x * &k).sort(0).at(-2), Array::scalar(0i64)),
        true,
    );
    check(|x| x.sort(0).at(100..), false);
    check(|x| x.sort(0) - x.sort(0).at(7), false);
    assert_eq!(shuffled(200).median().item::<f64>(), 99.5);
}

#[test]
fn many_quantiles_of_one_array_share_their_work() {
    let (x, qs) = (shuffled(101).astype(DType::F64), Array::from([0.25, 1.0, 0.0, 0.5]));
    let at = |x: &Array, q: Array| x.quantile(q, .., Between::Nearest);
    let mapped = jit(|x: Array| vmap(|q: &Array| at(&x, q.clone()))(&qs));
    let looped = jit(|x: Array| scan(|(), q: Array| ((), at(&x, q)), (), qs.clone()).1);
    assert_eq!([mapped.call(&x), looped.call(&x)], [100 * &qs, 100 * &qs]);
    let graph = mapped.lower(&x).unwrap().graph.to_string();
    assert!(graph.contains("[8] = sorted"), "{graph}");
}
