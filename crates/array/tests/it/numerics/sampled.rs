//! Signals and sampled functions: borders, convolutions, calculus and polynomials.

use tanjit::fft::{self, Scaling, Transform};
use tanjit::polynomial;
use tanjit_array::{Array, Border, Overlap, lax};
use tanjit_core::{grad, vmap};
use tanjit_math::{Complex64, DType};

use super::scattered;
use crate::common::{fails, near, same};

#[test]
fn borders_go_on_beyond_one_period() {
    let padded = |border| Array::from([1, 2, 3]).pad_with(&[(5, 1)], border);
    same(padded(Border::Edge), [1, 1, 1, 1, 1, 1, 2, 3, 3]);
    same(padded(Border::Reflect), [2, 1, 2, 3, 2, 1, 2, 3, 2]);
    same(padded(Border::Symmetric), [2, 3, 3, 2, 1, 1, 2, 3, 3]);
    same(padded(Border::Wrap), [2, 3, 1, 2, 3, 1, 2, 3, 1]);
    same(Array::from([7]).pad_with(&[(0, 2)], Border::Reflect), [7, 7, 7]);
    fails(&["empty axis"], || Array::zeros(&[0], DType::F32).pad_with(&[(1, 0)], Border::Wrap));
}

#[test]
fn either_signal_may_be_the_longer() {
    let (short, long) = (Array::from([1, 2]), Array::from([1, 10, 100]));
    same(short.convolve(&long, Overlap::Same), [1, 12, 120]);
    same(long.correlate(&short, Overlap::Full), [2, 21, 210, 100]);
    same(short.correlate(&long, Overlap::Same), [210, 21, 2]);
    near(Array::from([1.0]).correlate([Complex64::I], Overlap::Valid), [-Complex64::I]);
}

#[test]
fn a_broken_line_is_exact_at_its_knots() {
    let line = |x: &Array| x.interp([0.0, 1.0, 1.0, 3.0], [0.1, 0.7, 2.0, f64::INFINITY]);
    let x = Array::from([-1.0, 0.0, 1.0, 9.0, f64::NAN]);
    same(line(&x), [0.1, 0.1, 2.0, f64::INFINITY, f64::NAN]);
    let infinite = [f64::NEG_INFINITY, 2.0, f64::INFINITY, f64::INFINITY];
    same(Array::from([0.5, 2.5]).interp([0, 1, 2, 3], infinite), [infinite[0], infinite[2]]);
    let slope = vmap(grad(|x: &Array| x.interp([0.0, 2.0, 3.0], [0.0, 1.0, 4.0])));
    same(slope(&Array::from([-1.0, 0.0, 1.0, 2.0, 4.0])), [0.0, 0.5, 0.5, 3.0, 0.0]);
    near(Array::from([-1.0, 4.0]).interp_periodic([3.0, 1.0], [6.0, 2.0], 4), [6.0, 4.0]);
}

#[test]
fn slopes_and_integrals_take_uneven_steps() {
    let x = Array::from([0.0, 1.0, 3.0, 4.0]);
    near(x.square().slopes(x.diff(0), 0), [1.0, 2.0, 6.0, 7.0]);
    near(x.slopes(0.5, 0), [2.0, 3.0, 3.0, 2.0]);
    near(x.trapezoid(x.diff(0), 0), Array::scalar(8.0));
    near(Array::from([350.0, 10.0, 355.0]).unwrap_phase(360, 180, 0), [350.0, 370.0, 355.0]);
}

#[test]
fn ranges_end_where_they_should() {
    same(Array::range(5, -4, -3), [5i64, 2, -1]);
    same(Array::range(3, 1, 1), Array::zeros(&[0], DType::I64));
    same(Array::range(i64::MAX - 2, i64::MAX, 1), [i64::MAX - 2, i64::MAX - 1]);
    near(Array::geomspace(-3, -300, 3), [-3.0, -30.0, -300.0]);
    fails(&["step other than 0"], || Array::range(0, 1, 0));
}

#[test]
fn a_fit_finds_the_polynomial_that_made_the_data() {
    let (p, x) = (Array::from([2.0, 0.0, -1.0]), Array::linspace(-1, 2, 7));
    near(polynomial::fit(&x, &polynomial::evaluate(&p, &x), 2, 1, None), &p);
    near(polynomial::derivative(&polynomial::integral(&p, 5)), &p);
    same(polynomial::add(&p, &[1.0].into()), [2.0, 0.0, 0.0]);
    same(polynomial::evaluate(&p, f64::INFINITY), Array::scalar(f64::INFINITY));
    same(polynomial::evaluate(&Array::ones(&[70], DType::F64), [0.0, 1.0]), [1.0, 70.0]);
}

#[test]
fn transforms_run_along_any_axes() {
    let (x, axes) = (scattered(&[4, 3, 5]), [(2, None), (0, Some(4))]);
    let spectrum = fft::transform(&x, Transform::RealForward, &axes, Scaling::Forward);
    near(spectrum.transpose(&[1, 2, 0]) * 20, fft::rfftn(&x.transpose(&[1, 2, 0]), 2));
    near(fft::transform(&spectrum, Transform::RealInverse, &axes, Scaling::Forward), x);
}

#[test]
fn an_associative_scan_keeps_the_order_of_its_operands() {
    // Affine maps compose, but do not commute.
    let compose = |f: &[Array], g: &[Array]| Ok(vec![&f[0] * &g[0], &f[1] * &g[0] + &g[1]]);
    for n in [0, 1, 2, 5, 6] {
        let maps = [Array::full(&[n], 10), Array::range(1, n + 1, 1)];
        let offsets =
            |reverse| lax::associative_scan(&maps, 0, reverse, compose).unwrap().remove(1);
        same(offsets(false), &[1i64, 12, 123, 1234, 12345, 123456][..n]);
        if n == 5 {
            same(offsets(true), [54321i64, 5432, 543, 54, 5]);
        }
    }
}
