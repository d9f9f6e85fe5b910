//! What the scheduler decides for programs of each kind. Values are checked along the way.

use std::sync::Arc;

use tanjit::Stage;
use tanjit::backend::{Backend, Interpreter, Isa, Native, with_backend};
use tanjit::prelude::*;

use super::{NATIVES, compiled, samples};
use crate::support::{assert_within, sample};

/// The tree of loops on each instruction set.
fn schedules(f: impl Fn(&[Array]) -> Vec<Array> + Sync, inputs: &[Array]) -> Vec<String> {
    let function = jit(|inputs: Vec<Array>| f(&inputs));
    let lowered = function.lower(inputs.to_vec()).unwrap();
    NATIVES
        .iter()
        .map(|[native, ..]| (*lowered).explain(native, Stage::Schedule).unwrap())
        .collect()
}

/// Checks that every native backend gives the interpreter's bits, those of a NaN aside.
#[track_caller]
fn assert_exact(f: impl Fn(&[Array]) -> Vec<Array> + Sync, inputs: &[Array]) {
    let function = jit(|inputs: Vec<Array>| f(&inputs));
    let reference: Arc<dyn Backend> = Arc::new(Interpreter);
    let bits = |backend| {
        let results = with_backend(backend, || function.call(inputs.to_vec()));
        let bits = |x: f64| if x.is_nan() { None } else { Some(x.to_bits()) };
        Vec::from_iter(results.iter().flat_map(|x| x.astype(DType::F64).to_vec::<f64>()).map(bits))
    };
    let expected = bits(&reference);
    NATIVES.iter().flatten().for_each(|native| assert!(bits(native) == expected));
}

fn whole(shapes: &[&[usize]]) -> Vec<Array> {
    samples(shapes).iter().map(|x| (x * 4.0).round()).collect()
}

fn workspace(f: impl Fn(&[Array]) -> Vec<Array> + Sync, shapes: &[&[usize]]) -> usize {
    let inputs = Vec::from_iter(shapes.iter().map(|shape| Array::zeros(shape, DType::F32)));
    let function = jit(|inputs: Vec<Array>| f(&inputs));
    let graph = function.lower(inputs).unwrap().expand().unwrap().pruned().graph;
    let found = Native::new().unwrap().statistics(&graph).unwrap();
    found.workspace_bytes + found.scratch_bytes
}

#[test]
fn stages_say_what_is_computed_and_the_schedule_how() {
    let lowered = jit(|x: Array| x.exp().sum_over(1)).lower(sample(&[100, 64])).unwrap();
    let [stages, schedule] = [Stage::Stages, Stage::Schedule]
        .map(|stage| (*lowered).explain(&NATIVES[0][0], stage).unwrap());
    assert!(
        stages
            .contains("t2: f64[100] = fold {i0 < 100, i1 < 64 reduced}\n    t2[i0] <- t1[i0, i1]"),
        "{stages}"
    );
    assert!(!stages.contains("vector") && schedule.contains("  for i1 < 64 vector("), "{schedule}");
    assert!(schedule.contains("t2[i0] <- math.exp(t0[i0, i1])"), "{schedule}");
}

#[test]
fn a_product_runs_in_register_tiles_in_every_transposition() {
    for (left, right) in [(false, false), (false, true), (true, false), (true, true)] {
        let turned = |x: &Array, is_turned| if is_turned { x.t() } else { x.clone() };
        let product = |x: &[Array]| vec![turned(&x[0], left).matmul(turned(&x[1], right))];
        for text in schedules(product, &samples(&[&[300, 300], &[300, 300]])) {
            assert!(text.matches(" <- ").count() >= 4 && text.contains("tasks("), "{text}");
        }
        assert_exact(product, &whole(&[&[41, 41], &[41, 41]]));
    }
}

#[test]
fn a_deep_product_is_blocked_along_its_sum_and_counts_each_term_once() {
    let product = |x: &[Array]| vec![x[0].matmul(&x[1])];
    for terms in [20_011, 16_384] {
        let inputs =
            [Array::ones(&[13, terms], DType::F32), Array::arange(terms * 70, DType::I32) % 5];
        let b = inputs[1].astype(DType::F32).reshape(&[terms, 70]);
        let (inputs, expected) = ([inputs[0].clone(), b.clone()], b.sum_over(0));
        for text in schedules(product, &inputs) {
            assert!(!text.contains(&format!("< {terms}")), "{text}");
        }
        for native in NATIVES.iter().flatten() {
            assert_eq!(with_backend(native, || product(&inputs))[0].at(12), expected);
        }
    }
}

#[test]
fn a_product_takes_in_a_transpose_and_its_reader() {
    let step = |x: &[Array]| vec![&x[2] - 0.1 * x[0].t().matmul(&x[1]).t()];
    let found = compiled(step, samples(&[&[50, 70], &[50, 90], &[90, 70]]));
    assert!(found.kernels <= 2 && found.workspace_bytes < 90 * 70 * 8, "{found}");
}

#[test]
fn a_matrix_that_a_loop_does_not_change_is_packed_before_it() {
    let power = |x: &[Array]| vec![fori_loop(0, 9, |_, y: Array| y.matmul(x[1].t()).tanh(), &x[0])];
    let inputs = samples(&[&[12, 64], &[64, 64]]);
    for text in schedules(power, &inputs) {
        let (before, inside) = text.split_once(" in 0..9").unwrap();
        assert!(before.contains("= t1[") && !inside.contains("t1["), "{text}");
    }
    compiled(power, inputs);
}

#[test]
fn a_matrix_that_was_packed_before_a_loop_outlives_the_loop() {
    let power = |x: &[Array]| {
        let step = |y: &Array| y.matmul(x[1].t()).tanh();
        let grown = |y: Array| step(&y).matmul(&x[2]).sin().matmul(x[2].t()) / 64.0;
        vec![fori_loop(0, 5, |_, y| grown(y), &step(&x[0]))]
    };
    compiled(power, samples(&[&[12, 64], &[64, 64], &[64, 64]]));
}

#[test]
fn a_transpose_is_unrolled_into_blocks_and_misses_nothing() {
    let numbers = Array::arange(2 * 150 * 171, DType::I32).reshape(&[2, 150, 171]);
    let expected = Array::from_fn(&[171, 2, 150], |i| ((i[1] * 150 + i[2]) * 171 + i[0]) as i32);
    assert_eq!(numbers.transpose(&[2, 0, 1]), expected);
    let (symmetric, inputs) = (|x: &[Array]| vec![&x[0] + x[0].t()], samples(&[&[301, 301]]));
    let widest = schedules(symmetric, &inputs).pop().unwrap();
    assert!(widest.matches("] = ").count() >= 2, "{widest}");
    let found = compiled(symmetric, inputs);
    assert_eq!((found.kernels, found.workspace_bytes, found.scratch_bytes), (1, 0, 0));
}

#[test]
fn short_rows_run_side_by_side_in_the_lanes() {
    let softmax = |x: &[Array]| vec![x[0].exp() / x[0].exp().sum_over(keep(1))];
    for row in [3, 5, 9, 10] {
        let trees = schedules(softmax, &[sample(&[5003, row]).astype(DType::F32)]);
        let isas = Isa::ALL.iter().filter(|isa| isa.is_supported());
        // Turning rows into lanes pays where a row would leave many of them empty.
        for (isa, tree) in isas.zip(trees).filter(|(isa, _)| row + 3 < isa.vector_bytes() / 4) {
            let is_along_rows = tree.contains(&format!("< {row} vector("));
            assert!(tree.contains("vector(") && !is_along_rows, "on {isa}: {tree}");
        }
        compiled(softmax, samples(&[&[5003, row]]));
    }
}

#[test]
fn many_tiny_axes_become_a_few_long_loops() {
    let gate = |x: &[Array]| vec![einsum("ij,abcdejfghklm->abcdeifghklm", x)];
    let inputs = whole(&[&[2, 2], &[2; 12]]);
    for text in schedules(gate, &inputs) {
        assert!(text.lines().count() <= 16 && !text.contains("< 2 vector"), "{text}");
    }
    assert_exact(gate, &inputs);
}

#[test]
#[expect(clippy::reversed_empty_ranges, reason = "a negative end counts from the back")]
fn a_stencil_of_a_stencil_stores_only_tiles() {
    let laplacian = |x: &Array| {
        let inner = x.at((1..-1, 1..-1));
        x.at((2.., 1..-1)) + x.at((..-2, 1..-1)) + x.at((1..-1, 2..)) + x.at((1..-1, ..-2))
            - inner * 4.0
    };
    let found = compiled(|x| vec![laplacian(&laplacian(&x[0]))], samples(&[&[1003, 300]]));
    assert_eq!((found.kernels, found.workspace_bytes), (1, 0));
    assert!(found.scratch_bytes < 1003 * 300, "{found}");
}

#[test]
fn attention_and_its_gradient_never_store_the_scores() {
    let attention = |x: &[Array]| {
        let weights = x[0].matmul(x[1].t()).exp();
        (&weights / weights.sum_over(keep(1))).matmul(&x[2])
    };
    let (forward, shape) = (|x: &[Array]| vec![attention(x)], &[16_384, 64][..]);
    assert!(workspace(forward, &[shape; 3]) < 16_384 * 16_384 * 4 / 50);
    let backward = |x: &[Array]| grad(|x: &Vec<Array>| attention(x).square().sum())(&x.to_vec());
    assert!(workspace(backward, &[shape; 3]) < 16_384 * 16_384 * 4 / 5);
    let inputs = Vec::from_iter(samples(&[&[701, 16][..]; 3]).iter().map(|x| x * 0.5));
    assert!(compiled(forward, inputs.clone()).workspace_bytes < 701 * 701);
    compiled(backward, inputs);
}

#[test]
fn a_mask_that_stands_for_a_range_bounds_its_loop() {
    let window = |x: &[Array]| {
        let places = Array::arange(500, x[1].dtype());
        let inside = places.ge(&x[1]) & places.le(&x[2]);
        vec![where_(&inside, &x[0], 0.0).sum(), where_(&inside, &x[0], f64::NEG_INFINITY).max()]
    };
    let mut table = whole(&[&[500]])[0].to_vec::<f64>();
    (table[3], table[300], table[7]) = (f64::NAN, f64::INFINITY, -0.0);
    let table = Array::from(table);
    let bounds = [
        (10, 200),
        (7, 7),
        (0, 5),
        (200, 100),
        (-9, 2),
        (301, 9999),
        (4, i64::MAX),
        (i64::MIN, i64::MIN),
    ];
    for (low, high) in bounds {
        let inputs = [table.clone(), Array::scalar(low), Array::scalar(high)];
        assert_exact(window, &inputs);
        assert!(schedules(window, &inputs).iter().all(|text| text.contains(" part(")));
    }
}

#[test]
fn rows_that_a_mask_leaves_out_still_get_their_totals() {
    let rows = |x: &[Array]| {
        let kept = Array::arange(300, DType::I64).lt(&x[1]).reshape(&[300, 1]);
        vec![
            where_(&kept, &x[0], 0.0).sum_over(1),
            where_(&kept, &x[0], f64::NEG_INFINITY).max_over(1),
        ]
    };
    assert_exact(rows, &[whole(&[&[300, 70]]).remove(0), Array::scalar(100i64)]);
}

#[test]
fn a_product_with_a_mask_is_not_skipped() {
    let masked = |x: &[Array]| {
        vec![(Array::arange(500, DType::I64).lt(&x[1]).astype(DType::F64) * &x[0]).sum()]
    };
    let x = Array::from_fn(&[500], |i| if i[0] == 400 { f64::INFINITY } else { 1.0 });
    assert!(masked(&[x.clone(), Array::scalar(9i64)])[0].item::<f64>().is_nan());
    assert_exact(masked, &[x, Array::scalar(9i64)]);
}

#[test]
fn only_the_band_of_a_hessian_compares() {
    let loss = |x: &Array| (x.at(1..) - x.at(..-1).square()).square().sum();
    compiled(|x| vec![hessian(loss)(&x[0])], samples(&[&[131]]));
    let lowered = jit(hessian(loss)).lower(sample(&[131])).unwrap();
    let text = (*lowered).explain(&NATIVES[0][0], Stage::Kernels).unwrap();
    // The parts of a row: before the band, the band, and after it.
    let loops = text.split("fn @main").next().unwrap().split(" for ").skip(2);
    assert!(loops.map(|part| part.contains("==")).eq([false, true, false]), "{text}");
}

#[test]
fn a_few_long_rows_are_shared_among_many_tasks() {
    let normalized = |x: &[Array]| vec![x[0].exp() / x[0].exp().sum_over(keep(1))];
    let inputs = samples(&[&[5, 60_001]]);
    for text in schedules(normalized, &inputs) {
        let rows = text.lines().filter(|line| line.contains("< 60001"));
        assert!(
            rows.clone().count() > 0 && rows.clone().all(|row| row.contains("tasks(")),
            "{text}"
        );
    }
    compiled(normalized, inputs);
}

#[test]
fn a_loop_between_computed_bounds_counts_and_needs_no_clamps() {
    let triangle = |x: &[Array]| {
        let row =
            |j: Array, sum: Array| fori_loop(0i64, &j, |k, sum: Array| sum + x[0].at(&k), sum);
        vec![fori_loop(0i64, 40i64, row, Array::scalar(0.0))]
    };
    let inputs = whole(&[&[40]]);
    assert_exact(triangle, &inputs);
    for text in schedules(triangle, &inputs) {
        assert!(
            !text.contains("while") && !text.contains("min(") && !text.contains("select"),
            "{text}"
        );
    }
    let last =
        jit(|(start, end): (Array, Array)| while_loop(|i: &Array| i.lt(&end), |i| i + 1, start));
    for (start, end) in
        [(3, 9), (9, 3), (i64::MAX - 2, i64::MAX), (i64::MAX, i64::MIN), (0, 50_000_000)]
    {
        assert_eq!(
            last.call((Array::scalar(start), Array::scalar(end))).item::<i64>(),
            start.max(end)
        );
    }
}

#[test]
fn an_update_that_reads_only_what_it_replaces_is_in_place() {
    let leap = |x: &[Array]| {
        let step = |_, u: Array| u.update(1..).set(u.at(1..) + x[1].at(..-1));
        vec![fori_loop(0, 3, step, &x[0])]
    };
    assert_eq!(compiled(leap, samples(&[&[50, 30], &[50, 30]])).workspace_bytes, 0);
}

#[test]
fn a_batched_loop_keeps_its_tiles_under_the_gradient_of_a_shared_parameter() {
    let path = |rate: &Array, y: &Array| fori_loop(0, 9, |_, y: Array| (&y * rate).sin() + y, y);
    let slope = |x: &[Array]| {
        vec![grad(|rate: &Array| vmap(|y: &Array| path(rate, y))(&x[1]).sum())(&x[0])]
    };
    let inputs = samples(&[&[], &[1001]]);
    for text in schedules(slope, &inputs) {
        assert_eq!(text.matches("= tiles ").count(), 2, "{text}");
    }
    let each = vmap(|y: &Array| grad(|rate: &Array| path(rate, y))(&inputs[0]))(&inputs[1]);
    assert_within(&slope(&inputs)[0], each.sum(), 1e-10);
    compiled(slope, inputs);
}
