//! Within a program, the same primitive on the same operands has the same bits.

use tanjit::Stage;
use tanjit::prelude::*;

use crate::support::sample;

fn rows() -> Array {
    sample(&[64, 1000]).astype(DType::F32)
}

fn weights() -> Array {
    sample(&[1000, 8]).astype(DType::F32)
}

/// A value for each row, whose last bits depend on the order of a sum.
const TOTALS: [fn(&Array, &Array) -> Array; 4] = [
    |x, _| x.abs().sum_over(1),
    |x, _| (x * 0.3).t().mean_over(0),
    |x, w| x.matmul(w.at((.., 0))),
    |x, w| x.tanh().matmul(w).max_over(1),
];

/// Other sums over the rows, which change how a loop that they share is vectorized.
fn neighbours(x: &Array) -> Array {
    (-x).exp().sum_over(1) + x.square().sum_over(1) + x.sin().sum_over(1)
}

#[test]
fn a_sum_is_the_same_in_a_loops_test_and_body() {
    let (x, w) = (rows(), weights());
    for total in TOTALS {
        let steps = |(x, limit): (Array, Array)| {
            let running = |(count, x): &(Array, Array)| total(x, &w).lt(&limit).any() & count.lt(9);
            let step = |(count, x): (Array, Array)| {
                let moved = &x + neighbours(&x).reshape(&[64, 1]);
                (count + 1, where_(total(&x, &w).lt(&limit).reshape(&[64, 1]), moved, &x))
            };
            while_loop(running, step, (Array::from(0), x)).0
        };
        // Every row is within a rounding of its limit, and one step takes it far beyond.
        let limit = total(&x, &w).next_after(f32::INFINITY);
        assert_eq!(jit(steps).call((&x, &limit)).item::<i64>(), 1);
        assert_eq!(steps((x.clone(), limit)).item::<i64>(), 1);
    }
}

#[test]
fn a_sum_is_the_same_in_every_block() {
    for total in TOTALS {
        let everywhere = |(x, w, flag): (Array, Array, Array)| {
            let crowded = || (total(&x, &w), neighbours(&x));
            let zeros = || (Array::zeros(&[64], DType::F32), Array::zeros(&[64], DType::F32));
            let in_branch = cond(&flag, crowded, zeros);
            let in_other = cond(!&flag, zeros, || (total(&x, &w), zeros().1));
            let in_loop = fori_loop(0, 3, |_, (_, sum)| (total(&x, &w), sum + 1.0), zeros());
            ([in_branch.0, in_other.0, in_loop.0, total(&x, &w)], in_branch.1)
        };
        let (totals, _) = jit(everywhere).call((rows(), weights(), Array::from(true)));
        assert!(totals.iter().all(|total| *total == totals[0]));
    }
}

fn kernels(f: impl Fn((Array, Array)) -> Array + Sync) -> String {
    jit(&f).lower((rows(), weights())).unwrap().explain(Stage::Kernels).unwrap()
}

fn products(text: &str) -> usize {
    text.lines()
        .filter(|line| line.starts_with("// kernel") && line.contains("dot_general"))
        .count()
}

#[test]
fn an_invariant_loop_leaves_only_loops_that_are_sure_to_run() {
    let doubled = |x: &Array| while_loop(|x: &Array| x.lt(100), |x: Array| x * 2, x.clone());
    let counted = jit(|x: Array| fori_loop(0, 5, |_, sum: Array| sum + doubled(&x), x.clone()));
    assert_eq!(counted.call(&Array::from(3.0)).item::<f64>(), 963.0);
    let text = counted.lower(Array::from(3.0)).unwrap().explain(Stage::Stages).unwrap();
    assert!(text.find("while") < text.find("for "), "{text}");
    // Doubling 0 would never end.
    let guarded = jit(|x: Array| {
        while_loop(|sum: &Array| sum.gt(0) & sum.lt(9), |sum: Array| sum + doubled(&x), x.clone())
    });
    assert_eq!(guarded.call(&Array::from(0.0)).item::<f64>(), 0.0);
}

#[test]
fn a_checkpoint_still_computes_its_products_again() {
    let layer = |(x, w): &(Array, Array)| x.matmul(w).tanh();
    let [plain, again] = [false, true].map(|is_checkpoint| {
        let slope = jit(|(x, w): (Array, Array)| {
            let loss = |w: &Array| match is_checkpoint {
                true => checkpoint(layer)(&(x.clone(), w.clone())).square().sum(),
                false => layer(&(x.clone(), w.clone())).square().sum(),
            };
            grad(loss)(&w)
        });
        let lowered = slope.lower((sample(&[40, 40]), sample(&[40, 40]))).unwrap();
        lowered.explain(Stage::Stages).unwrap().matches("= fold").count()
    });
    assert!(plain < again, "{plain} and {again} products");
}

#[test]
fn a_sum_stays_in_branches_that_exclude_each_other() {
    let text = kernels(|(x, w)| {
        let product = || x.matmul(&w);
        switch(
            x.at((0, 0)).astype(DType::I32),
            &[&product, &|| -product(), &|| product().zeros_like()],
        )
    });
    assert_eq!(products(&text), 2 * products(&kernels(|(x, w)| x.matmul(w))), "{text}");
}
