//! Small decompositions and short sorts, which native code has no routine called for.

use tanjit::backend::{Native, with_backend};
use tanjit::lax::{self, Triangle};
use tanjit::linalg;
use tanjit::prelude::*;

use crate::support::{BACKENDS, sample};

/// Checks `f` against the interpreter, NaN for NaN, and tells how many routines it calls.
#[track_caller]
fn library_calls(f: impl Fn(&Array) -> Vec<Array> + Sync, x: &Array) -> usize {
    let function = jit(|x: Array| f(&x));
    let tolerance = if x.dtype() == DType::F32 { 1e-4 } else { 1e-12 };
    let expected = with_backend(&BACKENDS[0], || function.call(x));
    for backend in &BACKENDS[1..] {
        for (found, expected) in with_backend(backend, || function.call(x)).iter().zip(&expected) {
            assert_eq!(found.ty(), expected.ty());
            let agrees = |(a, b): (f64, f64)| {
                a == b
                    || a.is_nan() && b.is_nan()
                    || (a - b).abs() <= tolerance * b.abs().clamp(1.0, 1e9)
            };
            let mut pairs =
                found.scalars().zip(expected.scalars()).map(|(a, b)| (a.to_f64(), b.to_f64()));
            assert!(pairs.all(agrees), "found {found}, expected {expected}");
        }
    }
    let graph = function.lower(x).unwrap().expand().unwrap().graph;
    Native::new().unwrap().statistics(&graph).unwrap().library_calls
}

/// Well-conditioned matrices whose greatest elements are anywhere.
fn matrices(batch: &[usize], m: usize, n: usize) -> Array {
    let noise = (sample(&[batch, &[m, n]].concat()) * 97).sin();
    let rows = sample(&[batch, &[m]].concat()).argsort(-1).expand_dims(-1);
    noise + rows.equal(Array::arange(n, DType::I64)).astype(DType::F64) * 9
}

#[test]
fn lu_of_each_shape() {
    let lu = |a: &Array| lax::lu(a).unwrap().into();
    for (batch, m, n) in
        [(&[][..], 1, 1), (&[], 4, 4), (&[3], 2, 4), (&[11, 2], 3, 2), (&[65], 7, 8)]
    {
        for dtype in [DType::F32, DType::F64] {
            assert_eq!(library_calls(lu, &matrices(batch, m, n).astype(dtype)), 0);
        }
    }
    assert_eq!(library_calls(lu, &matrices(&[3], 7, 7)), 1);
}

#[test]
fn qr_of_each_shape_and_scale() {
    for (batch, m, n) in [(&[][..], 1, 1), (&[], 4, 4), (&[3], 2, 4), (&[65], 7, 5)] {
        for (dtype, scale) in [(DType::F32, 1e30), (DType::F32, 1e-30), (DType::F64, 1e-300)] {
            let qr = |a: &Array| {
                let [q, r] = lax::qr(a, false).unwrap();
                vec![q, r / scale]
            };
            assert_eq!(library_calls(qr, &(matrices(batch, m, n) * scale).astype(dtype)), 0);
        }
    }
    let deficient = Array::from([[0.0, 1.0, 2.0], [0.0, 3.0, 4.0], [0.0, 0.0, 0.0]]);
    assert_eq!(library_calls(|a| lax::qr(a, true).unwrap().into(), &deficient), 0);
}

#[test]
fn a_large_batch_repays_larger_matrices() {
    assert_eq!(library_calls(|a| lax::lu(a).unwrap().into(), &matrices(&[730], 9, 9)), 0);
}

#[test]
fn triangular_systems() {
    for (batch, m, n) in [(&[][..], 3, 1), (&[9], 4, 3), (&[2], 6, 33), (&[65], 5, 2)] {
        let all = |a: &Array| {
            let (a, sides) = (a + 20 * Array::eye(m, DType::F64), matrices(batch, m, n));
            let triangles =
                [Triangle::LOWER, Triangle::UPPER, Triangle::LOWER.unit(), Triangle::UPPER.unit()];
            triangles.map(|triangle| lax::triangular_solve(&a, &sides, triangle).unwrap()).into()
        };
        assert_eq!(library_calls(all, &(matrices(batch, m, m) / 9)), 0);
    }
}

#[test]
fn what_is_built_on_them() {
    let all = |a: &Array| {
        let definite = a.matmul(a.swapaxes(-1, -2));
        let slope = grad(|a: &Array| linalg::solve(a, &definite).square().sum())(a);
        vec![linalg::cholesky(&definite), linalg::inv(a), linalg::det(a) / 1e3, slope]
    };
    assert_eq!(library_calls(all, &matrices(&[19], 3, 3)), 0);
}

#[test]
fn singular_and_infinite_matrices() {
    let special = [0.0, 1.0, -2.0, f64::INFINITY, f64::NAN];
    let entry = |at: &[usize]| special[at[0] / 5usize.pow((2 * at[1] + at[2]) as u32) % 5];
    let all = |a: &Array| {
        let solved = lax::triangular_solve(a, &a.flip(-1), Triangle::UPPER).unwrap();
        lax::lu(a).unwrap().into_iter().chain([lax::cholesky(a).unwrap(), solved]).collect()
    };
    assert_eq!(library_calls(all, &Array::from_fn(&[625, 2, 2], entry)), 0);
}

#[test]
fn short_rows_are_sorted_stably() {
    for length in [1, 2, 5, 8] {
        let keys = (sample(&[19, length]) * 97).sin().round();
        assert_eq!(library_calls(|x| vec![x.argsort(-1), x.at(0).argsort(0)], &keys), 0);
    }
}

#[test]
fn a_choice_among_a_few_rows_is_clamped() {
    let axes = lax::IndexAxes {
        window: vec![2],
        collapsed: vec![1],
        indexed: vec![1],
        operand_batch: vec![0],
        indices_batch: vec![0],
    };
    for (rows, dtype) in [(1, DType::I32), (3, DType::I8), (4, DType::U64)] {
        let picks = (Array::arange(38, DType::I32) % 7 - 2).astype(dtype).reshape(&[19, 2, 1]);
        let pick = |x: &Array| vec![lax::gather(&(x * 2), &picks, &axes, &[1, 1, 2]).unwrap()];
        assert_eq!(library_calls(pick, &sample(&[19, rows, 2])), 0);
    }
}
