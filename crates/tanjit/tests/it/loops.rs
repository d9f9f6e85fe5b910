//! `scan`, `while_loop`, `fori_loop` and `checkpoint` against loops in Rust.

use tanjit::ErrorKind;
use tanjit::extend::Graph;
use tanjit::prelude::*;

use crate::support::*;

type State = (Array, Array, Array);

/// A step in which a derivative takes two rounds to reach the last carry.
fn step(w: &Array, (a, b, c): State, x: Array) -> (State, (Array, Array)) {
    (((&a * w.sin() + &x).tanh(), &a * 0.5, &b + c), (a * &x + b, x.gt(0.7).astype(DType::F64)))
}

fn start() -> State {
    (number(0.3), number(0.2), number(0.1))
}

fn summary((a, b, c): State, ys: (Array, Array)) -> Array {
    a + b * c + ((ys.0.square() + ys.1) * Array::from([1.0, 2.0, 3.0])).sum()
}

#[test]
fn scan_is_a_loop_under_every_transform() {
    on_every_backend(|| {
        for reverse in [false, true] {
            let scanned = |p: &Array| {
                let (w, xs) = (p.at(0), p.at(1..));
                let step = |state, x| step(&w, state, x);
                let (state, ys) =
                    if reverse { scan_reverse(step, start(), xs) } else { scan(step, start(), xs) };
                summary(state, ys)
            };
            let unrolled = |p: &Array| {
                let (mut state, mut ys) = (start(), vec![(number(0.0), number(0.0)); 3]);
                for row in if reverse { [2, 1, 0] } else { [0, 1, 2] } {
                    (state, ys[row]) = step(&p.at(0), state, p.at(row + 1));
                }
                let (first, second): (Vec<_>, Vec<_>) = ys.into_iter().unzip();
                summary(state, (stack(first, 0), stack(second, 0)))
            };
            assert_same_function(scanned, unrolled, &sample(&[2, 4]));
        }
    });
}

#[test]
fn loops_and_branches_nest() {
    on_every_backend(|| {
        let nested = |p: &Array| {
            let outer = |sum: Array, x: Array| {
                let inner =
                    |i: Array, y: Array| cond(i.equal(1), || &y * &x, || (&y + p.at(0)).sin());
                (fori_loop(0, 3, inner, sum), ())
            };
            scan(outer, p.at(1), p).0
        };
        let unrolled = |p: &Array| {
            p.unstack(0).iter().fold(p.at(1), |y, x| ((y + p.at(0)).sin() * x + p.at(0)).sin())
        };
        assert_same_function(nested, unrolled, &sample(&[2, 2]));
    });
}

#[test]
fn carries_may_swap_stay_or_be_overwritten() {
    on_every_backend(|| {
        let step = |[a, b, same, _]: [Array; 4]| [&b * &same, a.clone(), same, a.ones_like()];
        let start = |p: &Array| [p.clone(), p.square(), p.cos(), p.exp()];
        let total = |[a, b, c, d]: [Array; 4]| (a + 2 * b + 3 * c + 4 * d).sum();
        let looped = |p: &Array| total(fori_loop(0, 3, |_, state| step(state), start(p)));
        assert_same_function(looped, |p| total(step(step(step(start(p))))), &sample(&[2, 3]));

        let large = sample(&[300]);
        assert_close(looped(&large), total(step(step(step(start(&large))))));
        let counted = |(n, state): (Array, [Array; 4])| (n + 1, step(state));
        let (_, last) = while_loop(|(n, _)| n.lt(3), counted, (Array::from(0), start(&large)));
        assert_close(total(last), looped(&large));
    });
}

#[test]
fn a_scan_over_nothing_is_the_identity() {
    on_every_backend(|| {
        let (start, rows) = (Array::scalar(4f32), Array::zeros(&[0, 3], DType::F32));
        let run =
            |start: &Array| scan(|carry, row| (&carry * row.sum(), row * carry), start, &rows);
        assert_eq!(run(&start), (start.clone(), rows.clone()));
        assert_eq!(grad(|start| run(start).0)(&start), Array::scalar(1f32));
        assert_eq!(fori_loop(5, 2, |_, x| x * 2, &start), start);
    });
}

#[test]
fn a_carry_is_not_overwritten_while_a_product_reads_it() {
    on_every_backend(|| {
        let points = Array::from_fn(&[300, 2], |i| (2 * i[0] + i[1] + 1) as f32);
        let matrix = Array::from([[0f32, 1.0], [2.0, 1.0]]);
        let step = |points: Array| &points + vmap(|p: &Array| matrix.matmul(p))(&points);
        let expected = (0..5).fold(points.clone(), |points, _| step(points));
        assert_eq!(scan_steps(|points| (step(points), ()), &points, 5).0, expected);
    });
}

#[test]
fn a_scan_is_batched_along_any_axis_of_any_operand() {
    on_every_backend(|| {
        let f = |(w, h, xs): &State| scan(|h, x| ((w * &h + &x).sin(), (h, x)), h, xs);
        let (w, h, xs) = (sample(&[2]), sample(&[2]).cos(), sample(&[3, 2]));
        let shifts = [0.0, 0.1, 0.2, 0.3];
        for (moving, axis) in [(0, 1), (1, 0), (1, 1), (2, 0), (2, 1), (2, 2)] {
            let lanes = shifts.map(|shift| {
                let mut lane = [w.clone(), h.clone(), xs.clone()];
                lane[moving] = &lane[moving] + shift;
                lane
            });
            let (mut whole, mut axes) = (lanes[0].clone(), [None; 3]);
            whole[moving] = stack(lanes.iter().map(|lane| &lane[moving]), axis);
            axes[moving] = Some(axis);
            let found = vmap_axes(f, <(_, _, _)>::from(axes), 0)(&whole.into());
            for (i, lane) in lanes.into_iter().enumerate() {
                assert_close(tree::map(&found, |leaf| leaf.at(i)), f(&lane.into()));
            }
        }
    });
}

#[test]
fn a_plain_number_as_a_carry_takes_the_type_of_the_body() {
    on_every_backend(|| {
        let xs = Array::from([1f32, 2.0]);
        assert_eq!(scan(|sum, x| (sum + x, ()), Array::from(0), &xs).0, Array::scalar(3f32));
        assert_eq!(scan(|_, _| (Array::from(1.0), ()), xs.at(1), &xs).0, Array::scalar(1f32));
        let shift = |(a, _), x| ((&a + x, a), ());
        let (last, ()) = scan(shift, (Array::from(0.0), Array::from(0.0)), &xs);
        assert_eq!(last, (Array::scalar(3f32), Array::scalar(1f32)));
    });
}

/// The shapes of the stacked results of the first scan in a graph.
fn stacked(graph: &Graph) -> Vec<Vec<usize>> {
    let scan =
        graph.equations().iter().find(|equation| equation.primitive().name() == "scan").unwrap();
    let shapes =
        scan.outputs().iter().map(|&var| graph.var_type(var).array().unwrap().shape().to_vec());
    shapes.filter(|shape| shape.first() == Some(&7)).collect()
}

#[test]
fn reverse_mode_stacks_neither_invariants_nor_inputs() {
    let loss = |(w, h, xs): &State| scan(|h, x| (w.exp().matmul(h) * x, ()), h, xs).0.sum();
    let lowered = jit(grad(loss)).lower((sample(&[3, 3]), sample(&[3]), sample(&[7, 3]))).unwrap();
    // The carry and the product are needed; `w`, its exponential and the rows are at hand.
    assert_eq!(stacked(&lowered.graph), [[7, 3], [7, 3]], "{lowered}");
}

#[test]
fn what_is_not_used_leaves_the_loop() {
    let step = |(a, b): (Array, Array), x: Array| ((a.sin(), b.cos() + &x), x.exp());
    let lowered =
        jit(|x: Array| scan(step, (x.at(0), x.at(1)), x).0.0).lower(sample(&[7])).unwrap();
    assert!(primitives(&lowered.graph).ends_with(&["scan".into(), "sin".into()]), "{lowered}");

    let step = |(n, a, b): State| (n + 1, a.sin(), b.cos());
    let f = jit(|x: Array| while_loop(|(n, ..)| n.lt(3), step, (&x, &x, &x)).1);
    assert_eq!(
        primitives(&f.lower(number(0.0)).unwrap().graph),
        ["while", "compare", "add", "sin"]
    );
}

#[test]
fn checkpoint_changes_what_is_stored_and_no_result() {
    let layer = |x: &Array| (x.sin() * x).tanh().exp();
    let run =
        |layer: &dyn Fn(&Array) -> Array, x: &Array| scan_steps(|x| (layer(&x), ()), x, 7).0.sum();
    let stored = |layer: &(dyn Fn(&Array) -> Array + Sync)| {
        stacked(&jit(grad(|x: &Array| run(layer, x))).lower(sample(&[2])).unwrap().graph).len()
    };
    assert!(stored(&layer) >= 4);
    assert_eq!(stored(&checkpoint(layer)), 1);
    on_every_backend(|| {
        assert_same_function(|x| run(&checkpoint(layer), x), |x| run(&layer, x), &sample(&[2, 2]));
        let whole = checkpoint(|x: &Array| run(&|y| y.sin() * x, x));
        assert_same_function(whole, |x| run(&|y| y.sin() * x, x), &sample(&[2, 2]));
    });
}

/// Newton's iteration, which takes more steps for a larger `a`.
fn root(a: &Array) -> Array {
    while_loop(|x| (x * x - a).abs().gt(1e-12), |x| 0.5 * (&x + a / &x), a.ones_like())
}

#[test]
fn a_while_loop_has_forward_mode_and_stops_lane_by_lane() {
    on_every_backend(|| {
        let a = Array::from([2.0, 900.0, 0.25]);
        assert_close(vmap(root)(&a), a.sqrt());
        assert_within(vmap(jacfwd(root))(&a), 0.5 / a.sqrt(), 1e-9);
        assert_within(jvp(vmap(root), &a, a.ones_like()).1, 0.5 / a.sqrt(), 1e-9);
        let (value, slope) = tanjit::linearize(root, number(4.0));
        assert_within((value, slope(&number(1.0))), (number(2.0), number(0.25)), 1e-9);
    });
}

#[test]
fn reverse_mode_through_a_while_loop_points_to_scan() {
    on_every_backend(|| {
        assert_fails(ErrorKind::Unsupported, &["while_loop", "scan"], || grad(root)(&number(2.0)));
        // A loop that no cotangent has to cross is no obstacle.
        assert_close(grad(|x: &Array| x * root(&stop_gradient(x)))(&number(4.0)), number(2.0));
        let steps =
            |x: &Array| while_loop(|(x, _)| x.lt(8), |(x, n)| (x * 2, n + 1), (x, number(0.0))).1;
        assert_eq!(grad(|x: &Array| x * steps(x))(&number(1.0)), number(3.0));
    });
}

#[test]
fn one_map_batches_the_condition_and_another_the_body() {
    on_every_backend(|| {
        let power = |count: &Array, factor: &Array| {
            while_loop(|(n, _)| n.gt(0), |(n, y)| (n - 1, y * factor), (count, Array::scalar(1i64)))
                .1
        };
        let (counts, factors) = (Array::from([3i64, 0, 1]), Array::from([2i64, 3, 5]));
        let expected = Array::from([[8i64, 27, 125], [1, 1, 1], [2, 3, 5]]);
        assert_eq!(vmap(|n: &Array| vmap(|k: &Array| power(n, k))(&factors))(&counts), expected);
        assert_eq!(
            vmap(|k: &Array| vmap(|n: &Array| power(n, k))(&counts))(&factors),
            expected.t()
        );
    });
}

#[test]
fn fori_loop_takes_traced_bounds() {
    on_every_backend(|| {
        let sum = jit(|(start, end): (Array, Array)| {
            fori_loop(start, end, |i, sum| sum + i, Array::from(0))
        });
        assert_eq!(sum((Array::scalar(2i32), Array::scalar(6i32))), Array::scalar(14i32));
        assert_eq!(sum((Array::scalar(6i32), Array::scalar(2i32))), Array::scalar(0i32));
    });
}

#[test]
fn mistakes_name_the_loop() {
    let (x, xs) = (number(1.0), sample(&[3, 2]));
    assert_fails(ErrorKind::Type, &["scan", "carry", "f64[]", "f64[2]"], || {
        scan(|_, row| (row, ()), &x, &xs)
    });
    assert_fails(ErrorKind::Type, &["3 rows", "f64[2]"], || {
        scan(|c, _| (c, ()), &x, (&xs, xs.at(0)))
    });
    assert_fails(ErrorKind::Value, &["scan_steps"], || scan(|c, ()| (c, ()), &x, ()));
    assert_fails(ErrorKind::Type, &["structure"], || scan_steps(|_| (vec![], ()), vec![&x], 2));
    assert_fails(ErrorKind::Type, &["condition", "bool[]"], || {
        while_loop(|x| x.gt(0), |x| x - 1, &xs)
    });
    assert_fails(ErrorKind::Type, &["fori_loop", "integer"], || fori_loop(0, 2.5, |_, x| x, &x));
    for (start, end) in [(Array::scalar(0i8), 300.into()), ((-1).into(), Array::scalar(3u8))] {
        assert_fails(ErrorKind::Value, &["fori_loop", "fit"], || {
            fori_loop(start, end, |_, x| x, &x)
        });
    }
    assert_fails(ErrorKind::Tracer, &["`scan`"], || {
        scan(|c, row| (c + row.sum().item::<f64>(), ()), &x, &xs)
    });
}
