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

/// Runs `rounds` rounds of independent fused multiply-adds on registers of `isa`, and gives how
/// many floating-point operations that was.
#[cfg(target_arch = "x86_64")]
fn multiply_and_add(isa: Isa, dtype: DType, rounds: u64) -> Option<f64> {
    /// Twelve sums hide a latency of up to six cycles on two units.
    macro_rules! run {
        ($fma:literal, $register:literal) => {
            // SAFETY: the processor has `isa`, and only registers that a call may change are
            // written.
            unsafe {
                std::arch::asm!(
                    "vzeroall",
                    "2:",
                    ".irp sum, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11",
                    concat!($fma, " ", $register, "\\sum, ", $register, "14, ", $register, "15"),
                    ".endr",
                    "dec rcx",
                    "jnz 2b",
                    "vzeroupper",
                    inout("rcx") rounds => _,
                    clobber_abi("sysv64"),
                )
            }
        };
    }
    match (isa, dtype) {
        _ if !isa.is_supported() => return None,
        (Isa::Avx2, DType::F32) => run!("vfmadd231ps", "ymm"),
        (Isa::Avx2, DType::F64) => run!("vfmadd231pd", "ymm"),
        (Isa::Avx512, DType::F32) => run!("vfmadd231ps", "zmm"),
        (Isa::Avx512, DType::F64) => run!("vfmadd231pd", "zmm"),
        _ => return None,
    }
    Some((2 * 12 * isa.vector_bytes() / dtype.size()) as f64 * rounds as f64)
}

#[cfg(not(target_arch = "x86_64"))]
fn multiply_and_add(_: Isa, _: DType, _: u64) -> Option<f64> {
    None
}

/// The floating-point operations in a second of all cores, when they do nothing else.
fn fma_peak(isa: Isa, dtype: DType) -> Option<f64> {
    const ROUNDS: u64 = 20_000_000;
    let each = multiply_and_add(isa, dtype, ROUNDS)?;
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let run = || multiply_and_add(isa, dtype, ROUNDS);
    let on_all = || std::thread::scope(|scope| (0..cores).for_each(|_| _ = scope.spawn(run)));
    Some(each * cores as f64 / best(10, on_all))
}

/// Prints the share of the peak that a large product reaches, with each factor transposed or not.
fn products() -> Result<()> {
    const SIZE: usize = 2048;
    println!(
        "\nproducts of {SIZE} by {SIZE}, as a share of the cores' peak of fused multiply-adds\n"
    );
    let titles = ["peak GFLOP/s", "a @ b", "a @ b.T", "a.T @ b", "a.T @ b.T"];
    println!("{:<14}{}", "", titles.map(|title| format!("{title:>14}")).concat());
    let isas = [Isa::Avx2, Isa::Avx512];
    for (isa, dtype) in isas.into_iter().flat_map(|isa| [(isa, DType::F32), (isa, DType::F64)]) {
        let Some(peak) = fma_peak(isa, dtype) else { continue };
        print!("{:<14}{:>14.1}", format!("{isa} {dtype}"), peak / 1e9);
        let factor = |k: usize| Array::from_fn(&[SIZE, SIZE], |i| ((i[0] + k * i[1]) as f32).sin());
        let arguments = vec![factor(2).astype(dtype), factor(3).astype(dtype)];
        for flips in [[false, false], [false, true], [true, false], [true, true]] {
            let product = jit(move |x: Vec<Array>| {
                let [a, b] = [0, 1].map(|k| if flips[k] { x[k].t() } else { x[k].clone() });
                a.matmul(&b)
            });
            let values = arguments.iter().cloned().map(Value::from).collect();
            let time = seconds(&(product.lower(&arguments)?, values), Native::with_isa(isa)?)?;
            print!("{:>13.0}%", 100.0 * 2.0 * SIZE.pow(3) as f64 / time / peak);
        }
        println!();
    }
    Ok(())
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
    products()?;
    let before = ticks();
    std::thread::sleep(Duration::from_secs(1));
    if let Some((before, after)) = before.zip(ticks()) {
        println!("\nan idle second takes {} ticks of processor time", after - before);
    }
    Ok(())
}
