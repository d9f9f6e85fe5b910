//! Timing on everyday operands that stay in the cache.

use std::hint::black_box;
use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::{Float, Function, usual_operand};

/// The length of the arrays. `scripts/math_report.py` gives JAX the same.
const ELEMENTS: usize = 1 << 16;

/// The nanoseconds that `run` takes for each element, at its best over `duration`.
pub fn time_per_element<T: Float>(
    function: &Function,
    duration: Duration,
    run: impl Fn(&[T], &[T], &mut [T]),
) -> f64 {
    let mut random = Rng::with_seed(0);
    let mut draw = || T::nearest(usual_operand(function, &mut random));
    let [a, b] = [(); 2].map(|()| (0..ELEMENTS).map(|_| draw()).collect::<Vec<_>>());
    let mut out = vec![T::default(); ELEMENTS];
    let (start, mut best) = (Instant::now(), Duration::MAX);
    while best == Duration::MAX || start.elapsed() < duration {
        let lap = Instant::now();
        run(&a, &b, black_box(&mut out));
        best = best.min(lap.elapsed());
    }
    best.as_secs_f64() * 1e9 / ELEMENTS as f64
}
