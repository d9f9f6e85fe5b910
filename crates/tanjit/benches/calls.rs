//! What a call costs apart from its arithmetic.

mod common;

use std::hint::black_box;
use std::thread;

use common::best;
use tanjit::prelude::*;

const CALLS: usize = 20_000;

fn nanoseconds(mut call: impl FnMut()) -> f64 {
    best(9, || (0..CALLS).for_each(|_| call())) * 1e9 / CALLS as f64
}

fn main() -> tanjit::Result<()> {
    let report = |what: &str, nanoseconds: f64| println!("{what:<40}{nanoseconds:>8.0} ns");
    let time = |f: &dyn Fn() -> Array| nanoseconds(|| drop(black_box(f())));
    let x = Array::from([1f32, 2.0, 3.0, 4.0]);
    let function = jit(|(a, b): (Array, Array)| a * &b + b);
    report("eager a + b", time(&|| &x + &x));
    report("eager a * 2.0", time(&|| &x * 2.0));
    report("eager grad of three operations", time(&|| grad(|x: &Array| (x * x).sin().sum())(&x)));
    report("cached jit call", time(&|| function.call((&x, &x))));

    let compiled = function.lower((&x, &x))?.compile()?;
    let on_slices = || {
        let (a, mut result) = ([1f32; 4], [0f32; 4]);
        nanoseconds(|| {
            let arguments = [black_box(&a).into(), (&a).into()];
            compiled.call_into(&arguments, &mut [(&mut result).into()]).expect("the slices fit");
        })
    };
    report("call on slices", on_slices());
    let cores = thread::available_parallelism().map_or(1, usize::from);
    let slowest = thread::scope(|scope| {
        let threads: Vec<_> = (0..cores).map(|_| scope.spawn(on_slices)).collect();
        threads.into_iter().filter_map(|thread| thread.join().ok()).fold(0.0, f64::max)
    });
    report(&format!("  from {cores} threads at once"), slowest);

    let write = jit(|(table, row): (Array, Array)| table.update(row).set(1.0));
    let (mut table, row) = (Some(Array::zeros(&[256, 256], DType::F32)), Array::scalar(7));
    let lent = table.clone().expect("it was just made");
    report("one row of 256 KiB set, array lent", time(&|| write.call((&lent, &row))));
    drop(lent);
    report("  array donated", nanoseconds(|| table = table.take().map(|t| write.call((t, &row)))));
    Ok(())
}
