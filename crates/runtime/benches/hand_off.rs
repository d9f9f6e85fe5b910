//! What it costs to share a short job among the threads of the pool.

use std::time::{Duration, Instant};

use tanjit_runtime::Pool;

fn spin(duration: Duration) {
    let start = Instant::now();
    while start.elapsed() < duration {}
}

/// The median time of `job` in microseconds, when it follows a `pause`.
fn median(pause: Duration, job: impl Fn()) -> f64 {
    let time = |_| {
        spin(pause);
        let start = Instant::now();
        job();
        start.elapsed()
    };
    let mut times: Vec<_> = (0..1001).map(time).collect();
    times.sort();
    times[times.len() / 2].as_secs_f64() * 1e6
}

fn main() {
    let threads = std::thread::available_parallelism().map_or(1, usize::from);
    let pool = Pool::shared(threads);
    println!("microseconds that a job on {threads} threads takes beyond the work of one of them\n");
    println!("| work of each | tasks of each | after 0 us | after 10 us | after 50 us | asleep |");
    for (work, tasks) in [(2, 1), (2, 4), (100, 1)] {
        let task = |_, _| spin(Duration::from_micros(work) / tasks);
        let alone = median(Duration::ZERO, || (0..tasks).for_each(|_| task(0, 0)));
        let extra = [0, 10, 50, 400].map(Duration::from_micros).map(|pause| {
            format!("{:.2}", median(pause, || pool.run(threads * tasks as usize, &task)) - alone)
        });
        println!("| {work} us | {tasks} | {} |", extra.join(" | "));
    }
}
