//! What the benchmarks share.

use std::time::Instant;

/// The least time of `runs` calls of `f`, in seconds: noise only ever adds.
pub fn best(runs: usize, mut f: impl FnMut()) -> f64 {
    let run = |_| {
        let start = Instant::now();
        f();
        start.elapsed()
    };
    (0..runs).map(run).min().unwrap_or_default().as_secs_f64()
}
