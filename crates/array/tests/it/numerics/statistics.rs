//! Masked reductions, quantiles, and finding and counting values.

use tanjit_array::{Array, Between, Outside, Side, argsort_by, keep, ravel_index};
use tanjit_core::{grad, jit};
use tanjit_math::{Complex64, DType};

use super::assert_gives;
use crate::common::{fails, near, same};

const NAN: f64 = f64::NAN;

#[test]
fn what_a_mask_leaves_out_reaches_no_result() {
    let x = Array::from([[1.0, NAN, 4.0, -2.0], [NAN; 4]]);
    let reduce = |x: &[Array]| {
        let x = x[0].skip_nan();
        let median = x.quantile(0.5, 1, Between::Linear);
        [
            x.sum_over(1),
            x.mean_over(1),
            x.var_with(1, 1.0),
            x.max_or(1, 9),
            x.argmin_over(1),
            median,
        ]
    };
    let expected = [
        [3.0, 0.0].into(),
        [1.0, NAN].into(),
        [9.0, NAN].into(),
        [4.0, 9.0].into(),
        [3i64, -1].into(),
        [1.0, NAN].into(),
    ];
    assert_gives(&[&x], reduce, expected, 0.0);
    near(grad(|x: &Array| x.skip_nan().var_with(.., 0.0))(&x.at(0)), [0.0, 0.0, 2.0, -2.0]);
    same(Array::from([NAN, f64::NEG_INFINITY]).skip_nan().argmax_over(..), Array::scalar(1i64));
    same(Array::from([true, true]).masked([true, false]).sum_over(..), Array::scalar(1i64));
    same(Array::from([2.0]).std_with(.., 1.0), Array::scalar(NAN));
}

#[test]
fn quantiles_fall_between_elements_as_asked() {
    let x = Array::from([8.0, 0.0, 4.0]);
    use Between::*;
    for (between, expected) in
        [(Linear, 3.0), (Lower, 0.0), (Higher, 4.0), (Midpoint, 2.0), (Nearest, 4.0)]
    {
        same(x.quantile([0.375, 1.0, 1.5], .., between), [expected, 8.0, NAN]);
    }
    let wide = Array::from([[f64::MAX, f64::MAX], [f64::INFINITY, 1.0], [NAN, 1.0]]);
    same(wide.median_over(keep(1)), [[f64::MAX], [f64::INFINITY], [NAN]]);
    same(Array::from([f64::INFINITY; 3]).median(), Array::scalar(f64::INFINITY));
    same(Array::zeros(&[0, 2], DType::I32).median_over(0), [f32::NAN; 2]);
    same(grad(Array::median)(&Array::from([5.0, 1.0, 3.0, 9.0])), [0.5, 0.0, 0.5, 0.0]);
    // Rounding puts this point just outside its two equal neighbours.
    near(grad(|x: &Array| x.quantile(0.3, .., Linear))(&[0.1; 2].into()).sum(), 1.0);
}

#[test]
fn covariances_count_and_weigh_observations() {
    let x = Array::from([[1.0, 2.0, 6.0], [2.0, 0.0, 1.0]]);
    near(x.cov(1.0), [[7.0, -0.5], [-0.5, 1.0]]);
    near(x.weighted_cov([2, 1, 1], 1, 1.0), x.repeat_each([2, 1, 1], 1, None).cov(1.0));
    near(x.weighted_cov(1, [3.0; 3], 1.0), x.cov(1.0));
    let many = Array::from([[0, 1]]).astype(DType::F16).tile(&[40_000]);
    same(many.cov(0.0).astype(DType::F64), [[0.25]]);
    near(x.corrcoef().at(0), [1.0, -0.5 / 7f64.sqrt()]);
}

#[test]
fn a_size_lets_data_dependent_shapes_be_traced() {
    let find = |x: &[Array]| {
        let (found, [rows, columns]) =
            (x[0].flatten().unique(Some(4), true), x[0].nonzero(Some(4)).try_into().unwrap());
        let repeated = Array::from([1, 2]).repeat_each(x[0].at(0), 0, Some(3));
        [found.values, found.first, found.inverse, found.counts, rows, columns, repeated]
    };
    let expected = [
        [0, 3, 7, 0].into(),
        [0i64, 2, 1, 0].into(),
        [0i64, 2, 1, 2].into(),
        [1i64, 1, 2, 0].into(),
        [0i64, 1, 1, 0].into(),
        [1i64, 0, 1, 0].into(),
        [2, 2, 2].into(),
    ];
    assert_gives(&[&[[0, 7], [3, 7]].into()], find, expected, 0.0);
    fails(&["give a size"], || jit(|x: Array| x.nonzero(None)).call(Array::from([1])));
    let x = Array::from([NAN, 0.0, NAN, -0.0]);
    same(x.unique(None, true).counts, [2i64, 2]);
    same(x.unique(None, false).counts, [2i64, 1, 1]);
    same(Array::from([[2, 1], [1, 5], [2, 1]]).unique(None, true).values, [[1, 5], [2, 1]]);
}

#[test]
fn values_are_counted_in_bins() {
    let x = Array::from([0.0, 1.0, 2.0, 2.5, -1.0, NAN]);
    same(x.histogram([0.0, 1.0, 2.0], 1), [1i64, 2]);
    same(Array::from([3.0, 3.0]).histogram_edges(2), [2.5, 3.0, 3.5]);
    same(Array::from([-1, 1, 1]).bincount([1.0, 2.0, 4.0], 2), [0.0, 6.0]);
    same(Array::from([1, 1, 1]).bincount([true, false, true], 2), [0i64, 2]);
    for count in [3, 100] {
        let values = Array::arange(count, DType::I64) + (i64::MAX - count as i64);
        same(Array::from([1 << 63, (1u64 << 63) - 2]).is_in(values), [false, true]);
        same(x.is_in(Array::arange(count, DType::I32)), [true, true, true, false, false, false]);
    }
}

#[test]
fn orders_are_stable_in_both_directions() {
    same(Array::from([1.0, NAN, 1.0, 2.0]).argsort_descending(0), [1i64, 3, 0, 2]);
    same(argsort_by(&[[1, 0, 1].into(), [0.5, 9.0, 0.2].into()], 0), [1i64, 2, 0]);
    same(Array::from([Complex64::new(0.0, NAN), Complex64::ONE]).argsort(0), [1i64, 0]);
    let sorted = Array::from([-Complex64::I, Complex64::I, Complex64::ONE]);
    same(sorted.searchsorted([0.0, 1.0], Side::Right), [1i64, 3]);
}

#[test]
fn positions_outside_an_axis_follow_the_mode() {
    let (x, at) = (Array::from([[1, 2], [3, 4]]), Array::from([-1i8, 2, -3]));
    same(x.take_with(&at, 0, Outside::Fill(9.into())), [[3, 4], [9, 9], [9, 9]]);
    same(x.take_with(&at, 1, Outside::Clip), [[1, 2, 1], [3, 4, 3]]);
    same(x.take_along_axis_with(at.expand_dims(0), 1, Outside::Wrap), [[2, 1, 2], [4, 3, 4]]);
    same(Array::from([1, 2, 3]).take_with([u64::MAX], 0, Outside::Wrap), [1]);
    same(x.update_along_axis([[1], [0]], 1).set(0), [[1, 0], [0, 4]]);
    let indices = Array::from([200u8, 7]).unravel_index(&[3, 100]);
    same(ravel_index(&indices, &[3, 100], Outside::Clip), [200i64, 7]);
    same(ravel_index(&indices, &[2, 100], Outside::Fill((-1).into())), [-1i64, 7]);
}

#[test]
fn integers_of_any_two_dtypes_are_compared_exactly() {
    let compare = |x: &[Array]| [x[0].lt(&x[1]), x[1].equal(&x[0]), x[2].lt(&x[3]), x[2].gt(-1)];
    let (signed, unsigned) = (Array::from([-1, i64::MAX]), Array::from([u64::MAX, 1 << 63]));
    let expected = [[true; 2], [false; 2], [true; 2], [true; 2]].map(Array::from);
    assert_gives(&[&signed, &unsigned, &[0u8, 255].into(), &256.into()], compare, expected, 0.0);
    same(signed.fmax(i64::MAX - 1), [i64::MAX - 1, i64::MAX]);
}

#[test]
fn a_traced_mask_chooses_where_one_value_goes() {
    let update =
        |x: &[Array]| [x[0].update(x[0].gt(2)).set(0), x[0].update(x[0].at((.., 0)).lt(2)).mul(10)];
    let expected = [[[1, 2], [0, 0]], [[10, 20], [3, 4]]].map(Array::from);
    assert_gives(&[&[[1, 2], [3, 4]].into()], update, expected, 0.0);
}
