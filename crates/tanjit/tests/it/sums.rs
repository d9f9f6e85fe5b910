//! Long sums of floats stay accurate.

use tanjit::backend::{Backend, Interpreter, with_backend};
use tanjit::prelude::*;

use crate::support::{BACKENDS, on_every_backend};

/// Equal terms are the worst case, since their rounding errors all go one way.
const TERM: f32 = 0.1;

/// Asserts that each result of `sum`, which adds `terms` elements, is within 32 roundings.
#[track_caller]
fn assert_accurate(shape: &[usize], terms: usize, sum: impl Fn(Array) -> Array + Sync) {
    let (x, exact) = (Array::from(TERM).broadcast_to(shape), f64::from(TERM) * terms as f64);
    let natives = BACKENDS.iter().filter(|backend| backend.name() != Interpreter.name());
    for backend in natives {
        let found = with_backend(backend, || jit(&sum).call(x.astype(DType::F32)));
        let error = (found.astype(DType::F64) / exact - 1.0).abs().max().item::<f64>();
        assert!(error <= 32.0 * f64::from(f32::EPSILON), "{shape:?} is off by {error:e}");
    }
}

#[test]
fn a_long_vector() {
    assert_accurate(&[3_000_001], 3_000_001, |x| x.sum());
    assert_accurate(&[60_001], 60_001, |x| x.sum());
}

#[test]
fn long_rows() {
    assert_accurate(&[5, 600_011], 600_011, |x| x.sum_over(1));
    assert_accurate(&[5, 600_011], 600_011, |x| x.matmul(x.at(0).ones_like()));
}

#[test]
fn long_columns() {
    assert_accurate(&[20_011, 9], 20_011, |x| x.sum_over(0));
    assert_accurate(&[151, 149, 9], 151 * 149, |x| x.sum_over([0, 1]));
    assert_accurate(&[1_500_007, 17], 1_500_007, |x| x.sum_over(0));
    assert_accurate(&[1_500_007, 17], 1_500_007, |x| x.at((.., 0)).ones_like().matmul(&x));
    assert_accurate(&[70, 20_011, 9], 70 * 20_011, |x| x.sum_over([0, 1]));
    assert_accurate(&[3, 5, 90_001, 9], 3 * 90_001, |x| x.sum_over([0, 2]));
    assert_accurate(&[300_007, 5, 9], 9 * 300_007, |x| x.sum_over([0, 2]));
}

#[test]
fn a_combiner_that_adds() {
    assert_accurate(&[200_003], 200_003, |x| {
        let initial = [Array::scalar(0f32), Array::scalar(0f32)];
        let combine = |a: &[Array], b: &[Array]| Ok(vec![a[0].maximum(&b[0]), &b[1] + &a[1]]);
        tanjit::lax::reduce_with(&[x.clone(), x], &initial, &[0], combine).unwrap().remove(1)
    });
}

/// The sum of `w x` over the rows of `x`, as a scan.
fn weighted(w: &Array, x: &Array) -> Array {
    scan(|(), row: Array| ((), w * row), (), x).1.sum()
}

#[test]
fn the_gradient_of_what_a_scan_captures() {
    let slope = |x: &Array| grad(|w: &Array| weighted(w, x))(&x.at(0));
    assert_accurate(&[200_003], 200_003, |x| slope(&x));
    assert_accurate(&[20_011, 9], 20_011, |x| slope(&x));
    assert_accurate(&[5, 20_011], 20_011, |x| vmap(slope)(&x));
    let narrow = Array::ones(&[512], DType::BF16);
    assert_eq!(slope(&narrow), Array::scalar(512f32).astype(DType::BF16));
    let ones = Array::ones(&[1100], DType::F32);
    assert_eq!(grad(slope)(&ones), ones);
}

#[test]
fn a_product_with_a_long_inner_axis() {
    assert_accurate(&[130, 9_001], 9_001, |x| x.matmul(x.t().ones_like()));
}

/// The first two rows of `rows` zeros, after those of `x` are added to them in turn.
fn added_to_two_of(rows: usize, x: &Array) -> Array {
    let zeros = Array::zeros(&[&[rows], &x.shape()[1..]].concat(), x.dtype());
    zeros.update(Array::arange(x.shape()[0], DType::I32) % 2).add(x).at(..2)
}

#[test]
fn many_updates_to_one_element() {
    for rows in [2, 300_000] {
        assert_accurate(&[400_000], 200_000, |x| added_to_two_of(rows, &x));
        assert_accurate(&[100_000, 9], 50_000, |x| added_to_two_of(rows, &x));
    }
    assert_accurate(&[3, 100_000], 50_000, |x| vmap(|x: &Array| added_to_two_of(70_000, x))(&x));
}

#[test]
fn the_gradient_of_long_windows() {
    let pooled = |x: &Array| {
        x.convolve(Array::from(TERM).broadcast_to(&[4_000]), tanjit::Overlap::Valid).sum()
    };
    assert_accurate(&[8_001], 4_000, |x| grad(pooled)(&x).at(4_000));
}

/// Sums of f64 and of its complex type, whose terms come one by one.
#[test]
fn running_sums_and_scatters_of_doubles() {
    const TERMS: usize = 20_000;
    on_every_backend(|| {
        for term in [Array::scalar(0.1), Array::scalar(tanjit::Complex64::new(0.1, -0.7))] {
            let x = term.broadcast_to(&[TERMS]);
            let counts = Array::arange(TERMS, DType::F64) + 1.0;
            let halves = &term * (TERMS / 2) as f64;
            for (found, exact) in [
                (x.cumsum(0), &term * counts),
                (added_to_two_of(2, &x), halves.clone()),
                (added_to_two_of(TERMS, &x), halves),
            ] {
                let error = ((found - &exact) / exact).abs().max().item::<f64>();
                assert!(error <= 32.0 * f64::EPSILON, "{} is off by {error:e}", x.dtype());
            }
        }
    });
}

#[test]
fn careful_sums_keep_infinities_and_signed_zeros() {
    on_every_backend(|| {
        for dtype in [DType::F32, DType::F64] {
            let zeros = Array::scalar(-0.0).broadcast_to(&[3_000]).astype(dtype);
            let x = zeros.update(2_000).set(f64::INFINITY);
            let running = x.cumsum(0).astype(DType::F64).to_vec::<f64>();
            assert!(running[..2_000].iter().all(|sum| sum.to_bits() == (-0.0f64).to_bits()));
            assert!(running[2_000..].iter().all(|sum| *sum == f64::INFINITY));
            for rows in [3, 3_000] {
                let totals = zeros.at(..rows).update(Array::arange(3_000, DType::I32) % 2).add(&x);
                let totals = totals.at(..3).astype(DType::F64).to_vec::<f64>();
                let bits = Vec::from_iter(totals.into_iter().map(f64::to_bits));
                assert_eq!(bits, [f64::INFINITY, -0.0, -0.0].map(f64::to_bits));
            }
        }
    });
}

#[test]
fn a_scatter_into_private_copies_counts_the_base_and_each_update_once() {
    // No number of copies divides the updates, and the label 9 is out of range.
    let (updates, label) = (5003, |k: usize| k * k % 11);
    let labels = Array::from_fn(&[updates], |at| label(at[0]) as i32);
    let values = Array::from_fn(&[updates, 6], |at| (at[0] + at[1]) as f64);
    let total =
        |row, column| (0..updates).filter(move |k| label(*k) == row).map(move |k| k + column);
    let expected = Array::from_fn(&[7, 6], |at| 0.5 + total(at[0], at[1]).sum::<usize>() as f64);
    on_every_backend(|| {
        assert_eq!(Array::full(&[7, 6], 0.5).update(&labels).add(&values), expected)
    });
}
