//! Convolutions that are large enough for the library's products, pooling and running sums.

use tanjit_array::{Array, Windows, stablehlo};
use tanjit_core::{grad, jit, vjp};

use super::{assert_gives, scattered};
use crate::common::fails;

type Layout<'a> = &'a dyn Fn(&Array, &Array) -> Array;

#[test]
fn a_large_convolution_and_its_gradients_are_the_same_in_both_layouts() {
    let (x, w, ct) = (scattered(&[2, 8, 8, 8]), scattered(&[8, 8, 3, 3]), scattered(&[2, 8, 4, 4]));
    let [xs, ws, cts] = [&x, &w, &ct].map(Array::to_vec::<f64>);
    let mut sums = [&cts, &xs, &ws].map(|like| vec![0.0; like.len()]);
    for (at_y, cotangent) in cts.iter().enumerate() {
        for at_w in (0..72).map(|tap| at_y / 16 % 8 * 72 + tap) {
            let (i, j) = (at_y / 4 % 4 * 2 + at_w / 3 % 3, at_y % 4 * 2 + at_w % 3);
            if i < 8 && j < 8 {
                let at_x = at_y / 128 * 512 + at_w / 9 % 8 * 64 + i * 8 + j;
                sums[0][at_y] += xs[at_x] * ws[at_w];
                sums[1][at_x] += cotangent * ws[at_w];
                sums[2][at_w] += cotangent * xs[at_x];
            }
        }
    }
    let both = jit(|(x, w, ct): (Array, Array, Array)| {
        let windows = Windows::new().strides(&[2]).same();
        let last = |x: &Array, w: &Array| {
            let y =
                x.moveaxis(1, 3).conv(w.transpose(&[2, 3, 1, 0]), &windows.clone().channels_last());
            y.moveaxis(3, 1)
        };
        let layouts: [Layout<'_>; 2] = [&|x, w| x.conv(w, &windows), &last];
        Vec::from_iter(layouts.into_iter().flat_map(|conv| {
            let (y, pull_back) = vjp(|(x, w)| conv(x, w), (&x, &w));
            let (of_x, of_w) = pull_back(&ct);
            [y, of_x, of_w]
        }))
    });
    for (found, expected) in both.call((&x, &w, &ct)).iter().zip(sums.iter().cycle()) {
        assert!(found.to_vec::<f64>().iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-12));
    }
}

#[test]
fn pooling_ignores_padding_in_a_maximum_and_counts_it_in_a_mean() {
    let pool = |x: &[Array]| {
        let same = Windows::new().same();
        let gradient = grad(|x: &Array| x.max_pool(&[2], &same).sum())(&x[0]);
        [x[0].max_pool(&[2], &same), x[0].avg_pool(&[2], &same), gradient]
    };
    let expected = [[-1.0, -3.0].into(), [-1.0, -1.5].into(), [1.0, 0.0, 1.0].into()];
    assert_gives(&[&[-1.0, -1.0, -3.0].into()], pool, expected, 0.0);
}

#[test]
fn running_sums_widen_integers_and_extremes_keep_nan() {
    let run = |x: &[Array]| [x[0].cumsum(-1), x[1].cummax(0)];
    let operands = [&[100i8, 100].into(), &[1.0, f64::NAN, 2.0].into()];
    assert_gives(&operands, run, [[100i64, 200].into(), [1.0, f64::NAN, f64::NAN].into()], 0.0);
}

#[test]
fn a_running_sum_keeps_leading_negative_zeros() {
    let signs = |x: &[Array]| [x[0].cumsum(0).signbit()];
    assert_gives(&[&[-0.0, -0.0, 0.0].into()], signs, [[true, true, false].into()], 0.0);
}

#[test]
fn an_exported_running_sum_is_imported_as_one() {
    let lowered = jit(|x: Array| x.cumsum(0)).lower(&scattered(&[9])).unwrap();
    let imported = stablehlo::import(&stablehlo::export(&lowered).unwrap()).unwrap();
    let equations = imported.closure().graph.equations();
    assert_eq!(Vec::from_iter(equations.iter().map(|e| e.primitive().name())), ["cumulative"]);
}

#[test]
fn mistakes_are_named() {
    let x = scattered(&[1, 3, 4]);
    fails(&["groups of 2 input features"], || x.conv(scattered(&[1, 2, 2]), &Windows::new()));
    fails(&["above 0"], || x.max_pool(&[2], &Windows::new().strides(&[0])));
    fails(&["strides, found 2"], || x.max_pool(&[2], &Windows::new().strides(&[1, 1])));
    fails(&["too large"], || x.max_pool(&[2], &Windows::new().padding(&[(usize::MAX, 0)])));
}
