//! Loops over a batch that run tile by tile.

use std::cell::Cell;

use tanjit::backend::with_backend;
use tanjit::prelude::*;
use tanjit::{Error, ErrorKind, with_interrupt};

use super::{NATIVES, compiled, samples};
use crate::support::{assert_within, sample};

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

/// The result of `f`, whose loop should take a few steps.
fn finish(f: impl FnOnce() -> Array) -> Array {
    let polls = Cell::new(0);
    let check = || match polls.replace(polls.get() + 1) {
        0..1000 => Ok(()),
        _ => Err(Error::new(ErrorKind::Interrupted, "the loop does not end")),
    };
    with_interrupt(check, f)
}

fn climb(x: &Array) -> Array {
    x + x.exp().sum() + x.square().sum()
}

#[test]
fn a_lane_whose_sum_is_within_rounding_of_its_limit_moves_or_finishes() {
    // The weights are all 1. What is made of them alone leaves the loop.
    let totals: [fn(&Array, &Array) -> Array; 5] = [
        |x, _| x.sum(),
        |x, weights| (x * weights.max()).sum(),
        |x, weights| (x * x.matmul(weights.diag()).is_finite()).sum(),
        |x, _| (x * x.cumsum(0).at(-1).is_finite()).sum(),
        |x, _| fori_loop(0, 5, |_, sum: Array| sum.maximum(-1e30), x.sum()),
    ];
    let weights = Array::ones(&[1000], DType::F32);
    for (total, lanes) in totals.iter().flat_map(|total| [3, 16, 70].map(|lanes| (total, lanes))) {
        let x = (sample(&[lanes, 1000]) - 0.7).astype(DType::F32);
        let totals = |x: &Array| vmap(|x: &Array| total(x, &weights))(x);
        let mapped = vmap(|(x, limit): &(Array, Array)| {
            while_loop(|x: &Array| total(x, &weights).lt(limit), |x| climb(&x), x)
        });
        let differentiated = |(x, limit): &(Array, Array)| {
            jvp(|x: &Array| mapped(&(x.clone(), limit.clone())), x, x).0
        };
        let as_in_jax = |(x, limit): &(Array, Array)| {
            let running = |x: &Array| totals(x).lt(limit);
            let body = |x: Array| where_(running(&x).reshape(&[lanes, 1]), vmap(climb)(&x), &x);
            while_loop(|x: &Array| running(x).any(), body, x)
        };
        for [native, ..] in &*NATIVES {
            with_backend(native, || {
                let limit = totals(&x).next_after(f32::INFINITY);
                for f in [&mapped as &(dyn Fn(&_) -> _ + Sync), &differentiated, &as_in_jax] {
                    let found = finish(|| jit(|pair| f(&pair)).call((&x, &limit)));
                    assert!(found.sum_over(1).gt(&limit - 1e-2).all().item::<bool>());
                }
            });
        }
    }
}

#[test]
fn a_lane_at_a_literal_limit_moves_or_finishes_under_an_eager_transform() {
    let x = (sample(&[16, 1000]) - 0.7).astype(DType::F32);
    let mapped = jit(|(x, limit): (Array, Array)| {
        vmap(|x: &Array| while_loop(|x: &Array| x.sum().lt(&limit), |x| climb(&x), x))(&x)
    });
    for limit in x.sum_over(1).next_after(f32::INFINITY).to_vec::<f32>() {
        let weighted = |w: &Array| (mapped.call((&x, Array::scalar(limit))) * w).sum();
        let found = finish(|| grad(weighted)(&x));
        assert!(found.sum_over(1).gt(limit - 1e-2).all().item::<bool>());
    }
}

#[test]
fn a_loop_batched_as_in_jax_runs_tile_by_tile() {
    let halve = |x: &[Array]| {
        let running = |x: &Array| x.gt(10);
        vec![while_loop(|x: &Array| running(x).any(), |x| where_(running(&x), &x >> 1, &x), &x[0])]
    };
    let found = compiled(halve, vec![Array::arange(50_000, DType::I32)]);
    assert!(found.kernels == 1 && found.workspace_bytes == 0, "{found}");
}

#[test]
fn a_mask_of_pairs_that_test_and_body_both_compute_is_not_stored() {
    let relax = |x: &[Array]| {
        let far = |x: &Array| (x.reshape(&[500, 1]) - x).gt(1.0);
        vec![while_loop(|x: &Array| far(x).any(), |x| &x - 1e-3 * far(&x).sum_over(1), &x[0])]
    };
    let found = compiled(relax, samples(&[&[500]]));
    assert!(found.workspace_bytes < 500 * 500 / 4, "{found}");
}
