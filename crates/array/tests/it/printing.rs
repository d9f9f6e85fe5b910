//! Arrays print as NumPy 2 prints them.

use tanjit_array::Array;
use tanjit_core::jit;
use tanjit_math::{Complex64, DType, f16};

const NAN: f64 = f64::NAN;
const INF: f64 = f64::INFINITY;

#[track_caller]
fn prints(array: impl Into<Array>, text: &str) {
    assert_eq!(array.into().to_string(), text);
}

#[test]
fn floats_align_at_the_point() {
    prints([1.5, -20.0, 3.25], "[  1.5  -20.     3.25]");
    prints([0.1f32, 1.0 / 3.0], "[0.1        0.33333334]");
    prints([0.0, -0.0], "[ 0. -0.]");
    prints([NAN, -INF, 2.5], "[ nan -inf  2.5]");
    prints([NAN, NAN], "[nan nan]");
    assert_eq!(format!("{:.2}", Array::from([1.0 / 3.0, 0.5])), "[0.33 0.5 ]");
}

#[test]
fn wide_ranges_are_scientific() {
    prints([1e-5, 1.25], "[1.00e-05 1.25e+00]");
    prints([1e-5f32, 1.2345678], "[9.9999997e-06 1.2345678e+00]");
    prints([1e100, -1.5], "[ 1.0e+100 -1.5e+000]");
    prints([1e6f32, 2e6], "[1.e+06 2.e+06]");
    prints([0.1, 1000.5].map(f16::from_f32), "[9.9976e-02 1.0005e+03]");
}

#[test]
fn other_dtypes() {
    prints([true, false], "[ True False]");
    prints([[-1, 20], [300, 4]], "[[ -1  20]\n [300   4]]");
    prints([Complex64::new(1.0, 2.0), Complex64::new(-0.5, -1.25)], "[ 1. +2.j   -0.5-1.25j]");
    prints([Complex64::new(NAN, INF), Complex64::ONE], "[nan+infj  1. +0.j]");
}

#[test]
fn rank_zero_is_a_plain_number() {
    prints(1.0, "1.0");
    prints(-0.0, "-0.0");
    prints(1e16, "1e+16");
    prints(1e-5, "1e-05");
    prints(0.1f32, "0.1");
    prints(Complex64::new(1.0, -2.0), "(1-2j)");
    prints(Complex64::new(0.0, 2.0), "2j");
    prints(true, "True");
    assert_eq!(format!("{:7.2}", Array::from(-1.0 / 3.0)), "  -0.33");
}

#[test]
fn long_arrays_wrap_and_large_ones_are_summarized() {
    prints(
        Array::from_iter((0..30).map(|k| 100 * k)),
        "[   0  100  200  300  400  500  600  700  800  900 1000 1100 1200 1300\n \
         1400 1500 1600 1700 1800 1900 2000 2100 2200 2300 2400 2500 2600 2700\n 2800 2900]",
    );
    prints([[[0, 1], [2, 3]], [[4, 5], [6, 7]]], "[[[0 1]\n  [2 3]]\n\n [[4 5]\n  [6 7]]]");
    prints(
        Array::from_fn(&[40, 50], |i| (50 * i[0] + i[1]) as i32),
        "[[   0    1    2 ...   47   48   49]\n [  50   51   52 ...   97   98   99]\n \
         [ 100  101  102 ...  147  148  149]\n ...\n [1850 1851 1852 ... 1897 1898 1899]\n \
         [1900 1901 1902 ... 1947 1948 1949]\n [1950 1951 1952 ... 1997 1998 1999]]",
    );
}

#[test]
fn debug_adds_the_dtype() {
    let matrix = Array::from([[0.0, 1.0], [2.0, 3.0]]);
    assert_eq!(format!("{matrix:?}"), "Array([[0., 1.],\n       [2., 3.]], dtype=f64)");
    let empty = Array::from_bytes(DType::U8, &[0, 3], &[]).unwrap();
    assert_eq!(format!("{empty} {empty:?}"), "[] Array([], shape=[0, 3], dtype=u8)");
}

#[test]
fn a_tracer_shows_its_type() {
    let show = jit(|x: Array| {
        assert_eq!(x.to_string(), "Traced<f32[2]>");
        x
    });
    show(Array::from([1f32, 2.0]));
}
