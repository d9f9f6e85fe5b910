//! Trains the digits network in seven float formats, and measures what emulating each one costs.

#[path = "digits/network.rs"]
mod network;

use std::time::Instant;

use network::{Digits, Network};
use tanjit::prelude::*;

const FORMATS: [DType; 7] =
    [DType::F32, DType::F64, DType::F16, DType::BF16, DType::NVTF32, DType::AMDFP24, DType::PXR24];
const EPOCHS: usize = 40;

fn main() -> tanjit::Result<()> {
    println!("format   accuracy  training  memory-bound  compute-bound");
    let mut in_f32 = None;
    for dtype in FORMATS {
        let start = Instant::now();
        let accuracy = 100.0 * accuracy_after(EPOCHS, dtype)?;
        let training = start.elapsed().as_secs_f64();

        let seconds = [memory_bound(dtype), compute_bound(dtype)];
        let baseline = *in_f32.get_or_insert(seconds);
        let [memory, compute] = [0, 1].map(|k| seconds[k] / baseline[k]);
        let name = dtype.to_string();
        println!("{name:8} {accuracy:7.1}% {training:7.2} s {memory:12.1}x {compute:13.1}x");
    }
    println!("The last two columns are the times of a chain of operations, relative to f32.");
    Ok(())
}

fn accuracy_after(epochs: usize, dtype: DType) -> tanjit::Result<f64> {
    let (training, held_out) = Digits::load(dtype)?;
    Ok(Network::train(&training.batches(), epochs, |_, _| {}).accuracy(&held_out))
}

/// Five operations on arrays that no cache holds.
fn memory_bound(dtype: DType) -> f64 {
    best_time(dtype, 1 << 24, |x, y| (x * y + 0.3) * (x - y) - 0.7)
}

/// A polynomial of 64 operations on arrays that the cache holds.
fn compute_bound(dtype: DType) -> f64 {
    best_time(dtype, 1 << 18, |x, y| (0..32).fold(y.clone(), |sum, _| sum * x + 0.2))
}

/// The shortest time in seconds of `x = chain(x, y)`.
fn best_time(dtype: DType, length: usize, chain: fn(&Array, &Array) -> Array) -> f64 {
    let step = jit(|(x, y): (Array, Array)| chain(&x, &y));
    let ramp = || Array::arange(length, DType::F32) / (2 * length) as f64;
    let (mut x, y) = (ramp().astype(dtype), (0.5 - ramp()).astype(dtype));
    x = step.call((x, &y)); // The first call compiles.
    let (mut best, first) = (f64::INFINITY, Instant::now());
    while first.elapsed().as_secs_f64() < 0.3 {
        let start = Instant::now();
        x = step.call((x, &y));
        best = best.min(start.elapsed().as_secs_f64());
    }
    best
}

#[test]
fn the_network_learns_in_every_format() -> tanjit::Result<()> {
    for dtype in FORMATS {
        let accuracy = accuracy_after(5, dtype)?;
        assert!(accuracy > 0.9, "{accuracy} in {dtype}");
    }
    Ok(())
}
