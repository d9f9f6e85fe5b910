//! Fourier transforms against their definition, at sizes that take several blocks and threads.

use std::f64::consts::TAU;

use tanjit::fft;
use tanjit_array::{Array, lax};
use tanjit_math::Complex64;

use super::{assert_gives, scattered};
use crate::common::fails;

/// The transform along `axis` as a sum of all terms.
fn by_definition(x: &Array, axis: usize) -> Array {
    let (n, elements) = (x.shape()[axis], x.to_vec::<Complex64>());
    let stride: usize = x.shape()[axis + 1..].iter().product();
    let sum = |at: usize| -> Complex64 {
        let k = at / stride % n;
        let term = |j: usize| {
            elements[at - k * stride + j * stride]
                * Complex64::cis(-TAU * (j * k % n) as f64 / n as f64)
        };
        (0..n).map(term).sum()
    };
    Array::from_slice(&Vec::from_iter((0..x.size()).map(sum)), x.shape())
}

#[test]
fn transforms_of_three_axes_follow_the_definition() {
    let x = scattered(&[2, 3, 11, 6]);
    let spectrum = (1..4).fold(x.clone(), |x, axis| by_definition(&x, axis));
    let half = spectrum.at((.., .., .., ..4));
    let all = |x: &[Array]| {
        [
            fft::fftn(&x[0], 3),
            fft::rfftn(&x[0], 3),
            fft::ifftn(&x[1], 3).real(),
            fft::irfftn(&x[2], &[3, 11, 6]),
        ]
    };
    assert_gives(
        &[&x, &spectrum, &half],
        all,
        [spectrum.clone(), half.clone(), x.clone(), x.clone()],
        1e-13,
    );
}

#[test]
fn a_transform_that_is_shared_among_threads_follows_the_definition() {
    let x = scattered(&[32, 811]);
    let columns =
        |x: &[Array]| [lax::fft(&x[0].t(), lax::Transform::RealForward, &[32]).unwrap().t()];
    assert_gives(&[&x], columns, [by_definition(&x, 0).at(..17)], 1e-13);
}

#[test]
fn frequencies_are_in_the_order_of_the_terms() {
    let shifted = fft::fftshift(&fft::fftfreq(5, 0.1), ..);
    assert_eq!(shifted, Array::from([-4.0, -2.0, 0.0, 2.0, 4.0]));
    assert_eq!(fft::ifftshift(&shifted, 0).at(..3), fft::rfftfreq(5, 0.1));
}

#[test]
fn mistakes_are_named() {
    fails(&["axes to transform"], || fft::fft2(&scattered(&[4])));
    fails(&["expected an axis of 3 elements"], || fft::irfft(&scattered(&[4]), 4));
}
