//! What the native backend makes of large programs: their structure, and that their values hold.

use std::sync::{Arc, LazyLock};

use tanjit::backend::{Backend, Interpreter, with_backend};
use tanjit::prelude::*;
use tanjit_cpu::{Isa, Native, Statistics};

use crate::support::{assert_within, sample};

/// For each instruction set here, the backend with 1, 2 and 7 threads.
static NATIVES: LazyLock<Vec<[Arc<dyn Backend>; 3]>> = LazyLock::new(|| {
    let with =
        |isa, threads| Arc::new(Native::with_isa(isa).unwrap().threads(threads).unwrap()) as _;
    let supported = Isa::ALL.iter().filter(|isa| isa.is_supported());
    supported.map(|isa| [1, 2, 7].map(|threads| with(*isa, threads))).collect()
});

/// Checks the fused program against its operations run one by one, and that the number of threads
/// changes no bit.
#[track_caller]
fn compiled(f: impl Fn(&[Array]) -> Vec<Array> + Sync, inputs: Vec<Array>) -> Statistics {
    let (expected, function) = (f(&inputs), jit(|inputs: Vec<Array>| f(&inputs)));
    for backends in &*NATIVES {
        let [one, two, seven] =
            backends.each_ref().map(|backend| with_backend(backend, || function.call(&inputs)));
        assert_within(&one, &expected, if inputs[0].dtype().is_int() { 0.0 } else { 1e-9 });
        assert!(one == two && one == seven, "the result depends on the number of threads");
    }
    let graph = function.lower(&inputs).unwrap().expand().unwrap().pruned().graph;
    Native::new().unwrap().statistics(&graph).unwrap()
}

fn samples(shapes: &[&[usize]]) -> Vec<Array> {
    shapes.iter().zip(1..).map(|(shape, k)| (sample(shape) * k).sin()).collect()
}

#[test]
fn a_value_and_its_gradient_are_one_kernel() {
    let total = |x: &Array| (x * (x + 0.04 * x.powi(3)).tanh()).sum();
    let found =
        compiled(|x| <[_; 2]>::from(value_and_grad(total)(&x[0])).into(), samples(&[&[50_021]]));
    assert_eq!((found.kernels, found.parallel_kernels, found.scratch_bytes), (1, 1, 0));
    assert!(found.workspace_bytes < 1 << 14, "{found}");
}

#[test]
fn a_layer_norm_and_its_gradient_pass_over_the_rows_once() {
    let loss = |x: &Vec<Array>| {
        let centred = &x[0] - x[0].mean_over(keep(1));
        let scale = (centred.square().mean_over(keep(1)) + 1e-5).rsqrt();
        (centred * scale * &x[1] + &x[2]).powi(3).sum()
    };
    let found = compiled(|x| grad(loss)(&x.to_vec()), samples(&[&[301, 203], &[203], &[203]]));
    assert_eq!((found.kernels, found.parallel_kernels), (1, 1));
    assert!(found.workspace_bytes + found.scratch_bytes < 301 * 203, "{found}");
}

#[test]
fn pairs_of_points_are_never_stored() {
    let energy = |points: &Array| {
        let gaps = points.expand_dims(1) - points.expand_dims(0);
        (gaps.square().sum_over(2) + 1.0).recip().sum()
    };
    let found = compiled(|x| vec![grad(energy)(&x[0])], samples(&[&[203, 3]]));
    assert!(found.workspace_bytes + found.scratch_bytes < 203 * 203 * 2, "{found}");
}

#[test]
fn rearranging_costs_no_pass_over_memory() {
    let f = |x: &[Array]| vec![x[0].reshape(&[40, 60]).t().flip(0).at((1.., ..30)).exp()];
    let found = compiled(f, samples(&[&[4, 10, 60]]));
    assert_eq!((found.kernels, found.workspace_bytes), (1, 0));
}

#[test]
fn a_stencil_of_stencils_does_not_blow_up() {
    let blur = |x: Array, _| (x.at(2..) + x.at(..-2) + x.at(1..).at(..-1)) / 3.0;
    let found = compiled(|x| vec![(0..30).fold(x[0].clone(), blur)], samples(&[&[1000]]));
    // Two rows, and a cache line for what passes between the program's functions.
    assert!(found.kernels <= 30 && found.workspace_bytes <= 2 * 8000 + 64, "{found}");
}

#[test]
fn a_product_stores_nothing_but_packed_panels() {
    let f = |x: &[Array]| {
        vec![x[0].t().matmul(x[1].t()), x[0].at((5.., 1..)).matmul(x[0].at((..130, ..)))]
    };
    let found = compiled(f, samples(&[&[150, 131], &[260, 150]]));
    assert_eq!((found.kernels, found.parallel_kernels, found.workspace_bytes), (2, 2, 0));
}

#[test]
fn a_product_takes_in_a_transpose_and_a_cheap_reader() {
    let step = |x: &[Array]| vec![&x[2] - 0.1 * x[0].t().matmul(&x[1]).t()];
    let found = compiled(step, samples(&[&[50, 70], &[50, 90], &[90, 70]]));
    assert!(found.kernels == 2 && found.workspace_bytes < 90 * 70 * 8, "{found}");
}

#[test]
fn a_banded_hessian_is_filled_and_then_corrected() {
    let loss = |x: &Array| (x.at(1..) - x.at(..-1).square()).square().sum();
    compiled(|x| vec![hessian(loss)(&x[0])], samples(&[&[131]]));
    let lowered = jit(hessian(loss)).lower(sample(&[131])).unwrap();
    let text = (*lowered).explain(&NATIVES[0][0], tanjit::Stage::Kernels).unwrap();
    let rows = text.split("0..131 vectorized").skip(1).map(|rest| rest.split('}').next().unwrap());
    assert!(rows.clone().count() > 0 && !rows.clone().any(|row| row.contains("==")), "{text}");
}

#[test]
fn a_batched_loop_runs_tile_by_tile() {
    let orbit = |(y, k): &(Array, Array)| {
        let step = |(y, t): (Array, Array), _: Array| {
            let y = stack([y.at(1).sin(), y.at(0) * k + &t, y.sum() * 0.3], 0);
            ((y.clone(), t + 0.1), y)
        };
        scan(step, (y, Array::scalar(0.0)), Array::arange(20, DType::I32))
    };
    let f = |x: &[Array]| {
        let ((last, _), path) = vmap(orbit)(&(x[0].clone(), x[1].clone()));
        vec![last, path]
    };
    let found = compiled(f, samples(&[&[1001, 3], &[1001]]));
    assert!(found.kernels <= 3 && found.scratch_bytes > 0, "{found}");
    let (y, k) = (sample(&[1001, 3]), sample(&[1001]));
    let paths = f(&[y.clone(), k.clone()]);
    for lane in [0, 63, 64, 990, 1000] {
        let ((last, _), path) = orbit(&(y.at(lane), k.at(lane)));
        assert_within((paths[0].at(lane), paths[1].at(lane)), (last, path), 1e-12);
    }
}

#[test]
fn a_tile_stops_with_its_own_lanes_only_if_they_then_rest() {
    let (is_odd, x) = (|n: &Array| (n & 1).equal(1), Array::arange(5000, DType::I32) + 1);
    let collatz = |(n, k): (Array, Array)| (where_(is_odd(&n), &n * 3 + 1, &n >> 1), k + 1);
    let steps =
        |n: &Array| while_loop(|(n, _): &(Array, Array)| n.gt(1), collatz, (n, n.zeros_like())).1;
    let found = compiled(|x| vec![vmap(steps)(&x[0])], vec![x.clone()]);
    assert!(found.parallel_kernels == 1 && found.workspace_bytes < 2 * 5000 * 4, "{found}");
    let count = |n: i32| {
        std::iter::successors(Some(n), |&n| {
            (n > 1).then_some(if n % 2 == 1 { 3 * n + 1 } else { n / 2 })
        })
    };
    assert_eq!(
        vmap(steps)(&x),
        Array::from_fn(&[5000], |i| count(i[0] as i32 + 1).count() as i32 - 1)
    );

    // Here every lane goes on until the last has stopped.
    let together = while_loop(|x: &Array| x.gt(0).any(), |x| x - 100, &x);
    assert_eq!(together, &x - 5000);
    let other_flag =
        while_loop(|x: &Array| x.gt(0).any(), |x| where_(x.gt(-150), &x - 100, &x), &x);
    assert_eq!(other_flag.at(0).item::<i32>(), -199);
}

#[test]
fn a_long_program_is_cut_into_functions() {
    let f = |x: &[Array]| {
        let step = |(a, b): (Array, Array), _| ((&a * &x[0]).tanh() + &b, a);
        let unrolled = |state| (0..400).fold(state, step);
        let (a, b) =
            fori_loop(0, 2, |_, state| unrolled(state), unrolled((x[1].clone(), x[0].clone())));
        vec![a * &x[2], b]
    };
    let inputs = samples(&[&[], &[], &[50]]);
    compiled(f, inputs.clone());
    let lowered = jit(|x: Vec<Array>| f(&x)).lower(&inputs).unwrap();
    let text = (*lowered).explain(&NATIVES[0][0], tanjit::Stage::Kernels).unwrap();
    let longest = text.split("\nfn ").map(|function| function.lines().count()).max().unwrap();
    assert!(longest < text.lines().count() / 4, "{longest} of {} lines", text.lines().count());
}

#[test]
fn tiled_products_match_the_interpreter_at_every_edge() {
    let reference: Arc<dyn Backend> = Arc::new(Interpreter);
    for (m, k, n) in [(2, 70, 9), (7, 5, 33), (13, 17, 6), (25, 9, 70), (5, 11, 19), (2, 2100, 6)] {
        for dtype in
            [DType::I32, DType::I64, DType::F32, DType::F64, DType::C64, DType::C128, DType::BF16]
        {
            let whole = |x: &Array| {
                if dtype.is_complex() { complex(x, x.flip(-1)) } else { x.clone() }.astype(dtype)
            };
            let x: Vec<_> =
                samples(&[&[2, m, k], &[n, k]]).iter().map(|x| whole(&(x * 4.0).round())).collect();
            let product = jit(|x: Vec<Array>| {
                (x[0].matmul(x[1].t()), x[0].matmul(stack([x[1].t(), -x[1].t()], 0)))
            });
            let expected = with_backend(&reference, || product.call(&x));
            for [native, ..] in &*NATIVES {
                assert_within(with_backend(native, || product.call(&x)), &expected, 0.0);
            }
        }
    }
}

#[test]
fn a_loop_over_tiny_arrays_needs_no_memory() {
    let f = |x: &[Array]| {
        let step = |y: Array, t: Array| (x[1].matmul(&y).tanh() + t, y);
        <[_; 2]>::from(scan(step, &x[0], &x[2])).into()
    };
    assert_eq!(compiled(f, samples(&[&[3], &[3, 3], &[500]])), Statistics::default());
}

#[test]
fn a_carry_is_updated_in_place() {
    let f = |x: &[Array]| {
        let swap_rows = |i: Array, table: Array| {
            let (upper, lower) = (table.at(&i), table.at(&i + 7));
            table.update(&i).set(lower * 2.0).update(i + 7).set(upper)
        };
        vec![fori_loop(0, 90, swap_rows, &x[0])]
    };
    let found = compiled(f, samples(&[&[100, 50]]));
    assert!(found.workspace_bytes <= 4 * 50 * 8, "{found}");
}

#[test]
fn a_branch_updates_a_carry_in_place() {
    let f = |x: &[Array]| {
        let step = |i: Array, table: Array| {
            let twice = || table.update(&i).add(1.0).update(0).mul(0.5);
            cond(x[1].at(&i).gt(0.6), twice, || table.clone())
        };
        vec![fori_loop(0, 100, step, &x[0])]
    };
    assert_eq!(compiled(f, samples(&[&[100, 50], &[100]])).workspace_bytes, 0);
}

#[test]
fn nested_branches_update_a_carry_in_place() {
    let f = |x: &[Array]| {
        let step = |i: Array, table: Array| {
            let above = |limit: f64| x[1].at(&i).gt(limit);
            let inner = || cond(above(0.9), || table.update(&i).add(1.0), || table.clone());
            let middle = || cond(above(0.7), inner, || table.update(1).set(3.0));
            cond(above(0.4), || middle().update(0).mul(0.5), || table.clone())
        };
        vec![fori_loop(0, 100, step, &x[0])]
    };
    assert_eq!(compiled(f, samples(&[&[100, 50], &[100]])).workspace_bytes, 0);

    let both = |x: &[Array]| {
        let (table, taken) = (x[0].exp(), x[0].sum().gt(0));
        let inner = || cond(x[0].at(0).gt(0), || table.update(1).set(5.0), || table.clone());
        vec![cond(taken, || inner().update(2).add(table.at(1)), || table.clone())]
    };
    compiled(both, samples(&[&[99]]));
}

#[test]
fn loops_under_a_branch_update_in_place_and_nest_in_swapped_ones() {
    let guarded = |i: &Array, table: &Array| {
        let inner = || fori_loop(0, 3, |j, table: Array| table.update(j + i).add(1.0), table);
        cond((i & 1).equal(0), inner, || table.clone())
    };
    let in_place = |x: &[Array]| vec![fori_loop(0, 9, |i, table| guarded(&i, &table), &x[0])];
    assert_eq!(compiled(in_place, samples(&[&[100]])).workspace_bytes, 0);

    let step = |i: Array, table: Array| guarded(&i, &table.flip(0));
    let x = sample(&[100]);
    assert_eq!(fori_loop(0, 9, step, &x), (0..9).fold(x.clone(), |table, i| step(i.into(), table)));
    let step = |_, table: Array| {
        fori_loop(0, 3, |j, table: Array| table.update(j).mul(2.0), table.flip(0))
    };
    assert_eq!(fori_loop(0, 3, step, &x), (0..3).fold(x, |table, i| step(i.into(), table)));
}

#[test]
fn reading_the_old_array_after_an_update_copies_nothing() {
    let exchange = |i: Array, s: Array| s.update(&i).set(s.at(&i * 2)).update(&i * 2).set(s.at(i));
    let x = sample(&[100]);
    assert_eq!(
        fori_loop(0, 40, exchange, &x),
        (0..40).fold(x.clone(), |s, i| exchange(i.into(), s))
    );
    assert_eq!(compiled(|x| vec![fori_loop(0, 40, exchange, &x[0])], vec![x]).workspace_bytes, 0);
}

#[test]
fn a_gather_from_computed_elements_takes_computed_indices() {
    let f = |x: &[Array]| {
        let k = Array::arange(40, DType::I32);
        let indices = [
            &k * 7 % 40,
            (x[1].abs() * 80.0).astype(DType::I32) % 40,
            k.reshape(&[5, 8]).t().flatten(),
        ];
        indices.into_iter().zip(2..).map(|(index, scale)| (&x[0] * scale).at(index)).collect()
    };
    compiled(f, samples(&[&[40], &[40]]));
}

#[test]
fn a_branch_leaves_alone_what_another_result_needs() {
    let f = |x: &[Array]| {
        let (table, taken) = (x[0].exp(), x[0].sum().gt(0));
        let versions = || {
            let first = table.update(1).set(5.0);
            (first.update(2).set(6.0), first)
        };
        let (a, b) = cond(&taken, versions, || (table.clone(), table.clone()));
        let (c, d) = cond(&taken, || (a.update(3).set(7.0), a.flip(0)), || (a.clone(), b.clone()));
        let (e, f) = cond(&taken, || (c.clone(), c.clone()), || (c.clone(), d.clone()));
        vec![e.update(4).set(8.0), f, d, b]
    };
    compiled(f, samples(&[&[99]]));
    compiled(f, vec![-sample(&[99])]);
}

#[test]
fn a_large_transpose_goes_by_squares_and_misses_nothing() {
    let numbers = Array::arange(2 * 150 * 171, DType::I32).reshape(&[2, 150, 171]);
    let expected = Array::from_fn(&[171, 2, 150], |i| ((i[1] * 150 + i[2]) * 171 + i[0]) as i32);
    assert_eq!(numbers.transpose(&[2, 0, 1]), expected);
    let found = compiled(|x| vec![&x[0] + x[0].t()], samples(&[&[301, 301]]));
    assert_eq!((found.kernels, found.workspace_bytes, found.scratch_bytes), (1, 0, 32 * 32 * 8));
}

#[test]
fn an_elementwise_carry_is_stepped_in_place() {
    let step = |(q, p): (Array, Array)| (&q + 0.1 * &p, &p - 0.1 * (q + 0.1 * &p).sin());
    let f = |x: &[Array]| {
        <[_; 2]>::from(fori_loop(0, 3, |_, state| step(state), (&x[0], &x[1]))).into()
    };
    let x = samples(&[&[30, 50], &[30, 50]]);
    assert_within(
        f(&x),
        <Vec<_>>::from(<[_; 2]>::from(step(step(step((x[0].clone(), x[1].clone())))))),
        0.0,
    );
    assert!(compiled(f, x).workspace_bytes <= 2 * 12_032);
    let alone = |x: &[Array]| vec![fori_loop(0, 9, |_, y: Array| (&y * y.sum()).sin(), &x[0])];
    assert!(compiled(alone, samples(&[&[1000]])).workspace_bytes <= 64);
}

#[test]
fn carries_swap_their_buffers() {
    let step = |(older, newer): (Array, Array)| (newer.clone(), newer.roll(1, 0) - older);
    for count in [1, 2, 3, 10] {
        let looped = |x: &[Array]| fori_loop(0, count, |_, state| step(state), (&x[0], &x[1]));
        let x = samples(&[&[1000], &[1000]]);
        assert_eq!(
            looped(&x),
            (0..count).fold((x[0].clone(), x[1].clone()), |state, _| step(state))
        );
        let found = compiled(|x| vec![looped(x).1], x);
        assert!(found.workspace_bytes <= 3 * 8000, "{found}");
    }
}

#[test]
fn an_array_that_is_still_needed_is_not_overwritten() {
    let f = |x: &[Array]| {
        let squares = x[0].square();
        let shifted = squares.update(1..).add(squares.at(..-1));
        vec![shifted.update(3).set(0.0), shifted, squares.at(2..9).flip(0)]
    };
    compiled(f, samples(&[&[777]]));
}

/// One step of a random program over integers, whose arithmetic is exact in any order.
fn random_step(choice: u64, x: &Array, y: &Array) -> Array {
    let (rank, pick) = (x.ndim() as u64, choice / 16);
    let axis = (pick % rank) as isize;
    match choice % 16 {
        0 => x * y + 1,
        1 => (x * 3).at((Array::arange(x.shape()[0], DType::I32) * 7 + y.max()) % x.shape()[0]),
        2 => x - y.sum_over(keep(axis)),
        3 => x ^ y.max_over(keep(axis)),
        4 => x + y.sum_over(keep(&[0, -1][..rank.min(2) as usize])),
        5 => x * 3 + y.sum(),
        6 => x + y.flip(axis),
        7 => x - y.roll(pick as isize % 5, axis),
        8 => x + y.t().reshape(x.shape()),
        9 => x.update(1..).add(y.at(..-1)),
        10 => x.update(y.flatten().at(..5).abs() % x.shape()[0]).max(y.at(-1)),
        11 => x + y.cumsum(axis).astype(x.dtype()),
        12 => {
            fori_loop(
                0,
                3,
                |_, (a, b): (Array, Array)| (&b * 5, a + b.min_over(keep(axis))),
                (x, y),
            )
            .1
        }
        13 => cond((y.sum() & 1).equal(0), || x.update(0).set(7), || x - y),
        14 => scan(|total: Array, row: Array| (&total + &row, total * row), y.at(0), x).1,
        _ => where_(x.lt(y), x.argmax_over(keep(axis)).astype(x.dtype()), y),
    }
    .astype(x.dtype())
}

#[test]
fn random_programs_over_large_arrays_keep_their_values() {
    const SHAPES: [&[usize]; 8] = [
        &[70_001],
        &[260, 260],
        &[9000, 3],
        &[3, 9001],
        &[2, 70, 131],
        &[1500, 2, 2],
        &[700, 5, 9],
        &[6, 4],
    ];
    let seeds = std::env::var("TANJIT_SEEDS").map_or(32, |count| count.parse().unwrap());
    let mut parallel = 0;
    for seed in 0..seeds {
        println!("seed {seed}");
        let program = |inputs: &[Array]| {
            let (mut state, mut made) = (seed as u64, inputs.to_vec());
            for _ in 0..8 {
                state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
                let recent =
                    |bits: u64| &made[made.len() - 1 - (bits as usize % 3).min(made.len() - 1)];
                made.push(random_step(state >> 40, recent(state >> 20), recent(state >> 30)));
            }
            vec![made[4].clone(), made[9].clone()]
        };
        let shape = SHAPES[seed % SHAPES.len()];
        let inputs =
            samples(&[shape, shape]).iter().map(|x| (x * 1e6).astype(DType::I32)).collect();
        parallel += compiled(program, inputs).parallel_kernels;
    }
    assert!(parallel > 0, "no program was large enough for threads");
}
