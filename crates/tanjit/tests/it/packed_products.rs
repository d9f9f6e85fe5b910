//! Products that become others: of narrow numbers packed into words, and of complex numbers' parts.

use tanjit::backend::with_backend;
use tanjit::lax::{DotDimensions, dot_general};
use tanjit::prelude::*;

use crate::support::{BACKENDS, sample};

/// Whole numbers from `-limit` to `limit`.
fn integers(shape: &[usize], limit: i64) -> Array {
    ((sample(shape) * 977).sin() * limit).round().astype(DType::I32)
}

fn axes(batch: [&[usize]; 2], summed: [&[usize]; 2]) -> DotDimensions {
    let [lhs_batch, rhs_batch] = batch.map(Vec::from);
    let [lhs_contracting, rhs_contracting] = summed.map(Vec::from);
    DotDimensions { lhs_batch, rhs_batch, lhs_contracting, rhs_contracting }
}

/// Checks the product against that of the same numbers in f64, where it must be exact.
#[track_caller]
fn check([a, b]: [Array; 2], axes: &DotDimensions, dtype: DType) {
    for backend in &BACKENDS[1..] {
        with_backend(backend, || {
            let exact = dot_general(&a.astype(DType::F64), &b.astype(DType::F64), axes, DType::F64);
            let exact = exact.unwrap().astype(if dtype.is_int() { DType::I64 } else { DType::F64 });
            let product = jit(|(a, b): (Array, Array)| dot_general(&a, &b, axes, dtype).unwrap());
            assert_eq!(product.call((&a, &b)), exact.astype(dtype), "{} by {}", a.ty(), b.ty());
        });
    }
}

#[test]
fn integers_of_either_sign() {
    let plain = axes([&[], &[]], [&[1], &[0]]);
    let batched = axes([&[1], &[0]], [&[3, 0], &[3, 1]]);
    let cases: [(_, [&[usize]; 2]); 3] = [
        (&plain, [&[17, 64], &[64, 70]]),
        (&plain, [&[16, 19], &[19, 16]]),
        (&batched, [&[17, 2, 18, 3], &[2, 17, 21, 3]]),
    ];
    for (axes, shapes) in cases {
        for dtypes in [
            [DType::I8; 2],
            [DType::U8; 2],
            [DType::I8, DType::U8],
            [DType::U8, DType::I8],
            [DType::I16; 2],
        ] {
            let operands = [0, 1].map(|k| integers(shapes[k], 32767).astype(dtypes[k]));
            check(operands.clone(), axes, DType::I32);
            check(operands, axes, dtypes[0]);
        }
    }
}

#[test]
fn complex_numbers() {
    let axes = axes([&[1], &[0]], [&[0], &[2]]);
    let [a, c] = [[97, 2, 99], [2, 101, 97]].map(|shape| integers(&shape, 9).astype(DType::F32));
    let [b, d] = [&a, &c].map(|x| x.flip(-1) + 1);
    let real = |x: &Array, y: &Array| dot_general(x, y, &axes, DType::F32).unwrap();
    let i = Array::scalar(tanjit::Complex64::I).astype(DType::C64);
    let found = dot_general(&(&a + &i * &b), &(&c + &i * &d), &axes, DType::C64).unwrap();
    assert_eq!(found.real(), real(&a, &c) - real(&b, &d));
    assert_eq!(found.imag(), real(&a, &d) + real(&b, &c));
}

#[test]
fn bf16_keeps_subnormal_operands_and_products() {
    let plain = axes([&[], &[]], [&[1], &[0]]);
    for exponents in [[0, 0], [-56, -56], [-70, -65], [-130, 40]] {
        let operand = |k: usize, shape| {
            (integers(shape, 7).astype(DType::F64) * 2f64.powi(exponents[k])).astype(DType::BF16)
        };
        check([operand(0, &[128, 131]), operand(1, &[131, 130])], &plain, DType::F32);
    }
}
