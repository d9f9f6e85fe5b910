//! How programs use the machine: its cores, its instruction sets and its memory.

mod common;

use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use common::best;
use tanjit::backend::{Backend, Isa, Native};
use tanjit::extend::Value;
use tanjit::prelude::*;
use tanjit::{Lowered, Result};

/// A name, the shapes of the arguments at a scale, and the function.
type Program = (&'static str, fn(usize) -> Vec<Vec<usize>>, fn(&Vec<Array>) -> Array);

const PROGRAMS: [Program; 6] = [
    ("activation", |n| vec![vec![n << 20]], |x| (&x[0] * x[0].powi(3).tanh()).sum()),
    ("softmax", |n| vec![vec![n * 512, 2048]], |x| x[0].logsumexp_over(1).sum()),
    (
        "pair forces",
        |n| vec![vec![n * 1500, 3]],
        |x| ((x[0].expand_dims(1) - &x[0]).square().sum_over(2) + 1.0).rsqrt().sum(),
    ),
    (
        "dense layer",
        |n| vec![vec![n * 512, 512], vec![512, 512]],
        |x| x[0].matmul(&x[1]).tanh().sum(),
    ),
    (
        "batched loop",
        |n| vec![vec![n * 4096]],
        |x| fori_loop(0, 100, |_, y: Array| &y - 0.01 * y.sin(), &x[0]).sum(),
    ),
    ("small", |n| vec![vec![n * 4096]], |x| x[0].exp().sum()),
];

/// The gradient of a program, and arguments for it.
fn prepare((_, shapes, f): Program, scale: usize) -> Result<(Lowered, Vec<Value>)> {
    let fill =
        |shape: &Vec<usize>| Array::from_fn(shape, |i| (i.iter().sum::<usize>() as f32).sin());
    let arguments: Vec<_> = shapes(scale).iter().map(fill).collect();
    Ok((jit(grad(f)).lower(&arguments)?, arguments.into_iter().map(Value::from).collect()))
}

/// The median time of a call, in seconds.
fn seconds((lowered, arguments): &(Lowered, Vec<Value>), native: Native) -> Result<f64> {
    let compiled = (**lowered).compile(&(Arc::new(native) as Arc<dyn Backend>))?;
    let call = || drop(compiled.call(arguments.iter().cloned()));
    let (start, mut times) = (Instant::now(), Vec::new());
    while start.elapsed() < Duration::from_millis(300) {
        times.push(best(1, call));
    }
    times.sort_by(f64::total_cmp);
    Ok(times[times.len() / 2])
}

/// The result of `measure` while another process keeps a core busy.
fn beside_a_rival<T>(measure: impl FnOnce() -> T) -> T {
    let mut rival = Command::new(std::env::current_exe().expect("this program has a path"));
    let mut rival = rival.arg("rival").stdin(Stdio::piped()).spawn().expect("it can be started");
    let result = measure();
    // Waiting closes its input, which ends it.
    rival.wait().expect("it was started");
    result
}

/// The processor time that this process has used, in ticks of the system's clock.
fn ticks() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/stat").ok()?;
    let fields = status.rsplit(')').next()?.split_whitespace();
    fields.skip(11).take(2).map(|field| field.parse::<u64>().ok()).sum()
}

fn main() -> Result<()> {
    if std::env::args().any(|argument| argument == "rival") {
        std::thread::spawn(|| {
            loop {
                std::hint::black_box(0);
            }
        });
        std::io::stdin().lines().for_each(drop);
        return Ok(());
    }
    println!("the gradient of each program; the last two columns are bytes beyond its arrays\n");
    let titles = ["ms", "speed-up", "with a rival", "AVX2 / 512", "memory", "at 10 times"];
    println!("{:<14}{}", "", titles.map(|title| format!("{title:>14}")).concat());
    for program in PROGRAMS {
        let prepared = prepare(program, 1)?;
        let all = seconds(&prepared, Native::new()?)?;
        let speed_up = seconds(&prepared, Native::new()?.threads(1)?)? / all;
        let slow_down = beside_a_rival(|| seconds(&prepared, Native::new()?))? / all;
        let with = |isa| seconds(&prepared, Native::with_isa(isa)?);
        let narrow =
            with(Isa::Avx512).and_then(|wide| Ok(format!("{:.2}", wide / with(Isa::Avx2)?)));
        let bytes = |(lowered, _): (Lowered, _)| {
            let statistics = Native::new()?.statistics(&lowered.expand()?.graph)?;
            Ok(statistics.workspace_bytes + statistics.scratch_bytes)
        };
        print!("{:<14}{:>14.3}{speed_up:>14.2}{slow_down:>14.2}", program.0, all * 1e3);
        let (small, large): (Result<_>, Result<_>) =
            (bytes(prepared), bytes(prepare(program, 10)?));
        println!("{:>14}{:>14}{:>14}", narrow.unwrap_or("-".into()), small?, large?);
    }
    let before = ticks();
    std::thread::sleep(Duration::from_secs(1));
    if let Some((before, after)) = before.zip(ticks()) {
        println!("\nan idle second takes {} ticks of processor time", after - before);
    }
    Ok(())
}
