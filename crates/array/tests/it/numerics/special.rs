//! Special functions, against the values of SciPy 1.18.

use tanjit::special::*;
use tanjit_array::harness::{check_close, check_grads};
use tanjit_array::{Array, polygamma, stack};
use tanjit_core::{grad, jit, vmap};
use tanjit_math::DType;

use crate::common::{near, same};

const INF: f64 = f64::INFINITY;
const NAN: f64 = f64::NAN;

/// Each element must be right relative to itself, however small it is.
#[track_caller]
fn agrees<const N: usize>(f: fn(&[Array]) -> Array, operands: &[Array], expected: [f64; N]) {
    let found = jit(move |x: Vec<Array>| f(&x)).call(operands.to_vec()).to_vec::<f64>();
    let is_close = |(a, b): (&f64, f64)| {
        *a == b || (a.is_nan() && b.is_nan()) || (b.is_finite() && (a - b).abs() <= 3e-13 * b.abs())
    };
    assert!(found.iter().zip(expected).all(is_close), "found {found:?}, expected {expected:?}");
}

#[test]
#[rustfmt::skip]
fn values_are_right_in_the_tails_and_at_the_edges() {
    agrees(|x| ndtr(&x[0]), &[[-30.0, 0.5].into()], [4.906713927147908e-198, 0.6914624612740131]);
    agrees(|x| log_ndtr(&x[0]), &[[-10000.0, -20.5, -19.5, 0.0, 9.0, INF].into()], [-50000010.12927892, -214.06672896326387, -194.01696577749752, -std::f64::consts::LN_2, -1.1285884059538324e-19, -0.0]);
    agrees(|x| ndtri(&x[0]), &[[0.0, 1e-300, 1e-09, 0.2, 0.3, 0.999999999999, 1.0, -0.1].into()], [-INF, -37.0470962993612, -5.9978070150076865, -0.8416212335729142, -0.5244005127080409, 7.0344869100478356, INF, NAN]);
    agrees(|x| logit(&x[0]), &[[0.0, 1e-20, 0.500000001, 0.9].into()], [-INF, -46.051701859880914, 3.999999886872274e-09, 2.1972245773362196]);
    agrees(|x| entr(&x[0]), &[[-1.0, 0.0, 0.3].into()], [-INF, 0.0, 0.3611918412977808]);
    agrees(|x| gammasgn(&x[0]), &[[-1.5, -0.5, -2.0, 3.0].into()], [1.0, -1.0, NAN, 1.0]);
    agrees(|x| factorial(&x[0]), &[[-1.0, 0.0, 20.0].into()], [0.0, 1.0, 2.43290200817664e+18]);
    agrees(|x| i0(&x[0]), &[[-3.0, 0.0, 25.0, 700.0].into()], [4.880792585865024, 1.0, 5774560606.4663105, 1.5295933476718735e+302]);
    agrees(|x| i0e(&x[0]), &[[1.0, 1000000.0].into()], [0.46575960759364043, 0.00039894233026924577]);
    agrees(|x| i1(&x[0]), &[[-25.0, 0.0, 0.001].into()], [-5657865129.878702, 0.0, 0.0005000000625000026]);
    agrees(|x| i1e(&x[0]), &[[-19.0, 21.0].into()], [-0.08968605682161496, 0.08547759644522977]);
    agrees(|x| xlogy(&x[0], &x[1]), &[[0.0, 0.0, 0.0, 2.0].into(), [0.0, INF, NAN, 3.0].into()], [0.0, 0.0, NAN, 2.1972245773362196]);
    agrees(|x| xlog1py(&x[0], &x[1]), &[[0.0, 2.0].into(), [-1.0, 1e-20].into()], [0.0, 2e-20]);
    agrees(|x| rel_entr(&x[0], &x[1]), &[[0.0, 1.0, -1.0, 0.3, 1.0000000009313226].into(), [0.0, 0.0, 1.0, 0.9, 1.0].into()], [0.0, INF, INF, -0.3295836866004329, 9.313225750491594e-10]);
    agrees(|x| kl_div(&x[0], &x[1]), &[[0.0, 0.3].into(), [2.0, 0.9].into()], [2.0, 0.27041631339956707]);
    agrees(|x| betaln(&x[0], &x[1]), &[[0.5, 2.0, 1000000000000.0, 30.0].into(), [0.7, 10000000000.0, 3.0, 40.0].into()], [0.9186062794596827, -46.051701859980916, -82.1999161672287, -48.30174909591612]);
    agrees(|x| beta(&x[0], &x[1]), &[[2.0, -0.5].into(), [3.0, 2.0].into()], [0.08333333333333333, -3.9999999999999996]);
    agrees(|x| gammainc(&x[0], &x[1]), &[[0.5, 3.0, 100.0, 2.0, 2.0, 0.0].into(), [1e-08, 5.5, 90.0, 0.0, INF, 1.0].into()], [0.00011283791633342464, 0.9116235676432145, 0.15822098918643007, 0.0, 1.0, 1.0]);
    agrees(|x| gammaincc(&x[0], &x[1]), &[[0.1, 3.0, 100.0, -1.0].into(), [2.2, 80.0, 120.0, 1.0].into()], [0.004348572259464751, 5.921717403520811e-32, 0.027863739890520652, NAN]);
}

#[test]
fn a_huge_shape_takes_no_long_sum() {
    let probabilities = gammainc([1e6 + 1.0, 1e30], [1001000.0, 1e30]);
    check_close(&[probabilities], &[[0.8411027350541042, 0.5].into()], 1e-14).unwrap();
}

#[test]
fn nothing_cancels_or_turns_nan_near_an_edge() {
    let pairs = [[-0.5, INF, 0.0].into(), [1e10, 1.0, 0.0].into()];
    agrees(|x| betaln(&x[0], &x[1]), &pairs, [12.778437588417374, -INF, INF]);
    agrees(|x| polygamma(1, &x[0]), &[[-1e-10, -1e-20].into()], [1e20, 1e40]);
    agrees(|x| vmap(grad(|x: &Array| i0(x)))(&x[0]), &[[1e-12].into()], [5e-13]);
    agrees(|x| i0(&x[0]) - i1(&x[0]), &[[-INF].into()], [INF]);
    assert!(gammaincc([1e-30, 1e-300], [0.5, 1e-300]).ge(0).all().item::<bool>());
    near(kl_div(1.0 + 2f64.powi(-30), 1.0).round_to(21) * 1e21, 434.0);
    same(kl_div([2.5], -INF), [INF]);
    near(grad(|p: &Array| gammainc(p.at(0), p.at(1)))(&[2.0, INF].into()), [0.0; 2]);
    let in_weights = grad(|weights: &Array| signed_logsumexp([0.0, 1.0, INF], weights, 0).0);
    near(in_weights(&[1.0, 0.0, 0.0].into()), [1.0, 1f64.exp(), 0.0]);
    let first = |x: &Array| signed_logsumexp(x, [1.0, 0.0], 0).0;
    near(tanjit_core::jvp(first, &Array::from([0.0, 708.0]), &Array::from([1.0, 100.0])).1, 1.0);
    near(vmap(grad(|x: &Array| entr(x)))(&[-1.0, 1.0].into()), [0.0, -1.0]);
}

#[test]
fn activations_keep_their_limits() {
    let far = Array::from([-1e20f32, 1e20]);
    same(vmap(grad(Array::gelu_tanh))(&far).abs(), [0f32, 1.0]);
    near(Array::from([-1e200, 1e200]).squareplus(4) * [1e200, 1e-200], [1.0, 1.0]);
}

#[test]
fn derivatives_are_right_on_each_branch() {
    let check = |f: fn(&Array) -> Array, at: &[f64], order| {
        let compiled = jit(move |x: Array| f(&x));
        check_grads(|x| compiled.call(x), Array::from(at), order).unwrap();
    };
    check(|x| log_ndtr(x), &[-25.0, -3.0, 0.0, 2.0], 2);
    check(|p| ndtri(p), &[0.1, 0.6], 2);
    check(|p| logit(p), &[0.1, 0.5], 2);
    check(|x| i0e(x) + i1e(x), &[-30.0, 0.7], 1);
    check(|a| betaln(a, 12.0) + betaln(0.5, a), &[0.7, 12.0, 40.0], 1);
    // A whole shape ends the continued fraction, but not its derivative.
    check(|a| gammainc(a, 6.0) + gammaincc(2.5, a), &[0.5, 2.0, 9.0], 1);
    check(|x| x.sinc(), &[0.0, 0.1, 0.4], 2);
    near(vmap(grad(|x: &Array| xlogy(x, 2.0)))(&Array::from([0.0])), [2f64.ln()]);
}

#[test]
fn formulas_round_narrow_floats_once() {
    let x = Array::linspace(-4.0, 4.0, 50).astype(DType::BF16);
    let all = |x: &Array| stack([x.gelu_tanh(), x.mish(), x.logaddexp(1), log_ndtr(x)], 0);
    same(all(&x), all(&x.astype(DType::F32)).astype(DType::BF16));
}

#[test]
fn floats_split_into_mantissa_and_exponent_and_back() {
    let x = Array::from([5e-324, -3.0, 1.7e308, -0.0, INF, NAN]);
    let (mantissa, exponent) = x.frexp();
    same(exponent.clone(), [-1073, 2, 1024, 0, 0, 0]);
    same(mantissa.ldexp(exponent), x);
    // Rounding at 2^-1073 first would make a tie of the second.
    let scaled = Array::from([5e-324, 1.25 + 2f64.powi(-40), 1.0]).ldexp([2097, -1073, -5000]);
    same(scaled, [2f64.powi(1023), 1.5e-323, 0.0]);
    same(Array::from([-2.0, -2.5, INF]).fract(), [-0.0, -0.5, 0.0]);
    same(Array::from([1e308, 0.125, -0.001]).round_to(2), [1e308, 0.12, -0.0]);
    same(Array::from([-12, 0, 7]).gcd([18, 0, 0]), [6, 0, 7]);
    same(Array::from([-4, 0]).lcm([6, 0]), [12, 0]);
}
