//! Exported control flow and float formats keep their values through text.

use std::sync::Arc;

use tanjit_array::stablehlo::{export, import};
use tanjit_array::{Array, control, lax};
use tanjit_core::{Closure, Interpreter, Type, trace, with_backend};
use tanjit_math::{DType, FloatFormat};

use super::on_each_backend;

fn traced(x: &Array, f: impl Fn(&Array) -> Vec<Array>) -> Closure {
    let types: [&Type; 1] = [x.value().ty()];
    let results =
        |x: &[_]| f(&Array::from_value(Clone::clone(&x[0]))).into_iter().map(Array::into_value);
    trace("test", types, |x| Ok(results(x).collect())).unwrap()
}

fn through_text(x: &Array, f: impl Fn(&Array) -> Vec<Array>) -> Vec<Array> {
    import(&export(&traced(x, f)).unwrap()).unwrap().call(std::slice::from_ref(x)).unwrap()
}

#[test]
fn scans_come_back_as_scans() {
    let weights = Array::from([1.0, 10.0]);
    let step = |sum: Array, row: Array| (&sum + (&row * &weights).sum(), sum * row);
    let both_ways = |x: &Array| {
        let (total, forward) = control::scan(step, Array::scalar(1.0), x);
        let (_, backward) = control::scan_reverse(step, &total, x);
        vec![total, forward, backward]
    };
    let x = Array::from([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]);
    on_each_backend(|| {
        for x in [&x, &Array::zeros(&[0, 2], DType::F64)] {
            assert_eq!(through_text(x, both_ways), both_ways(x));
        }
    });
    let graph = import(&export(&traced(&x, both_ways)).unwrap()).unwrap().closure().pruned().graph;
    assert!(
        !graph.to_string().contains("while") && !graph.to_string().contains("dynamic"),
        "{graph}"
    );
}

#[test]
fn a_recomputation_stays_apart() {
    let x = Array::from([1.0, 2.0]);
    let slope = tanjit_core::grad(control::checkpoint(|x: &Array| x.sum().sin()));
    let function = import(&export(&traced(&x, |x| vec![slope(x)])).unwrap()).unwrap();
    assert!(function.closure().pruned().graph.to_string().contains("optimization_barrier"));
}

#[test]
fn loops_and_branches_keep_their_meaning() {
    let f = |n: &Array| {
        let power =
            control::while_loop(|x: &Array| x.lt(100), |x| x * (n * n + 2), Array::scalar(1));
        vec![control::switch(n, &[&|| -&power, &|| &power + n, &|| &power * 2])]
    };
    on_each_backend(|| {
        for (n, expected) in [(-1, -243), (0, -128), (1, 244), (7, 5202)] {
            assert_eq!(through_text(&Array::scalar(n), f), [Array::scalar(expected)]);
        }
    });
}

#[test]
fn a_format_that_stablehlo_lacks_keeps_its_subnormals_and_its_overflow() {
    let dtype = DType::Float(FloatFormat::new(3, 3).unwrap());
    let f = |x: &Array| {
        let x = x.astype(dtype);
        vec![(&x * &x).astype(DType::F64), (&x / 3.0 + &x).astype(DType::F64)]
    };
    let x: Array = (-1100..1100).map(|k| f64::from(k) / 64.0).collect();
    let exported = through_text(&x, f);
    assert_eq!(exported, f(&x));
    let squares = exported[0].to_vec::<f64>();
    assert!(squares.contains(&f64::INFINITY) && squares.contains(&(1.0 / 32.0)));
}

#[test]
fn a_format_that_stablehlo_lacks_keeps_its_encoding() {
    let all: Array = (0..=u16::MAX).step_by(31).chain([0x8000, 0x7E00, 0xFE00]).collect();
    for (p, e) in [(9, 6), (4, 11)] {
        let dtype = DType::Float(FloatFormat::new(p, e).unwrap());
        let f = |bits: &Array| {
            let x = bits.bitcast(dtype);
            // A NaN may lose its payload.
            let x = tanjit_array::where_(x.is_nan(), 1, &x);
            vec![x.astype(DType::F64).bitcast(DType::U64), (-x).bitcast(DType::I16)]
        };
        assert_eq!(through_text(&all, f), f(&all));
    }
}

#[test]
fn arithmetic_in_a_format_close_to_f64_rounds_once() {
    let mut state = 1u64;
    let mut next = || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        state
    };
    // Exponents from -8 to 7, so that the narrowest format has subnormal results.
    let bits = (0..900).map(|_| next() >> 8 & ((1 << 56) - 1)).map(|x| x + (1015 << 52));
    let x = bits.collect::<Array>().reshape(&[3, 300]);
    for (p, e) in [(50, 8), (51, 4), (52, 4), (51, 11)] {
        let dtype = DType::Float(FloatFormat::new(p, e).unwrap());
        let f = |bits: &Array| {
            let [a, b, c] = [0, 1, 2].map(|k| bits.at(k).bitcast(DType::F64).astype(dtype));
            let (fused, long) = (lax::fma(&a, &b, &c).unwrap(), bits.at(0).astype(dtype));
            let results = [&a + &b, &a - &b, &a * &b, &a / -&b, a.sqrt(), fused, long];
            results.iter().map(|y| y.astype(DType::F64).bitcast(DType::U64)).collect::<Vec<_>>()
        };
        let expected = with_backend(&(Arc::new(Interpreter) as _), || f(&x));
        for (k, (found, expected)) in through_text(&x, f).iter().zip(expected).enumerate() {
            assert_eq!(*found, expected, "result {k} in {dtype}");
        }
    }
}
