//! Values and derivatives where a naive formula cancels, overflows or turns NaN.

use tanjit::special::*;
use tanjit_array::{Array, stack, zeta};
use tanjit_core::{grad, jit, jvp, vmap};
use tanjit_math::{Complex64, DType};

use crate::common::{near, same};

const INF: f64 = f64::INFINITY;

/// Each element must be right relative to itself, however small it is.
#[track_caller]
fn assert_relative(found: &Array, expected: &[f64], tolerance: f64) {
    let found = found.to_vec::<f64>();
    let is_close = |(a, b): (&f64, &f64)| a == b || ((a - b) / b).abs() <= tolerance;
    let agree = found.len() == expected.len() && found.iter().zip(expected).all(is_close);
    assert!(agree, "found {found:?}, expected {expected:?}");
}

/// The first and the second derivative of `f` at `x`, in reverse and in forward mode.
#[track_caller]
fn has_slopes(f: fn(&Array) -> Array, x: impl Into<Array>, [first, second]: [f64; 2]) {
    let x = x.into();
    let tolerance = if x.dtype() == DType::F32 { 1e-5 } else { 1e-13 };
    let all = jit(move |x: Array| {
        let forward = |x: &Array| jvp(f, x, &x.ones_like()).1;
        let twice = jvp(forward, &x, &x.ones_like()).1;
        stack([grad(f)(&x), grad(grad(f))(&x), forward(&x), twice], 0)
    });
    assert_relative(&all.call(x), &[first, second, first, second], tolerance);
}

#[test]
fn tanh_and_the_sigmoid_keep_their_slopes_where_they_saturate() {
    let of_tanh = |x: f64| [1.0, -2.0 * x.tanh()].map(|factor| factor / x.cosh().powi(2));
    let of_sigmoid = |x: f64| [of_tanh(x / 2.0)[0] / 4.0, of_tanh(x / 2.0)[1] / 8.0];
    for x in [1e-20, -9.5, 40.0] {
        has_slopes(Array::tanh, x as f32, of_tanh(x));
        has_slopes(Array::tanh, 2.0 * x, of_tanh(2.0 * x));
        has_slopes(Array::sigmoid, 2.0 * x as f32, of_sigmoid(2.0 * x));
        has_slopes(Array::sigmoid, 10.0 * x, of_sigmoid(10.0 * x));
    }
    let narrow = Array::from([8.0f32; 9]).astype(DType::BF16);
    assert_relative(&grad(|x: &Array| x.tanh().sum())(&narrow), &[of_tanh(8.0)[0]; 9], 1.0 / 256.0);
}

#[test]
fn complex_slopes_neither_cancel_nor_overflow() {
    let ratio = |f: fn(&Array) -> Array, z: Complex64, expected: Complex64| {
        let z = Array::from([z; 9]);
        let slope = jit(move |z: Array| jvp(f, &z, &z.ones_like()).1).call(z);
        near(slope * expected.inv(), [Complex64::ONE; 9]);
    };
    let (z, huge) = (Complex64::new(30.0, 1.0), Complex64::new(1e200, 1e200));
    ratio(Array::tanh, z, z.cosh().powi(-2));
    ratio(Array::sigmoid, z, (z / 2.0).cosh().powi(-2) / 4.0);
    ratio(Array::tan, z * Complex64::I, z.cosh().powi(-2));
    ratio(|z| z.asin() * 1e200, huge, Complex64::new(0.5, 0.5));
    let beside_i = Complex64::new(0.0, 1.0 - 2f64.powi(-30));
    ratio(Array::atan, beside_i, Complex64::from(2f64.powi(29) / (1.0 - 2f64.powi(-31))));
}

#[test]
fn inverse_functions_have_second_derivatives_near_zero_and_far_out() {
    has_slopes(Array::asin, 1e-20, [1.0, 1e-20]);
    has_slopes(Array::acos, 1e-20, [-1.0, -1e-20]);
    has_slopes(Array::atanh, 1e-20, [1.0, 2e-20]);
    has_slopes(Array::atan, 1e100, [1e-200, -2e-300]);
    has_slopes(Array::asinh, 1e150, [1e-150, -1e-300]);
    has_slopes(Array::acosh, 1e150, [1e-150, -1e-300]);
    for f in [Array::atan, Array::asinh, Array::erf, |x: &Array| x.atan2(1)] {
        has_slopes(f, INF, [0.0, 0.0]);
    }
}

#[test]
fn a_length_curves_also_along_its_longest_side() {
    has_slopes(|x| x.hypot(1), 1e10, [1.0, 1e-30]);
    has_slopes(|x| x.hypot(1), -INF, [-1.0, 0.0]);
    has_slopes(|x| stack([x, &x.ones_like()], 0).norm(), 1e10, [1.0, 1e-30]);
}

/// The figures are mpmath's.
#[test]
fn formulas_keep_their_slopes_in_the_tails() {
    has_slopes(Array::soft_sign, 1e20, [1e-40, -2e-60]);
    for f in [Array::silu, Array::gelu, Array::gelu_tanh, Array::mish, Array::hard_silu] {
        assert_relative(&f(&Array::from([-INF, INF])), &[0.0, INF], 0.0);
        has_slopes(f, -INF, [0.0, 0.0]);
        has_slopes(f, INF, [1.0, 0.0]);
    }
    has_slopes(Array::gelu_tanh, -6.0, [-7.709973930953696e-10, -6.824247274157189e-09]);
    has_slopes(|x| log_ndtr(x), -9.5f32, [9.603050090384283, -0.9895951797788886]);
    has_slopes(|x| log_ndtr(x), -19.5, [19.551015802580622, -0.9974107624350498]);
    has_slopes(|p| ndtri(p), 1e-100, [4.690375414837741e+98, -4.6800792702224667e+198]);
    has_slopes(|p| entr(p), 1e-200, [200.0 * 10f64.ln() - 1.0, -1e200]);
    has_slopes(|p| kl_div(p, 1), 1.0 + 2f64.powi(-52), [2f64.powi(-52), 1.0]);
    has_slopes(|b| betaln(1e-20, b), 2.0, [-6.449340668482264e-21, 4.041138063191886e-21]);
    assert_relative(
        &Array::from([-6.0, -1e20, -INF]).gelu_tanh(),
        &[-8.439646700762297e-11, 0.0, 0.0],
        1e-13,
    );
}

#[test]
fn the_leader_of_a_softmax_keeps_its_slope() {
    fn pair(x: &Array) -> Array {
        stack([x, &x.zeros_like()], 0)
    }
    let tail = (-50f64).exp();
    has_slopes(|x| pair(x).softmax(0).at(0), 50.0, [tail, -tail]);
    has_slopes(|x| pair(x).log_softmax(0).at(0), 50f32, [tail, -tail]);
    has_slopes(|x| pair(x).logsumexp(), 50.0, [1.0, tail]);
    has_slopes(|x| signed_logsumexp(pair(x), [1.0, 2.0], 0).0, 50.0, [1.0, 2.0 * tail]);
    assert_relative(&signed_logsumexp([0.0, -50.0], [1.0, 2.0], 0).0, &[2.0 * tail], 1e-15);
}

#[test]
fn a_row_without_terms_adds_nothing_to_a_derivative() {
    let x = Array::from([[-INF, -INF], [1.0, 1.0], [INF, 0.0]]);
    let shares = [[0.0, 0.0], [0.5, 0.5], [1.0, 0.0]];
    same(x.logsumexp_over(1).at(Array::from([0, 2])), [-INF, INF]);
    same(x.softmax(1), shares);
    near(x.log_softmax(1).exp(), shares);
    near(grad(|x: &Array| x.logsumexp_over(1).sum())(&x), shares);
    near(grad(|x: &Array| x.at((.., 0)).logaddexp(x.at((.., 1))).sum())(&x), shares);
    let curvature =
        grad(|x: &Array| grad(|x: &Array| x.logsumexp_over(1).sum())(x).at((.., 0)).sum());
    near(curvature(&x), [[0.0, 0.0], [0.25, -0.25], [0.0, 0.0]]);

    let weighted = |(x, b): &(Array, Array)| signed_logsumexp(x, b, 1).0.logsumexp();
    let operands = ([[1.0, 2.0], [3.0, 3.0]].into(), [[0.0, 0.0], [1.0, 3.0]].into());
    let (in_x, in_weights) = grad(weighted)(&operands);
    near(in_x, [[0.0, 0.0], [0.25, 0.75]]);
    near(in_weights, [[0.0, 0.0], [0.25, 0.25]]);
}

#[test]
fn poles_are_those_of_scipy() {
    let (a, b) = ([-3.0, 1.0, -1.0, -1.0, 0.0, -1.5], [2.0, -2.0, 2.0, 0.5, -0.5, 0.5]);
    assert_relative(&beta(a, b), &[1.0 / 6.0, -0.5, INF, INF, INF, 0.0], 1e-14);
    assert_relative(&betaln(a, b), &[-6f64.ln(), -2f64.ln(), INF, INF, INF, -INF], 1e-14);
    same(zeta([3.0, 2.5, 2.0, 1.0], [0.0, -2.0, -1.0, 2.0]), [INF; 4]);
}

/// `f` of each row but for its last entry must be that entry, which is mpmath's.
#[track_caller]
fn tabulated<const N: usize>(f: fn(&Array) -> Array, rows: &[[f64; N]]) {
    let operands = Array::from_fn(&[rows.len(), N - 1], |at| rows[at[0]][at[1]]);
    let found = jit(move |x: Array| vmap(f)(&x)).call(operands);
    assert_relative(&found, &Vec::from_iter(rows.iter().map(|row| row[N - 1])), 1e-13);
}

#[test]
#[rustfmt::skip]
fn the_incomplete_gamma_functions_are_accurate_for_every_shape() {
    tabulated(|p| gammaincc(p.at(0), p.at(1)), &[
        [1e-18, 1.0, 2.193839343955203e-19],
        [1e-12, 1.5, 1.0001958240676601e-13],
        [1e-05, 1e-30, 0.0006847688921913424],
        [0.5, 0.9, 0.17971249487899985],
        [7.0, 7.5, 0.3781546943234693],
        [1000000.0, 1003000.0, 0.0013617406462175915],
        [1e+16, 1.00000005e+16, 2.8665169081677527e-07],
    ]);
    tabulated(|p| gammainc(p.at(0), p.at(1)), &[
        [0.5, 1e-09, 3.568248231116126e-05],
        [6.0, 5.9, 0.5381272410127839],
        [6.5, 6.1, 0.48868394901971396],
        [300.0, 200.0, 2.7114684433431115e-11],
        [10000000000.0, 9999500000.0, 2.8653265451088904e-07],
    ]);
    tabulated(|p| grad(grad(|a: &Array| gammainc(a, p.at(1))))(&p.at(0)), &[
        [2.5, 1.75, 0.10281451115467377],
        [1e-08, 0.5, -0.5867595646804943],
        [2.0, 6.0, -0.029913857746364583],
        [40.0, 30.0, 0.004645630466111346],
    ]);
    has_slopes(|x| gammainc(1, x), 0.0, [1.0, -1.0]);
}

#[test]
#[rustfmt::skip]
fn the_incomplete_beta_function_is_accurate_for_all_parameters() {
    tabulated(|p| betainc(p.at(0), p.at(1), p.at(2)), &[
        [1e-25, 1.0, 0.4, 1.0],
        [1.0, 1e-20, 0.9, 2.3025850929940458e-20],
        [50.0, 1e-09, 0.99, 5.628124156210891e-10],
        [0.5, 0.5, 0.2, 0.2951672353008666],
        [4.0, 4.0, 0.5, 0.5],
        [9.0, 30.0, 0.15, 0.10571519721853462],
        [30.0, 9.0, 0.6, 0.011038041233134361],
        [3.0, 1000000000000.0, 5e-12, 0.8753479805183928],
        [1000000000000.0, 3000000000000.0, 0.2499995, 0.010460644553583079],
    ]);
    tabulated(|p| grad(grad(|a: &Array| betainc(a, p.at(1), p.at(2))))(&p.at(0)), &[
        [2.0, 3.0, 0.4, 0.05839660125154109],
        [1e-12, 30.0, 0.65, -7.509648164095888e-15],
        [40.0, 50.0, 0.4, 0.004027782045004167],
    ]);
    let edges = betainc([0.0, 2.0, 2.0, 2.0, 0.0, 2.0], [2.0, 0.0, 3.0, 3.0, 0.0, 3.0], [0.3, 0.7, 0.0, 1.0, 0.5, 1.5]);
    same(edges, [1.0, 0.0, 0.0, 1.0, f64::NAN, f64::NAN]);
    has_slopes(|x| betainc(2, 3, x), 0.0, [0.0, 12.0]);
}
