//! How the time of tracing, differentiating and compiling grows with the program.

mod common;

use common::best;
use tanjit::prelude::*;

type Unrolled = fn(&Array, usize) -> Array;

/// An unrolled loop of four operations a step.
fn simulate(x: &Array, steps: usize) -> Array {
    (0..steps).fold(x.clone(), |y, _| (&y * x).tanh() * 0.1 + y).sum()
}

/// The same, but no step can share a loop with the one before it.
fn diffuse(x: &Array, steps: usize) -> Array {
    (0..steps).fold(x.clone(), |y, _| (&y * x).flip(0) * y.sum()).sum()
}

fn main() {
    println!("microseconds for each operation of the loop\n");
    println!("{:<36}{:>10}{:>10}{:>10}{:>10}", "", "1,000", "10,000", "100,000", "ratio");
    let loops: [(&str, Unrolled, &[usize]); 3] =
        [("scalars", simulate, &[]), ("fused", simulate, &[1000]), ("unfused", diffuse, &[100])];
    for (name, f, shape) in loops {
        let x = Array::zeros(shape, DType::F32);
        let times = [1_000, 10_000, 100_000].map(|size| {
            let runs = (30_000 / size).clamp(1, 5);
            let plain = move |x: &Array| f(x, size / 4);
            [&plain as &(dyn Fn(&Array) -> Array + Sync), &grad(plain)].map(|f| {
                let lower = || jit(|x: Array| f(&x)).lower(&x).expect("the function traces");
                let (tracing, lowered) = (best(runs, || drop(lower())), lower());
                let compiling = best(runs, || drop(lowered.compile().expect("it compiles")));
                [tracing, compiling].map(|seconds| seconds * 1e6 / size as f64)
            })
        });
        let stages = ["tracing", "compiling", "tracing the gradient", "compiling the gradient"];
        for (column, stage) in stages.iter().enumerate() {
            let [a, b, c] = times.map(|time| time.as_flattened()[column]);
            let (what, ratio) = (format!("{name}: {stage}"), a.max(b).max(c) / a.min(b).min(c));
            println!("{what:<36}{a:>10.2}{b:>10.2}{c:>10.2}{ratio:>10.2}");
        }
    }
}
